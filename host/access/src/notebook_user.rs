//! Who someone is to the notebooks. It only ever narrows what their gate allows.

use std::sync::Arc;

use config::notebook::NotebookSettings;
use config::{Creation, HUMAN, Right, Sharing};
use files::Files;
use gate::WsPath;

const EVERY_RIGHT: [Right; 4] = [Right::Read, Right::Write, Right::NotebookCreation, Right::Comments];

/// What a caller must have to use a tool.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Need {
    Read,
    Write,
    Creation,
    Comments,
}

pub struct NotebookUser {
    /// Owns their proposals and signs their comments: an actor's name, or `agent:NAME`, or `human:NAME`.
    pub key: String,
    rights: Vec<Right>,
    pub creation: Creation,
    pub sharing: Arc<Sharing>,
}

impl NotebookUser {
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

    /// Whether they created or proposed the notebook that has these settings.
    pub fn created(&self, settings: &NotebookSettings) -> bool {
        settings.created.as_ref().is_some_and(|created| created.by == self.key)
    }

    /// Whether the notebook is someone else's proposal. Settings that can't be read, and may say so, hide it too.
    pub fn cannot_see(&self, files: &Files, slug: &str) -> bool {
        if slug.is_empty() || self.is_person() {
            return false;
        }
        let text = match NotebookSettings::text(files, slug) {
            Ok(Some(text)) => text,
            Ok(None) => return false,
            // A folder that won't open is refused for its own reason.
            Err(_) => return WsPath::okf().join(slug).is_ok_and(|folder| files.folder(&folder).is_ok()),
        };
        // Every call asks this, so settings that can't hold either status, even in an escape, aren't parsed.
        let lowered = text.to_lowercase();
        if !["proposed", "rejected", "\\"].iter().any(|cue| lowered.contains(cue)) {
            return false;
        }
        match NotebookSettings::parse(slug, &text) {
            Ok(settings) => settings.status.is_private() && !self.created(&settings),
            Err(_) => true,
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
