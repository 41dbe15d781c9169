//! One permission rule, such as `Edit(okf/**)`, parsed into what it covers.

use std::fmt;

use super::RuleContext;
use super::names::{READ, SEND_FILE, is_claude_code_only};
use super::rule_text::{DELETE_TOOL, SCHEDULE_TOOLS};
use crate::pattern::{Pattern, Purpose};
use crate::{OKF, Tool, ToolKind, domains, fold};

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

/// A rule's text, and the file that it is in.
#[derive(Clone, Debug)]
pub struct WrittenRule {
    pub effect: Effect,
    pub text: String,
    pub file: String,
    /// Where the rule was declared, if `file` is generated.
    pub origin: Option<String>,
}

impl fmt::Display for WrittenRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} rule {} in {}", self.effect.key(), self.text, self.file)?;
        self.origin.iter().try_for_each(|origin| write!(formatter, ", from {origin}"))
    }
}

/// The file operations that a path rule applies to.
#[derive(Clone, PartialEq, Debug)]
pub enum Scope {
    Reading,
    Writing,
    OneSearcher(String),
    ReadingExceptSearchers,
}

#[derive(Default, Clone)]
pub struct Rule {
    /// The name of the tools that the rule covers whatever their arguments. `names_tool` matches it.
    pub tool: Option<String>,
    /// The command lines, skill names or domains that it covers.
    pub subject: Option<(ToolKind, String)>,
    pub paths: Option<(Scope, Pattern)>,
}

pub enum RuleProblem {
    /// The rule can't be parsed. For a deny or ask rule, this stops the configuration from loading.
    Malformed(String),
    UnknownTool(String),
    /// The rule is valid, but changes nothing in OpenStation.
    NoEffect(&'static str),
}

impl Rule {
    pub fn parse(effect: Effect, text: &str, context: &RuleContext) -> Result<Self, RuleProblem> {
        let is_allow = effect == Effect::Allow;
        let (name, argument) = split(text.trim())?;
        let kind = Tool::named(name).kind;
        let has_subject = matches!(kind, ToolKind::RunsCommands | ToolKind::LoadsSkills | ToolKind::FetchesPages);
        // In a restriction, `(*)` on a file tool stays a pattern, which covers more than the bare name.
        let argument = argument.filter(|text| *text != "*" || !(is_allow || has_subject));

        let by_name = Self { tool: Some(name.into()), ..Self::default() };
        let by_paths = |scope, pattern| Self::for_paths(effect, scope, pattern, context);
        match (kind, argument) {
            (_, Some(_)) if name == SEND_FILE => Err(RuleProblem::Malformed(format!(
                "{SEND_FILE} takes no path; write a rule for {READ}, which it obeys"
            ))),
            (_, None) if name == SEND_FILE && is_allow => {
                Err(RuleProblem::NoEffect("it can send whatever may be read"))
            }
            (_, None) if name == SEND_FILE => Ok(by_name),
            (ToolKind::ReadsFiles, Some(pattern)) => by_paths(Scope::Reading, pattern),
            (ToolKind::ReadsFiles, None) if is_allow => by_paths(Scope::Reading, "**"),
            (ToolKind::ReadsFiles, None) => {
                Ok(Self { tool: by_name.tool, ..by_paths(Scope::ReadingExceptSearchers, "**")? })
            }
            (ToolKind::WritesFiles, Some(pattern)) => by_paths(Scope::Writing, pattern),
            (ToolKind::WritesFiles, None) if is_allow => by_paths(Scope::Writing, "okf/**"),
            (ToolKind::SearchesFiles, Some(pattern)) => by_paths(Scope::OneSearcher(name.into()), pattern),
            (ToolKind::SearchesFiles, None) if is_allow => by_paths(Scope::OneSearcher(name.into()), "**"),
            (ToolKind::FetchesPages, Some(subject)) => {
                let pattern = domains::parse_pattern(subject).map_err(RuleProblem::Malformed)?;
                Ok(Self { subject: Some((kind, pattern)), ..Self::default() })
            }
            (_, Some(subject)) if has_subject => {
                let subject = subject.strip_suffix(":*").map_or(subject.into(), |start| format!("{start} *"));
                let subject = if is_allow { subject } else { fold(&subject) };
                Ok(Self { subject: Some((kind, subject)), ..Self::default() })
            }
            (ToolKind::Other, _) => check_other_tool(effect, name, argument, context).map(|()| by_name),
            _ => Ok(by_name),
        }
    }

