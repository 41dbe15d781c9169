//! The review pages. They are HTML rendered on the server, using the same `Curator` as the command line.

mod actions;
mod guard;
mod layout;
mod markdown;
mod note_view;
mod pages;
mod parts;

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
    /// A message about the last action, kept until a page has shown it.
    notice: Mutex<Option<String>>,
}

/// What a page or an action needs to handle one request.
struct PageRequest<'a> {
    backend: &'a Backend,
    curator: Curator<'a>,
    uri: &'a Uri,
    /// The fields of the query string, or of a posted form.
    fields: &'a HashMap<String, String>,
}

/// Serves the pages. `announce` is called with the first sign-in link, and with a new one each time a link is used.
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
        (status, Html(layout::error_page(method == Method::POST, &message, &fields).into_string())).into_response()
    })
}

impl Site {
    fn answer(&self, method: &Method, uri: &Uri, fields: &HashMap<String, String>) -> Result<Response> {
        let (config, mistake) = Config::load_with_errors(&self.backend.workspace);
        let request = PageRequest {
            backend: &self.backend,
            curator: self.backend.curator_with_config(config, &self.person)?,
            uri,
            fields,
        };
        let address = percent_decode_str(uri.path()).decode_utf8_lossy();
        let relative = address.trim_start_matches('/');
        let (section, rest) = relative.split_once('/').unwrap_or((relative, ""));
        if *method == Method::POST {
            if let Some(mistake) = mistake {
                return Err(Failure::invalid_config(mistake).into());
            }
            *self.notice.lock() = Some(actions::act(&request, section)?);
            return Ok(Redirect::to(layout::return_path(fields)).into_response());
        }
        let page = match (section, rest) {
            _ if mistake.is_some() && !["history", "commit", "activity"].contains(&section) => {
                Ok(layout::broken_config_page())
            }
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

    /// Returns the paging cursor in the field `name`, for a newest-first list. Without one, the list starts at the top.
    fn cursor(&self, name: &str) -> i64 {
        self.field(name).parse().unwrap_or(i64::MAX)
    }

    /// Returns this page's URL, with one field of its query changed.
    fn url_with(&self, name: &str, value: impl ToString) -> String {
        let others =
            url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).filter(|(key, _)| key != name);
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(others)
            .append_pair(name, &value.to_string())
            .finish();
        format!("{}?{query}", self.uri.path())
    }

    /// Returns this page's URL with an anchor, for a form to return to.
    fn url_at(&self, anchor: &str) -> String {
        format!("{}#{anchor}", self.uri.path_and_query().map_or("/", |it| it.as_str()))
    }
}

fn path(text: &str) -> Result<WsPath, Failure> {
    WsPath::parse(text)
        .ok()
        .filter(|path| path.in_okf().is_some())
        .ok_or(Failure::not_found("that is no path under okf/"))
}
