//! Describes the space that a message comes from, and routes it to an agent's channel.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use base::suggest::did_you_mean;
use serde::{Deserialize, Serialize};

use crate::Name;

/// The terminal, as a connector.
pub const CLI: &str = "cli";
pub const CONNECTORS: [&str; 4] = ["slack", "telegram", "email", CLI];

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SpaceType {
    Dm,
    Channel,
    Group,
}

const TYPES: [(&str, SpaceType); 3] =
    [("dm", SpaceType::Dm), ("channel", SpaceType::Channel), ("group", SpaceType::Group)];

/// One place to talk or, with parts left out, a pattern for many. It is written `CONNECTOR:TYPE:ID`.
#[derive(Clone, Default, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct Space {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connector: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<SpaceType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl Space {
    pub fn of(connector: &str) -> Self {
        Self { connector: Some(connector.into()), ..Self::default() }
    }

    /// Normalizes the space for comparison, so that `#Review` equals `review`.
    pub fn normalised(&self) -> Self {
        let id = self.id.as_ref().map(|id| id.trim_start_matches('#').to_lowercase());
        Self { connector: self.connector.as_deref().map(str::to_lowercase), kind: self.kind, id }
    }

    /// If this pattern could never match a message, returns the key at fault and the reason. A channel with such a
    /// pattern would never apply its restrictions.
    pub fn why_it_never_matches(&self) -> Option<(&'static str, &'static str)> {
        let Self { connector, kind, id } = self.normalised();
        match (connector.as_deref()?, kind) {
            ("telegram", Some(SpaceType::Channel)) => Some(("type", "Telegram has only `dm` and `group`")),
            ("email", Some(SpaceType::Channel | SpaceType::Group)) => Some(("type", "email has only `dm`")),
            ("telegram", _) => {
                id?.parse::<i64>().is_err().then_some(("id", "give the chat's number, which `serve` logs"))
            }
            _ => None,
        }
    }

    /// Every pattern that matches this space, most specific first. A pattern has a type only if it has a connector.
    fn patterns(&self, name: Option<&str>) -> impl Iterator<Item = Self> {
        let Self { connector, kind, id } = self.normalised();
        let scopes = [(connector.clone(), kind), (connector, None), (None, None)];
        [id, name.map(str::to_lowercase)]
            .into_iter()
            .filter(Option::is_some)
            .chain([None])
            .flat_map(move |id| scopes.clone().map(|(connector, kind)| Self { connector, kind, id: id.clone() }))
    }
}

impl FromStr for Space {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let type_of =
            |word: &str| TYPES.into_iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|(_, it)| it);
        let parts: Vec<_> = text.splitn(3, ':').map(str::trim).collect();
        let (connector, kind, id) = match parts[..] {
            _ if parts.iter().any(|part| part.trim_start_matches('#').is_empty())
                || text.contains(char::is_control) =>
            {
                return Err("write CONNECTOR[:TYPE][:ID], as in slack:dm or slack:review, or an id alone".into());
            }
            [word] if CONNECTORS.contains(&&*word.to_lowercase()) => (Some(word), None, None),
            [connector, kind] if type_of(kind).is_some() => (Some(connector), type_of(kind), None),
            [connector, id] => (Some(connector), None, Some(id)),
            [connector, kind, id] => {
                let unknown =
                    || format!("there is no type `{kind}`{}", did_you_mean(kind, TYPES.map(|(name, _)| name)));
                (Some(connector), Some(type_of(kind).ok_or_else(unknown)?), Some(id))
            }
            _ => (None, None, Some(text.trim())),
        };
        Ok(Self { connector: connector.map(parse_connector).transpose()?, kind, id: id.map(Into::into) })
    }
}

impl fmt::Display for Space {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = TYPES.into_iter().find(|(_, kind)| Some(*kind) == self.kind).map(|(name, _)| name);
        let parts: Vec<_> = [self.connector.as_deref(), kind, self.id.as_deref()].into_iter().flatten().collect();
        formatter.write_str(&parts.join(":"))
    }
}

/// Normalizes a connector's name and checks its form. `Manifest::check_connector` checks that it exists.
pub fn parse_connector(text: &str) -> Result<String, String> {
    text.trim().to_lowercase().parse::<Name>().map(|name| name.to_string())
}

fn looks_like_slack_id(id: &str) -> bool {
    id.starts_with(['C', 'D', 'G'])
        && id.len() >= 9
        && id.contains(|c: char| c.is_ascii_digit())
        && !id.contains(char::is_lowercase)
}

/// An agent, and the index of one of its channels.
pub type Route = (Name, usize);

#[derive(Default)]
pub struct Routes {
    by_pattern: HashMap<Space, Route>,
    /// The channel ids that look like Slack ids, in lower case. They never match a space's name, because any Slack
    /// member could name a channel after one.
    slack_ids: HashSet<String>,
}

impl Routes {
    /// Adds a route, or returns the route that already has this pattern. Different patterns never tie for a space.
    pub fn add(&mut self, pattern: &Space, route: Route) -> Result<(), Route> {
        if let Some(id) = &pattern.id
            && looks_like_slack_id(id)
        {
            self.slack_ids.insert(id.to_lowercase());
        }
        let first = self.by_pattern.entry(pattern.normalised()).or_insert(route.clone());
        if *first == route { Ok(()) } else { Err(first.clone()) }
    }

    pub fn may_be_name(&self, word: &str) -> bool {
        !self.slack_ids.contains(&word.to_lowercase())
    }

    /// Finds the most specific route for a space, considering only `agent` if one is given. A match on the space's id
    /// beats a match on its `name`.
    pub fn find(&self, space: &Space, name: Option<&str>, agent: Option<&str>) -> Option<&Route> {
        let name = name.filter(|name| self.may_be_name(name));
        let mut matches = space.patterns(name).filter_map(|pattern| self.by_pattern.get(&pattern));
        matches.find(|(name, _)| agent.is_none_or(|agent| agent == &**name))
    }

    /// Fills in the parts of a space that the operator left out. It uses the channel with that id if there is exactly
    /// one, and otherwise guesses the type from the id's format.
    pub fn complete(&self, typed: &Space) -> Space {
        let fits = |pattern: &&Space| pattern.id.is_some() && pattern.patterns(None).any(|it| it == typed.normalised());
        let space = match self.by_pattern.keys().filter(fits).collect::<Vec<_>>()[..] {
            [only] if typed.id.is_some() => only.clone(),
            _ => typed.clone(),
        };
        let likely = match (space.connector.as_deref(), typed.id.as_deref()) {
            (Some("slack"), Some(id)) if !id.starts_with('D') || id.contains(char::is_lowercase) => {
                Some(SpaceType::Channel)
            }
            (Some("telegram"), Some(id)) if id.starts_with('-') => Some(SpaceType::Group),
            (Some(_), Some(_)) => Some(SpaceType::Dm),
            _ => None,
        };
        Space { kind: space.kind.or(likely), ..space }
    }
}
