//! A `PreToolUse` hook: which calls it sees, and the script that it runs.

use std::time::Duration;

use regex::Regex;

use super::RuleContext;
use super::rule_text::UPDATE_TOOL;
use crate::{OKF, WsPath, command, fold};

const USAGE: &str = "a hook runs in the sandbox, so write it as `python3 SCRIPT.py [ARGUMENTS]`";

/// A hook as a settings file or a role declares it, before it is parsed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct WrittenHook {
    pub matcher: String,
    pub command: String,
    pub timeout: Option<u32>,
}

#[derive(Clone)]
pub struct Hook {
    pub script: WsPath,
    pub arguments: Vec<String>,
    pub timeout: Option<Duration>,
    /// The script's digest at the time when the configuration was read.
    pub digest: Vec<u8>,
    matcher: Regex,
}

impl Hook {
    pub fn parse(written: &WrittenHook, context: &RuleContext) -> Result<Self, String> {
        // A hook runs with the workspace root as its working directory.
        let line = written.command.replace("${CLAUDE_PROJECT_DIR}", ".").replace("$CLAUDE_PROJECT_DIR", ".");
        let words = command::split(&line).map_err(|why| format!("{why}; {USAGE}"))?;
        let is_python = |word: &String| matches!(word.rsplit('/').next(), Some("python" | "python3"));
        let mut words = words.into_iter().skip_while(is_python);
        let script = words.next().filter(|word| word.ends_with(".py")).ok_or(USAGE)?;
        let script = context.anchors.resolve(&script).map_err(|bad| format!("{script}: {bad}"))?;
        if script.parts().next().is_some_and(|top| fold(top) == OKF) {
            return Err(format!("agents can write under okf/, so no hook runs from there; move {script}"));
        }
        Ok(Self {
            matcher: matcher(written.matcher.trim(), context)?,
            timeout: written.timeout.map(|seconds| Duration::from_secs(seconds.into())),
            arguments: words.collect(),
            digest: Vec::new(),
            script,
        })
    }

    /// Whether the hook runs for calls to `tool`.
    pub fn matches_tool(&self, tool: &str) -> bool {
        self.matcher.is_match(tool)
    }

    /// Whether the hook runs for `tool`. One that checks updates also sees the other tools that change a note, and one
    /// that checks reading sees sending.
    pub fn sees_tool(&self, tool: &str) -> bool {
        let stands_for = |name| crate::restricts_tool(name, tool) && self.matches_tool(name);
        self.matches_tool(tool) || [UPDATE_TOOL, super::READ].into_iter().any(stands_for)
    }

    /// The name that the hook is given for a call to `tool`. One that was written for reading may check the name, and
    /// must judge sending in the same way.
    pub fn name_for<'a>(&self, tool: &'a str) -> &'a str {
        let is_for_reading = || self.matches_tool(super::READ) && !self.matcher.as_str().contains(super::SEND_FILE);
        if tool == super::SEND_FILE && is_for_reading() { super::READ } else { tool }
    }
}

/// Compiles a hook's matcher. Plain tool names match exactly, and anything else is an unanchored regular expression.
fn matcher(text: &str, context: &RuleContext) -> Result<Regex, String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
    let expression = match text {
        "" | "*" => String::new(),
        _ if is_plain => {
            let names: Vec<_> = text.split(['|', ',']).map(str::trim).filter(|name| !name.is_empty()).collect();
            names.iter().try_for_each(|name| context.check_tool_name(name)).map_err(|why| format!("matcher: {why}"))?;
            format!("^({})$", names.join("|"))
        }
        // The next two cases would match no tool as regular expressions, so the hook would silently never run.
        _ if text.contains([' ', ',']) && !text.contains('{') => {
            return Err(format!("the matcher `{text}` is a regular expression; join its parts with `|` and no spaces"));
        }
        _ if text.ends_with(')')
            && text
                .split_once('(')
                .is_some_and(|(tool, _)| context.check_tool_name(tool).is_ok() && !tool.starts_with("mcp__")) =>
        {
            return Err(format!(
                "the matcher `{text}` is a rule; give the tool's name, and test its input in the script"
            ));
        }
        _ => text.into(),
    };
    Regex::new(&expression).map_err(|_| format!("the matcher `{text}` is neither tool names nor a regular expression"))
}
