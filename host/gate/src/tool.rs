//! Describes a tool to the gate: its name, and the kind of rule that governs it.

use crate::command::wildcard_match;
use crate::rule_text::{MOVE_TOOL, UPDATE_MANY_TOOL, UPDATE_TOOL};
use crate::syntax::{READ, SEND_FILE};

/// The default stands for no tool in particular, as when a person or the host itself opens a file.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Tool {
    pub name: String,
    pub kind: ToolKind,
}

/// Which rules decide what a tool may do. Only the host sets this, never a plugin, because most kinds
/// can run without an allow rule that names the tool.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum ToolKind {
    ReadsFiles,
    /// Reads many files. A path rule such as `Grep(docs/**)` applies only to the tool that it names.
    SearchesFiles,
    WritesFiles,
    /// Like `ReadsFiles`, but only under `okf/`.
    ReadsNotes,
    WritesNotes,
    /// Like `WritesNotes`, and it also needs a rule that names it.
    DeletesNotes,
    /// The gate checks each command line that the tool runs.
    RunsCommands,
    /// The gate checks each skill that the tool loads.
    LoadsSkills,
    /// The gate checks the host of each address that the tool fetches.
    FetchesPages,
    /// The tool needs an allow rule that names it.
    #[default]
    Other,
}

impl Tool {
    pub fn new(name: impl Into<String>, kind: ToolKind) -> Self {
        Self { name: name.into(), kind }
    }

    /// Whether path rules govern the tool. If so, the gate checks each file that the tool opens.
    pub fn follows_paths(&self) -> bool {
        !matches!(self.kind, ToolKind::RunsCommands | ToolKind::LoadsSkills | ToolKind::FetchesPages | ToolKind::Other)
    }

    pub fn is_shell(&self) -> bool {
        self.kind == ToolKind::RunsCommands
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, ToolKind::WritesFiles | ToolKind::WritesNotes | ToolKind::DeletesNotes)
    }

    pub fn is_for_notes(&self) -> bool {
        matches!(self.kind, ToolKind::ReadsNotes | ToolKind::WritesNotes | ToolKind::DeletesNotes)
    }
}

/// Whether a name in a rule or a list covers `tool`. `*` is any text, and `mcp__tracker` covers all of that plugin's tools.
pub fn names_tool(name: &str, tool: &str) -> bool {
    let plugin = tool.strip_prefix("mcp__").and_then(|rest| rest.find("__")).map(|end| &tool[.."mcp__".len() + end]);
    wildcard_match(name, tool) || plugin.is_some_and(|plugin| wildcard_match(name, plugin))
}

/// Like `names_tool`, for a name in a restriction. Whoever may not update a note may not do so by another tool either,
/// and whoever may not read a file may not send it.
pub fn restricts_tool(name: &str, tool: &str) -> bool {
    names_tool(name, tool)
        || (name == UPDATE_TOOL && [UPDATE_MANY_TOOL, MOVE_TOOL].contains(&tool))
        || (name, tool) == (READ, SEND_FILE)
}
