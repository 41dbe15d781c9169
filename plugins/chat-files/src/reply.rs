//! Sends a reply's text and then its files. The host retries the whole call, so each finished step is recorded.

use std::time::Duration;

use openstation_sdk::connector::{Connector, OutgoingFile, Post};
use openstation_sdk::{Result, progress, state};
use serde::{Deserialize, Serialize};

/// How long a service may take to accept a file. The host ends the whole call after 300 seconds.
pub const UPLOAD_TIME: Duration = Duration::from_secs(240);
/// Later replies in the thread wait for this one, so a file isn't tried for as long as a text is.
const MAX_ATTEMPTS: u32 = 5;

pub trait Sender: Connector {
    /// Sends a part, and returns the id of the space that it reached. `post.space` may be a name, or an old id.
    fn send_part(post: &Post) -> Result<String>;

    fn upload(post: &Post, file: &OutgoingFile) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
struct Sent {
    space: String,
    files: usize,
    /// The attempts so far at the next file.
    attempts: u32,
}

pub fn send_with_files<S: Sender>(mut post: Post, files: &[OutgoingFile]) -> Result<()> {
    let key = format!("sending {}", post.key);
    let mut sent = match state::get(&key)?.and_then(|json| serde_json::from_slice(&json).ok()) {
        Some(sent) => sent,
        None => Sent { space: S::send_part(&post)?, files: 0, attempts: 0 },
    };
    post.space.clone_from(&sent.space);
    let outcome = files.iter().skip(sent.files).try_for_each(|file| {
        sent.attempts += 1;
        // If the step can't be recorded, a retry would repeat the text.
        let may_retry = state::set(&key, &serde_json::to_vec(&sent)?).is_ok() && sent.attempts < MAX_ATTEMPTS;
        // An attempt that the host cut short reported nothing, so it is only counted.
        let is_sent = sent.attempts <= MAX_ATTEMPTS
            && match S::upload(&post, file) {
                Ok(()) => true,
                Err(error) if may_retry && !is_final(&error.code) => return Err(error),
                Err(error) => {
                    progress(&format!("a file wasn't sent: {error}"));
                    false
                }
            };
        if !is_sent {
            apologise::<S>(&mut post, &file.name)?;
        }
        (sent.files, sent.attempts) = (sent.files + 1, 0);
        Ok(())
    });
    if outcome.as_ref().err().is_none_or(|error| error.code == "rejected") {
        // The reply is over, so a failure here mustn't start it again.
        let _ = state::delete(&key);
    }
    outcome
}

fn is_final(code: &str) -> bool {
    matches!(code, "rejected" | "forbidden" | "invalid")
}

fn apologise<S: Sender>(post: &mut Post, name: &str) -> Result<()> {
    let escape = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
    let name = String::from_iter(name.chars().filter(|c| !c.is_control()).flat_map(escape));
    for part in S::split(&format!("Sorry, I couldn't send the file {name}. Whoever runs me can see why in the log.")) {
        post.part = part;
        S::send_part(post)?;
    }
    Ok(())
}
