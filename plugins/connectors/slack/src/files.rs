//! Finds and describes the files in a Slack message.

use chat_files::File;
use chat_text::compose::{join, labelled};
use openstation_sdk::Result;
use openstation_sdk::connector::Attachment;
use serde_json::Value;

use crate::blocks::{items, render};
use crate::{api, thread};

/// Returns the message's files, and then those of the thread before it, newest first.
pub fn list(address: &Value) -> Result<Vec<Attachment>> {
    let mut files = chat_files::from_address(address);
    match thread::before(address) {
        Ok(thread) => files.extend(thread.iter().flat_map(|it| it.messages.iter().rev()).flat_map(in_message)),
        // The model is told when the thread can't be read, and the message's own files are still of use.
        Err(error) if error.code == "rejected" || !files.is_empty() => {}
        Err(error) => return Err(error),
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.id.clone()));
    Ok(files.into_iter().map(|file| with_name(file).into()).collect())
}

/// The files that Slack holds for a message and for what it forwards.
pub fn in_message(message: &Value) -> Vec<File> {
    let own = items(&message["files"]).iter().filter(|file| why_unavailable(file).is_none()).filter_map(entry);
    own.chain(items(&message["attachments"]).iter().flat_map(in_message)).collect()
}

pub fn why_unavailable(file: &Value) -> Option<&'static str> {
    match file["mode"].as_str().unwrap_or_default() {
        "tombstone" => Some("it has been deleted"),
        "hidden_by_limit" => Some("Slack hides it, because of the workspace's plan"),
        mode if mode == "external" || file["is_external"] == true => {
            Some("it is kept outside Slack, so it can't be fetched")
        }
        _ => None,
    }
}

/// Slack gives a canvas as HTML.
pub fn is_canvas(file: &Value) -> bool {
    matches!(file["filetype"].as_str(), Some("quip" | "canvas"))
}

pub fn shows_more_than_name(file: &Value) -> bool {
    !details(file).is_empty()
}

pub fn describe(file: &Value) -> String {
    labelled("file", &join([render(&file["name"]), details(file)], "; "))
}

fn details(file: &Value) -> String {
    let named =
        |name: &str, value: &Value| Some(render(value)).filter(|it| !it.is_empty()).map(|it| format!("{name}: {it}"));
    let transcript = &file["transcription"]["preview"];
    let is_clip = matches!(file["subtype"].as_str(), Some("slack_audio" | "slack_video"));
    let parts = [
        named("title", &file["title"]).filter(|_| file["title"] != file["name"]),
        named("description", &file["alt_txt"]),
        named("it starts", &file["preview"]),
        named(
            if transcript["has_more"] == true { "its transcript starts" } else { "transcript" },
            &transcript["content"],
        )
        .or(is_clip.then(|| "a recording, for which Slack gave no transcript".into())),
        why_unavailable(file).map(|reason| join([render(&file["url_private"]), reason.into()], "; ")),
    ];
    join(parts.into_iter().flatten(), "; ")
}

fn entry(file: &Value) -> Option<File> {
    let id = file["id"].as_str()?;
    let name = file["name"].as_str().or(file["title"].as_str()).unwrap_or_default();
    let name = if is_canvas(file) { format!("{name}.html") } else { name.into() };
    // A canvas or a snippet keeps its id when it is edited.
    let edited = file["updated"].as_u64().map(|time| format!("@{time}")).unwrap_or_default();
    Some(File { id: format!("{id}{edited}"), name, size: file["size"].as_u64(), source: id.into() })
}

/// In a channel that is shared with another organisation, an event gives only the file's id.
fn with_name(file: File) -> File {
    if !file.name.is_empty() {
        return file;
    }
    let found = api::query("files.info", &[("file", &file.source)]).ok().and_then(|info| entry(&info["file"]));
    found.unwrap_or(File { name: file.source.clone(), ..file })
}
