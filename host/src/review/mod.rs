//! The review pages. They are HTML rendered on the server, using the same `Curator` as the command line.
//!
//! - `guard` admits a request, and `request` is what a page or an action then works with.
//! - `pages` has a module for each page, and `layout` puts the frame around it.
//! - `actions` carries out what forms post, and `confirmations` makes each happen once.
//! - The other modules render the parts that pages share.
//!
//! Every page is below a secret path, which its `<base>` names. So links here are relative, with no leading slash.

mod actions;
mod confirmations;
mod diff;
mod files;
mod forms;
mod guard;
mod hidden_text;
mod layout;
mod markdown;
mod note_view;
mod pages;
mod parts;
mod request;
mod thread_view;

use std::sync::Arc;

use agent::{Backend, LiveConfig};
use anyhow::{Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use config::{Config, ConfigError, MAX_READ_BYTES, Name};
use confirmations::Confirmations;
use errors::Failure;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode, Uri};
use layout::Page;
use request::{Fields, PageRequest, path};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

/// A form may hold a whole note, in which a line break takes six bytes once it is encoded.
const MAX_FORM_BYTES: usize = 8 * MAX_READ_BYTES as usize;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = concat!(
    include_str!("assets/frame.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/forms.css"),
    include_str!("assets/notes.css"),
    include_str!("assets/charts.css"),
    include_str!("assets/narrow.css"),
);
/// Each asset's address, type and content. They need no sign-in. Scripts run in this order.
const ASSETS: [(&str, &str, &str); 7] = [
    ("/assets/style.css", "text/css; charset=utf-8", STYLE),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/assets/address.js", SCRIPT, include_str!("assets/address.js")),
    ("/assets/drafts.js", SCRIPT, include_str!("assets/drafts.js")),
    ("/assets/quotes.js", SCRIPT, include_str!("assets/quotes.js")),
    ("/assets/filters.js", SCRIPT, include_str!("assets/filters.js")),
    ("/assets/keys.js", SCRIPT, include_str!("assets/keys.js")),
];

struct Site {
    backend: Arc<Backend>,
    person: String,
    /// The secret path of the inbox, with a slash at each end.
    home: String,
    startup_role: Name,
    /// Only the Authority page needs the agents' tools, so they are loaded when it is first opened.
    live_config: OnceCell<Arc<LiveConfig>>,
    confirmations: Confirmations,
}

/// Serves the pages. `announce` is called with the first sign-in link, and with a new one each time a link is used.
pub async fn serve(
    listener: TcpListener,
    backend: Arc<Backend>,
    person: String,
    startup_role: Name,
    announce: impl Fn(&str) + Send + Sync + 'static,
) -> std::io::Result<()> {
    let guard = Arc::new(guard::SessionGuard::new(listener.local_addr()?, announce));
    let (home, live_config, confirmations) = (guard.home(), OnceCell::new(), Confirmations::default());
    let with_asset = |routes: Router<_>, (address, kind, text)| {
        routes.route(address, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    };
    let routes = ASSETS
        .into_iter()
        .fold(Router::new(), with_asset)
        .fallback(respond)
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(from_fn_with_state(guard, guard::admit))
        .with_state(Arc::new(Site { backend, person, home, startup_role, live_config, confirmations }));
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).await
}

async fn respond(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let is_action = method == Method::POST;
    let fields = match body {
        Ok(body) if is_action => Fields::parse(&body),
        Ok(_) => Fields::parse(uri.query().unwrap_or_default().as_bytes()),
        Err(_) => {
            let message = format!("the form is over {MAX_FORM_BYTES} bytes; shorten its text");
            let page = layout::error_page(&site.home, true, &message, &Fields::default());
            return (StatusCode::PAYLOAD_TOO_LARGE, Html(page.into_string())).into_response();
        }
    };
    tokio::task::block_in_place(|| site.answer(is_action, &uri, &fields)).unwrap_or_else(|error| {
        let failure = Failure::from(error);
        let page = layout::error_page(&site.home, is_action, &failure.message, &fields);
        (status_of(&failure, is_action), Html(page.into_string())).into_response()
    })
}

