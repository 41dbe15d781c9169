//! Makes four separate decisions about a message: who sent it, whether they may speak in that space, which agent and
//! profile answer, and which gate applies.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use base::suggest::nearest;
use config::{
    CLI, Channel, Config, ConfigError, Contact, MANIFEST, Name, PEOPLE, Person, PromptPart, SCHEDULE, Space,
    check_person_id,
};
use serde::Serialize;

/// Who sent a message, and where.
#[derive(Clone)]
pub struct Caller {
    pub sender: Sender,
    pub space: Space,
    /// Another name for the space. A channel's `id` may match either this name or the space's id.
    pub space_name: Option<String>,
    /// The space's current title on the service. It is only displayed, and affects no decision.
    pub space_title: Option<String>,
    /// The agent that must take the message, even if the channels would route it to another.
    pub agent: Option<String>,
    /// The sender's name in the log and in commits.
    pub by: String,
    pub occasion: Occasion,
}

/// What a call comes from.
#[derive(Clone)]
pub enum Occasion {
    /// A command such as `dev` or `mcp`, or anything else that no chat is waiting for.
    Command,
    /// A message in a chat. The space is as its connector delivered it, and `address` is for replying.
    Chat { space: Space, space_name: Option<String>, thread: String, address: String },
    /// A run of the sender's own schedule.
    Run { id: i64 },
}

#[derive(Clone, Debug)]
pub enum Sender {
    /// The user name of whoever runs the command. They can edit the roster, so it needn't list them.
    Operator(String),
    /// A person's id in the roster.
    Person(String),
    Contact(Contact),
    /// A contact whose connector vouches that they are a full member of the organisation.
    Member(Contact),
    /// The name of a schedule. The operator wrote the schedule, so every space admits it.
    Schedule(String),
}

impl Sender {
    pub fn contact(&self) -> Option<&Contact> {
        match self {
            Self::Contact(contact) | Self::Member(contact) => Some(contact),
            _ => None,
        }
    }

    /// Returns their entry in the roster, if they have one.
    pub fn in_roster<'a>(&self, config: &'a Config) -> Option<&'a Person> {
        let people = config.people.as_ref()?;
        match self {
            Self::Operator(user) => people.with_contact(&Contact::new(CLI, user).ok()?),
            Self::Person(id) => people.with_id(id),
            Self::Contact(contact) | Self::Member(contact) => people.with_contact(contact),
            Self::Schedule(_) => None,
        }
    }
}

/// Parses the contact or roster id of a person whom the operator wants to act as.
impl FromStr for Sender {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains(':') {
            check_person_id(text)?;
            return Ok(Self::Person(text.into()));
        }
        let contact: Contact = text.parse()?;
        // Only `serve` can ask Slack about membership, so a Slack contact given here is assumed to be a full member.
        if contact.connector == "slack" { Ok(Self::Member(contact)) } else { Ok(Self::Contact(contact)) }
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

/// A chosen name, and the setting or flag that it came from.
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

/// The role, agent, profile and gate that the configuration gives a caller.
#[derive(Serialize, Clone)]
pub struct Placement {
    pub person: Option<String>,
    pub role: Choice,
    pub space: String,
    pub agent: Choice,
    pub profile: Choice,
    pub gate: Choice,
}

/// Decides the caller's placement. Fails with [`TurnedAway`] if the roster or the space doesn't admit them.
pub fn place(config: &Config, startup_role: &Name, caller: &Caller) -> Result<Placement> {
    let sender_connector = caller.sender.contact().map(|contact| &contact.connector);
    for connector in sender_connector.into_iter().chain(&caller.space.connector) {
        config.manifest.check_connector(connector).map_err(ConfigError::new)?;
    }
    let (person, role) = identify(config, startup_role, &caller.sender)?;
    let space = config.routes.complete(&caller.space);
    let (agent, channel) = route(config, &space, caller)?;

    if let Some(admitted) = channel.as_ref().and_then(|(channel, _)| channel.roles.as_ref())
        && !admitted.contains(&role.name)
        && !matches!(caller.sender, Sender::Schedule(_))
    {
        let (sender, role) = (&caller.sender, &role.name);
        let admitted = Vec::from_iter(admitted.iter().map(|name| &**name));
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

/// Returns the sender's entry in the roster, if they have one, and their role.
pub fn identify<'a>(
    config: &'a Config,
    startup_role: &Name,
    sender: &Sender,
) -> Result<(Option<&'a Person>, Choice), TurnedAway> {
    let with_startup_role = Ok((None, choice(startup_role, "--as")));
    let how_to_add = || format!("add them with `members invite NAME`, or `members add NAME --contact {sender}`");
    let Some(people) = &config.people else {
        return match sender {
            Sender::Contact(_) => Err(TurnedAway(format!(
                "there is no {PEOPLE}, and {sender} isn't a full member of the bot's Slack workspace; {}",
                how_to_add()
            ))),
            _ => with_startup_role,
        };
    };
    let person = sender.in_roster(config);
    let role = match (person, &people.default_role) {
        (Some(Person { role: Some(role), id, .. }), _) => choice(role, format!("{} in {PEOPLE}", id.0)),
        _ if matches!(sender, Sender::Operator(_) | Sender::Schedule(_)) => return with_startup_role,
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

/// A channel, and its location in the manifest.
type MatchedChannel<'a> = (&'a Channel, String);

/// Returns the agent that takes the message, and the channel that matched, if any did.
fn route<'a>(
    config: &'a Config,
    space: &Space,
    caller: &Caller,
) -> Result<(Choice, Option<MatchedChannel<'a>>), ConfigError> {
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
