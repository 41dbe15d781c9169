use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use agent::{Backend, BackgroundRecovery, LastReading, LiveConfig, Observer, Update};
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
use crate::serve::endpoint;

/// Beyond a tool call's own limit, for the requests in hand when it is told to stop.
const GRACE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const FIRST_INVITATION_LASTS: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen, such as 127.0.0.1:8765 [default: `server.host` and `server.port`]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,

    /// How to write the log, on standard error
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
    let backend = Backend::with_room_for(TURNS_AT_ONCE, path, Freshness::Watch)?;
    let only_one = backend.state.lock_file("serve.lock")?;
    ensure!(
        only_one.try_lock().is_ok(),
        "another `serve` is running on this workspace; stop it first. It takes up edits to the configuration by itself"
    );
    let (stop, reloads) =
        (on_signals([SignalKind::terminate(), SignalKind::interrupt()])?, signal(SignalKind::hangup())?);
    let journal: Arc<dyn Observer> = Arc::new(Journal::open(args.log_format));
    let live_config = LiveConfig::open(&backend, args.role.role, &journal).await?;
    // This waits for files that were being saved at that moment.
    live_config.refresh().await?;
    let setup = live_config.setup();
    setup.warnings.iter().for_each(|warning| warn!(warning, "configuration"));
    let recovered = backend.record.recover()?;
    recovered.warnings.iter().for_each(|error| warn!(error, "not committed"));
    recovered.notices.iter().for_each(|notice| journal.show(Update::Event(notice)));
    let (_recovery, first_branch) =
        (BackgroundRecovery::start(&backend, Some(journal.clone()))?, backend.record.branch());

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
    let board = ChatService::open(live_config.clone(), journal.clone(), stop.clone())?;

    // Each has a task of its own, so that a slow remote holds up no reload, and neither holds up a request.
    let reloaded = Arc::new(Notify::new());
    let syncing = keep_syncing(live_config.clone(), SyncMode::Timer { first_branch }, reloaded.clone());
    let syncing = tokio::spawn(stop.clone().run_until_cancelled_owned(syncing));
    tokio::spawn(stop.clone().run_until_cancelled_owned(watch_configuration(live_config.clone(), reloads)));
    tokio::spawn(stop.clone().run_until_cancelled_owned(follow_changes(changes, board.clone(), reloaded)));

    let overdue = async {
        stop.cancelled().await;
        info!("stopping, once the work in hand is done");
        tokio::time::sleep(live_config.setup().config.manifest.limits.tool_time() + GRACE).await;
        warn!("stopped with connections still open");
    };
    let http = async {
        let _ends_everything = stop.clone().drop_guard();
        tokio::select! {
            biased;
            () = overdue => Ok(()),
            served = endpoint::serve(listener, live_config.clone(), journal.clone(), stop.clone().cancelled_owned()) => served,
        }
    };
    tokio::join!(http, board.drained(), syncing).0?;
    Ok(ExitCode::SUCCESS)
}

/// A reload may change the interval, so it ends the wait.
async fn keep_syncing(live_config: Arc<LiveConfig>, mode: SyncMode, reloaded: Arc<Notify>) {
    let (mut last_problem, mut last_notice) = (None, None);
    loop {
        let interval = live_config.setup().config.sharing.git.sync.and_then(|interval| interval.0);
        if interval.is_some() {
            let synced = live_config.backend.sync(&mode).await;
            synced
                .iter()
                .filter(|it| it.pulled + it.pushed > 0)
                .for_each(|it| info!(detail = sync::report(it), "synced"));
            let notice = synced.as_ref().map_or(last_notice.clone(), sync::uncommitted_notice);
            notice.iter().filter(|_| notice != last_notice).for_each(|warning| warn!(warning, "sync"));
            last_notice = notice;
            let problem = synced.err().map(|error| format!("{error:#}"));
            problem.iter().filter(|_| problem != last_problem).for_each(|error| warn!(error, "sync failed"));
            last_problem = problem;
        }
        let _ = tokio::time::timeout(interval.unwrap_or(Duration::MAX), reloaded.notified()).await;
    }
}

/// Every message and call looks for itself. This is for what doesn't wait on one, such as a connector's new token.
async fn watch_configuration(live_config: Arc<LiveConfig>, mut signals: Signal) {
    loop {
        match tokio::time::timeout(LOOK_EVERY, signals.recv()).await {
            Ok(_) => live_config.reload().await,
            Err(_) => _ = live_config.refresh().await,
        }
    }
}

async fn follow_changes(
    mut changes: watch::Receiver<Arc<LastReading>>,
    board: Arc<ChatService>,
    reloaded: Arc<Notify>,
) {
    while changes.changed().await.is_ok() {
        let latest = changes.borrow_and_update().clone();
        let mistake = latest.mistake.as_ref().map(ToString::to_string);
        if let Some(error) = mistake {
            error!(error, "calls are refused, and messages wait, until the configuration is mended");
            continue;
        }
        latest.setup.config.env.problem.iter().for_each(|error| error!(error, "messages wait until this is mended"));
        block_in_place(|| board.reconfigure());
        reloaded.notify_one();
        latest.setup.warnings.iter().for_each(|warning| warn!(warning, "configuration"));
        info!("reloaded the configuration");
    }
}

/// So that the operator, who sees this output, can be the first on the roster.
fn print_first_invitation(live_config: &LiveConfig) -> Result<()> {
    let person = Some(user_name()).filter(|name| check_person_id(name).is_ok()).unwrap_or("operator".into());
    let invitation = Invitation { person, role: Some(live_config.startup_role.to_string()), is_first: true };
    let code = live_config.backend.state.invitations().create(&invitation, FIRST_INVITATION_LASTS)?;
    terminal::print(format!(
        "to start the roster as {}, send the bot this code within a day: {code}",
        invitation.person
    ))?;
    Ok(())
}
