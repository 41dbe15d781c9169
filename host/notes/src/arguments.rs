//! The notebook tools' arguments. Their doc comments are what a model reads.

use config::notebook::NoteType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

macro_rules! arguments {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Deserialize, Serialize, JsonSchema, Default, Clone)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($(#[$about])* pub $field: $kind,)* }
    )*};
}

/// Adds the filters that searching and listing share.
macro_rules! filtered {
    ($(struct $name:ident { $($own:tt)* })*) => {$(
        arguments! {
            struct $name {
                $($own)*
                notebook: Option<String>,
                /// Any of these.
                types: Option<Vec<String>>,
                /// All of these.
                tags: Option<Vec<String>>,
                /// Default: draft and stable, not deprecated.
                status: Option<Vec<String>>,
                /// Frontmatter to match, as in {"generated.by": "a/1"}.
                fields: Option<Map<String, Value>>,
                /// By a person, as it is now.
                verified: Option<bool>,
                /// Past its `stale_after`.
                stale: Option<bool>,
            }
        }

        impl $name {
            pub fn filter(&self) -> Filter<'_> {
                Filter {
                    notebook: self.notebook.as_deref().unwrap_or_default(),
                    types: self.types.as_deref().unwrap_or_default(),
                    tags: self.tags.as_deref().unwrap_or_default(),
                    status: self.status.as_deref().unwrap_or_default(),
                    fields: self.fields.as_ref(),
                    verified: self.verified,
                    stale: self.stale,
                }
            }
        }
    )*};
}

pub struct Filter<'a> {
    pub notebook: &'a str,
    pub types: &'a [String],
    pub tags: &'a [String],
    pub status: &'a [String],
    pub fields: Option<&'a Map<String, Value>>,
    pub verified: Option<bool>,
    pub stale: Option<bool>,
}

filtered! {
    struct Search {
        query: String,
        /// At most 200.
        limit: Option<usize>,
    }
    struct List {
        /// At most 200.
        limit: Option<usize>,
        /// The last page's `next_cursor`.
        cursor: Option<String>,
    }
}

arguments! {
    struct Nothing {}
    struct NotebooksList {
        /// Also your unapproved proposals.
        include_own_proposed: Option<bool>,
    }
    struct Describe {
        notebook: String,
    }
    struct Read {
        /// A folder directly under okf/.
        notebook: String,
        /// The note's path in the notebook, such as `/retry-policy`.
        id: String,
    }
    struct Recent {
        notebook: Option<String>,
        /// A date, a time, or a span such as `7d`.
        since: Option<String>,
        /// Only this author's changes.
        by: Option<String>,
        /// At most 200.
        limit: Option<usize>,
    }
    struct History {
        notebook: String,
        id: String,
        /// At most 200.
        limit: Option<usize>,
    }
    struct Validate {
        notebook: Option<String>,
        /// Needs `notebook`.
        id: Option<String>,
    }
    struct Write {
        notebook: String,
        /// One of the notebook's types, if it has any.
        r#type: String,
        /// Short. It names the file.
        title: String,
        /// One sentence.
        description: String,
        /// Markdown, without frontmatter.
        body: String,
        tags: Option<Vec<String>>,
        /// Ids of related notes in the same notebook.
        links: Option<Vec<String>>,
        /// URLs, paths, a few words, or objects with `resource`.
        sources: Option<Vec<Source>>,
        /// More frontmatter, as the type requires.
        fields: Option<Map<String, Value>>,
    }
    struct Update {
        notebook: String,
        id: String,
        /// The `etag` that you read. `body` and `fields` need it.
        base_etag: Option<String>,
        /// A whole new body, without frontmatter.
        body: Option<String>,
        /// Text to add at the end. It needs no etag.
        append: Option<String>,
        fields: Option<FieldChanges>,
        /// An exact find and replace in the body.
        replace: Option<Replacement>,
    }
    struct Replacement {
        old_string: String,
        new_string: String,
        /// Without it, `old_string` must occur just once.
        replace_all: Option<bool>,
    }
    struct Create {
        /// Lower-case letters, digits and `-`.
        slug: String,
        /// 3 to 80 characters.
        name: String,
        /// What it holds, in 40 to 300 characters.
        description: String,
        /// What belongs in it and what doesn't.
        scope: String,
        /// Why no existing notebook will do.
        rationale: String,
        /// A name from `presets_list`. Give this or `types`.
        preset: Option<String>,
        /// Up to 12.
        types: Option<Vec<NoteType>>,
        /// Go ahead although a similar notebook exists.
        confirm_distinct: Option<bool>,
    }
    struct DefineType {
        notebook: String,
        name: String,
        description: String,
        /// Frontmatter keys allowed.
        fields: Option<Vec<String>>,
        /// Keys required.
        required: Option<Vec<String>>,
        /// A span such as `180d`.
        stale_after: Option<String>,
        /// Why no existing type will do.
        rationale: Option<String>,
    }
    struct Comments {
        notebook: Option<String>,
        /// Needs `notebook`.
        id: Option<String>,
        /// `open` (the default), `resolved` or `all`.
        state: Option<String>,
        /// At most 200.
        limit: Option<usize>,
    }
    struct Reply {
        thread_id: i64,
        /// Up to 4000 characters.
        body: String,
        /// The comment that this answers.
        parent_id: Option<i64>,
    }
    struct ThreadState {
        thread_id: i64,
        /// `open` or `resolved`.
        state: String,
    }
}

#[derive(Deserialize, Serialize, JsonSchema, Clone)]
#[serde(untagged)]
pub enum Source {
    Resource(String),
    Described(Map<String, Value>),
}

#[derive(Deserialize, Serialize, JsonSchema, Clone)]
pub struct FieldChanges {
    pub title: Option<String>,
    pub description: Option<String>,
    pub tags: Option<Vec<String>>,
    /// Replaces the "Related" list.
    pub links: Option<Vec<String>>,
    pub sources: Option<Vec<Source>>,
    /// A date, or a span such as `180d`. Empty removes it.
    pub stale_after: Option<String>,
    /// Other keys. A null removes one.
    pub custom: Option<Map<String, Value>>,
    /// Passed on so that the host can say which rule refuses them.
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: Map<String, Value>,
}
