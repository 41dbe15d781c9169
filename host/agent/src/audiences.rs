//! Lists the different permissions that an agent has, depending on who asks and where.

use std::sync::Arc;

use anyhow::Result;
use config::{CLI, Channel, Config, Contact, Name, Space};
use indexmap::IndexMap;

use crate::{Agent, Caller, LiveConfig, Occasion, Sender, TurnedAway};

/// The callers who get an agent with the same profile and the same rules.
pub struct Audience {
    /// The agent, as any of them gets it.
    pub agent: Arc<Agent>,
    /// Who gets it in each space. The space with no parts stands for any that no channel matches.
    pub callers: IndexMap<Space, Vec<String>>,
}

impl LiveConfig {
    /// Admits each kind of sender to each of the agent's spaces. `operator` is the name of the user who asks.
    pub fn audiences(self: &Arc<Self>, agent: &Name, operator: &str) -> Result<Vec<Audience>> {
        let config = &self.setup().config;
        let channels = config.manifest.agents.get(agent).into_iter().flat_map(|entry| &entry.channels);
        let (senders, mut callers) = (kinds_of_sender(config, operator), Vec::new());
        for space in [Space::default()].into_iter().chain(channels.map(Channel::pattern)) {
            callers.extend(senders.iter().map(|(sender, names)| (sender.clone(), names.clone(), space.clone())));
        }
        for (name, schedule) in &config.manifest.schedules {
            let (sender, space) = (Sender::Schedule(name.to_string()), schedule.space().unwrap_or_default());
            let routed = self.agent_for(&caller(&sender, &space, schedule.agent.as_deref()));
            if routed.is_ok_and(|routed| routed.name == *agent) {
                callers.push((sender, vec![format!("the schedule {name}")], space));
            }
        }

        let mut audiences = IndexMap::new();
        for (sender, names, space) in callers {
            let agent = match self.agent_for(&caller(&sender, &space, Some(agent))) {
                Err(error) if error.is::<TurnedAway>() => continue,
                agent => agent?,
            };
            let key = (agent.placement.profile.name.clone(), agent.principal.gate_label.clone());
            let audience = audiences.entry(key).or_insert_with(|| Audience { agent, callers: IndexMap::new() });
            audience.callers.entry(space).or_default().extend(names);
        }
        Ok(audiences.into_values().collect())
    }
}

fn caller(sender: &Sender, space: &Space, agent: Option<&str>) -> Caller {
    let (sender, space, agent) = (sender.clone(), space.clone(), agent.map(String::from));
    Caller {
        by: sender.to_string(),
        sender,
        space,
        space_name: None,
        space_title: None,
        agent,
        occasion: Occasion::Command,
    }
}

/// One sender for each way of being admitted, with the names of everyone who is admitted that way.
fn kinds_of_sender(config: &Config, operator: &str) -> Vec<(Sender, Vec<String>)> {
    let operator = Sender::Operator(operator.into());
    let Some(people) = &config.people else { return vec![(operator, vec!["everyone who is admitted".into()])] };
    let mut listed = IndexMap::<_, (Sender, Vec<String>)>::new();
    for person in &people.members {
        let kind = listed.entry((&person.role, &person.profile, &person.claude_settings));
        kind.or_insert_with(|| (Sender::Person(person.id.0.clone()), Vec::new())).1.push(person.id.0.clone());
    }
    let stranger = Sender::Contact(Contact { connector: CLI.into(), handle: String::new() });
    let mut senders = vec![(operator, vec!["you".into()]), (stranger, vec!["anyone who isn't listed".into()])];
    senders.extend(listed.into_values());
    senders
}
