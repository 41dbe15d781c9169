//! Checks a request before any page handles it: its host, its cookie and, if it can change anything, its origin.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, HOST, ORIGIN, REFERRER_POLICY, SET_COOKIE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use record::version_of;

use super::layout;

const CSP: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

const ASSETS: [&str; 3] = ["/assets/style.css", "/assets/keys.js", "/assets/icon.svg"];

pub struct SessionGuard {
    address: SocketAddr,
    /// The secret in the session cookie. It is valid until the process exits.
    session: String,
    /// The code in the current sign-in link. It works once.
    code: Mutex<String>,
    announce: Box<dyn Fn(&str) + Send + Sync>,
}

pub async fn admit(State(guard): State<Arc<SessionGuard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, CSP),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

impl SessionGuard {
    pub fn new(address: SocketAddr, announce: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let guard =
            Self { address, session: base::random::hex(32), code: Mutex::default(), announce: Box::new(announce) };
        guard.renew(&mut guard.code.lock());
        guard
    }

    fn renew(&self, code: &mut String) {
        *code = base::random::hex(16);
        (self.announce)(&format!("http://{}/sign-in?code={code}", self.address));
    }

    /// Returns the response to send instead of a page, or `None` if the request may go ahead.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let header =
            |name| request.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok()).unwrap_or_default();
        let refuse = |status: StatusCode, title, advice| {
            Some((status, Html(layout::refusal_page(title, advice).into_string())).into_response())
        };
        // Check the name, because DNS rebinding lets a web page reach loopback. The port may differ through a tunnel.
        let host = header(HOST);
        let name = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
        if name != "localhost" && !name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
            return refuse(
                StatusCode::MISDIRECTED_REQUEST,
                "Wrong address",
                "These pages are served only on loopback.",
            );
        }
        let is_reading = matches!(*request.method(), Method::GET | Method::HEAD);
        if !is_reading && header(ORIGIN) != format!("http://{host}") {
            return refuse(
                StatusCode::FORBIDDEN,
                "Refused",
                "This request came from another site, so nothing was changed.",
            );
        }
        // A host's ports share cookies, so the port in the cookie's name keeps two workspaces apart.
        let cookie = format!("openstation-{}={}", self.address.port(), self.session);
        let is_same = |given: &str, secret: &str| version_of(given.as_bytes()) == version_of(secret.as_bytes());
        let is_signed_in = header(COOKIE).split(';').any(|given| is_same(given.trim(), &cookie));

        let mut code = self.code.lock();
        match (request.uri().path(), request.uri().query().and_then(|query| query.strip_prefix("code="))) {
            ("/sign-in", _) if is_signed_in => Some(Redirect::to("/").into_response()),
            ("/sign-in", Some(given)) if is_same(given, &code) => {
                self.renew(&mut code);
                Some(
                    ([(SET_COOKIE, format!("{cookie}; Path=/; HttpOnly; SameSite=Strict"))], Redirect::to("/"))
                        .into_response(),
                )
            }
            (path, _) if is_signed_in || (is_reading && ASSETS.contains(&path)) => None,
            _ => refuse(
                StatusCode::UNAUTHORIZED,
                "Sign in",
                "Open the latest link in the terminal where you ran review. Each works once.",
            ),
        }
    }
}