impl Site {
    fn answer(&self, is_action: bool, uri: &Uri, fields: &Fields) -> Result<Response> {
        let (config, mistake) = Config::load_with_errors(&self.backend.workspace);
        let curator = self.backend.curator_with_config(config, &self.person)?;
        // A form that names no version then matches none.
        let curator = if is_action { curator.for_version(fields.get("version")) } else { curator };
        let request = PageRequest::new(self, curator, uri, fields, is_action);
        match mistake {
            Some(mistake) if is_action => Err(Failure::invalid_config(mistake).into()),
            None if is_action => self.act(&request),
            mistake => self.show(&request, mistake),
        }
    }

    fn act(&self, request: &PageRequest<'_>) -> Result<Response> {
        let (action, rest) = request.section();
        if action == "edit" && !request.field("preview").is_empty() {
            return layout::frame(request, pages::editing::preview(request, &path(&rest)?, None)?, None);
        }
        match self.confirmations.once(&action, request.fields, || actions::act(request, &action)) {
            Ok(confirmation) => Ok(self.redirect(&confirmation.address())),
            // These forms show their own refusals, so that the text can be mended there.
            Err(error) if action == "edit" || action == "move" => {
                let (failure, note) = (Failure::from(error), path(request.fields.get("path"))?);
                let form = if action == "edit" { pages::editing::preview } else { pages::editing::moving };
                let page = form(request, &note, Some(&failure))?;
                Ok((status_of(&failure, true), layout::frame(request, page, None)?).into_response())
            }
            Err(error) => Err(error),
        }
    }

    fn show(&self, request: &PageRequest<'_>, mistake: Option<ConfigError>) -> Result<Response> {
        let (section, rest) = request.section();
        let page: Page = match (&*section, &*rest) {
            _ if mistake.is_some() && !["history", "commit", "activity"].contains(&&*section) => {
                layout::broken_config_page()
            }
            ("", "") => pages::inbox::page(request)?,
            ("notes", "") => pages::notes::page(request)?,
            ("okf", _) => {
                let path = path(&format!("okf/{rest}"))?;
                match pages::note::page(request, &path) {
                    Err(_) if let Some(moved) = request.curator.moved_to(&path)? => {
                        return Ok(self.redirect(&parts::href(&moved)));
                    }
                    Err(_) if request.curator.was_removed(&path)? => {
                        return Ok(self.redirect(&format!("history/{}", parts::href(&path))));
                    }
                    page => page?,
                }
            }
            ("file", _) => return files::response(&request.curator, &path(&rest)?, request.field("blob")),
            ("edit", _) => pages::editing::editor(request, &path(&rest)?)?,
            ("move", _) => pages::editing::moving(request, &path(&rest)?, None)?,
            ("delete", _) => pages::editing::deleting(request, &path(&rest)?)?,
            ("notebooks", "") => pages::notebooks::page(request)?,
            ("history", "") => pages::history::all(request)?,
            ("history", _) => pages::history::of_file(request, &path(&rest)?)?,
            ("commit", "") => pages::commit::page(request, request.field("id"))?,
            ("commit", id) => pages::commit::page(request, id)?,
            ("activity", "") => pages::activity::page(request)?,
            ("authority", "") => pages::authority::page(request)?,
            _ => bail!(Failure::not_found("there is no such page")),
        };
        layout::frame(request, page, mistake)
    }

    fn redirect(&self, address: &str) -> Response {
        Redirect::to(&format!("{}{address}", self.home)).into_response()
    }
}

fn status_of(failure: &Failure, is_action: bool) -> StatusCode {
    match &*failure.code {
        "not_found" => StatusCode::NOT_FOUND,
        "conflict" => StatusCode::CONFLICT,
        code if is_action || code == "invalid" => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
