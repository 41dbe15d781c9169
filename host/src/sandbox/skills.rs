//! The `skills` interface.

use anyhow::Result;

use super::basics::Answer;
use super::bindings::skills::{self, Skill};
use super::guest::Guest;
use crate::failure::Failure;
use crate::suggest::did_you_mean;
use crate::workspace::{Interface, View, available_skills};

impl skills::Host for Guest {
    async fn load(&mut self, name: String) -> Answer<Skill> {
        let loaded =
            self.using(Interface::Skills).map_err(Into::into).and_then(|transaction| load(&transaction.view, &name));
        self.answer(loaded)
    }
}

fn load(view: &View, name: &str) -> Result<Skill> {
    let is_the_call = view.tool == "Skill";
    let skills = available_skills(&view.files, &view.gate, is_the_call && view.clearance.stands_in_for_allow);
    let by_name = skills.iter().find(|skill| skill.name == name);
    if let Some(skill) = by_name.or_else(|| skills.iter().find(|skill| skill.alias.as_deref() == Some(name))) {
        skill.verdicts(&view.gate).try_for_each(|verdict| view.clearance.lift(verdict, is_the_call))?;
        return Ok(Skill { folder: skill.folder.to_string(), body: skill.body.clone() });
    }
    let name = &name[..name.floor_char_boundary(100)];
    view.clearance.lift(view.gate.check_skill(name), is_the_call)?;
    let advice = did_you_mean(name, skills.iter().map(|skill| skill.name.as_str()));
    Err(Failure::not_found(format!("there is no skill `{name}` that this agent may load{advice}")).into())
}
