//! Keeps the list of a message's files in its address. The list then survives a restart, and costs no request.

use std::collections::HashSet;

use openstation_sdk::connector::Attachment;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The host refuses a message whose address is over 16 KiB. This much holds more files than the host downloads.
const MAX_LIST_BYTES: usize = 14 << 10;
const MAX_NAME_BYTES: usize = 200;
const KEPT_END_BYTES: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct File {
    pub id: String,
    pub name: String,
    pub size: Option<u64>,
    /// The id that the service takes in a request for the file.
    pub source: String,
}

impl From<File> for Attachment {
    fn from(File { id, name, size, source }: File) -> Self {
        Self { id, name, size, source: source.into() }
    }
}

/// Returns the value for an address's `files`, with each file once.
pub fn to_address(files: Vec<File>) -> Value {
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    let distinct = files.into_iter().filter(|file| seen.insert(file.id.clone()));
    let entries = distinct.map(|file| json!(File { name: shorten(&file.name), ..file }));
    let fits = |entry: &Value| {
        bytes += entry.to_string().len() + 1;
        bytes <= MAX_LIST_BYTES
    };
    entries.take_while(fits).collect()
}

pub fn from_address(address: &Value) -> Vec<File> {
    Vec::deserialize(&address["files"]).unwrap_or_default()
}

/// Leaves out the middle of a long name, since its end gives the file's type.
fn shorten(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name.into();
    }
    let start = &name[..name.floor_char_boundary(MAX_NAME_BYTES - KEPT_END_BYTES)];
    format!("{start}{}", &name[name.ceil_char_boundary(name.len() - KEPT_END_BYTES)..])
}
