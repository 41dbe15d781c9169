//! The notebook tools. This plugin describes them; the host applies every rule.

use notebook_api as api;
use openstation_sdk::{RawJson, Result, export_tools, notebooks, tool};

macro_rules! pass_to_host {
    ($($(#[$attribute:meta])* $name:ident($arguments:ident);)*) => {
        $(
            $(#[$attribute])*
            fn $name(arguments: api::$arguments) -> Result<RawJson> {
                notebooks::call(stringify!($name), &arguments)
            }
        )*
        export_tools!($($name),*);
    };
}

pass_to_host! {
    /// Finds the notes that best match a question or keywords.
    /// `rank` orders the hits across notebooks.
    #[tool(read_only)]
    notebook_search(Search);

    /// Reads one note: its frontmatter, body, etag, and links in both directions.
    #[tool(read_only)]
    notebook_read(Read);

    /// Files a new note. It gets a name of its own, so it never replaces another.
    #[tool]
    notebook_write(Write);

    /// Changes a note, by exactly one of `body`, `append`, `fields` and `replace`.
    /// On a conflict, merge your change into `current` and try again.
    #[tool(destructive)]
    notebook_update(Update);

    /// Lists notes by id, a page at a time.
    #[tool(read_only)]
    notebook_list(List);

    /// Lists the notebooks. Choose one by its `scope`.
    #[tool(read_only)]
    notebooks_list(NotebooksList);

    /// Gives one notebook's scope, types, common tags and index.
    #[tool(read_only)]
    notebook_describe(Describe);

    /// Lists which notes changed lately, when and by whom, newest first.
    #[tool(read_only)]
    notebook_recent(Recent);

    /// Gives a note's versions, newest first, each with its diff.
    #[tool(read_only)]
    notebook_history(History);

    /// Checks stored notes against the rules.
    #[tool(read_only)]
    notebook_validate(Validate);

    /// Lists the ready-made sets of types for a new notebook.
    #[tool(read_only)]
    presets_list(Nothing);

    /// Creates a notebook, or proposes it to a person. You can write in your own proposal at once.
    #[tool]
    notebook_create(Create);

    /// Adds a type of note to a notebook, or proposes it to a person.
    #[tool]
    notebook_type_define(DefineType);

    /// Lists the threads that people have opened on notes.
    #[tool(read_only)]
    comments_list(Comments);

    /// Replies in a thread.
    #[tool]
    comment_reply(Reply);

    /// Resolves a thread, or reopens it.
    #[tool(idempotent)]
    comment_state(ThreadState);
}
