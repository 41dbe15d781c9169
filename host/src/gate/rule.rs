//! One permission rule, such as `Edit(okf/**)`, parsed into what it covers.

use std::fmt;

use super::command::wildcard_match;
use super::path::{OKF, fold};
use super::pattern::{Anchors, Pattern, Reading};
use crate::notebook_api::{Need, need_of};
use crate::suggest::did_you_mean;

const FILE_TOOLS: [&str; 5] = ["Read", "Glob", "Grep", "Write", "Edit"];
/// These look through many files, and have rules of their own.
pub const SEARCHERS: [&str; 2] = ["Glob", "Grep"];

/// Claude Code's other tools. A shared settings file may name them.
const FOREIGN_TOOLS: &str = "Agent AskUserQuestion BashOutput EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree \
    KillShell LS LSP Monitor MultiEdit NotebookEdit NotebookRead PowerShell SlashCommand Task TaskOutput TaskStop \
    TodoWrite ToolSearch WebFetch WebSearch";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Effect {
    Deny,
    Ask,
    Allow,
}

impl Effect {
    /// In the order that a settings file lists them.
    pub const ALL: [Self; 3] = [Self::Allow, Self::Ask, Self::Deny];

    pub fn key(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Ask => "ask",
            Self::Allow => "allow",
        }
    }
}

/// A rule as written, and where.
#[derive(Clone, Debug)]
pub struct Written {
    pub effect: Effect,
    pub text: String,
    pub file: String,
    /// In a generated file, where the rule was declared.
    pub origin: Option<String>,
}

impl fmt::Display for Written {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} rule {} in {}", self.effect.key(), self.text, self.file)?;
        self.origin.iter().try_for_each(|origin| write!(formatter, ", from {origin}"))
    }
}

/// Whose file operations a path rule speaks of.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Scope {
    Reading,
    Writing,
    OneSearcher(&'static str),
    ReadingExceptSearchers,
}

#[derive(Default, Clone)]
pub struct Rule {
    /// The tools that it covers outright, as `names_tool` reads it.
    pub tool: Option<String>,
    /// A tool, and the commands or skill names of it that are covered.
    pub subject: Option<(&'static str, String)>,
    pub paths: Option<(Scope, Pattern)>,
}

pub enum Flaw {
    /// It can't be understood. In a deny or ask, that stops the load.
    Malformed(String),
    UnknownTool(String),
    /// It is understood, and changes nothing here.
    Idle(&'static str),
}

impl Rule {
    pub fn parse(effect: Effect, text: &str, anchors: &Anchors) -> Result<Self, Flaw> {
        let is_allow = effect == Effect::Allow;
        let (tool, argument) = split(text.trim())?;
        let reading = if is_allow { Reading::Grant } else { Reading::Restriction };
        let paths = |scope, text: &str| match Pattern::parse(text, reading, anchors).map_err(Flaw::Malformed)? {
            pattern if pattern.is_outside_workspace() => Err(Flaw::Idle("nothing outside the workspace is reachable")),
            pattern => Ok(Self { paths: Some((scope, pattern)), ..Self::default() }),
        };
        let by_name = || Self { tool: Some(tool.into()), ..Self::default() };
        let searcher = SEARCHERS.into_iter().find(|name| *name == tool);
        // In a restriction, `(*)` on a file tool stays a pattern, which covers more than the bare name.
        let argument = argument.filter(|text| *text != "*" || !(is_allow || matches!(tool, "Bash" | "Skill")));

        match (tool, argument) {
            ("Read", None) if is_allow => paths(Scope::Reading, "**"),
            ("Read", None) => Ok(Self { tool: by_name().tool, ..paths(Scope::ReadingExceptSearchers, "**")? }),
            ("Read", Some(pattern)) => paths(Scope::Reading, pattern),
            ("Edit" | "Write", None) if is_allow => paths(Scope::Writing, "okf/**"),
            ("Edit" | "Write", Some(pattern)) => paths(Scope::Writing, pattern),
            (_, pattern) if let Some(name) = searcher.filter(|_| is_allow || pattern.is_some()) => {
                paths(Scope::OneSearcher(name), pattern.unwrap_or("**"))
            }
            (_, Some(subject)) if let Some(name) = ["Bash", "Skill"].into_iter().find(|name| *name == tool) => {
                let subject = subject.strip_suffix(":*").map_or(subject.into(), |start| format!("{start} *"));
                Ok(Self { subject: Some((name, if is_allow { subject } else { fold(&subject) })), ..Self::default() })
            }
            ("Bash" | "Skill" | "Edit" | "Write" | "Glob" | "Grep", None) => Ok(by_name()),
            _ if is_foreign(tool) => Err(Flaw::Idle("there is no such tool here")),
            _ if !is_ours(tool) => Err(Flaw::UnknownTool(unknown_tool(tool))),
            (_, Some(_)) => Err(Flaw::Malformed(format!("{tool} takes nothing in brackets"))),
            _ if need_of(tool).is_some() && is_allow => {
                Err(Flaw::Idle("the notebook tools follow Read and Edit rules"))
            }
            _ if is_allow && !names_one_plugin(tool) => {
                Err(Flaw::Idle("an allow must name the plugin, as in mcp__NAME__*"))
            }
            _ => Ok(by_name()),
        }
    }

