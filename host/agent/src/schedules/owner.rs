//! Decides whose a schedule is. A person on the roster has the same schedules under each of their handles.

use anyhow::{Result, anyhow};
use config::{CLI, Config, Contact, Person};
use record::state::{PersonalSchedule, Quota, ScheduleEntry, State, Via};

use crate::{Agent, Sender};

const MAX_REMINDERS_EACH: u32 = 100;
/// A task runs a model, so a person may have fewer of them.
const MAX_TASKS_EACH: u32 = 20;

/// Someone who may have schedules.
pub struct Owner {
    /// Their id, if they are on the roster.
    pub(crate) person: Option<String>,
    /// Each name that they may have asked under.
    pub(crate) senders: Vec<String>,
}

impl Owner {
    pub fn listed(person: &Person) -> Self {
        let contacts = person.handles().filter_map(|(connector, handle)| Contact::new(connector, handle).ok());
        let senders = contacts.map(|contact| contact.to_string()).chain([person.id.0.clone()]).collect();
        Self { person: Some(person.id.0.clone()), senders }
    }

    pub fn of_caller(agent: &Agent) -> Self {
        Self::of(&agent.principal.setup.config, &agent.caller.sender)
    }

    pub(crate) fn of(config: &Config, sender: &Sender) -> Self {
        sender.in_roster(config).map_or_else(|| Self { person: None, senders: vec![sender.to_string()] }, Self::listed)
    }

    pub(crate) fn quota(&self) -> Quota<'_> {
        Quota { senders: &self.senders, reminders: MAX_REMINDERS_EACH, tasks: MAX_TASKS_EACH }
    }

    /// Returns their schedules, with the soonest first.
    pub fn schedules(&self, state: &State) -> Result<Vec<PersonalSchedule>> {
        let mut schedules = state.personal_schedules().asked_by(&self.senders)?;
        schedules.retain(|schedule| self.is_asker_of(&schedule.entry));
        Ok(schedules)
    }

    /// A handle may have passed to someone else since it was used to ask.
    fn is_asker_of(&self, entry: &ScheduleEntry) -> bool {
        let folded = |person: &Option<String>| person.as_deref().map(str::to_lowercase);
        entry.person.is_none() || folded(&entry.person) == folded(&self.person)
    }
}

/// Whether whoever asked was on the roster then, and no longer is under that handle. A `defaultRole` may still admit
/// them.
pub fn has_left(config: &Config, entry: &ScheduleEntry) -> bool {
    sender_of(entry).is_ok_and(|sender| !Owner::of(config, &sender).is_asker_of(entry))
}

/// Returns who asked. For a chat, only their connector can say whether they are still a member.
pub fn sender_of(entry: &ScheduleEntry) -> Result<Sender> {
    let sender = match (&entry.via, entry.sender.split_once(':')) {
        (Via::Command { is_operator: true, .. }, Some((CLI, user))) => Ok(Sender::Operator(user.into())),
        (Via::Command { .. }, _) => entry.sender.parse(),
        (Via::Chat { .. }, _) => entry.sender.parse().map(Sender::Contact),
    };
    sender.map_err(|cause| anyhow!("a schedule's sender can't be read: {cause}"))
}
