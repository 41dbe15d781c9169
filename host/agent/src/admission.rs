//! The four decisions about a message, kept apart: who sent it, whether they may speak there, how the
//! agent behaves, and what it may do.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use base::suggest::nearest;
use config::{
    CLI, Channel, Config, ConfigError, Contact, MANIFEST, Name, PEOPLE, Person, PromptPart, SCHEDULE, Space,
    check_person_id,
};
use serde::Serialize;

#[derive(Clone)]
pub struct Caller {
    pub sender: Sender,
    pub space: Space,
    /// What a channel's `id` may match besides the space's own.
    pub space_name: Option<String>,
    /// What the service calls the space now. It is only shown, and decides nothing.
    pub space_title: Option<String>,
    /// Takes the message whatever the channels say.
    pub agent: Option<String>,
    /// How the log and commits name whoever asked.
    pub by: String,
}

#[derive(Clone)]
pub enum Sender {
    /// Whoever runs the command, by user name. They can edit the roster, so it needn't list them.
    Operator(String),
    /// By their id in the roster.
    Person(String),
    Contact(Contact),
    /// A contact whose connector vouches that they are a full member of the organisation.
    Member(Contact),
    /// By its name. The operator wrote it, so every space admits it.
    Schedule(String),
}

impl Sender {
    pub fn contact(&self) -> Option<&Contact> {
        match self {
            Self::Contact(contact) | Self::Member(contact) => Some(contact),
            _ => None,
        }
    }
}

