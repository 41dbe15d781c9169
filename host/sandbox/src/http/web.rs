//! The `web` capability, which fetches pages that the caller's rules allow.
//!
//! The host writes the whole request itself, so the address is all that a guest can choose or send.

use access::Source;
use bytes::Bytes;
use gate::{ToolKind, rule_text};
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderValue, Method, Response};
use http_body_util::{BodyExt, Full};
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::{IDLE_TIMEOUT, Network, transport_error};
use crate::ToolContext;

const MAX_PAGE_BYTES: usize = 5 << 20;
/// Servers refuse much longer ones, and a person has to read it to approve it.
const MAX_ADDRESS_BYTES: usize = 8 << 10;
const AGENT: &str = concat!("OpenStation/", env!("CARGO_PKG_VERSION"));
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";

impl Network {
    pub(super) fn admit_fetch(&self, url: &Url, method: &Method, tool: &ToolContext) -> Result<(), Error> {
        if method != Method::GET || !url.username().is_empty() || url.password().is_some() {
            return Err(self.refuse(url, "`web` allows only a GET, with no user or password"));
        }
        if url.as_str().len() > MAX_ADDRESS_BYTES {
            return Err(self.refuse(url, &format!("the address is over {MAX_ADDRESS_BYTES} bytes")));
        }
        let view = &tool.files.view;
        // A hook or a person that allowed the call saw its first address, and none that it redirects to.
        let is_named_by_call = view.tool.kind == ToolKind::FetchesPages && !self.call.has_lasting_effect();
        view.clearance.lift(view.gate.check_fetch(url), is_named_by_call).map_err(|refusal| self.deny(refusal))?;
        tool.guard.check_fetch(url).map_err(|refusal| self.deny(refusal))?;
        self.call.mark_lasting_effect();
        Ok(())
    }

    /// The call's own time limit bounds the wait.
    pub(super) async fn fetch_page(&self, url: Url, tool: &ToolContext) -> Result<Response<WasiBody>, Error> {
        let view = &tool.files.view;
        let mut request = reqwest::Request::new(Method::GET, url.clone());
        request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        let rule = rule_text::for_host(url.host_str().unwrap_or_default());
        let if_private = format!("it is a private address, which needs a rule that names it exactly, as {rule} does");
        let mut response =
            self.transmit(request, view.gate.names_host_exactly(&url), IDLE_TIMEOUT, &if_private).await?;
        view.exposure.add(Source::page(&url));

        let mut reply = Response::builder().status(response.status());
        for name in [CONTENT_TYPE, LOCATION] {
            if let Some(value) = response.headers().get(&name) {
                reply = reply.header(name, value);
            }
        }
        let location =
            response.headers().get(LOCATION).and_then(|it| url.join(str::from_utf8(it.as_bytes()).ok()?).ok());
        let mut body = Vec::new();
        if let Some(target) = location.filter(|_| response.status().is_redirection()) {
            tool.guard.note_redirect(&url, &target);
        } else {
            while let Some(chunk) = response.chunk().await.map_err(transport_error)? {
                if body.len() + chunk.len() > MAX_PAGE_BYTES {
                    return Err(Error::InternalError(Some(format!("the page is over {} MiB", MAX_PAGE_BYTES >> 20))));
                }
                body.extend_from_slice(&chunk);
            }
            tokio::task::block_in_place(|| tool.guard.note_page(&url, &body));
        }
        let body = Full::new(Bytes::from(body)).map_err(|never| match never {}).boxed_unsync();
        reply.body(body).map_err(|cause| Error::InternalError(Some(cause.to_string())))
    }
}
