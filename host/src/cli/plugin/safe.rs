//! The flags that say which of a plugin's tools may send without an approval.

use anyhow::{Result, bail};
use base::suggest::did_you_mean;
use config::ConfigError;
use indexmap::IndexSet;
use mcp::ToolInfo;

use super::describe::section;

#[derive(clap::Args, Default, PartialEq)]
pub struct SafeFlags {
    /// Let this tool send without an approval, even after a conversation has read text from outside. Can be repeated
    #[arg(long = "safe", value_name = "TOOL", value_delimiter = ',')]
    tools: Vec<String>,
    /// Mark no tool safe but those given with --safe, whatever the server says of them
    #[arg(long)]
    no_safe: bool,
}

impl SafeFlags {
    /// Returns the tools to mark safe: those that are `proposed`, as far as the flags leave them, and those named.
    pub fn apply<'a>(&'a self, proposed: impl Iterator<Item = &'a String>, tools: &[ToolInfo]) -> Result<Vec<String>> {
        let names = || tools.iter().map(|tool| tool.name.as_str());
        let without_prefix = |typed: &'a String| match typed.strip_prefix("mcp__").and_then(|it| it.split_once("__")) {
            Some((_, name)) if !names().any(|own| own == typed) => name,
            _ => typed,
        };
        let named = Vec::from_iter(self.tools.iter().map(without_prefix));
        if let Some(unknown) = named.iter().find(|wanted| !names().any(|name| name == **wanted)) {
            bail!(ConfigError::new(format!("--safe: it has no tool `{unknown}`{}", did_you_mean(unknown, names()))));
        }
        let kept = proposed.filter(|tool| !self.no_safe && names().any(|name| name == *tool));
        Ok(IndexSet::<_>::from_iter(kept.map(String::as_str).chain(named).map(String::from)).into_iter().collect())
    }

    pub fn describe(safe: &[String]) -> Vec<String> {
        let rule = "Once a conversation has read text from outside, each call needs an approval";
        match safe {
            [] => vec![format!("{rule}. --safe TOOL exempts a tool.")],
            _ => {
                section(&format!("{rule}, except to these, which are marked safe (--no-safe marks none)"), safe.into())
            }
        }
    }
}
