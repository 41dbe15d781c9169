//! Says what would become of a tool call, and why, without making it. `gates explain` and the review pages both ask.

use anyhow::Result;
use gate::{Effect, Kind, Refusal, WsPath};

use crate::{Agent, Principal};

/// A verdict, with the reasons for it.
pub type Explained = (Effect, Vec<String>);

impl Agent {
    /// `argument` is a path, a command line or a skill's name. Without one, the answer is about the tool as a whole.
    pub fn explain(&self, tool: &str, argument: Option<&str>) -> Result<Explained> {
        if self.principal.tools.get(tool).is_none() {
            let part = if self.charter().tool_filter.admits(tool) { "profile" } else { "charter" };
            return deny(format!("the {part}'s `tools` or `disallowedTools` leaves {tool} out"));
        }
        self.principal.explain(tool, argument)
    }
}

impl Principal {
    pub fn explain(&self, name: &str, argument: Option<&str>) -> Result<Explained> {
        let Some(tool) = self.tools.get(name) else {
            return deny("an actor with no gate gets only the notebook tools".into());
        };
        let (workspace, for_gate) = (&self.live_config.backend.workspace, &tool.for_gate);
        let files = workspace.files()?;
        let kind_of =
            |path: &WsPath| if files.metadata(path).is_ok_and(|it| it.is_dir()) { Kind::Folder } else { Kind::File };
        let verdict = match argument {
            Some(argument) => self.gate.explain(for_gate, argument, kind_of),
            None => self.gate.check_tool(for_gate),
        };
        let path = argument.filter(|_| for_gate.follows_paths()).and_then(|argument| workspace.resolve(argument).ok());
        let on_disk = path.and_then(|path| files.metadata(&path).err()).filter(|error| error.is_refusal());
        let is_about_tool = argument.is_none() || matches!(verdict, Ok(None));
        match (verdict, on_disk) {
            (Err(refusal), _) if !refusal.needs_approval() => Ok((Effect::Deny, refusal.reasons)),
            (_, Some(link)) => deny(link.to_string()),
            _ if !self.user.has(tool.right_needed()) => deny(self.user.explain_missing_right(tool.right_needed())),
            _ if is_about_tool && !self.gate.offers(for_gate) => {
                deny(format!("no rule in {} leaves {name} anything to do", self.gate_file().path))
            }
            (Err(Refusal { reasons, .. }), _) => Ok((Effect::Ask, reasons)),
            (Ok(Some(rule)), _) => Ok((Effect::Allow, vec![rule.to_string()])),
            (Ok(None), _) => Ok((
                Effect::Allow,
                vec![format!("{name} is offered; each file, command, skill or address is then judged by itself")],
            )),
        }
    }
}

fn deny(reason: String) -> Result<Explained> {
    Ok((Effect::Deny, vec![reason]))
}
