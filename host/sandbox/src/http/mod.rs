//! Sends a guest's `wasi:http` requests, to granted hosts or through `web` only. The host adds secrets to requests, and removes them
//! from responses.

mod client;
mod secret;
mod web;

use std::sync::Arc;
use std::time::Duration;

pub use client::Clients;
use config::{Interface, Secret};
use futures_util::stream;
use gate::Refusal;
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Limited, StreamBody};
use record::state::KeptPage;
pub use secret::Scrubber;
use tokio::time::timeout;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::guest::Task;
use crate::{Call, Meter, Plugin, Sandbox, ToolContext};

const MAX_REQUEST_BYTES: usize = 32 << 20;
/// How long a server may send nothing, unless the plugin sets its own timeout.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const METHOD_HEADERS: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];
pub const UNGRANTED: &str = "the plugin doesn't hold that host; it must be in both its `requests` and its `grant`";

/// Answers requests in place of the network when an author tests a plugin.
pub type FakeNetwork = Box<dyn Fn(&reqwest::Request) -> Result<reqwest::Response, String> + Send + Sync>;

/// Decides whether a tool may send, given what its conversation has read from outside. A refusal needs an approval.
pub trait SendGuard: Send + Sync {
    /// Judges any request to the hosts in the plugin's grant.
    fn check_sending(&self) -> Result<(), Refusal>;

    fn check_fetch(&self, url: &Url) -> Result<(), Refusal>;

    fn record_redirect(&self, from: &Url, to: &Url);

    fn record_page(&self, url: &Url, content_type: &[u8], body: &[u8]);

    /// The conversation's latest long page, if it was asked for or found at `url`.
    fn kept_page(&self, url: &Url) -> Option<KeptPage>;
}

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Clone)]
pub struct Network {
    sandbox: Arc<Sandbox>,
    plugin: Arc<Plugin>,
    call: Arc<Call>,
    is_enabled: bool,
    /// Only a tool has a context.
    tool: Option<ToolContext>,
    /// Only an executor has a meter.
    meter: Option<Arc<dyn Meter>>,
}

/// What allows a request.
enum Route {
    Granted(Url),
    Web(Url, ToolContext),
    /// Nothing is sent, since the host has the page.
    Kept(Url, KeptPage),
}

impl WasiHttpHooks for Network {
    /// The `Host` header comes from the URL that was checked instead.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let (network, route) = (self.clone(), self.admit(&request));
        Box::new(async move {
            let response = match route? {
                Route::Granted(url) => network.send(url, request, options.unwrap_or_default()).await?,
                Route::Web(url, tool) => network.fetch_page(url, &tool).await?,
                Route::Kept(url, page) => web::kept_response(&url, page)?,
            };
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }
}

impl Network {
    pub fn new(sandbox: &Arc<Sandbox>, plugin: &Arc<Plugin>, call: &Arc<Call>, task: &Task) -> Self {
        let tool = if let Task::Tool(context, _) = task { Some(context.clone()) } else { None };
        let meter = if let Task::Executor(turn) = task { Some(turn.meter()) } else { None };
        Self {
            sandbox: sandbox.clone(),
            plugin: plugin.clone(),
            call: call.clone(),
            is_enabled: task.has_plugin_access(),
            tool,
            meter,
        }
    }

    fn admit(&self, request: &Request<WasiBody>) -> Result<Route, Error> {
        let url = Url::parse(&request.uri().to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let authority = &self.plugin.authority;
        if let Some(tool) =
            self.tool.as_ref().filter(|_| authority.may_use(Interface::Web) && !authority.covers_url(&url))
        {
            return self.admit_fetch(url, request, tool);
        }
        self.check_host(&url)?;
        // CONNECT would open a tunnel, and TRACE echoes the request with its secret.
        let method = request.method().as_str();
        if method.eq_ignore_ascii_case(Method::CONNECT.as_str()) || method.eq_ignore_ascii_case(Method::TRACE.as_str())
        {
            return Err(self.refuse(&url, "CONNECT and TRACE are never sent"));
        }
        // Many servers take a header such as `X-HTTP-Method-Override` in place of the method.
        let overrides_method = request.headers().keys().any(|name| METHOD_HEADERS.contains(&name.as_str()))
            || url.query_pairs().any(|(key, _)| key == "_method");
        let is_read_only = self.tool.as_ref().is_some_and(|tool| tool.files.view.is_read_only);
        if is_read_only && (overrides_method || ![Method::GET, Method::HEAD].contains(request.method())) {
            return Err(self.refuse(&url, "the tool declares itself read-only, so it may send only GET and HEAD"));
        }
        if let Some(tool) = &self.tool {
            tool.guard.check_sending().map_err(|refusal| self.deny(refusal))?;
        }
        self.call.mark_lasting_effect();
        Ok(Route::Granted(url))
    }

    pub fn check_host(&self, url: &Url) -> Result<(), Error> {
        if self.is_enabled && self.plugin.authority.covers_url(url) { Ok(()) } else { Err(self.refuse(url, UNGRANTED)) }
    }

    /// What to add to a connection's failure if it went round the proxy, since a firewall is then the likely cause.
    pub fn proxy_advice(&self, url: &Url) -> &'static str {
        let has_proxy = ["HTTPS_PROXY", "https_proxy"].into_iter().any(|name| std::env::var_os(name).is_some());
        match has_proxy && url.scheme() == "https" && !self.plugin.authority.names_host_exactly(url) {
            true => "; HTTPS_PROXY wasn't used, because the plugin's grant doesn't name this host exactly",
            false => "",
        }
    }

