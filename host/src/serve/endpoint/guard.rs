//! Checks a request before MCP handles it: its host, origin, token, rate and size.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use agent::{LiveConfig, RateLimiter};
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use config::{Rate, Server};
use errors::with_fix;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, StatusCode};
use record::state::{Event, NO_AGENT, Token};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::Url;

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const TOKEN_CHECKS_AT_ONCE: usize = 8;
const MAX_VERSION_BYTES: usize = 40;
/// How many refused requests are logged for one token, and for all without one. A flood mustn't fill the disk.
const LOGGED_REFUSALS: Rate = Rate { count: 30, period: Duration::from_secs(60) };

pub struct RequestGuard {
    live_config: Arc<LiveConfig>,
    is_on_loopback: bool,
    limiter: RateLimiter,
    log_limiter: RateLimiter,
    /// Limits concurrent token checks. While the database is busy each check blocks a thread, so a flood of requests
    /// waits here instead.
    token_checks: Semaphore,
}

/// The identity of a request that passed the checks. It is stored in the request's extensions.
#[derive(Clone)]
pub struct Authenticated {
    pub token: Token,
    /// The version that the client gave in `initialize`, if it uses an older protocol that has sessions.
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
    // A configuration mistake is reported later, by the tool call, so that only those with a token see it.
    let _ = guard.live_config.refresh().await;
    let setup = guard.live_config.setup();
    let (mut parts, body) = request.into_parts();
    let server = &setup.config.sharing.server;
    let permit = guard.token_checks.acquire().await;
    guard.check_source(&parts, server).map_err(|rejection| guard.log(None, rejection))?;
    let token = guard.check_token(&parts, server)?;
    drop(permit);

    let max_bytes = server.max_body_bytes.get();
    let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, max_bytes)).await;
    let body = body.map_err(|_| reject(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?;
    let too_large = || format!("the body is over {max_bytes} bytes (server.max_body_bytes); send less at once");
    let body = body.map_err(|_| guard.log(Some(&token), reject(StatusCode::PAYLOAD_TOO_LARGE, &too_large())))?;

    // An older client gives its version only once. It is put in the session id, so the server needn't store sessions.
    let session = parts.headers.remove(SESSION);
    let client_version = session.as_ref().and_then(|id| Some(sanitize_version(id.to_str().ok()?.split_once('~')?.1)));
    let new_session = if session.is_none() { version_from_initialize(&body) } else { None };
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
            limiter: RateLimiter::default(),
            log_limiter: RateLimiter::default(),
            token_checks: Semaphore::new(TOKEN_CHECKS_AT_ONCE),
        }
    }

    /// Checks the Host and Origin headers. With DNS rebinding, a web page can reach loopback under its own host name,
    /// so names are checked. An IP address can't be rebound.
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
        let tokens = self.live_config.backend.state.tokens();
        let token = tokens.authenticate(secret).map_err(|error| {
            reject(StatusCode::SERVICE_UNAVAILABLE, &format!("tokens can't be checked just now: {}", with_fix(&error)))
        })?;
        let token = token.ok_or_else(|| {
            let message =
                "the token is missing, unknown or revoked; send `Authorization: Bearer TOKEN`, from `token create`";
            let challenge = Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")));
            let revoked = tokens.find_revoked(secret).ok().flatten();
            self.log(revoked.as_ref(), Rejection(StatusCode::UNAUTHORIZED, message.into(), challenge))
        })?;
        let Err(wait) = self.limiter.take(&token.id, server.rate_limit_per_token) else { return Ok(token) };
        let seconds = wait.as_secs() + 1;
        let message = format!("this token is over its rate (server.rate_limit_per_token); try again in {seconds} s");
        Err(self
            .log(Some(&token), Rejection(StatusCode::TOO_MANY_REQUESTS, message, Some((RETRY_AFTER, seconds.into())))))
    }

    /// Logs the refusal of a request that came with `token`, and returns it.
    fn log(&self, token: Option<&Token>, rejection: Rejection) -> Rejection {
        if self.log_limiter.take(token.map_or("", |token| &token.id), LOGGED_REFUSALS).is_ok() {
            let reason = match token {
                Some(Token { id, revoked: Some(_), .. }) => format!("the token {id} is revoked"),
                _ => rejection.1.clone(),
            };
            let event =
                Event::TurnedAway { by: token.map_or("someone".into(), Token::holder), via: "mcp".into(), reason };
            // The request is refused whether or not the log can be written.
            let _ =
                self.live_config.backend.state.events().append_alone(token.map_or(NO_AGENT, |it| &it.actor), &event);
        }
        rejection
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}

fn version_from_initialize(body: &[u8]) -> Option<String> {
    memchr::memmem::find(body, b"initialize")?;
    let request: Value = serde_json::from_slice(body).ok()?;
    (request["method"] == "initialize")
        .then(|| sanitize_version(request["params"]["clientInfo"]["version"].as_str().unwrap_or_default()))
}

/// Reduces a client's version to safe characters. It is written into notes, where it must not imitate another author.
pub fn sanitize_version(text: &str) -> String {
    let plain: String =
        text.chars().take_while(|c| c.is_ascii_alphanumeric() || ".-+_".contains(*c)).take(MAX_VERSION_BYTES).collect();
    if plain.is_empty() { "unknown".into() } else { plain }
}
