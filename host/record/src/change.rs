//! What a call asks the record to do, and on whose behalf.

use std::collections::BTreeMap;
use std::sync::Arc;

use access::{Exposure, NotebookUser};
use config::Config;
use gate::{Kind, WsPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::state::TypeProposal;

/// The SHA-256 of a file, in hex. Notebook tools call it the etag.
pub type Version = String;

pub fn version_of(bytes: &[u8]) -> Version {
    hex::encode(Sha256::digest(bytes))
}

/// Who made a batch of changes. It is stored in the journal.
#[derive(Serialize, Deserialize, Clone)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Author {
    Agent {
        name: String,
        identity: String,
        asked_by: String,
        turn: String,
    },
    Actor {
        name: String,
        label: String,
        token: String,
    },
    Undo {
        asked_by: String,
    },
    /// In this variant and the next, `action` starts the commit's subject, as in "Verify".
    Person {
        action: String,
        name: String,
    },
    /// OpenStation's own upkeep, as in "Withdraw".
    Host {
        action: String,
    },
    /// Changes that `sync` pulled. Their commits already exist.
    Remote,
}

impl Author {
    /// Whether the workspace wants this author's changes committed.
    pub fn is_committed_under(&self, config: &Config) -> bool {
        match self {
            Self::Agent { .. } | Self::Undo { .. } => config.manifest.auto_commit,
            Self::Actor { .. } | Self::Person { .. } | Self::Host { .. } => config.commits_each_write(),
            Self::Remote => false,
        }
    }
}

/// What the author of a change set may do.
#[derive(Clone)]
pub enum Rights {
    /// An agent must follow the note rules, and is named in each note that it writes.
    Agent { user: Arc<NotebookUser>, generated: Generated },
    /// The note rules don't apply, since a person could make the same change in an editor.
    Person,
}

/// What the host writes in a note's `generated`.
#[derive(Serialize, Clone)]
pub struct Generated {
    pub by: String,
    pub at: String,
    /// Where the text from outside that the author had read came from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
}

impl Generated {
    pub fn now(by: &str) -> Self {
        Self { by: by.into(), at: format!("{:.0}", Timestamp::now()), outside: Vec::new() }
    }

    pub fn after(&self, exposure: &Exposure) -> Self {
        Self { outside: exposure.origins(), ..self.clone() }
    }
}

#[derive(Clone)]
pub enum Change {
    /// Writes or deletes the file, provided that its version is still `base`. A `base` of `None` means that the file
    /// must not exist.
    Replace {
        base: Option<Version>,
        content: Option<Vec<u8>>,
    },
    /// Appends to whatever the file holds when the change is applied, so it conflicts only if the file has been
    /// deleted.
    Append {
        addition: Vec<u8>,
        may_create: bool,
    },
    /// Like `Replace`, for undo and revert: the text was stored before, so it isn't stamped again.
    /// No plugin can stage this.
    Restore {
        base: Option<Version>,
        content: Option<Vec<u8>>,
    },
    /// Like `Replace`, for a move: the host has kept the text or only rewritten its links, so it isn't stamped. No
    /// plugin can stage this.
    Relink {
        base: Option<Version>,
        content: Vec<u8>,
    },
    /// A notebook's settings, as the host itself composed them. No plugin can stage this.
    Settings {
        base: Option<Version>,
        text: String,
    },
    MakeFolder,
    RemoveFolder,
    /// Makes a whole folder into a notebook by moving `copy` into place. With no `copy`, the folder is already in
    /// place.
    Adopt {
        copy: Option<WsPath>,
    },
}

impl Change {
    pub fn replace(before: Option<&[u8]>, content: Option<Vec<u8>>) -> Self {
        Self::Replace { base: before.map(version_of), content }
    }

    pub fn restore(before: Option<&[u8]>, content: Option<Vec<u8>>) -> Self {
        Self::Restore { base: before.map(version_of), content }
    }

    /// Whether this deletes a file.
    pub fn is_removal(&self) -> bool {
        matches!(self, Self::Replace { content: None, .. } | Self::Restore { content: None, .. })
    }

    pub fn kind(&self) -> Kind {
        if matches!(self, Self::MakeFolder | Self::RemoveFolder | Self::Adopt { .. }) {
            Kind::Folder
        } else {
            Kind::File
        }
    }
}

/// One call's changes, applied together or not at all.
#[derive(Clone)]
pub struct ChangeSet {
    pub changes: BTreeMap<WsPath, Change>,
    /// Maps the new path of each moved file to its old path. Both paths are also in `changes`.
    pub moves: BTreeMap<WsPath, WsPath>,
    pub type_proposal: Option<TypeProposal>,
    pub rights: Rights,
}

impl ChangeSet {
    pub fn new(rights: Rights, changes: impl IntoIterator<Item = (WsPath, Change)>) -> Self {
        Self { changes: changes.into_iter().collect(), moves: BTreeMap::new(), type_proposal: None, rights }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.type_proposal.is_none()
    }
}
