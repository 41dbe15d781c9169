//! Tools as the gate knows them: by a name, and by the kind of rule that governs them.

use crate::command::wildcard_match;

/// The default stands for no tool in particular, as when a person or the host itself opens a file.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Tool {
    pub name: String,
    pub kind: ToolKind,
}

/// Which rules decide what a tool may do. The host sets this. A plugin can't, since every kind but `Other` runs
/// without an allow rule in its own name.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum ToolKind {
    ReadsFiles,
    /// It reads many files, and a path rule in its own name applies to it alone.
    SearchesFiles,
    WritesFiles,
    /// Like `ReadsFiles`, but only under `okf/`.
    ReadsNotes,
    WritesNotes,
    /// Each command line that it runs is judged.
    RunsCommands,
    /// Each skill that it loads is judged.
    LoadsSkills,
    /// It needs an allow rule that names it.
    #[default]
    Other,
}

impl Tool {
    pub fn new(name: impl Into<String>, kind: ToolKind) -> Self {
        Self { name: name.into(), kind }
    }

    /// Whether path rules govern it, so that the files it opens are what is judged.
    pub fn follows_paths(&self) -> bool {
        !matches!(self.kind, ToolKind::RunsCommands | ToolKind::LoadsSkills | ToolKind::Other)
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, ToolKind::WritesFiles | ToolKind::WritesNotes)
    }

    pub fn is_for_notes(&self) -> bool {
        matches!(self.kind, ToolKind::ReadsNotes | ToolKind::WritesNotes)
    }
}

/// Whether a name in a rule or a list covers `tool`. `*` is any text, and `mcp__tracker` covers all of that plugin's tools.
pub fn names_tool(name: &str, tool: &str) -> bool {
    let plugin = tool.strip_prefix("mcp__").and_then(|rest| rest.find("__")).map(|end| &tool[.."mcp__".len() + end]);
    plugin.into_iter().chain([tool]).any(|text| wildcard_match(name, text))
}
