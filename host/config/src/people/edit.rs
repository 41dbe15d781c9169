//! Edits `people.yaml`, keeping its comments and order.

use anyhow::Result;
use formats::yaml::Step::{End, Index, Key};
use indexmap::IndexMap;
use serde_json::json;

use super::Handles;
use crate::{ConfigEdit, Contact, Name, PEOPLE, People, PromptPart};

const MEMBERS: &str = "members";

impl ConfigEdit<'_> {
    /// Writes a minimal profile for `role` if it has none, because a person whose role has no profile is refused.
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

    /// Adds a handle to the person at `index` in `people`, which must match the file's current contents.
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

    /// Removes a person. The file is kept even when it becomes empty, because more people are admitted without a
    /// roster.
    pub fn remove_person(&mut self, index: usize) -> Result<()> {
        self.remove_item(PEOPLE, MEMBERS, index)
    }
}