/// Reads a person whom the operator wants to act as.
impl FromStr for Sender {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.contains(':') {
            // Only `serve` can ask Slack, so someone who is tried out there is taken for a full member.
            true => text
                .parse()
                .map(|it: Contact| if it.connector == "slack" { Self::Member(it) } else { Self::Contact(it) }),
            false => check_person_id(text).map(|()| Self::Person(text.into())),
        }
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator(user) => write!(formatter, "{CLI}:{user}"),
            Self::Person(id) => id.fmt(formatter),
            Self::Contact(contact) | Self::Member(contact) => contact.fmt(formatter),
            Self::Schedule(name) => write!(formatter, "{SCHEDULE}:{name}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("refused: {0}")]
pub struct TurnedAway(pub String);

/// A name, and what chose it.
#[derive(Serialize, Clone)]
pub struct Choice {
    pub name: Name,
    pub from: String,
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, from {}", self.name, self.from)
    }
}

#[derive(Serialize, Clone)]
pub struct Placement {
    pub person: Option<String>,
    pub role: Choice,
    pub space: String,
    pub agent: Choice,
    pub profile: Choice,
    pub gate: Choice,
}

pub fn place(config: &Config, startup_role: &Name, caller: &Caller) -> Result<Placement> {
    for connector in
        caller.sender.contact().map(|contact| &contact.connector).into_iter().chain(&caller.space.connector)
    {
        config.manifest.check_connector(connector).map_err(ConfigError::new)?;
    }
    let (person, role) = identify(config, startup_role, &caller.sender)?;
    let space = config.routes.complete(&caller.space);
    let (agent, channel) = route(config, &space, caller)?;

    if let Some(admitted) = channel.as_ref().and_then(|(channel, _)| channel.roles.as_ref())
        && !admitted.contains(&role.name)
        && !matches!(caller.sender, Sender::Schedule(_))
    {
        let (sender, role, admitted) = (&caller.sender, &role.name, Vec::from_iter(admitted.iter().map(|it| &**it)));
        Err(TurnedAway(format!("{sender} has the role {role}, and {space} admits only {}", admitted.join(", "))))?;
    }

    let entry = &config.manifest.agents[&agent.name];
    let resolve = |of_person: Option<&Name>, of_channel: Option<&Name>, of_agent: Option<&Name>| {
        let by_person =
            of_person.zip(person).map(|(name, person)| choice(name, format!("{} in {PEOPLE}", person.id.0)));
        let by_channel = of_channel.zip(channel.as_ref()).map(|(name, (_, at))| choice(name, at));
        by_person.or(by_channel).or(of_agent.map(|name| choice(name, format!("agents.{} in {MANIFEST}", agent.name))))
    };
    let channel = channel.as_ref().map(|(channel, _)| *channel);
    let profile = resolve(
        person.and_then(|it| it.profile.as_ref()),
        channel.and_then(|it| it.profile.as_ref()),
        entry.profile.as_ref(),
    );
    let gate = resolve(
        person.and_then(|it| it.claude_settings.as_ref()),
        channel.and_then(|it| it.claude_settings.as_ref()),
        entry.claude_settings.as_ref(),
    );
    let profile = profile.unwrap_or_else(|| choice(startup_role, "--as"));
    if !config.profiles.contains_key(&profile.name) {
        Err(ConfigError::new(PromptPart::no_profile(&profile.name)))?;
    }
    let gate = gate.unwrap_or_else(|| choice(&agent.name, "the agent's name"));
    Ok(Placement { person: person.map(|it| it.id.0.clone()), role, space: space.to_string(), agent, profile, gate })
}

pub fn identify<'a>(
    config: &'a Config,
    startup_role: &Name,
    sender: &Sender,
) -> Result<(Option<&'a Person>, Choice), TurnedAway> {
    let passthrough = Ok((None, choice(startup_role, "--as")));
    let how_to_add = || format!("add them with `members invite NAME`, or `members add NAME --contact {sender}`");
    let Some(people) = &config.people else {
        return match sender {
            Sender::Contact(_) => Err(TurnedAway(format!(
                "there is no {PEOPLE}, and {sender} isn't a full member of the bot's Slack workspace; {}",
                how_to_add()
            ))),
            _ => passthrough,
        };
    };
    let person = match sender {
        Sender::Operator(user) => Contact::new(CLI, user).ok().and_then(|contact| people.with_contact(&contact)),
        Sender::Person(id) => people.with_id(id),
        Sender::Contact(contact) | Sender::Member(contact) => people.with_contact(contact),
        Sender::Schedule(_) => return passthrough,
    };
    let role = match (person, &people.default_role) {
        (Some(Person { role: Some(role), id, .. }), _) => choice(role, format!("{} in {PEOPLE}", id.0)),
        _ if matches!(sender, Sender::Operator(_)) => return passthrough,
        (None, Some(role)) => choice(role, format!("defaultRole in {PEOPLE}")),
        _ => {
            let near = nearest(&sender.to_string(), people.members.iter().map(|person| person.id.0.as_str()));
            let fix = match (sender.contact(), near) {
                (Some(_), _) => how_to_add(),
                (_, Some(id)) => format!("did you mean `{id}`?"),
                _ => "add them with `members add`".into(),
            };
            return Err(TurnedAway(format!("{sender} isn't in {PEOPLE}, which has no defaultRole; {fix}")));
        }
    };
    match config.profiles.contains_key(&role.name) {
        true => Ok((person, role)),
        false => {
            Err(TurnedAway(format!("{sender} has the role {}, and {}", role.name, PromptPart::no_profile(&role.name))))
        }
    }
}

/// A channel, and where it is written.
type Match<'a> = (&'a Channel, String);

/// The agent, and its channel if one matched.
fn route<'a>(config: &'a Config, space: &Space, caller: &Caller) -> Result<(Choice, Option<Match<'a>>), ConfigError> {
    let wanted = caller.agent.as_deref();
    let Some((name, index)) = config.routes.find(space, caller.space_name.as_deref(), wanted) else {
        let (name, _) = config.manifest.agent(wanted)?;
        return Ok((choice(name, if wanted.is_some() { "--agent" } else { "`default`, as no channel matches" }), None));
    };
    let at = format!("agents.{name}.channels[{index}] in {MANIFEST}");
    Ok((choice(name, &at), Some((&config.manifest.agents[name].channels[*index], at))))
}

fn choice(name: &Name, from: impl ToString) -> Choice {
    Choice { name: name.clone(), from: from.to_string() }
}
