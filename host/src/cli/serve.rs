//! The `serve` command, which runs the chat service, the MCP endpoint and periodic syncing until it is stopped.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use agent::{Backend, BackgroundRecovery, LiveConfig, LoadedConfig, Observer, Update};
use anyhow::{Context, Result, ensure};
use config::check_person_id;
use notes::Freshness;
use record::SyncMode;
use record::state::Invitation;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio::task::block_in_place;
use tracing::{error, info, warn};

use super::caller::{RoleArg, user_name};
use super::journal::{Format, Journal};
use super::{on_signals, sync, terminal};
use crate::serve::chat::{ChatService, TURNS_AT_ONCE};
use crate::serve::{endpoint, memory, webhooks};

/// At shutdown, requests in progress get a tool call's time limit plus this long to finish.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);
const CONFIG_POLL_INTERVAL: Duration = Duration::from_millis(500);
const FIRST_INVITATION_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on, such as 127.0.0.1:8765 [default: the `server.host` and `server.port` settings]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,

    /// The format of the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    #[command(flatten)]
    role: RoleArg,
}

pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("write HOST:PORT, as in 127.0.0.1:8765")
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    memory::return_large_blocks();
    let backend = Backend::open_for_parallel_turns(TURNS_AT_ONCE, path, Freshness::Watch)?;
    let serve_lock = backend.state.lock_file("serve.lock")?;
    ensure!(
        serve_lock.try_lock().is_ok(),
        "another `serve` is running on this workspace; stop it first. It takes up edits to the configuration by itself"
    );
    let stop = on_signals([SignalKind::terminate(), SignalKind::interrupt()])?;
    let reloads = signal(SignalKind::hangup())?;
    let journal: Arc<dyn Observer> = Arc::new(Journal::open(args.log_format));
    let live_config = LiveConfig::open(&backend, args.role.role, &journal).await?;
    // If a configuration file was being saved during the first load, this waits for it and loads again.
    live_config.refresh().await?;
    let setup = live_config.setup();
    setup.warnings.iter().for_each(|warning| warn!(warning, "configuration"));
    let recovered = backend.record.recover()?;
    recovered.warnings.iter().for_each(|error| warn!(error, "not committed"));
    recovered.notices.iter().for_each(|notice| journal.show(Update::Event(notice)));
    let _recovery = BackgroundRecovery::start(&backend, Some(journal.clone()))?;
    let first_branch = backend.record.branch();

    let configured = &setup.config.sharing.server;
    let address = args.listen.unwrap_or((configured.host, configured.port).into());
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("can't listen on {address} (--listen chooses another)"))?;
    terminal::print(format!("listening on http://{}", listener.local_addr()?))?;
    if setup.config.people.is_none() {
        print_first_invitation(&live_config)?;
    }
    if !address.ip().is_loopback() {
        warn!("this is plain HTTP beyond loopback, so tokens travel in the clear; put TLS in front of it");
    }
    if backend.state.tokens().list()?.iter().all(|token| token.revoked.is_some()) {
        info!("no MCP client can connect yet; make a token with `token create --actor claude-code --label laptop`");
    }
    let changes = live_config.changes();
    let chat = ChatService::open(live_config.clone(), journal.clone(), stop.clone())?;

    // Syncing and reloading run in separate tasks, so that a slow remote delays no reload, and neither delays a
    // request.
    let reloaded = Arc::new(Notify::new());
    let syncing = keep_syncing(live_config.clone(), SyncMode::Timer { first_branch }, reloaded.clone());
    let syncing = tokio::spawn(stop.clone().run_until_cancelled_owned(syncing));
    tokio::spawn(stop.clone().run_until_cancelled_owned(watch_configuration(live_config.clone(), reloads)));
    tokio::spawn(stop.clone().run_until_cancelled_owned(follow_changes(changes, chat.clone(), reloaded)));

    let shutdown_deadline = async {
        stop.cancelled().await;
        info!("stopping, once the work in hand is done");
        tokio::time::sleep(live_config.setup().config.manifest.limits.tool_time() + SHUTDOWN_GRACE).await;
        warn!("stopped with connections still open");
    };
    let webhooks = webhooks::routes(live_config.clone(), chat.clone());
    let http = async {
        let _stop_on_exit = stop.clone().drop_guard();
        tokio::select! {
            biased;
            () = shutdown_deadline => Ok(()),
            served = endpoint::serve(listener, live_config.clone(), journal.clone(), webhooks, stop.clone().cancelled_owned()) => served,
        }
    };
    let (served, _, _) = tokio::join!(http, chat.drained(), syncing);
    served?;
    Ok(ExitCode::SUCCESS)
}

