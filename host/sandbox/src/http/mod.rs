//! Outgoing `wasi:http`: to granted hosts only, with secrets placed and scrubbed by the host.

mod client;
mod secret;

use std::sync::Arc;
use std::time::Duration;

pub use client::Clients;
use config::Secret;
use futures_util::stream;
use gate::Refusal;
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Limited, StreamBody};
pub use secret::Scrubber;
use tokio::time::timeout;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::guest::Task;
use crate::{Call, Meter, Plugin, Sandbox};

const MAX_REQUEST_BYTES: usize = 32 << 20;
/// How long a server may say nothing, unless the plugin sets its own time.
const SILENCE: Duration = Duration::from_secs(300);
const METHOD_HEADERS: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];
pub const UNGRANTED: &str = "the plugin doesn't hold that host; it must be in both its `requests` and its `grant`";

/// Stands in for the network, when an author tests a plugin.
pub type Canned = Box<dyn Fn(&reqwest::Request) -> Result<reqwest::Response, String> + Send + Sync>;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Clone)]
pub struct Network {
    sandbox: Arc<Sandbox>,
    plugin: Arc<Plugin>,
    call: Arc<Call>,
    is_open: bool,
    is_read_only: bool,
    /// An executor's.
    meter: Option<Arc<dyn Meter>>,
}

impl WasiHttpHooks for Network {
    /// It comes from the judged URL instead.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let (network, url) = (self.clone(), self.admit(&request));
        Box::new(async move {
            let response = network.send(url?, request, options.unwrap_or_default()).await?;
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }
}

impl Network {
    pub fn new(sandbox: &Arc<Sandbox>, plugin: &Arc<Plugin>, call: &Arc<Call>, task: &Task) -> Self {
        let is_read_only = task.transaction().is_some_and(|transaction| transaction.view.is_read_only);
        let meter = if let Task::Executor(turn) = task { Some(turn.meter()) } else { None };
        Self {
            sandbox: sandbox.clone(),
            plugin: plugin.clone(),
            call: call.clone(),
            is_open: task.is_plugin(),
            is_read_only,
            meter,
        }
    }

