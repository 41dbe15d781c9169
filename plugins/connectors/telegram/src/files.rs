//! Finds the files in a Telegram message, downloads them, and uploads a reply's.

use std::hash::{BuildHasher, RandomState};

use chat_files::File;
use openstation_sdk::connector::{Download, OutgoingFile};
use openstation_sdk::{Error, Result};
use serde_json::{Value, json};

use crate::{api, content, items};

const MAX_DOWNLOAD_BYTES: u64 = 20 << 20;
const TOO_BIG: &str = "Telegram lets a bot download only files of up to 20 MB; send a smaller one, or a link to it";
const NOT_FOUND: &str = "Telegram didn't give the file. If plugins.telegram has a `grant`, add TELEGRAM_BOT_TOKEN with \
    the slot segment:file/bot to its `secrets`";

/// The files in a message itself, wherever in it they are.
pub fn in_message(message: &Value) -> Vec<File> {
    let mut files = Vec::new();
    for (key, value) in content::parts(message).chain([("rich_message", &message["rich_message"])]) {
        collect(key, value, &mut files);
    }
    files
}

fn collect(key: &str, value: &Value, files: &mut Vec<File>) {
    match value {
        // A sticker's emoji says what it means.
        _ if key == "sticker" => {}
        Value::Array(sizes) if key == "photo" => {
            let pixels = |size: &&Value| ["width", "height"].map(|side| size[side].as_u64());
            files.extend(sizes.iter().max_by_key(pixels).and_then(|largest| entry(key, largest)));
        }
        _ if let Some(file) = entry(key, value) => {
            // A live photo is a video with a still picture.
            collect("photo", &value["photo"], files);
            files.push(file);
        }
        Value::Object(fields) => fields.iter().for_each(|(key, value)| collect(key, value, files)),
        _ => items(value).iter().for_each(|value| collect(key, value, files)),
    }
}

fn entry(kind: &str, file: &Value) -> Option<File> {
    let (source, id) = (file["file_id"].as_str()?, file["file_unique_id"].as_str()?);
    let extension = match (kind, file["mime_type"].as_str().and_then(|it| it.split_once('/'))) {
        (_, Some(("audio", "mpeg"))) => "mp3",
        (_, Some((_, subtype))) if subtype.chars().all(|c| c.is_ascii_alphanumeric()) => subtype,
        ("photo", _) => "jpg",
        ("voice" | "voice_note", _) => "ogg",
        ("video" | "video_note" | "animation" | "live_photo", _) => "mp4",
        _ => "bin",
    };
    Some(File {
        id: id.into(),
        name: file["file_name"].as_str().map_or(format!("{kind}.{extension}"), Into::into),
        // Without a size, the host leaves the refusal to Telegram, whose limit is the lower one.
        size: file["file_size"].as_u64().filter(|size| *size <= MAX_DOWNLOAD_BYTES),
        source: source.into(),
    })
}

/// A file's path lasts only an hour, so it is asked for just before the download.
pub fn download(id: &Value, target: &mut Download) -> Result<()> {
    let found = api::call("getFile", &json!({"file_id": id})).map_err(|error| match &error.message {
        message if message.contains("file is too big") => Error::new("rejected", TOO_BIG),
        _ => error,
    })?;
    let response = api::get_file(found["file_path"].as_str().unwrap_or_default())?;
    match response.status() {
        200 => target.copy_from(response),
        status @ (408 | 429 | 500..) => Err(Error::failed(format!("Telegram answered the download with {status}"))),
        _ => Err(Error::new("rejected", NOT_FOUND)),
    }
}

/// Sends a file as a document, which Telegram leaves as it is. `destination` has the arguments that say where.
pub fn upload(destination: &Value, file: &OutgoingFile) -> Result<()> {
    // The boundary is random, so that no file can hold it.
    let boundary = String::from_iter([0, 1].map(|half| format!("{:016x}", RandomState::new().hash_one(half))));
    let start = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
    let mut head = String::new();
    for (name, value) in destination.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        head += &format!("{}\r\n\r\n{}\r\n", start(name), value.as_str().map_or(value.to_string(), Into::into));
    }
    let [name, media_type] =
        [&file.name, &file.media_type].map(|text| text.replace(|c: char| c.is_control() || "\"\\".contains(c), "_"));
    head += &format!("{}; filename=\"{name}\"\r\nContent-Type: {media_type}\r\n\r\n", start("document"));
    let body = [head.as_bytes(), &file.bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    api::post("sendDocument", &format!("multipart/form-data; boundary={boundary}"), body, chat_files::UPLOAD_TIME)
        .map(drop)
}
