//! The review pages: HTML made on the server, over the same `Curator` that the command line uses.

mod actions;
mod guard;
mod layout;
mod markdown;
mod pages;
mod parts;
mod sheet;

use std::collections::HashMap;
use std::sync::Arc;

use agent::Backend;
use anyhow::{Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use config::Config;
use errors::Failure;
use gate::WsPath;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode, Uri};
use notes::curator::Curator;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::net::TcpListener;

struct Site {
    backend: Arc<Backend>,
    person: String,
    /// What the last action did, until a page has shown it.
    notice: Mutex<Option<String>>,
}

/// One request.
struct PageRequest<'a> {
    backend: &'a Backend,
    curator: Curator<'a>,
    uri: &'a Uri,
    /// The query, or a posted form.
    fields: &'a HashMap<String, String>,
}

/// `announce` is given each sign-in link: the first, and another whenever one is used.
pub async fn serve(
    listener: TcpListener,
    backend: Arc<Backend>,
    person: String,
    announce: impl Fn(&str) + Send + Sync + 'static,
) -> std::io::Result<()> {
    let guard = Arc::new(guard::SessionGuard::new(listener.local_addr()?, announce));
    let asset = |kind: &'static str, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    let routes = Router::new()
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/keys.js", asset("text/javascript; charset=utf-8", include_str!("assets/keys.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(respond)
        .layer(from_fn_with_state(guard, guard::admit))
        .with_state(Arc::new(Site { backend, person, notice: Mutex::default() }));
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).await
}

async fn respond(State(site): State<Arc<Site>>, method: Method, uri: Uri, body: Bytes) -> Response {
    let encoded = if method == Method::POST { &body } else { uri.query().unwrap_or_default().as_bytes() };
    let fields = url::form_urlencoded::parse(encoded).into_owned().collect();
    tokio::task::block_in_place(|| site.answer(&method, &uri, &fields)).unwrap_or_else(|error| {
        let Failure { code, message, .. } = error.into();
        let status = match &*code {
            "not_found" => StatusCode::NOT_FOUND,
            "conflict" => StatusCode::CONFLICT,
            _ if method == Method::POST || code == "invalid" => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Html(layout::problem(method == Method::POST, &message, &fields).into_string())).into_response()
    })
}

impl Site {
    fn answer(&self, method: &Method, uri: &Uri, fields: &HashMap<String, String>) -> Result<Response> {
        let (config, mistake) = Config::load_with_mistakes(&self.backend.workspace);
        let request = PageRequest {
            backend: &self.backend,
            curator: self.backend.curator_under(config, &self.person)?,
            uri,
            fields,
        };
        let address = percent_decode_str(uri.path()).decode_utf8_lossy();
        let (section, rest) =
            address.trim_start_matches('/').split_once('/').unwrap_or((address.trim_start_matches('/'), ""));
        if *method == Method::POST {
            mistake.map_or(Ok(()), |mistake| Err(Failure::while_broken(mistake)))?;
            *self.notice.lock() = Some(actions::act(&request, section)?);
            return Ok(Redirect::to(layout::way_back(fields)).into_response());
        }
        let page = match (section, rest) {
            _ if mistake.is_some() && !["history", "commit", "activity"].contains(&section) => Ok(layout::closed()),
            ("", "") => pages::inbox::page(&request),
            ("notes", "") => pages::notes::page(&request),
            ("okf", _) => pages::note::page(&request, &path(&format!("okf/{rest}"))?),
            ("notebooks", "") => pages::notebooks::page(&request),
            ("history", "") => pages::history::all(&request),
            ("history", _) => pages::history::of_note(&request, &path(rest)?),
            ("commit", id) => pages::history::commit(&request, id),
            ("activity", "") => pages::activity::page(&request),
            ("authority", "") => pages::authority::page(&request),
            _ => bail!(Failure::not_found("there is no such page")),
        }?;
        let notice = self.notice.lock().take();
        Ok(Html(layout::frame(&request, &self.person, page, notice, mistake)?.into_string()).into_response())
    }
}

impl PageRequest<'_> {
    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |value| value.trim())
    }

    /// Where a list that runs backwards goes on from.
    fn before(&self, name: &str) -> i64 {
        self.field(name).parse().unwrap_or(i64::MAX)
    }

    /// This page, with one field of its query changed.
    fn with(&self, name: &str, value: impl ToString) -> String {
        let others =
            url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).filter(|(key, _)| key != name);
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(others)
            .append_pair(name, &value.to_string())
            .finish();
        format!("{}?{query}", self.uri.path())
    }

    /// This page, for a form to return to.
    fn here(&self, anchor: &str) -> String {
        format!("{}#{anchor}", self.uri.path_and_query().map_or("/", |it| it.as_str()))
    }
}

fn path(text: &str) -> Result<WsPath, Failure> {
    WsPath::parse(text)
        .ok()
        .filter(|path| path.in_okf().is_some())
        .ok_or(Failure::not_found("that is no path under okf/"))
}
