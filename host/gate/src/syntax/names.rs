//! The tool names that rules, hook matchers and lists of tools may use.

use base::suggest::did_you_mean;

use super::rule_text::SCHEDULE_TOOLS;
use crate::{Anchors, Tool, ToolKind};

pub const BASH: &str = "Bash";
pub const READ: &str = "Read";
pub const SEND_FILE: &str = "SendFile";
pub const SKILL: &str = "Skill";
pub const WEB_FETCH: &str = "WebFetch";

/// The program that runs scripts and hooks. In a command rule, its first argument is a path.
pub const PYTHON: &str = "python3";

/// The tools that the syntax itself gives a meaning to.
const SYNTAX_TOOLS: [(&str, ToolKind); 9] = [
    (READ, ToolKind::ReadsFiles),
    (SEND_FILE, ToolKind::ReadsFiles),
    ("Glob", ToolKind::SearchesFiles),
    ("Grep", ToolKind::SearchesFiles),
    ("Write", ToolKind::WritesFiles),
    ("Edit", ToolKind::WritesFiles),
    (BASH, ToolKind::RunsCommands),
    (SKILL, ToolKind::LoadsSkills),
    (WEB_FETCH, ToolKind::FetchesPages),
];

/// Claude Code's other tools. A settings file that is shared with it may name them.
const CLAUDE_CODE_ONLY_TOOLS: &str = "Agent AskUserQuestion BashOutput EnterPlanMode EnterWorktree ExitPlanMode \
    ExitWorktree KillShell LS LSP Monitor MultiEdit NotebookEdit NotebookRead PowerShell SlashCommand Task TaskOutput \
    TaskStop TodoWrite ToolSearch WebSearch";

/// What the parser needs to know about the workspace and the host in order to read a rule.
#[derive(Default, Clone)]
pub struct RuleContext {
    pub anchors: Anchors,
    /// The names of the host's notebook tools. A rule can deny such a tool by name. Path rules allow them, except
    /// that deleting needs a rule of its own too.
    pub note_tools: Vec<&'static str>,
}

impl Tool {
    /// The tool that a rule means by this name. Any name that the syntax doesn't define is of the kind `Other`.
    pub fn named(name: &str) -> Self {
        let own = SYNTAX_TOOLS.into_iter().find(|(own, _)| *own == name);
        Self::new(name, own.map_or(ToolKind::Other, |(_, kind)| kind))
    }
}

impl RuleContext {
    /// Checks one entry in a list of bare names, as in a charter.
    pub fn check_tool_name(&self, name: &str) -> Result<(), String> {
        if name.contains('(') {
            Err(format!("`{name}` is a rule; list tool names here, and put rules in the gate"))
        } else if self.may_exist(name) || is_claude_code_only(name) {
            Ok(())
        } else {
            Err(self.unknown_tool(name))
        }
    }

    /// Whether a tool with this name could exist here. Rules are read before plugins are loaded, so any `mcp__` name
    /// counts.
    pub(super) fn may_exist(&self, name: &str) -> bool {
        name == "*" || name.starts_with("mcp__") || self.names().any(|known| known == name)
    }

    pub(super) fn unknown_tool(&self, name: &str) -> String {
        format!("there is no tool `{name}`{}", did_you_mean(name, self.names()))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        SYNTAX_TOOLS.into_iter().map(|(name, _)| name).chain(SCHEDULE_TOOLS).chain(self.note_tools.iter().copied())
    }
}

pub(super) fn is_claude_code_only(name: &str) -> bool {
    CLAUDE_CODE_ONLY_TOOLS.split_whitespace().any(|tool| tool == name)
}

/// The reading tools that rules can tell apart: `Read`, `Glob` and `Grep`.
pub fn readers() -> impl Iterator<Item = Tool> {
    let tools = SYNTAX_TOOLS.into_iter().map(|(name, kind)| Tool::new(name, kind));
    tools.filter(|tool| tool.follows_paths() && !tool.writes() && tool.name != SEND_FILE)
}
