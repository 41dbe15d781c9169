//! Serves the files that aren't notes. Agents may have written them, so a browser must never run what is in one.

use std::borrow::Cow;

use anyhow::Result;
use axum::response::{IntoResponse, Response};
use formats::okf::has_extension;
use gate::WsPath;
use http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use notes::curator::Curator;

use super::parts::href;

pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// An SVG that is opened by itself is a document. This gives it no scripts, no requests and an origin of its own.
const CSP: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox";

const PICTURES: [(&str, &str); 8] = [
    ("avif", "image/avif"),
    ("bmp", "image/bmp"),
    ("gif", "image/gif"),
    ("jpeg", "image/jpeg"),
    ("jpg", "image/jpeg"),
    ("png", "image/png"),
    ("svg", "image/svg+xml"),
    ("webp", "image/webp"),
];

/// Sends a picture to be shown, and anything else to be saved.
pub fn response(curator: &Curator<'_>, path: &WsPath) -> Result<Response> {
    let (kind, disposition) =
        picture_type(path).map_or(("application/octet-stream", "attachment"), |kind| (kind, "inline"));
    let headers = [(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, disposition), (CONTENT_SECURITY_POLICY, CSP)];
    Ok((headers, curator.content(path, MAX_FILE_BYTES)?).into_response())
}

/// The text that an agent's `Read` gives for a file. It gives none for a file with a zero byte near its start.
pub fn as_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    (!bytes[..bytes.len().min(1024)].contains(&0)).then(|| String::from_utf8_lossy(bytes))
}

pub fn address(path: &WsPath) -> String {
    format!("file/{}", href(path))
}

pub fn picture_type(path: &WsPath) -> Option<&'static str> {
    PICTURES.into_iter().find(|(extension, _)| has_extension(path, extension)).map(|(_, kind)| kind)
}
