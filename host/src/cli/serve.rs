use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::{error, info, warn};

use super::caller::RoleArg;
use super::journal::{Format, Journal};
use super::{on_signals, sync, terminal};
use crate::chat::{Switchboard, TURNS_AT_ONCE};
use crate::notebooks::Freshness;
use crate::server;
use crate::turn::{Observer, Reception, Station};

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
    station.record.recover()?.warnings.iter().for_each(|error| warn!(error, "not committed"));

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

    let overdue = async {
        stop.run_until_cancelled(maintain(&reception, &board, &journal, reloads)).await;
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
    tokio::join!(http, board.drained()).0?;
    Ok(ExitCode::SUCCESS)
}

/// Syncs on time, and reads the configuration again only when told to.
async fn maintain(reception: &Reception, board: &Arc<Switchboard>, journal: &Arc<dyn Observer>, mut reloads: Signal) {
    let mut last_problem = None;
    loop {
        let interval = reception.setup().config.sharing.git.sync.and_then(|interval| interval.0);
        if interval.is_some() {
            // On a task of its own, since the merge blocks.
            let station = reception.station.clone();
            let synced = tokio::spawn(async move { station.sync(false).await }).await.map_err(Into::into).flatten();
            synced
                .iter()
                .filter(|it| it.pulled + it.pushed > 0)
                .for_each(|it| info!(detail = sync::report(it), "synced"));
            let problem = synced.err().map(|error| format!("{error:#}"));
            problem.iter().filter(|_| problem != last_problem).for_each(|error| warn!(error, "sync failed"));
            last_problem = problem;
        }
        if tokio::time::timeout(interval.unwrap_or(Duration::MAX), reloads.recv()).await.is_ok() {
            match reception.reload(journal).await {
                Ok(()) => {
                    board.reconfigure();
                    reception.setup().warnings.iter().for_each(|warning| warn!(warning, "configuration"));
                    info!("reloaded the configuration");
                }
                Err(problem) => error!(error = problem.to_string(), "the last good configuration stays in force"),
            }
        }
    }
}
