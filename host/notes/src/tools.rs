//! The notebook tools. Each gives an operation a name, a description and the right that it needs.

use access::Need;
use anyhow::Result;
use errors::Failure;
use gate::{Tool, ToolKind, rule_text};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::operations::{
    CreateNotebook, DefineType, Delete, DescribeNotebook, History, List, ListNotebooks, ListPresets, ListThreads, Move,
    Read, Recent, Reply, Search, SetThreadState, Update, UpdateMany, Validate, Write,
};
use crate::{NotebookCall, Operation};

/// Models are shown the tools in this order.
pub const ALL: [NotebookTool; 19] = [
    SEARCH,
    READ,
    WRITE,
    UPDATE,
    UPDATE_MANY,
    MOVE,
    DELETE,
    LIST,
    LIST_NOTEBOOKS,
    DESCRIBE,
    RECENT,
    HISTORY,
    VALIDATE,
    LIST_PRESETS,
    CREATE,
    DEFINE_TYPE,
    LIST_THREADS,
    REPLY,
    SET_THREAD_STATE,
];

pub const SEARCH: NotebookTool = declare::<Search>(
    "notebook_search",
    Need::Read,
    Impact::Nothing,
    "Finds the best notes and attachments for a question or keywords.",
);

pub const READ: NotebookTool =
    declare::<Read>("notebook_read", Need::Read, Impact::Nothing, "Reads a note, its etag and its links both ways.")
        .showing_text();

pub const WRITE: NotebookTool =
    declare::<Write>("notebook_write", Need::Write, Impact::Adds, "Files a new note. It never replaces another.")
        .showing_text();

pub const UPDATE: NotebookTool = declare::<Update>(
    rule_text::UPDATE_TOOL,
    Need::Write,
    Impact::Overwrites,
    "Changes a note, by one of `body`, `append`, `fields` and `replace`.",
);

pub const UPDATE_MANY: NotebookTool = declare::<UpdateMany>(
    rule_text::UPDATE_MANY_TOOL,
    Need::Write,
    Impact::Overwrites,
    "Changes many notes' tags or fields.",
);

pub const MOVE: NotebookTool = declare::<Move>(
    rule_text::MOVE_TOOL,
    Need::Write,
    Impact::Overwrites,
    "Moves or renames, and rewrites links to match.",
);

pub const DELETE: NotebookTool = declare::<Delete>(
    rule_text::DELETE_TOOL,
    Need::Delete,
    Impact::Overwrites,
    "Deletes a note you have read. If it is only outdated, deprecate it.",
);

pub const LIST: NotebookTool = declare::<List>("notebook_list", Need::Read, Impact::Nothing, "Lists notes, by page.");

pub const LIST_NOTEBOOKS: NotebookTool =
    declare::<ListNotebooks>("notebooks_list", Need::Read, Impact::Nothing, "Lists notebooks. Choose by `scope`.");

pub const DESCRIBE: NotebookTool = declare::<DescribeNotebook>(
    "notebook_describe",
    Need::Read,
    Impact::Nothing,
    "Gives a notebook's scope, types, tags and index.",
);

pub const RECENT: NotebookTool =
    declare::<Recent>("notebook_recent", Need::Read, Impact::Nothing, "Lists who changed which notes, newest first.");

pub const HISTORY: NotebookTool =
    declare::<History>("notebook_history", Need::Read, Impact::Nothing, "Gives a note's versions and diffs.");

pub const VALIDATE: NotebookTool =
    declare::<Validate>("notebook_validate", Need::Read, Impact::Nothing, "Checks notes against the rules.");

pub const LIST_PRESETS: NotebookTool =
    declare::<ListPresets>("presets_list", Need::Read, Impact::Nothing, "Lists sets of types for a new notebook.");

pub const CREATE: NotebookTool = declare::<CreateNotebook>(
    record::CREATION_TOOL,
    Need::Creation,
    Impact::Adds,
    "Creates or proposes a notebook, writable at once.",
);

pub const DEFINE_TYPE: NotebookTool =
    declare::<DefineType>("notebook_type_define", Need::Creation, Impact::Adds, "Adds or proposes a type of note.");

pub const LIST_THREADS: NotebookTool =
    declare::<ListThreads>("comments_list", Need::Comments, Impact::Nothing, "Lists people's threads on notes.");

pub const REPLY: NotebookTool = declare::<Reply>("comment_reply", Need::Comments, Impact::Adds, "Replies in a thread.");

pub const SET_THREAD_STATE: NotebookTool =
    declare::<SetThreadState>("comment_state", Need::Comments, Impact::SetsState, "Resolves or reopens a thread.");

pub struct NotebookTool {
    pub name: &'static str,
    pub description: &'static str,
    pub need: Need,
    pub impact: Impact,
    /// Whether the model knows the note's text after a call.
    pub shows_text: bool,
    schema: fn() -> Value,
    run: fn(&NotebookCall<'_>, &str, &Value) -> Result<Value>,
}

/// What a call to a tool can change.
#[derive(Clone, Copy, PartialEq)]
pub enum Impact {
    Nothing,
    Adds,
    /// A second call with the same arguments changes nothing more.
    SetsState,
    Overwrites,
}

pub fn find(name: &str) -> Option<&'static NotebookTool> {
    ALL.iter().find(|tool| tool.name == name)
}

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|tool| tool.name).collect()
}

impl NotebookTool {
    pub fn input_schema(&self) -> Value {
        (self.schema)()
    }

    /// Comment threads aren't files, so changing one takes only the right to read its note.
    pub fn for_gate(&self) -> Tool {
        let kind = match self.need {
            Need::Read | Need::Comments => ToolKind::ReadsNotes,
            Need::Write | Need::Creation => ToolKind::WritesNotes,
            Need::Delete => ToolKind::DeletesNotes,
        };
        Tool::new(self.name, kind)
    }

    /// The caller has checked `need`, and the rules on the tool's name.
    pub fn run(&self, call: &NotebookCall<'_>, arguments: &Value) -> Result<Value> {
        let result = (self.run)(call, self.name, arguments)?;
        // An operation that overran fails now, like a plugin that is stopped, and its staged writes are dropped.
        call.time_limit().check()?;
        Ok(result)
    }

    const fn showing_text(self) -> Self {
        Self { shows_text: true, ..self }
    }
}

const fn declare<O: Operation + DeserializeOwned + JsonSchema>(
    name: &'static str,
    need: Need,
    impact: Impact,
    description: &'static str,
) -> NotebookTool {
    NotebookTool { name, description, need, impact, shows_text: false, schema: schema_of::<O>, run: run_from_json::<O> }
}

fn run_from_json<O: Operation + DeserializeOwned>(
    call: &NotebookCall<'_>,
    name: &str,
    arguments: &Value,
) -> Result<Value> {
    let operation: O = serde_path_to_error::deserialize(arguments)
        .map_err(|cause| Failure::invalid(format!("bad arguments for {name}: {cause}")))?;
    call.to_json(operation.run(call)?)
}

/// Model APIs differ on `$ref` and `$schema`, so the schema has neither.
fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    schema.sort_all_objects();
    schema
}