    fn admit(&self, request: &Request<WasiBody>) -> Result<Url, Error> {
        let url = Url::parse(&request.uri().to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        self.check_host(&url)?;
        // One would open a tunnel, and the other echoes the request, secret included.
        if [Method::CONNECT, Method::TRACE]
            .iter()
            .any(|method| method.as_str().eq_ignore_ascii_case(request.method().as_str()))
        {
            return Err(self.refuse(&url, "CONNECT and TRACE are never sent"));
        }
        // Many servers take a header such as `X-HTTP-Method-Override` in place of the method.
        let names_a_method = request.headers().keys().any(|name| METHOD_HEADERS.contains(&name.as_str()))
            || url.query_pairs().any(|(key, _)| key == "_method");
        if self.is_read_only && (names_a_method || ![Method::GET, Method::HEAD].contains(request.method())) {
            return Err(self.refuse(&url, "the tool declares itself read-only, so it may send only GET and HEAD"));
        }
        self.call.note_lasting_effect();
        Ok(url)
    }

    pub fn check_host(&self, url: &Url) -> Result<(), Error> {
        match self.is_open && self.plugin.authority.covers_url(url) {
            true => Ok(()),
            false => Err(self.refuse(url, UNGRANTED)),
        }
    }

    /// Places the secrets and sends. The caller has checked the host.
    pub async fn execute(&self, mut request: reqwest::Request, silence: Duration) -> Result<reqwest::Response, Error> {
        let (authority, url) = (&self.plugin.authority, request.url().clone());
        let placed = secret::place(&authority.secrets, &mut request).map_err(|reason| self.refuse(&url, &reason))?;
        *self.call.last_secret.lock() = placed.last().map(|secret| secret.variable.clone());

        if let Some(canned) = self.sandbox.canned.get() {
            return canned(&request).map_err(|problem| Error::InternalError(Some(problem)));
        }
        let client = self.sandbox.clients.get(&url, authority.names_host_exactly(&url)).map_err(transport_error)?;
        let sent = timeout(silence, client.execute(request)).await;
        sent.map_err(|_| Error::HttpResponseTimeout)?.map_err(|error| match client::is_private_address(&error) {
            true => self.refuse(&url, "a wildcard grant never reaches a private address"),
            false => transport_error(error),
        })
    }

    /// Any request of an executor's may be to a model. One with a body counts, unless it is known to have failed.
    async fn execute_within_budget(
        &self,
        request: reqwest::Request,
        silence: Duration,
    ) -> Result<reqwest::Response, Error> {
        let Some(meter) = &self.meter else { return self.execute(request, silence).await };
        let allowed = match request.body().and_then(reqwest::Body::as_bytes) {
            Some(body) => meter.begin(body.len()).await.map(Some),
            None => meter.check().await.map(|()| None),
        };
        let entry = allowed.map_err(|_| Error::HttpRequestDenied)?;
        let sent = self.execute(request, silence).await;
        // A server that was too slow to answer may still have done the work.
        let may_be_charged =
            matches!(sent, Err(Error::HttpResponseTimeout)) || sent.as_ref().is_ok_and(|it| it.status().is_success());
        entry.filter(|_| !may_be_charged).into_iter().for_each(|entry| meter.cancel(entry));
        sent
    }

    fn refuse(&self, url: &Url, reason: &str) -> Error {
        self.call.refuse(Refusal::new(format!("reach {}", url.origin().ascii_serialization()), reason));
        Error::HttpRequestDenied
    }

    async fn send(
        &self,
        url: Url,
        request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<Response<WasiBody>, Error> {
        let (head, body) = request.into_parts();
        let body =
            Limited::new(body, MAX_REQUEST_BYTES).collect().await.map_err(|_| Error::HttpRequestBodySize(None))?;

        let mut outgoing = reqwest::Request::new(head.method, url.clone());
        *outgoing.headers_mut() = head.headers;
        *outgoing.body_mut() = Some(body.to_bytes()).filter(|bytes| !bytes.is_empty()).map(Into::into);
        let mut response = self.execute_within_budget(outgoing, options.first_byte_timeout.unwrap_or(SILENCE)).await?;

        let is_known_there = |secret: &&Secret| secret.origin.as_ref().is_some_and(|origin| origin.covers(&url));
        let scrubber = Scrubber::new(self.plugin.authority.secrets.iter().filter(is_known_there));
        let headers =
            scrubber.headers(std::mem::take(response.headers_mut())).map_err(|reason| self.refuse(&url, reason))?;

        let status = response.status();
        let mut reply =
            Response::new(scrubbed_body(response, scrubber, options.between_bytes_timeout.unwrap_or(SILENCE)));
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        Ok(reply)
    }
}

fn scrubbed_body(response: reqwest::Response, scrubber: Scrubber, silence: Duration) -> WasiBody {
    let frames = stream::try_unfold(Some((response, scrubber)), move |state| async move {
        let Some((mut response, mut scrubber)) = state else { return Ok(None) };
        loop {
            let chunk = timeout(silence, response.chunk()).await.map_err(|_| Error::ConnectionReadTimeout)?;
            let Some(chunk) = chunk.map_err(transport_error)? else {
                return Ok(Some(scrubber.finish())
                    .filter(|rest| !rest.is_empty())
                    .map(|rest| (Frame::data(rest), None)));
            };
            let clean = scrubber.push(&chunk);
            if !clean.is_empty() {
                return Ok(Some((Frame::data(clean), Some((response, scrubber)))));
            }
        }
    });
    StreamBody::new(frames).boxed_unsync()
}

/// Without the URL, which may hold a secret by now.
fn transport_error(error: reqwest::Error) -> Error {
    Error::InternalError(Some(anyhow::Error::from(error.without_url()).root_cause().to_string()))
}
