//! The `skills` interface, which loads a skill if the gate allows it.

use access::{View, available_skills};
use anyhow::Result;
use base::suggest::did_you_mean;
use config::Interface;
use errors::Failure;
use gate::ToolKind;

use crate::bindings::skills;
use crate::bindings::skills::Skill;
use crate::common_imports::HostResult;
use crate::guest::Guest;

impl skills::Host for Guest {
    async fn load(&mut self, name: String) -> HostResult<Skill> {
        let loaded = self
            .tool_context_for(Interface::Skills)
            .map_err(Into::into)
            .and_then(|context| load(&context.files.view, &name));
        self.to_host_result(loaded)
    }
}

fn load(view: &View, name: &str) -> Result<Skill> {
    // A hook's or a person's approval of the whole call covers the skill only if loading skills is the tool's purpose.
    let is_skill_tool = view.tool.kind == ToolKind::LoadsSkills;
    let skills = available_skills(&view.files, &view.gate, is_skill_tool && view.clearance.is_whole_call_allowed);
    let by_name = skills.iter().find(|skill| skill.name == name);
    if let Some(skill) = by_name.or_else(|| skills.iter().find(|skill| skill.alias.as_deref() == Some(name))) {
        skill.verdicts(&view.gate).try_for_each(|verdict| view.clearance.lift(verdict, is_skill_tool))?;
        return Ok(Skill { folder: skill.folder.to_string(), body: skill.body.clone() });
    }
    let name = &name[..name.floor_char_boundary(100)];
    view.clearance.lift(view.gate.check_skill(name), is_skill_tool)?;
    let advice = did_you_mean(name, skills.iter().map(|skill| skill.name.as_str()));
    Err(Failure::not_found(format!("there is no skill `{name}` that this agent may load{advice}")).into())
}
