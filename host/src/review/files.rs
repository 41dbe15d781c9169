//! Serves the files that aren't notes. Agents may have written them, so a browser must never run what is in one.

use std::borrow::Cow;

use anyhow::Result;
use axum::response::{IntoResponse, Response};
use formats::okf::has_extension;
use gate::WsPath;
use http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use maud::{Markup, html};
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

/// Sends a picture to be shown, and anything else to be saved. `blob` is git's id for an earlier version, or is empty.
pub fn response(curator: &Curator<'_>, path: &WsPath, blob: &str) -> Result<Response> {
    let (kind, disposition) =
        picture_type(path).map_or(("application/octet-stream", "attachment"), |kind| (kind, "inline"));
    let headers = [(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, disposition), (CONTENT_SECURITY_POLICY, CSP)];
    let content = match blob {
        "" => curator.content(path, MAX_FILE_BYTES)?,
        _ => curator.past_content(blob, MAX_FILE_BYTES)?,
    };
    Ok((headers, content).into_response())
}

/// The text that an agent gets from a file. Any UTF-8 can be a note, and `Read` also takes other bytes unless there is a
/// zero near the start.
pub fn as_text(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let is_text = !bytes[..bytes.len().min(1024)].contains(&0) || str::from_utf8(bytes).is_ok();
    is_text.then(|| String::from_utf8_lossy(bytes))
}

pub fn address(path: &WsPath) -> String {
    format!("file/{}", href(path))
}

pub fn address_of_version(path: &WsPath, blob: &str) -> String {
    format!("{}?blob={blob}", address(path))
}

/// Renders a picture as it was before a commit and after it, whatever has become of it since.
pub fn pictures(path: &WsPath, [before, after]: [&Option<String>; 2]) -> Markup {
    let versions = [("Before", before.as_ref().filter(|_| before != after)), ("After", after.as_ref())];
    let is_replaced = versions.iter().all(|(_, blob)| blob.is_some());
    html! {
        @for (label, blob) in versions {
            @if let Some(blob) = blob.filter(|_| picture_type(path).is_some()) {
                span.picture {
                    @if is_replaced { span.caption { (label) } }
                    img src=(address_of_version(path, blob)) alt=(path.name());
                }
            }
        }
    }
}

pub fn picture_type(path: &WsPath) -> Option<&'static str> {
    PICTURES.into_iter().find(|(extension, _)| has_extension(path, extension)).map(|(_, kind)| kind)
}