/// Syncs at the configured interval, and logs a problem only when it differs from the last one. A reload ends the wait
/// early, because it may change the interval.
async fn keep_syncing(live_config: Arc<LiveConfig>, mode: SyncMode, reloaded: Arc<Notify>) {
    let (mut last_problem, mut last_notice) = (None, None);
    loop {
        let interval = live_config.setup().config.sharing.git.sync.and_then(|interval| interval.0);
        if interval.is_some() {
            let synced = live_config.backend.sync(&mode).await;
            if let Ok(synced) = &synced {
                if synced.pulled + synced.pushed > 0 {
                    info!(detail = sync::report(synced), "synced");
                }
                let notice = sync::uncommitted_notice(synced);
                if let Some(warning) = &notice
                    && notice != last_notice
                {
                    warn!(warning, "sync");
                }
                last_notice = notice;
            }
            let problem = synced.err().map(|error| format!("{error:#}"));
            if let Some(error) = &problem
                && problem != last_problem
            {
                warn!(error, "sync failed");
            }
            last_problem = problem;
        }
        let _ = tokio::time::timeout(interval.unwrap_or(Duration::MAX), reloaded.notified()).await;
    }
}

/// Polls the configuration for changes, and reloads it on SIGHUP. Every message and tool call also checks for changes,
/// so this is for those that must apply sooner, such as a connector's new token.
async fn watch_configuration(live_config: Arc<LiveConfig>, mut signals: Signal) {
    loop {
        match tokio::time::timeout(CONFIG_POLL_INTERVAL, signals.recv()).await {
            Ok(_) => live_config.reload().await,
            Err(_) => _ = live_config.refresh().await,
        }
    }
}

async fn follow_changes(
    mut changes: watch::Receiver<Arc<LoadedConfig>>,
    chat: Arc<ChatService>,
    reloaded: Arc<Notify>,
) {
    while changes.changed().await.is_ok() {
        let latest = changes.borrow_and_update().clone();
        let mistake = latest.error.as_ref().map(ToString::to_string);
        if let Some(error) = mistake {
            error!(error, "calls are refused, and messages wait, until the configuration is mended");
            continue;
        }
        latest.setup.config.env.problem.iter().for_each(|error| error!(error, "messages wait until this is mended"));
        block_in_place(|| chat.reconfigure());
        reloaded.notify_one();
        latest.setup.warnings.iter().for_each(|warning| warn!(warning, "configuration"));
        info!("reloaded the configuration");
    }
}

/// Prints an invitation code, so that the operator, who sees this output, can be the first person on the roster.
fn print_first_invitation(live_config: &LiveConfig) -> Result<()> {
    let person = Some(user_name()).filter(|name| check_person_id(name).is_ok()).unwrap_or("operator".into());
    let invitation = Invitation { person, role: Some(live_config.startup_role.to_string()), starts_roster: true };
    let code = live_config.backend.state.invitations().create(&invitation, FIRST_INVITATION_LIFETIME)?;
    terminal::print(format!(
        "to start the roster as {}, send the bot this code within a day: {code}",
        invitation.person
    ))?;
    Ok(())
}
