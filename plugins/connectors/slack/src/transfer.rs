//! Downloads files from Slack's files host, and uploads them to it. The host adds the bot token.

use std::time::Duration;

use openstation_sdk::connector::{Download, OutgoingFile, Post};
use openstation_sdk::{Error, Result, http};
use serde_json::json;

use crate::{api, files};

const MAX_REDIRECTS: usize = 3;
const LOGIN_PAGE: &str = "Slack sent its login page instead of the file. Give the app the scope files:read and install \
    it again. If plugins.slack has a `grant`, add SLACK_BOT_TOKEN for $filesUrl to its `secrets`";

pub fn download(id: &str, target: &mut Download) -> Result<()> {
    let file = &api::query("files.info", &[("file", id)])?["file"];
    if let Some(reason) = files::why_unavailable(file) {
        return Err(rejected(reason));
    }
    let url = file["url_private_download"].as_str().or(file["url_private"].as_str());
    let mut url = url.ok_or_else(|| rejected("Slack offers no download of this kind of file"))?.to_owned();
    let may_be_html = files::is_canvas(file) || file["mimetype"].as_str().is_some_and(|kind| kind.contains("html"));
    for _ in 0..=MAX_REDIRECTS {
        let response = send(request("GET", &url)?.timeout(Duration::from_secs(60)))?;
        let is_html = response.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
        match (response.status(), response.header("location")) {
            (200, _) if may_be_html || !is_html => return target.copy_from(response),
            (301..=308, Some(next)) if !next.contains("redir=") => url = next,
            (200 | 301..=308 | 401 | 403, _) => return Err(rejected(LOGIN_PAGE)),
            _ => return Err(failure("download", &response)),
        }
    }
    Err(rejected("Slack redirected the download too many times"))
}

pub fn upload(post: &Post, file: &OutgoingFile) -> Result<()> {
    let length = file.bytes.len().to_string();
    let slot = api::query("files.getUploadURLExternal", &[("filename", &file.name), ("length", &length)])?;
    let request = request("POST", slot["upload_url"].as_str().unwrap_or_default())?;
    let request = request.header("content-type", "application/octet-stream").body(&*file.bytes);
    let response = send(request.timeout(chat_files::UPLOAD_TIME))?;
    if response.status() != 200 {
        return Err(failure("upload", &response));
    }
    let files = json!([{"id": slot["file_id"], "title": file.name}]).to_string();
    let mut arguments = vec![("files", &*files), ("channel_id", &post.space)];
    arguments.extend(post.address["thread"].as_str().map(|thread| ("thread_ts", thread)));
    api::query("files.completeUploadExternal", &arguments).map(drop)
}

/// The host would add the token to an address in the Web API too, so a file's address must be on the files host.
fn request(method: &str, url: &str) -> Result<http::Request> {
    let files_url = api::Settings::get()?.files_url;
    if url.starts_with(&format!("{}/", files_url.trim_end_matches('/'))) {
        return Ok(http::Request::new(method, url));
    }
    let origin = Vec::from_iter(url.split(['/', '?']).take(3)).join("/");
    Err(rejected(format!("the file's address is at {origin:.100}, and not at {files_url} (the setting `filesUrl`)")))
}

fn send(request: http::Request) -> Result<http::Response> {
    request.send().map_err(|error| match &*error.code {
        "forbidden" => rejected(format!("{error}. If plugins.slack has a `grant`, add $filesUrl to its `hosts`")),
        "invalid" => rejected(error),
        _ => error,
    })
}

fn failure(action: &str, response: &http::Response) -> Error {
    let status = response.status();
    let code = if matches!(status, 408 | 429 | 500..) { "failed" } else { "rejected" };
    let error = Error::new(code, format!("Slack answered the {action} with HTTP {status}"));
    match response.header("retry-after").and_then(|wait| wait.parse().ok()) {
        Some(seconds) => error.retry_after(seconds),
        None => error,
    }
}

fn rejected(reason: impl std::fmt::Display) -> Error {
    Error::new("rejected", reason)
}
