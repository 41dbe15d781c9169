//! What a call asks the record to do, and on whose behalf.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::gate::{Kind, WsPath};
use crate::state::TypeProposal;
use crate::workspace::Standing;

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
    /// `action` starts the commit's subject, as in "Verify".
    Person {
        action: String,
        name: String,
    },
}

/// What the host writes in a note's `generated`.
#[derive(Serialize, Clone)]
pub struct Generated {
    pub by: String,
    pub at: String,
}

impl Generated {
    pub fn now(by: &str) -> Self {
        Self { by: by.into(), at: format!("{:.0}", Timestamp::now()) }
    }
}

#[derive(Clone)]
pub enum Change {
    /// Writes the file, or deletes it, provided that it is still at `base` (`None`: not there).
    Replace {
        base: Option<Version>,
        content: Option<Vec<u8>>,
    },
    /// Adds to the file as it is by then, so it can't conflict.
    Append(Vec<u8>),
    /// A notebook's settings, as the host itself composed them. No plugin can stage this.
    Settings {
        base: Option<Version>,
        text: String,
    },
    MakeFolder,
    RemoveFolder,
}

impl Change {
    pub fn kind(&self) -> Kind {
        if matches!(self, Self::MakeFolder | Self::RemoveFolder) { Kind::Folder } else { Kind::File }
    }
}

/// One call's changes, applied together or not at all.
#[derive(Clone)]
pub struct ChangeSet {
    pub changes: BTreeMap<WsPath, Change>,
    pub type_proposal: Option<TypeProposal>,
    pub generated: Generated,
    pub standing: Arc<Standing>,
}

impl ChangeSet {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.type_proposal.is_none()
    }
}
