//! Sends a reply's text and then its files. The host retries the whole call, and at last sends the text alone, so each
//! finished step is recorded and never repeated.

use std::time::Duration;

use openstation_sdk::connector::{OutgoingFile, Post};
use openstation_sdk::{Error, Result, state};
use serde::{Deserialize, Serialize};

/// How long a service may take to accept a file. The host ends the whole call after 300 seconds.
pub const UPLOAD_TIME: Duration = Duration::from_secs(240);

pub trait Sender {
    /// Sends a part, and returns the id of the space that it reached. `post.space` may be a name, or an old id.
    fn send_part(post: &Post) -> Result<String>;

    fn upload(post: &Post, file: &OutgoingFile) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
struct Sent {
    space: String,
    /// How many files have been sent or refused.
    files: usize,
    refusal: Option<String>,
}

/// Sends a part, unless [`send_with_files`] sent it before its files failed.
pub fn send<S: Sender>(post: &Post) -> Result<()> {
    match state::get(&key(post))? {
        Some(_) => state::delete(&key(post)),
        None => S::send_part(post).map(drop),
    }
}

/// A file that the service refuses doesn't hold back the others.
pub fn send_with_files<S: Sender>(mut post: Post, files: &[OutgoingFile]) -> Result<()> {
    let key = key(&post);
    let mut sent = match state::get(&key)?.and_then(|json| serde_json::from_slice(&json).ok()) {
        Some(sent) => sent,
        None => Sent { space: S::send_part(&post)?, files: 0, refusal: None },
    };
    post.space.clone_from(&sent.space);
    for file in files.iter().skip(sent.files) {
        // If the state quota is full, the files are still worth the risk of a repeated text.
        let _ = state::set(&key, &serde_json::to_vec(&sent)?);
        match S::upload(&post, file) {
            Err(error) if error.code == "rejected" => sent.refusal = Some(format!("{}: {error}", file.name)),
            outcome => outcome?,
        }
        sent.files += 1;
    }
    match sent.refusal {
        Some(refusal) => Err(Error::new("rejected", refusal)),
        None => state::delete(&key),
    }
}

fn key(post: &Post) -> String {
    format!("sending {}", post.key)
}
