//! What a call asks the record to do, and on whose behalf.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::gate::WsPath;

/// The SHA-256 of a file, in hex. Notebook tools call it the etag.
pub type Version = String;

pub fn version_of(bytes: &[u8]) -> Version {
    hex::encode(Sha256::digest(bytes))
}

/// Who made a batch of changes. It is stored in the journal.
#[derive(Serialize, Deserialize, Clone)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Author {
    Agent { name: String, identity: String, asked_by: String, turn: String },
    Undo { asked_by: String },
}

/// What the host writes in a note's `generated`.
#[derive(Serialize, Clone)]
pub struct Generated {
    pub by: String,
    pub at: String,
}

impl Generated {
    pub fn now(agent: &str) -> Self {
        Self { by: format!("{agent}/{}", env!("CARGO_PKG_VERSION")), at: format!("{:.0}", Timestamp::now()) }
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
    MakeFolder,
    RemoveFolder,
}

/// One call's changes, applied together or not at all.
#[derive(Clone)]
pub struct ChangeSet {
    pub changes: BTreeMap<WsPath, Change>,
    pub generated: Generated,
}
