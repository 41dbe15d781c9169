//! The review pages: HTML made on the server, over the same `Curator` that the command line uses.

mod actions;
mod door;
mod layout;
mod markdown;
mod pages;
mod parts;
mod sheet;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode, Uri};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::net::TcpListener;

use crate::failure::Failure;
use crate::gate::WsPath;
use crate::notebooks::curator::Curator;
use crate::turn::Station;
use crate::workspace::Config;

struct Site {
    station: Arc<Station>,
    person: String,
    /// What the last action did, until a page has shown it.
    notice: Mutex<Option<String>>,
}

/// One request.
struct Visit<'a> {
    station: &'a Station,
    curator: Curator<'a>,
    uri: &'a Uri,
    /// The query, or a posted form.
    fields: &'a HashMap<String, String>,
}

/// `announce` is given each sign-in link: the first, and another whenever one is used.
pub async fn serve(
    listener: TcpListener,
    station: Arc<Station>,
    person: String,
    announce: impl Fn(&str) + Send + Sync + 'static,
) -> std::io::Result<()> {
    let door = Arc::new(door::Door::new(listener.local_addr()?, announce));
    let asset = |kind: &'static str, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    let routes = Router::new()
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/keys.js", asset("text/javascript; charset=utf-8", include_str!("assets/keys.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(respond)
        .layer(from_fn_with_state(door, door::admit))
        .with_state(Arc::new(Site { station, person, notice: Mutex::default() }));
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
        let (config, mistake) = Config::load_with_mistakes(&self.station.workspace);
        let visit =
            Visit { station: &self.station, curator: self.station.curator_under(config, &self.person)?, uri, fields };
        let address = percent_decode_str(uri.path()).decode_utf8_lossy();
        let (section, rest) =
            address.trim_start_matches('/').split_once('/').unwrap_or((address.trim_start_matches('/'), ""));
        if *method == Method::POST {
            mistake.map_or(Ok(()), |mistake| Err(Failure::while_broken(mistake)))?;
            *self.notice.lock() = Some(actions::act(&visit, section)?);
            return Ok(Redirect::to(layout::way_back(fields)).into_response());
        }
        let page = match (section, rest) {
            _ if mistake.is_some() && !["history", "commit", "activity"].contains(&section) => Ok(layout::closed()),
            ("", "") => pages::inbox::page(&visit),
            ("notes", "") => pages::notes::page(&visit),
            ("okf", _) => pages::note::page(&visit, &path(&format!("okf/{rest}"))?),
            ("notebooks", "") => pages::notebooks::page(&visit),
            ("history", "") => pages::history::all(&visit),
            ("history", _) => pages::history::of_note(&visit, &path(rest)?),
            ("commit", id) => pages::history::commit(&visit, id),
            ("activity", "") => pages::activity::page(&visit),
            ("authority", "") => pages::authority::page(&visit),
            _ => bail!(Failure::not_found("there is no such page")),
        }?;
        let notice = self.notice.lock().take();
        Ok(Html(layout::frame(&visit, &self.person, page, notice, mistake)?.into_string()).into_response())
    }
}

impl Visit<'_> {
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
