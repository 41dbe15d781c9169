//! Checks a request before any page handles it: its host, its path, its cookie and, if it can change anything, its origin.
//!
//! A browser sends a host's cookies to every port, so another server on the same loopback address could take ours. But
//! it sends a cookie only below the cookie's path. So the pages are below a secret path, which only signing in reveals.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, HOST, ORIGIN, REFERRER_POLICY, SET_COOKIE, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use maud::Markup;
use parking_lot::Mutex;
use record::version_of;

use super::request::Fields;
use super::{ASSETS, MAX_FORM_BYTES, layout};

const CSP: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
    base-uri 'self'; frame-ancestors 'none'";
const SECRET_BYTES: usize = 16;

pub struct SessionGuard {
    address: SocketAddr,
    /// The first part of every page's path. It and the cookie are valid until the process exits.
    secret_path: String,
    cookie: String,
    /// The code in the current sign-in link. It works once.
    code: Mutex<String>,
    announce: Box<dyn Fn(&str) + Send + Sync>,
}

pub async fn admit(State(guard): State<Arc<SessionGuard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check_source(&request).or_else(|| guard.sign_in(&request)) {
        Some(response) => response,
        None if guard.is_signed_in(&request) || is_for_asset(&request) => next.run(request).await,
        None => ask_to_sign_in(request).await,
    };
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, CSP),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // This also keeps the secret path from any site that a note links to.
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl SessionGuard {
    pub fn new(address: SocketAddr, announce: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let (secret_path, session) = (base::random::hex(SECRET_BYTES), base::random::hex(SECRET_BYTES));
        let cookie = format!("openstation={session}");
        let guard = Self { address, secret_path, cookie, code: Mutex::default(), announce: Box::new(announce) };
        guard.renew(&mut guard.code.lock());
        guard
    }

    /// The path of the inbox, which every other page is below.
    pub fn home(&self) -> String {
        format!("/{}/", self.secret_path)
    }

    fn renew(&self, code: &mut String) {
        *code = base::random::hex(SECRET_BYTES);
        (self.announce)(&format!("http://{}/sign-in?code={code}", self.address));
    }

    /// Returns a refusal if the request is for another host, or is a change that comes from another site.
    fn check_source(&self, request: &Request) -> Option<Response> {
        // Check the name, because DNS rebinding lets a web page reach loopback. The port may differ through a tunnel.
        let host = header(request, HOST);
        let name = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
        if name != "localhost" && !name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
            let (advice, ours) = ("These pages are served only on loopback.", format!("http://{}/", self.address));
            return Some(refuse(StatusCode::MISDIRECTED_REQUEST, layout::refusal_page("Wrong address", advice, &ours)));
        }
        (!is_reading(request) && header(request, ORIGIN) != format!("http://{host}")).then(|| {
            let advice = "This request came from another site, so nothing was changed.";
            refuse(StatusCode::FORBIDDEN, layout::refusal_page("Refused", advice, "/"))
        })
    }

    /// Returns the response that sets the cookie, if the request is for the current sign-in link.
    fn sign_in(&self, request: &Request) -> Option<Response> {
        let given = request.uri().query()?.strip_prefix("code=").filter(|_| request.uri().path() == "/sign-in")?;
        let mut code = self.code.lock();
        is_same(given, &code).then(|| {
            self.renew(&mut code);
            // A strict cookie isn't sent after a click on another site's page. Changes are guarded by their origin.
            let cookie = format!("{}; Path={}; HttpOnly; SameSite=Lax", self.cookie, self.home());
            ([(SET_COOKIE, cookie)], Redirect::to(&self.home())).into_response()
        })
    }

    fn is_signed_in(&self, request: &Request) -> bool {
        split_secret(request.uri().path()).is_some_and(|(secret, _)| is_same(secret, &self.secret_path))
            && header(request, COOKIE).split(';').any(|given| is_same(given.trim(), &self.cookie))
    }
}

/// After a restart, an open page's form ends up here. Its text is shown again, so that it isn't lost.
async fn ask_to_sign_in(request: Request) -> Response {
    let address = request.uri().path_and_query().map_or("/", |address| address.as_str());
    let page = match split_secret(address) {
        _ if !is_reading(&request) => {
            let form = Fields::parse(&to_bytes(request.into_body(), MAX_FORM_BYTES).await.unwrap_or_default());
            layout::sign_in_page(form.back(), Some(&form))
        }
        Some((_, wanted)) => layout::sign_in_page(wanted, None),
        None if address.starts_with("/sign-in") => layout::sign_in_page("", None),
        None => layout::sign_in_page(address, None),
    };
    refuse(StatusCode::UNAUTHORIZED, page)
}

/// Splits a path into a first part that looks like a secret, and the rest.
fn split_secret(path: &str) -> Option<(&str, &str)> {
    path.strip_prefix('/')?.split_once('/').filter(|(first, _)| first.len() == 2 * SECRET_BYTES)
}

fn is_for_asset(request: &Request) -> bool {
    is_reading(request) && ASSETS.iter().any(|(address, ..)| *address == request.uri().path())
}

fn is_reading(request: &Request) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
}

fn header(request: &Request, name: HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Compares digests, so that the time taken says nothing about the secret.
fn is_same(given: &str, secret: &str) -> bool {
    version_of(given.as_bytes()) == version_of(secret.as_bytes())
}

fn refuse(status: StatusCode, page: Markup) -> Response {
    (status, Html(page.into_string())).into_response()
}