    /// Whether it speaks of writing only where the floor already forbids it.
    pub fn writes_outside_okf(&self) -> bool {
        matches!(&self.paths, Some((Scope::Writing, pattern)) if !pattern.reaches_into(OKF))
    }
}

/// For a rule in one of our own files, where even an allow that doesn't parse is a mistake.
pub fn check_rule(effect: Effect, text: &str, anchors: &Anchors) -> Result<(), String> {
    match Rule::parse(effect, text, anchors) {
        Err(Flaw::Malformed(why) | Flaw::UnknownTool(why)) => Err(format!("{text}: {why}")),
        _ => Ok(()),
    }
}

/// False for a rule that is understood and changes nothing here. One that isn't understood may be meant to.
pub fn bites(effect: Effect, text: &str, anchors: &Anchors) -> bool {
    match Rule::parse(effect, text, anchors) {
        Ok(rule) => !rule.writes_outside_okf(),
        Err(flaw) => matches!(flaw, Flaw::Malformed(_)),
    }
}

/// Whether path rules govern the tool, so that it needs no rule in its own name.
pub fn follows_paths(tool: &str) -> bool {
    FILE_TOOLS.contains(&tool) || need_of(tool).is_some()
}

pub fn writes(tool: &str) -> bool {
    matches!(tool, "Write" | "Edit") || matches!(need_of(tool), Some(Need::Write | Need::Creation))
}

/// `*` is any text, and `mcp__tracker` means all of that plugin's tools.
pub fn names_tool(name: &str, tool: &str) -> bool {
    let plugin = tool.strip_prefix("mcp__").and_then(|rest| rest.find("__")).map(|end| &tool[.."mcp__".len() + end]);
    plugin.into_iter().chain([tool]).any(|text| wildcard_match(name, text))
}

/// For a list of bare names, as in a charter.
pub fn check_tool_name(name: &str) -> Result<(), String> {
    match name {
        _ if name.contains('(') => Err(format!("`{name}` is a rule; list tool names here, and put rules in the gate")),
        "Bash" | "Skill" => Ok(()),
        _ if is_ours(name) || is_foreign(name) => Ok(()),
        _ => Err(unknown_tool(name)),
    }
}

fn is_foreign(tool: &str) -> bool {
    FOREIGN_TOOLS.split_whitespace().any(|name| name == tool)
}

fn split(text: &str) -> Result<(&str, Option<&str>), Flaw> {
    let Some((tool, rest)) = text.split_once('(') else { return Ok((text, None)) };
    match rest.strip_suffix(')').map(str::trim) {
        Some("") => Err(Flaw::Malformed("the brackets are empty; remove them or fill them in".into())),
        Some(argument) => Ok((tool.trim_end(), Some(argument))),
        None => Err(Flaw::Malformed("it doesn't end with `)`".into())),
    }
}

fn is_ours(tool: &str) -> bool {
    tool == "*" || tool.starts_with("mcp__") || follows_paths(tool)
}

fn names_one_plugin(tool: &str) -> bool {
    tool.strip_prefix("mcp__").and_then(|rest| rest.split("__").next()).is_some_and(|plugin| !plugin.contains('*'))
}

fn unknown_tool(tool: &str) -> String {
    let known = FILE_TOOLS.into_iter().chain(crate::notebook_api::TOOLS.map(|(name, _)| name)).chain(["Bash", "Skill"]);
    format!("there is no tool `{tool}`{}", did_you_mean(tool, known))
}