    /// Adds the secrets to the request and sends it. The caller must have checked the host.
    pub async fn execute(
        &self,
        mut request: reqwest::Request,
        idle_timeout: Duration,
    ) -> Result<reqwest::Response, Error> {
        let (authority, url) = (&self.plugin.authority, request.url().clone());
        let placed = secret::place(&authority.secrets, &mut request).map_err(|reason| self.refuse(&url, &reason))?;
        *self.call.last_secret.lock() = placed.last().map(|secret| secret.variable.clone());
        self.transmit(
            request,
            authority.names_host_exactly(&url),
            idle_timeout,
            "a wildcard grant never reaches a private address",
        )
        .await
    }

    /// Sends a request as it is. `if_private` is the reason to give if its host turns out to be private.
    async fn transmit(
        &self,
        request: reqwest::Request,
        may_be_private: bool,
        idle_timeout: Duration,
        if_private: &str,
    ) -> Result<reqwest::Response, Error> {
        if let Some(fake_network) = self.sandbox.fake_network.get() {
            return fake_network(&request).map_err(|problem| Error::InternalError(Some(problem)));
        }
        let url = request.url().clone();
        if !may_be_private && base::addresses::is_private_literal(&url) {
            return Err(self.refuse(&url, if_private));
        }
        let client = self.sandbox.clients.get(&url, may_be_private).map_err(transport_error)?;
        match timeout(idle_timeout, client.execute(request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) if client::is_private_address(&error) => Err(self.refuse(&url, if_private)),
            Ok(Err(error)) => Err(transport_error(error)),
            Err(_) => Err(Error::HttpResponseTimeout),
        }
    }

    /// Sends a request, and applies the budgets if it is an executor's. Any such request may be to a model, so each one
    /// that has a body is counted, unless it is known to have failed.
    async fn execute_within_budget(
        &self,
        request: reqwest::Request,
        idle_timeout: Duration,
    ) -> Result<reqwest::Response, Error> {
        let Some(meter) = &self.meter else { return self.execute(request, idle_timeout).await };
        let allowed = match request.body().and_then(reqwest::Body::as_bytes) {
            Some(body) => meter.begin(body.len()).await.map(Some),
            None => meter.check().await.map(|()| None),
        };
        let entry = allowed.map_err(|_| Error::HttpRequestDenied)?;
        let sent = self.execute(request, idle_timeout).await;
        // A server that was too slow to answer may still have done the work.
        let may_be_charged =
            matches!(sent, Err(Error::HttpResponseTimeout)) || sent.as_ref().is_ok_and(|it| it.status().is_success());
        if let Some(entry) = entry
            && !may_be_charged
        {
            meter.cancel(entry);
        }
        sent
    }

    fn refuse(&self, url: &Url, reason: &str) -> Error {
        self.deny(Refusal::new(format!("reach {}", url.origin().ascii_serialization()), reason))
    }

    fn deny(&self, refusal: Refusal) -> Error {
        self.call.refuse(refusal);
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
        let body = body.to_bytes();
        if !body.is_empty() {
            *outgoing.body_mut() = Some(body.into());
        }
        let mut response =
            self.execute_within_budget(outgoing, options.first_byte_timeout.unwrap_or(IDLE_TIMEOUT)).await?;

        let is_for_this_origin = |secret: &&Secret| secret.origin.as_ref().is_some_and(|origin| origin.covers(&url));
        let scrubber = Scrubber::new(self.plugin.authority.secrets.iter().filter(is_for_this_origin));
        let headers = scrubber
            .scrub_headers(std::mem::take(response.headers_mut()))
            .map_err(|reason| self.refuse(&url, reason))?;

        let status = response.status();
        let mut reply =
            Response::new(scrubbed_body(response, scrubber, options.between_bytes_timeout.unwrap_or(IDLE_TIMEOUT)));
        *reply.status_mut() = status;
        *reply.headers_mut() = headers;
        Ok(reply)
    }
}

fn scrubbed_body(response: reqwest::Response, scrubber: Scrubber, idle_timeout: Duration) -> WasiBody {
    let frames = stream::try_unfold(Some((response, scrubber)), move |state| async move {
        let Some((mut response, mut scrubber)) = state else { return Ok(None) };
        loop {
            let chunk = timeout(idle_timeout, response.chunk()).await.map_err(|_| Error::ConnectionReadTimeout)?;
            let Some(chunk) = chunk.map_err(transport_error)? else {
                let rest = scrubber.finish();
                if rest.is_empty() {
                    return Ok(None);
                }
                return Ok(Some((Frame::data(rest), None)));
            };
            let clean = scrubber.push(&chunk);
            if !clean.is_empty() {
                return Ok(Some((Frame::data(clean), Some((response, scrubber)))));
            }
        }
    });
    StreamBody::new(frames).boxed_unsync()
}

/// Converts an error for the guest. It leaves out the URL, which may have had a secret added to it.
fn transport_error(error: reqwest::Error) -> Error {
    let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
    // The TLS library gives some reasons only as the names of its own types.
    let explained = match cause.strip_prefix("invalid peer certificate: ") {
        Some(reason) if reason.starts_with(char::is_uppercase) => {
            "its certificate isn't trusted; to trust a private authority, such as a proxy's, export SSL_CERT_FILE"
                .into()
        }
        _ if let Some(reason) = cause.strip_prefix("tunnel error: ") => {
            format!("the proxy in HTTPS_PROXY didn't connect to it ({reason})")
        }
        _ => cause,
    };
    Error::InternalError(Some(explained))
}
