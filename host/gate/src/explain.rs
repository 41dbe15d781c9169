//! Works out the verdict that a call would get, without making the call.

use base::addresses::is_private_literal;
use url::Url;

use crate::{Access, Gate, Kind, Refusal, RefusalKind, Tool, ToolKind, Verdict, WsPath, domains, rule_text};

impl Gate {
    /// `argument` is a path, a skill's name or a web address. `kind_of` tells a folder from a file.
    pub fn explain(&self, tool: &Tool, argument: &str, kind_of: impl Fn(&WsPath) -> Kind) -> Verdict<'_> {
        let by_name = self.check_tool(tool);
        let by_argument = match tool.kind {
            ToolKind::LoadsSkills => self.check_skill(argument),
            ToolKind::FetchesPages => self.explain_fetch(&domains::parse_address(argument)?),
            _ if tool.follows_paths() => {
                let path =
                    self.own.anchors.resolve(argument).map_err(|bad| Refusal::new(format!("open {argument}"), bad))?;
                self.check_path(tool, if tool.writes() { Access::Write } else { Access::Read }, &path, kind_of(&path))
            }
            _ => return by_name,
        };
        match (by_name, by_argument) {
            (Ok(_), verdict) => verdict,
            (Err(_), Err(refusal)) if refusal.kind == RefusalKind::Forbidden => Err(refusal),
            (refused, _) => refused,
        }
    }

    /// Whether any other name is private shows only when it is resolved.
    fn explain_fetch(&self, url: &Url) -> Verdict<'_> {
        let (verdict, host) = (self.check_fetch(url), domains::host_of(url));
        let is_private = is_private_literal(url) || host == "localhost";
        match verdict.as_ref().err().is_none_or(Refusal::needs_approval) && is_private && !self.names_host_exactly(url)
        {
            true => Err(Refusal::new(format!("fetch from {host}"), rule_text::why_private(&host))),
            false => verdict,
        }
    }
}
