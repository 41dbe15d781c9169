//! Who someone is to the notebooks. It only ever narrows what their gate allows.

use std::sync::Arc;

use super::sharing::{Creation, HUMAN, Right, Sharing};
use crate::notebook_api::Need;

const EVERY_RIGHT: [Right; 4] = [Right::Read, Right::Write, Right::NotebookCreation, Right::Comments];

pub struct Standing {
    /// Owns their proposals and signs their comments: an actor's name, or `agent:NAME`, or `human:NAME`.
    pub key: String,
    rights: Vec<Right>,
    pub creation: Creation,
    pub sharing: Arc<Sharing>,
}

impl Standing {
    pub fn of_actor(name: &str, sharing: &Arc<Sharing>) -> Self {
        let (key, entry) = (name.to_lowercase(), sharing.actor(name));
        let rights = entry.and_then(|entry| entry.allow.clone()).unwrap_or_else(|| match &*key {
            "claude-code" | "opencode" => vec![Right::Read, Right::Write, Right::Comments],
            _ => vec![Right::Read, Right::Comments],
        });
        let creation = entry.and_then(|entry| entry.notebook_creation).or(sharing.notebook_creation.default);
        Self { key, rights, creation: creation.unwrap_or(Creation::Proposal), sharing: sharing.clone() }
    }

    /// The operator wrote its gate, so it makes notebooks freely unless a policy is spelt out.
    pub fn of_agent(name: &str, sharing: &Arc<Sharing>) -> Self {
        let creation = sharing.notebook_creation.default.unwrap_or(Creation::Direct);
        Self { key: format!("agent:{name}"), rights: EVERY_RIGHT.into(), creation, sharing: sharing.clone() }
    }

    pub fn of_person(name: &str, sharing: &Arc<Sharing>) -> Self {
        Self {
            key: format!("{HUMAN}:{name}"),
            rights: EVERY_RIGHT.into(),
            creation: Creation::Direct,
            sharing: sharing.clone(),
        }
    }

    /// With only what `other`, the same holder's under other settings, has too.
    pub fn within(mut self, other: &Self) -> Self {
        self.rights.retain(|right| other.rights.contains(right));
        self.creation = self.creation.min(other.creation);
        self
    }

    pub fn is_person(&self) -> bool {
        is_persons_key(&self.key)
    }

    /// What follows the `@` in a comment that is meant for them.
    pub fn name(&self) -> &str {
        self.key.rsplit(':').next().unwrap_or_default()
    }

    pub fn has(&self, need: Need) -> bool {
        let holds = |right| self.rights.contains(&right);
        match need {
            Need::Read => holds(Right::Read),
            Need::Write => holds(Right::Write),
            Need::Comments => holds(Right::Comments),
            Need::Creation => self.creation != Creation::Off && (holds(Right::Write) || holds(Right::NotebookCreation)),
        }
    }

    /// Why they can't, for a refusal.
    pub fn lack(&self, need: Need) -> String {
        let right = match need {
            Need::Creation if self.creation == Creation::Off => {
                return format!("`notebook_creation` is off for {}", self.key);
            }
            Need::Read => "read",
            Need::Write => "write",
            Need::Creation => "write` or `notebook_creation",
            Need::Comments => "comments",
        };
        format!("the actor {} doesn't have `{right}`", self.key)
    }
}

pub fn is_persons_key(key: &str) -> bool {
    key.split_once(':').is_some_and(|(kind, _)| kind == HUMAN)
}
