//! What a request must pass before MCP sees it: its host, its origin, its token, its rate and its size.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use agent::{Limiter, LiveConfig};
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use config::Server;
use errors::with_fix;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, StatusCode};
use record::state::Token;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::Url;

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const BODY_TIME: Duration = Duration::from_secs(30);
const TOKEN_CHECKS_AT_ONCE: usize = 8;
const MAX_VERSION_BYTES: usize = 40;

pub struct RequestGuard {
    live_config: Arc<LiveConfig>,
    is_on_loopback: bool,
    limiter: Limiter,
    /// While the database is busy each check holds a thread, so a flood of requests waits here instead.
    token_checks: Semaphore,
}

/// Whom the door let in. It rides on the request.
#[derive(Clone)]
pub struct Authenticated {
    pub token: Token,
    /// From the `initialize` of an older protocol's session.
    pub client_version: Option<String>,
}

pub struct Rejection(StatusCode, String, Option<(HeaderName, HeaderValue)>);

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self(status, message, header) = self;
        let mut response =
            (status, [(CONTENT_TYPE, "application/json")], json!({"error": message}).to_string()).into_response();
        response.headers_mut().extend(header);
        response
    }
}

fn reject(status: StatusCode, message: &str) -> Rejection {
    Rejection(status, message.into(), None)
}

pub async fn admit(
    State(guard): State<Arc<RequestGuard>>,
    request: Request,
    next: Next,
) -> Result<Response, Rejection> {
    // A mistake is reported by the call, to those who have a token.
    let _ = guard.live_config.refresh().await;
    let (setup, (mut parts, body)) = (guard.live_config.setup(), request.into_parts());
    let server = &setup.config.sharing.server;
    guard.check_source(&parts, server)?;
    let place = guard.token_checks.acquire().await;
    let token = guard.check_token(&parts, server)?;
    drop(place);

    let most = server.max_body_bytes.get();
    let body = tokio::time::timeout(BODY_TIME, to_bytes(body, most)).await;
    let body = body.map_err(|_| reject(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?;
    let too_large = || format!("the body is over {most} bytes (server.max_body_bytes); send less at once");
    let body = body.map_err(|_| reject(StatusCode::PAYLOAD_TOO_LARGE, &too_large()))?;

    // An older client says its version once. Its session id carries that, so the server keeps no sessions.
    let session = parts.headers.remove(SESSION);
    let client_version = session.as_ref().and_then(|id| Some(plain_version(id.to_str().ok()?.split_once('~')?.1)));
    let new_session = session.is_none().then(|| greeting_version(&body)).flatten();
    parts.extensions.insert(Authenticated { token, client_version });
    let mut response = next.run(Request::from_parts(parts, Body::from(body))).await;
    let id = new_session.and_then(|version| HeaderValue::try_from(format!("{}~{version}", base::random::hex(8))).ok());
    response.headers_mut().extend(id.map(|id| (SESSION, id)));
    Ok(response)
}

impl RequestGuard {
    pub fn new(live_config: Arc<LiveConfig>, is_on_loopback: bool) -> Self {
        Self {
            live_config,
            is_on_loopback,
            limiter: Limiter::default(),
            token_checks: Semaphore::new(TOKEN_CHECKS_AT_ONCE),
        }
    }

    /// A web page can reach loopback under a name of its own, so names are checked. An address can't be rebound.
    fn check_source(&self, parts: &Parts, server: &Server) -> Result<(), Rejection> {
        let host = parts.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let is_ours = host.is_some_and(|host| {
            let is_listed =
                |allowed: &String| [host.as_str(), host.host()].iter().any(|it| it.eq_ignore_ascii_case(allowed));
            let is_direct = !self.is_on_loopback && address(host.host()).is_some();
            is_loopback(host.host()) || is_direct || server.allowed_hosts.iter().any(is_listed)
        });
        if !is_ours {
            return Err(reject(
                StatusCode::MISDIRECTED_REQUEST,
                "this Host isn't served; list it in server.allowed_hosts",
            ));
        }
        let is_trusted = |origin: &HeaderValue| {
            origin.to_str().ok().and_then(|origin| Url::parse(origin).ok()).is_some_and(|origin| {
                let is_listed = |allowed: &String| Url::parse(allowed).is_ok_and(|it| it.origin() == origin.origin());
                origin.host_str().is_some_and(is_loopback) || server.allowed_origins.iter().any(is_listed)
            })
        };
        match parts.headers.get_all(ORIGIN).iter().all(is_trusted) {
            true => Ok(()),
            false => Err(reject(StatusCode::FORBIDDEN, "this Origin isn't allowed; list it in server.allowed_origins")),
        }
    }

    fn check_token(&self, parts: &Parts, server: &Server) -> Result<Token, Rejection> {
        let given = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let secret =
            given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, secret)| secret.trim());
        let found = self.live_config.backend.state.tokens().authenticate(secret);
        let token = found.map_err(|error| {
            reject(StatusCode::SERVICE_UNAVAILABLE, &format!("tokens can't be checked just now: {}", with_fix(&error)))
        })?;
        let token = token.ok_or_else(|| {
            let message =
                "the token is missing, unknown or revoked; send `Authorization: Bearer TOKEN`, from `token create`";
            Rejection(
                StatusCode::UNAUTHORIZED,
                message.into(),
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            )
        })?;
        self.limiter.take(&token.id, server.rate_limit_per_token).map(|()| token).map_err(|wait| {
            let seconds = wait.as_secs() + 1;
            let message =
                format!("this token is over its rate (server.rate_limit_per_token); try again in {seconds} s");
            Rejection(StatusCode::TOO_MANY_REQUESTS, message, Some((RETRY_AFTER, seconds.into())))
        })
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}

fn greeting_version(body: &[u8]) -> Option<String> {
    memchr::memmem::find(body, b"initialize")?;
    let request: Value = serde_json::from_slice(body).ok()?;
    (request["method"] == "initialize")
        .then(|| plain_version(request["params"]["clientInfo"]["version"].as_str().unwrap_or_default()))
}

/// It goes into notes, so it can't hold what would pass for another author.
pub fn plain_version(text: &str) -> String {
    let plain: String =
        text.chars().take_while(|c| c.is_ascii_alphanumeric() || ".-+_".contains(*c)).take(MAX_VERSION_BYTES).collect();
    if plain.is_empty() { "unknown".into() } else { plain }
}