    fn for_paths(effect: Effect, scope: Scope, pattern: &str, context: &RuleContext) -> Result<Self, RuleProblem> {
        let purpose = if effect == Effect::Allow { Purpose::Grant } else { Purpose::Restriction };
        let pattern = Pattern::parse(pattern, purpose, &context.anchors).map_err(RuleProblem::Malformed)?;
        if pattern.is_outside_workspace() {
            return Err(RuleProblem::NoEffect("nothing outside the workspace is reachable"));
        }
        Ok(Self { paths: Some((scope, pattern)), ..Self::default() })
    }

    /// Whether this is a write rule that covers only paths outside `okf/`, where the floor already forbids writing.
    pub fn writes_outside_okf(&self) -> bool {
        matches!(&self.paths, Some((Scope::Writing, pattern)) if !pattern.reaches_into(OKF))
    }
}

/// Checks a rule in one of OpenStation's own files. There, unlike in a settings file, a malformed allow rule is an
/// error.
pub fn check_rule(effect: Effect, text: &str, context: &RuleContext) -> Result<(), String> {
    match Rule::parse(effect, text, context) {
        Err(RuleProblem::Malformed(why) | RuleProblem::UnknownTool(why)) => Err(format!("{text}: {why}")),
        _ => Ok(()),
    }
}

/// Whether a rule could change a verdict. A malformed rule counts, because its author may have meant it to.
pub fn has_effect(effect: Effect, text: &str, context: &RuleContext) -> bool {
    match Rule::parse(effect, text, context) {
        Ok(rule) => !rule.writes_outside_okf(),
        Err(problem) => matches!(problem, RuleProblem::Malformed(_)),
    }
}

/// Checks a rule for a tool that the syntax doesn't define. Such a rule can't have an argument.
fn check_other_tool(
    effect: Effect,
    name: &str,
    argument: Option<&str>,
    context: &RuleContext,
) -> Result<(), RuleProblem> {
    if is_claude_code_only(name) {
        Err(RuleProblem::NoEffect("there is no such tool here"))
    } else if !context.may_exist(name) {
        Err(RuleProblem::UnknownTool(context.unknown_tool(name)))
    } else if argument.is_some() {
        Err(RuleProblem::Malformed(format!("{name} takes nothing in brackets")))
    } else if name == DELETE_TOOL || SCHEDULE_TOOLS.contains(&name) {
        Ok(())
    } else if effect == Effect::Allow && context.note_tools.contains(&name) {
        Err(RuleProblem::NoEffect("the notebook tools follow Read and Edit rules"))
    } else if effect == Effect::Allow && !names_one_plugin(name) {
        Err(RuleProblem::NoEffect("an allow must name the plugin, as in mcp__NAME__*"))
    } else {
        Ok(())
    }
}

fn split(text: &str) -> Result<(&str, Option<&str>), RuleProblem> {
    let Some((tool, rest)) = text.split_once('(') else { return Ok((text, None)) };
    match rest.strip_suffix(')').map(str::trim) {
        Some("") => Err(RuleProblem::Malformed("the brackets are empty; remove them or fill them in".into())),
        Some(argument) => Ok((tool.trim_end(), Some(argument))),
        None => Err(RuleProblem::Malformed("it doesn't end with `)`".into())),
    }
}

fn names_one_plugin(tool: &str) -> bool {
    tool.strip_prefix("mcp__").and_then(|rest| rest.split("__").next()).is_some_and(|plugin| !plugin.contains('*'))
}
