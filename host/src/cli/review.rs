//! The `review` command, which serves the review pages on a loopback address.

use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use agent::{Backend, BackgroundRecovery};
use anyhow::{Context, Result, ensure};
use config::{Config, ConfigError};
use notes::Freshness;
use tokio::net::TcpListener;
use tokio::signal::unix::SignalKind;

use super::caller::{RoleArg, user_name};
use super::serve::parse_address;
use super::{on_signals, terminal};
use crate::review;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on, which must be a loopback address
    #[arg(long, value_name = "ADDR", value_parser = parse_address, default_value = "127.0.0.1:8766")]
    listen: SocketAddr,

    #[command(flatten)]
    role: RoleArg,
}

pub async fn run(path: &Path, Args { listen, role }: Args) -> Result<ExitCode> {
    let exposed = "--listen: the review pages are plain HTTP, so they stay on loopback; from elsewhere, use `ssh -L`";
    ensure!(listen.ip().is_loopback(), ConfigError::new(exposed));
    let backend = Backend::open(path, Freshness::Watch)?;
    let person = user_name();
    backend.record.recover()?.warnings.iter().for_each(terminal::warn);
    let _recovery = BackgroundRecovery::start(&backend, None)?;
    // The first query reads every note, commit and event. Run it now, so that the first page doesn't seem to hang.
    backend.curator_with_config(Config::load_leniently(&backend.workspace), &person)?.read_new_commits()?;
    backend.state.turns()?;

    let listener = TcpListener::bind(listen)
        .await
        .with_context(|| format!("can't listen on {listen} (--listen chooses another)"))?;
    terminal::print(format!("listening on http://{}", listener.local_addr()?))?;
    let stop = on_signals([SignalKind::terminate(), SignalKind::interrupt()])?;
    let announce = |link: &str| _ = terminal::print(format!("sign in, once, with {link}"));
    if let Some(served) = stop.run_until_cancelled(review::serve(listener, backend, person, role.role, announce)).await
    {
        served?;
    }
    Ok(ExitCode::SUCCESS)
}
