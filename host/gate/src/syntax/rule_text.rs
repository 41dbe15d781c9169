//! Builds the rules that OpenStation writes itself, and inspects a rule's text for messages and pages.

use crate::{Tool, ToolKind};

pub const READ_EVERY_FILE: &str = "Read";
pub const WRITE_EVERY_NOTE: &str = "Edit(okf/**)";

/// The notebook tools that rules treat in a way of their own.
pub const UPDATE_TOOL: &str = "notebook_update";
pub const UPDATE_MANY_TOOL: &str = "notebook_update_many";
pub const MOVE_TOOL: &str = "notebook_move";
pub const DELETE_TOOL: &str = "notebook_delete";

/// The tools for people's own schedules. Each needs an allow rule that names it.
pub const CREATE_SCHEDULE_TOOL: &str = "schedule_create";
pub const LIST_SCHEDULES_TOOL: &str = "schedule_list";
pub const CANCEL_SCHEDULE_TOOL: &str = "schedule_cancel";
pub const SCHEDULE_TOOLS: [&str; 3] = [CREATE_SCHEDULE_TOOL, LIST_SCHEDULES_TOOL, CANCEL_SCHEDULE_TOOL];

/// What a newly added agent may do.
pub const STARTER_ALLOW: [&str; 8] = [
    READ_EVERY_FILE,
    "Glob",
    "Grep",
    "Skill",
    WRITE_EVERY_NOTE,
    CREATE_SCHEDULE_TOOL,
    LIST_SCHEDULES_TOOL,
    CANCEL_SCHEDULE_TOOL,
];
pub const STARTER_DENY: [&str; 4] = ["Read(var/**)", "Read(.env)", "Read(.env.*)", "Read(**/secrets/**)"];

/// Everything that the built-in tools can be allowed to do.
pub const ALLOW_BUILT_INS: [&str; 5] = [READ_EVERY_FILE, WRITE_EVERY_NOTE, DELETE_TOOL, "Skill", "Bash"];

/// The rule that covers all of a plugin's tools.
pub fn for_plugin(name: &str) -> String {
    format!("mcp__{name}")
}

/// What the names of a plugin's tools start with, unless it is built in.
pub fn tool_prefix(plugin: &str) -> String {
    format!("mcp__{plugin}__")
}

/// Says what rule a private host needs.
pub fn why_private(host: &str) -> String {
    format!("it is a private address, which needs a rule that names it exactly, as WebFetch(domain:{host}) does")
}

/// The rule that covers an installed command, with any arguments.
pub fn for_command(name: &str) -> String {
    format!("Bash({name} *)")
}

/// Whether a rule names this plugin's tools, or runs it as a command.
pub fn names_plugin(rule: &str, name: &str) -> bool {
    let after = |prefix: String| rule.trim().strip_prefix(&prefix);
    after(for_plugin(name)).is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
        || after(format!("Bash({name}")).is_some_and(|rest| rest.starts_with([' ', ':', ')']))
}

/// The command line in a rule about commands.
pub fn command_line(rule: &str) -> Option<&str> {
    Some(rule.strip_prefix("Bash(")?.strip_suffix(')')?.trim())
}

/// The kind of the tool that a rule starts with.
pub fn tool_kind(rule: &str) -> ToolKind {
    Tool::named(rule.split('(').next().unwrap_or_default()).kind
}

/// The paths that a rule about files covers. Unlike the rule's own text, this names no tool that the caller may lack.
pub fn paths(rule: &str) -> &str {
    match (rule.split_once('('), tool_kind(rule)) {
        (Some((_, pattern)), _) => pattern.strip_suffix(')').unwrap_or(pattern),
        (None, ToolKind::WritesFiles) => "okf/**",
        (None, _) => "every file",
    }
}
