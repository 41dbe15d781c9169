//! The roster, `.openstation/people.yaml`, which maps each handle to a person.

mod edit;

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use formats::yaml::Source;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::manifest::never_blank;
use crate::name::Id;
use crate::space::parse_connector;
use crate::{Manifest, Name};

pub const PEOPLE: &str = ".openstation/people.yaml";

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "`members`, with a list of people, each starting `- id: NAME`"
)]
pub struct People {
    /// The role of anyone who isn't listed. Without it, they are refused.
    pub default_role: Option<Name>,
    pub members: Vec<Person>,
    #[serde(skip)]
    by_id: HashMap<String, usize>,
    #[serde(skip)]
    by_contact: HashMap<Contact, usize>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["id", "role"])))]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a person's keys, such as `id` and `role`")]
pub struct Person {
    /// How the log and commits name them.
    pub id: Id,
    /// Their role, which decides the channels that admit them. The role's `deny` and `ask` rules apply to them.
    pub role: Option<Name>,
    /// Their handle, or a list of them, under each connector.
    #[serde(default)]
    pub contacts: IndexMap<String, Handles>,
    /// A profile that applies to them in every space.
    pub profile: Option<Name>,
    /// The label of a gate that applies to them in every space.
    #[serde(default, deserialize_with = "never_blank")]
    pub claude_settings: Option<Name>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "give a handle, in quotes, or a list of them")]
pub enum Handles {
    One(Id),
    Many(Vec<Id>),
}

impl Person {
    /// Each connector and handle, as written.
    pub fn handles(&self) -> impl Iterator<Item = (&str, &str)> {
        self.contacts.iter().flat_map(|(connector, handles)| {
            let handles = match handles {
                Handles::One(handle) => std::slice::from_ref(handle),
                Handles::Many(handles) => handles,
            };
            handles.iter().map(|handle| (connector.as_str(), handle.0.as_str()))
        })
    }
}

/// A handle on a connector, normalized for comparison.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Contact {
    pub connector: String,
    pub handle: String,
}

impl Contact {
    /// Refuses a handle that its connector would never report.
    pub fn new(connector: &str, handle: &str) -> Result<Self, String> {
        let (connector, typed) = (parse_connector(connector)?, handle.trim());
        let is_word = !typed.is_empty() && !typed.contains(|c: char| c.is_whitespace() || c.is_control());
        // Only ASCII is folded: a look-alike such as the Kelvin sign mustn't become someone's `k`.
        let (handle, is_valid, wanted) = match &*connector {
            "slack" => (
                typed.to_ascii_uppercase(),
                typed.chars().all(|c| c.is_ascii_alphanumeric()),
                "the member id, such as U01234567",
            ),
            "telegram" => (typed.into(), typed.chars().all(|c| c.is_ascii_digit()), "the numeric user id"),
            "email" => (
                typed.to_ascii_lowercase(),
                typed.contains('@') && !typed.contains(['<', ',', ':']),
                "one address, with no name",
            ),
            _ => (typed.into(), true, "a user name"),
        };
        match is_word && is_valid {
            true => Ok(Self { connector, handle }),
            false => Err(format!("{typed:?} can't be a handle on {connector}; give {wanted}")),
        }
    }
}

impl FromStr for Contact {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (connector, handle) = text.split_once(':').ok_or("write CONNECTOR:HANDLE, as in slack:U01234567")?;
        Self::new(connector, handle)
    }
}

impl fmt::Display for Contact {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.connector, self.handle)
    }
}

pub fn check_person_id(id: &str) -> Result<(), String> {
    let is_plain = id.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    match is_plain && id.starts_with(char::is_alphanumeric) && id.len() <= 128 {
        true => Ok(()),
        false => Err(format!("{id:?} is not a name; use up to 128 letters, digits, `-`, `_`, `.` and `@`")),
    }
}

impl People {
    /// Builds the lookups by id and by contact, and reports invalid or duplicate entries.
    pub fn index(&mut self, manifest: &Manifest, source: &mut Source) {
        for (index, person) in self.members.iter().enumerate() {
            let (at, id) = (format!("members.{index}"), &person.id.0);
            if let Err(problem) = check_person_id(id) {
                source.report(format!("{at}.id"), problem);
            } else if *self.by_id.entry(id.to_lowercase()).or_insert(index) != index {
                source.report(format!("{at}.id"), format!("`{id}` is listed twice; merge the two, or rename one"));
            }
            if person.role.is_none() {
                source.report(format!("{at}.role"), "it is required; write, for example, `role: member`");
            }
            for (connector, handle) in person.handles() {
                let key = format!("{at}.contacts.{connector}");
                match manifest.check_connector(connector.trim()).and_then(|()| Contact::new(connector, handle)) {
                    Ok(contact) => {
                        let first = *self.by_contact.entry(contact.clone()).or_insert(index);
                        if first != index {
                            let owner = &self.members[first].id.0;
                            source
                                .report(key, format!("{contact} belongs to both {owner} and {id}; keep it under one"));
                        }
                    }
                    Err(problem) => source.report(key, problem),
                }
            }
        }
    }

    pub fn with_id(&self, id: &str) -> Option<&Person> {
        self.index_of(id).map(|index| &self.members[index])
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(&id.to_lowercase()).copied()
    }

    pub fn with_contact(&self, contact: &Contact) -> Option<&Person> {
        self.by_contact.get(contact).map(|index| &self.members[*index])
    }
}
