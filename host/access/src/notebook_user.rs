//! A caller's identity and rights in the notebooks. The rights can only narrow what the caller's gate allows.

use std::sync::Arc;

use config::notebook::NotebookSettings;
use config::{Creation, HUMAN, Right, Sharing};
use files::Files;
use gate::WsPath;

const EVERY_RIGHT: [Right; 5] = [Right::Read, Right::Write, Right::Delete, Right::NotebookCreation, Right::Comments];

/// What a caller must have to use a tool.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Need {
    Read,
    Write,
    Delete,
    Creation,
    Comments,
}

pub struct NotebookUser {
    /// Identifies the caller on their proposals and comments. It is an actor's name, `agent:NAME` or `human:NAME`.
    pub key: String,
    rights: Vec<Right>,
    pub creation: Creation,
    pub sharing: Arc<Sharing>,
}

impl NotebookUser {
    pub fn of_actor(name: &str, sharing: &Arc<Sharing>) -> Self {
        let key = name.to_lowercase();
        let entry = sharing.actor(name);
        let rights = entry.and_then(|entry| entry.allow.clone()).unwrap_or_else(|| match &*key {
            "claude-code" | "opencode" => vec![Right::Read, Right::Write, Right::Comments],
            _ => vec![Right::Read, Right::Comments],
        });
        let creation = entry.and_then(|entry| entry.notebook_creation).or(sharing.notebook_creation.default);
        Self { key, rights, creation: creation.unwrap_or(Creation::Proposal), sharing: sharing.clone() }
    }

    /// An agent has every right, because the operator wrote its gate. It creates notebooks directly, unless
    /// `notebook_creation.default` says otherwise.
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

    /// Keeps only the rights that `other` also has. `other` is the same caller under a different configuration.
    pub fn within(mut self, other: &Self) -> Self {
        self.rights.retain(|right| other.rights.contains(right));
        self.creation = self.creation.min(other.creation);
        self
    }

    pub fn is_person(&self) -> bool {
        is_person_key(&self.key)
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
            Need::Delete => holds(Right::Delete),
            Need::Comments => holds(Right::Comments),
            Need::Creation => self.creation != Creation::Off && (holds(Right::Write) || holds(Right::NotebookCreation)),
        }
    }

    /// Whether they created or proposed the notebook that has these settings.
    pub fn created(&self, settings: &NotebookSettings) -> bool {
        settings.created.as_ref().is_some_and(|created| created.by == self.key)
    }

    /// Whether the notebook is hidden from this caller because it is someone else's proposal. A notebook whose settings
    /// can't be read is hidden too, since it might be one.
    pub fn cannot_see(&self, files: &Files, slug: &str) -> bool {
        if slug.is_empty() || self.is_person() {
            return false;
        }
        let text = match NotebookSettings::text(files, slug) {
            Ok(Some(text)) => text,
            Ok(None) => return false,
            // If the folder itself won't open, leave the caller to get that error instead.
            Err(_) => return WsPath::okf().join(slug).is_ok_and(|folder| files.folder(&folder).is_ok()),
        };
        // This runs on every call, so skip parsing if the text can't hold a private status. A backslash could start an
        // escape that spells one.
        let lowered = text.to_lowercase();
        if !["proposed", "rejected", "\\"].iter().any(|cue| lowered.contains(cue)) {
            return false;
        }
        match NotebookSettings::parse(slug, &text) {
            Ok(settings) => settings.status.is_private() && !self.created(&settings),
            Err(_) => true,
        }
    }

    /// Explains why the caller doesn't meet `need`, for use in a refusal.
    pub fn explain_missing_right(&self, need: Need) -> String {
        let right = match need {
            Need::Creation if self.creation == Creation::Off => {
                return format!("`notebook_creation` is off for {}", self.key);
            }
            Need::Read => "read",
            Need::Write => "write",
            Need::Delete => "delete",
            Need::Creation => "write` or `notebook_creation",
            Need::Comments => "comments",
        };
        format!("the actor {} doesn't have `{right}`", self.key)
    }
}

pub fn is_person_key(key: &str) -> bool {
    key.split_once(':').is_some_and(|(kind, _)| kind == HUMAN)
}
