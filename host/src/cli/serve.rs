use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::caller::RoleArg;
use super::describe::describe;
use super::{on_signals, sync, terminal};
use crate::notebooks::Freshness;
use crate::server;
use crate::state::Event;
use crate::turn::{Observer, Reception, Station, Update};

/// Beyond a tool call's own limit, for the requests in hand when it is told to stop.
const GRACE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen, such as 127.0.0.1:8765 [default: `server.host` and `server.port`]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,

    #[command(flatten)]
    role: RoleArg,
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("write HOST:PORT, as in 127.0.0.1:8765")
}

pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    let (station, observer): (_, Arc<dyn Observer>) = (Station::open(path, Freshness::Watch)?, Arc::new(Journal));
    let reception = Reception::open(&station, args.role.role, &observer).await?;
    let setup = reception.setup();
    setup.warnings.iter().for_each(terminal::warn);
    station.record.recover()?.warnings.iter().for_each(terminal::warn);

    let configured = &setup.config.sharing.server;
    let address = args.listen.unwrap_or((configured.host, configured.port).into());
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("can't listen on {address} (--listen chooses another)"))?;
    let (stop, reloads) =
        (on_signals([SignalKind::terminate(), SignalKind::interrupt()])?, signal(SignalKind::hangup())?);
    terminal::print(format!("listening on http://{}", listener.local_addr()?))?;
    if !address.ip().is_loopback() {
        terminal::warn("this is plain HTTP beyond loopback, so tokens travel in the clear; put TLS in front of it");
    }
    if station.state.tokens()?.iter().all(|token| token.revoked.is_some()) {
        terminal::inform(
            "No client can connect yet. Make a token with `token create --actor claude-code --label laptop`.",
        );
    }

    let overdue = async {
        stop.run_until_cancelled(maintain(&reception, &observer, reloads)).await;
        tokio::time::sleep(reception.setup().config.manifest.limits.tool_time() + GRACE).await;
    };
    tokio::select! {
        served = server::serve(listener, reception.clone(), observer.clone(), stop.clone().cancelled_owned()) => served?,
        () = overdue => terminal::warn("stopped with connections still open"),
    }
    Ok(ExitCode::SUCCESS)
}

/// Syncs on time, and reads the configuration again only when told to.
async fn maintain(reception: &Reception, observer: &Arc<dyn Observer>, mut reloads: Signal) {
    let mut last_problem = None;
    loop {
        let interval = reception.setup().config.sharing.git.sync.and_then(|interval| interval.0);
        if interval.is_some() {
            // On a task of its own, since the merge blocks.
            let station = reception.station.clone();
            let synced = tokio::spawn(async move { station.sync(false).await }).await.map_err(Into::into).flatten();
            synced.iter().filter(|it| it.pulled + it.pushed > 0).for_each(|it| terminal::inform(sync::report(it)));
            let problem = synced.err().map(|error| format!("sync failed: {error:#}"));
            problem.iter().filter(|_| problem != last_problem).for_each(terminal::warn);
            last_problem = problem;
        }
        if tokio::time::timeout(interval.unwrap_or(Duration::MAX), reloads.recv()).await.is_ok() {
            match reception.reload(observer).await {
                Ok(()) => terminal::inform("Reloaded the configuration."),
                Err(problem) => terminal::warn(format!("{problem}\nThe last good configuration stays in force.")),
            }
        }
    }
}

/// Shows what an operator would want to see pass by. `log` has the rest.
struct Journal;

impl Observer for Journal {
    fn show(&self, update: Update<'_>) {
        match update {
            Update::Event(event @ (Event::Commit { .. } | Event::Refusal { .. } | Event::NotCommitted { .. })) => {
                terminal::inform(describe(event))
            }
            Update::Progress(message) => terminal::inform(message),
            _ => {}
        }
    }
}
