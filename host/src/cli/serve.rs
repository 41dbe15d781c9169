use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tracing::{error, info, warn};

use super::caller::RoleArg;
use super::journal::{Format, Journal};
use super::{on_signals, sync, terminal};
use crate::chat::{Switchboard, TURNS_AT_ONCE};
use crate::notebooks::Freshness;
use crate::record::SyncMode;
use crate::server;
use crate::turn::{Observer, Reception, Station, Update, Upkeep};

/// Beyond a tool call's own limit, for the requests in hand when it is told to stop.
const GRACE: Duration = Duration::from_secs(5);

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
    let station = Station::with_room_for(TURNS_AT_ONCE, path, Freshness::Watch)?;
    let only_one = station.state.lock_file("serve.lock")?;
    ensure!(
        only_one.try_lock().is_ok(),
        "another `serve` is running on this workspace; stop it first, or send it SIGHUP to reload"
    );
    let (stop, reloads) =
        (on_signals([SignalKind::terminate(), SignalKind::interrupt()])?, signal(SignalKind::hangup())?);
    let journal: Arc<dyn Observer> = Arc::new(Journal::open(args.log_format));
    let reception = Reception::open(&station, args.role.role, &journal).await?;
    let setup = reception.setup();
    setup.warnings.iter().for_each(|warning| warn!(warning, "configuration"));
    let recovered = station.record.recover()?;
    recovered.warnings.iter().for_each(|error| warn!(error, "not committed"));
    recovered.notices.iter().for_each(|notice| journal.show(Update::Event(notice)));
    let (_upkeep, first_branch) = (Upkeep::start(&station, Some(journal.clone()))?, station.record.branch());

    let configured = &setup.config.sharing.server;
    let address = args.listen.unwrap_or((configured.host, configured.port).into());
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("can't listen on {address} (--listen chooses another)"))?;
    terminal::print(format!("listening on http://{}", listener.local_addr()?))?;
    if !address.ip().is_loopback() {
        warn!("this is plain HTTP beyond loopback, so tokens travel in the clear; put TLS in front of it");
    }
    if station.state.tokens()?.iter().all(|token| token.revoked.is_some()) {
        info!("no MCP client can connect yet; make a token with `token create --actor claude-code --label laptop`");
    }
    let board = Switchboard::open(reception.clone(), journal.clone(), stop.clone())?;

    // Each has a task of its own, so that a slow remote holds up no reload, and neither holds up a request.
    let reloaded = Arc::new(Notify::new());
    let syncing = keep_syncing(reception.clone(), SyncMode::Timer { first_branch }, reloaded.clone());
    let syncing = tokio::spawn(stop.clone().run_until_cancelled_owned(syncing));
    let reloading = reload_on_signal(reception.clone(), board.clone(), journal.clone(), reloads, reloaded);
    tokio::spawn(stop.clone().run_until_cancelled_owned(reloading));

    let overdue = async {
        stop.cancelled().await;
        info!("stopping, once the work in hand is done");
        tokio::time::sleep(reception.setup().config.manifest.limits.tool_time() + GRACE).await;
        warn!("stopped with connections still open");
    };
    let http = async {
        let _ends_everything = stop.clone().drop_guard();
        tokio::select! {
            biased;
            () = overdue => Ok(()),
            served = server::serve(listener, reception.clone(), journal.clone(), stop.clone().cancelled_owned()) => served,
        }
    };
    tokio::join!(http, board.drained(), syncing).0?;
    Ok(ExitCode::SUCCESS)
}

/// A reload may change the interval, so it ends the wait.
async fn keep_syncing(reception: Arc<Reception>, mode: SyncMode, reloaded: Arc<Notify>) {
    let mut last_problem = None;
    loop {
        let interval = reception.setup().config.sharing.git.sync.and_then(|interval| interval.0);
        if interval.is_some() {
            let synced = reception.station.sync(&mode).await;
            synced
                .iter()
                .filter(|it| it.pulled + it.pushed > 0)
                .for_each(|it| info!(detail = sync::report(it), "synced"));
            let problem = synced.err().map(|error| format!("{error:#}"));
            problem.iter().filter(|_| problem != last_problem).for_each(|error| warn!(error, "sync failed"));
            last_problem = problem;
        }
        let _ = tokio::time::timeout(interval.unwrap_or(Duration::MAX), reloaded.notified()).await;
    }
}

async fn reload_on_signal(
    reception: Arc<Reception>,
    board: Arc<Switchboard>,
    journal: Arc<dyn Observer>,
    mut signals: Signal,
    reloaded: Arc<Notify>,
) {
    while signals.recv().await.is_some() {
        match reception.reload(&journal).await {
            Ok(()) => {
                block_in_place(|| board.reconfigure());
                reloaded.notify_one();
                reception.setup().warnings.iter().for_each(|warning| warn!(warning, "configuration"));
                info!("reloaded the configuration");
            }
            Err(problem) => error!(error = problem.to_string(), "the last good configuration stays in force"),
        }
    }
}
