//! `plugin login`, which signs a connector in to its mailbox. For an MCP server, it calls `server`.

use std::collections::HashMap;
use std::io::stdin;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent::plugins::{Package, enabled_connectors};
use agent::{Backend, Observer};
use anyhow::{Context, Result, bail};
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use config::{Config, MailOAuth, Name, PluginKind};
use notes::Freshness;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::server;
use crate::cli::terminal::{self, Screen};

const SIGN_IN_TIME: Duration = Duration::from_secs(600);

type Fields = HashMap<String, String>;

pub async fn run(path: &Path, name: &Name) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let config = Config::load(&backend.workspace)?;
    if !Package::find(&backend, &config, name).is_ok_and(|package| package.manifest.kind == PluginKind::Connector) {
        return server::login(&backend, &config, name).await;
    }
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let connectors = enabled_connectors(&backend, &config, &observer);
    let connector = connectors.into_iter().find(|(other, _)| *other == **name).map(|(_, connector)| connector);
    let Some(connector) = connector.filter(|_| MailOAuth::is_wanted(name, &config.env)).transpose()? else {
        let prefix = MailOAuth::prefix(name);
        bail!("{name} isn't set up to sign in to a mailbox; put {prefix}_PROVIDER and {prefix}_CLIENT_ID in .env");
    };

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("can't listen for the browser")?;
    let pending = connector.begin_mail_sign_in(listener.local_addr()?.port())?;
    let long_lines = LongLines::allow();
    terminal::inform(format!("The tokens will go only to {}.", pending.servers.join(" and ")));
    terminal::inform("Open this in a browser, and sign in to the agent's mailbox, not your own:");
    terminal::print(&pending.link)?;
    terminal::inform("If the browser is on another machine, its last page won't load. Paste that page's address here.");

    let fields = wait_for_browser(listener, &pending.state).await?;
    drop(long_lines);
    let Some(code) = fields.get("code") else {
        let reason = fields.get("error_description").or(fields.get("error")).map_or("no code came", String::as_str);
        bail!("the provider didn't allow the sign-in: {reason:.400}");
    };
    pending.finish(code).await?;
    let account = connector.check().await.context("signed in, but the mailbox can't be used yet")?;
    Ok(terminal::print(format!("signed in to {account}"))?)
}

/// Returns the query of the address that the provider sends the browser to, whether it is loaded or pasted.
async fn wait_for_browser(listener: TcpListener, state: &str) -> Result<Fields> {
    let ((sender, mut receiver), state) = (mpsc::channel(1), state.to_owned());
    // Any web page can send a request here, so only one with this sign-in's state counts.
    let offer = move |query: &str| {
        let fields: Fields = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        fields.get("state") == Some(&state) && sender.try_send(fields).is_ok()
    };
    let offer_pasted = offer.clone();
    let callback = async move |RawQuery(query): RawQuery| match offer(&query.unwrap_or_default()) {
        true => "You can close this page, and go back to the terminal.",
        false => "This isn't the sign-in that OpenStation is waiting for.",
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/", get(callback))).into_future());

    // Unlike a blocking task, a thread doesn't keep the command running while it waits for a line.
    std::thread::spawn(move || {
        for line in stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            if offer_pasted(line.trim().split(['?', '#']).nth(1).unwrap_or_default()) {
                return;
            }
            terminal::warn("that isn't this sign-in's last page; copy the whole address, with its `code` and `state`");
        }
    });
    tokio::select! {
        Some(fields) = receiver.recv() => Ok(fields),
        () = tokio::time::sleep(SIGN_IN_TIME) => bail!("the browser didn't come back in time; run this again"),
        _ = tokio::signal::ctrl_c() => bail!("the sign-in was cancelled"),
    }
}

/// Turns off the terminal's line editing until it is dropped. On macOS a line is otherwise cut at 1,024 bytes, and
/// Microsoft's addresses are longer.
struct LongLines(Termios);

impl LongLines {
    fn allow() -> Option<Self> {
        let original = tcgetattr(stdin()).ok()?;
        let mut changed = original.clone();
        changed.local_modes.remove(LocalModes::ICANON);
        tcsetattr(stdin(), OptionalActions::Now, &changed).ok().map(|()| Self(original))
    }
}

impl Drop for LongLines {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
