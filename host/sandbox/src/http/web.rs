//! The `web` capability, which fetches pages that the caller's rules allow.
//!
//! The host writes the whole request itself, so the address is all that a guest can choose or send.

use std::io::Read;

use access::Source;
use bytes::Bytes;
use flate2::read::GzDecoder;
use gate::{ToolKind, rule_text};
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use record::rules::MAX_FILE_BYTES;
use record::state::KeptPage;
use tokio::task::block_in_place;
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::{IDLE_TIMEOUT, Network, Route, transport_error};
use crate::ToolContext;

const MAX_PAGE_BYTES: usize = 5 << 20;
/// A response whose type has one of these parts may be a picture or a PDF, and so may be as large as any file.
const FILE_TYPES: [&str; 3] = ["image/", "/pdf", "/octet-stream"];
/// Servers refuse much longer ones, and a person has to read it to approve it.
const MAX_ADDRESS_BYTES: usize = 8 << 10;
const AGENT: &str = concat!("OpenStation/", env!("CARGO_PKG_VERSION"));
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";

impl Network {
    pub(super) fn admit_fetch(
        &self,
        url: Url,
        request: &Request<WasiBody>,
        tool: &ToolContext,
    ) -> Result<Route, Error> {
        if request.method() != Method::GET || !url.username().is_empty() || url.password().is_some() {
            return Err(self.refuse(&url, "`web` allows only a GET, with no user or password"));
        }
        if url.as_str().len() > MAX_ADDRESS_BYTES {
            return Err(self.refuse(&url, &format!("the address is over {MAX_ADDRESS_BYTES} bytes")));
        }
        let view = &tool.files.view;
        // A hook or a person that allowed the call saw its first address, and none that it redirects to.
        let is_named_by_call = view.tool.kind == ToolKind::FetchesPages && !self.call.has_lasting_effect();
        view.clearance.lift(view.gate.check_fetch(&url), is_named_by_call).map_err(|refusal| self.deny(refusal))?;
        let takes_kept_page = request.headers().get(CACHE_CONTROL).is_some_and(|wish| wish == "max-stale");
        if let Some(page) = takes_kept_page.then(|| tool.guard.kept_page(&url)).flatten() {
            return Ok(Route::Kept(url, page));
        }
        tool.guard.check_fetch(&url).map_err(|refusal| self.deny(refusal))?;
        self.call.mark_lasting_effect();
        Ok(Route::Web(url, tool.clone()))
    }

    /// The call's own time limit bounds the wait.
    pub(super) async fn fetch_page(&self, url: Url, tool: &ToolContext) -> Result<Response<WasiBody>, Error> {
        let view = &tool.files.view;
        let mut request = reqwest::Request::new(Method::GET, url.clone());
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        let if_private = rule_text::why_private(url.host_str().unwrap_or_default());
        let response = self.transmit(request, view.gate.names_host_exactly(&url), IDLE_TIMEOUT, &if_private).await?;
        view.exposure.add(Source::page(&url));

        let header = |name| response.headers().get(name).map(HeaderValue::as_bytes).unwrap_or_default().to_vec();
        let (status, location, content_type) = (response.status(), header(LOCATION), header(CONTENT_TYPE));
        if status.is_redirection() {
            let target = str::from_utf8(&location).ok().and_then(|location| url.join(location).ok());
            target.into_iter().for_each(|target| tool.guard.record_redirect(&url, &target));
            return respond(status, LOCATION, &location, Vec::new());
        }
        let is_file =
            FILE_TYPES.iter().any(|part| String::from_utf8_lossy(&content_type).to_lowercase().contains(part));
        let body = read_body(response, if is_file { MAX_FILE_BYTES } else { MAX_PAGE_BYTES }).await?;
        if status.is_success() {
            block_in_place(|| tool.guard.record_page(&url, &content_type, &body));
        }
        respond(status, CONTENT_TYPE, &content_type, body)
    }
}

pub(super) fn kept_response(url: &Url, page: KeptPage) -> Result<Response<WasiBody>, Error> {
    match page.found_at == url.as_str() {
        true => respond(StatusCode::OK, CONTENT_TYPE, &page.content_type, page.body),
        false => respond(StatusCode::FOUND, LOCATION, page.found_at.as_bytes(), Vec::new()),
    }
}

async fn read_body(mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(transport_error)?
    {
        body.extend_from_slice(&chunk);
    }
    // No encoding is asked for, but a server of static files sends them as they were stored.
    match response.headers().get(CONTENT_ENCODING).map(|encoding| encoding.as_bytes().to_ascii_lowercase()).as_deref() {
        _ if body.len() > limit => {}
        None | Some(b"identity" | b"") => {}
        Some(b"gzip") => {
            let packed = std::mem::take(&mut body);
            GzDecoder::new(&packed[..]).take(limit as u64 + 1).read_to_end(&mut body).map_err(failure)?;
        }
        Some(_) => return Err(failure("the page is compressed in a way that wasn't asked for")),
    }
    if body.len() > limit {
        return Err(failure(format!("the page is over {} MiB", limit >> 20)));
    }
    Ok(body)
}

/// Builds a response with one header, or with none if `value` is empty.
fn respond(status: StatusCode, header: HeaderName, value: &[u8], body: Vec<u8>) -> Result<Response<WasiBody>, Error> {
    let response = Response::builder().status(status);
    let response = if value.is_empty() { response } else { response.header(header, value) };
    response.body(Full::new(Bytes::from(body)).map_err(|never| match never {}).boxed_unsync()).map_err(failure)
}

fn failure(cause: impl ToString) -> Error {
    Error::InternalError(Some(cause.to_string()))
}
