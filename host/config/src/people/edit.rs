//! Edits `people.yaml`, keeping its comments and order.

use anyhow::Result;
use formats::yaml::Step::{End, Index, Key};
use indexmap::IndexMap;
use serde_json::json;

use super::Handles;
use crate::{Amendment, Contact, Name, PEOPLE, People, PromptPart};

const MEMBERS: &str = "members";

impl Amendment<'_> {
    /// Someone whose role has no profile is refused, so a plain one is written if need be.
    pub fn provide_profile(&mut self, role: &Name) -> Result<()> {
        let text = format!("You are talking with someone whose role is {role}.\n");
        self.create(&PromptPart::profile_path(role), &text).map(drop)
    }

    pub fn add_person(&mut self, id: &str, role: &Name, contacts: &[Contact]) -> Result<()> {
        let mut handles: IndexMap<&str, Vec<&str>> = IndexMap::new();
        contacts.iter().for_each(|contact| handles.entry(&contact.connector).or_default().push(&contact.handle));
        let mut person = json!({"id": id, "role": role});
        for (connector, handles) in handles {
            person["contacts"][connector] = if let [only] = handles[..] { json!(only) } else { json!(handles) };
        }
        self.provide_profile(role)?;
        self.insert(PEOPLE, &[Key(MEMBERS), End], person)
    }

    /// `index` is the person's place in `people`, which is the file as it stands.
    pub fn add_contact(&mut self, people: &People, index: usize, contact: &Contact) -> Result<()> {
        let Contact { connector, handle } = contact;
        let known = people.members[index].contacts.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(connector));
        let path = [Key(MEMBERS), Index(index), Key("contacts"), Key(known.map_or(connector, |(key, _)| key)), End];
        match known {
            None => self.insert(PEOPLE, &path[..4], handle),
            Some((_, Handles::One(first))) => self.insert(PEOPLE, &path[..4], [&first.0, handle]),
            Some((_, Handles::Many(_))) => self.insert(PEOPLE, &path, handle),
        }
    }

    pub fn set_role(&mut self, index: usize, role: &Name) -> Result<()> {
        self.provide_profile(role)?;
        self.insert(PEOPLE, &[Key(MEMBERS), Index(index), Key("role")], role)
    }

    /// The file stays when its last person goes, since without it more people would be admitted.
    pub fn remove_person(&mut self, index: usize) -> Result<()> {
        self.remove_item(PEOPLE, MEMBERS, index)
    }
}
