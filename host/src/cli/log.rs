//! The `log` command, which prints the event log.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use agent::Backend;
use anyhow::Result;
use config::Config;
use notes::Freshness;
use record::state::LoggedEvent;

use super::describe::describe;
use super::since::Since;
use super::terminal;

const DEFAULT_COUNT: u32 = 200;
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How long to wait for another process, which may be in the middle of recording events that `log` should show.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing events as they happen
    #[arg(long, short)]
    follow: bool,

    /// How many past events to show [default: 200, or all with --since]
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<u32>,

    /// Show events since this time: a span such as 2h, `today`, or a date
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    // Recovery logs changes that git has just discarded, with how to get them back. If it fails, still show the log.
    let _ = backend.recover(RECOVERY_TIMEOUT);
    // Loading the configuration also registers the secrets that must be blanked in the output.
    let now = Config::load_leniently(&backend.workspace).manifest.now();
    let state = &backend.state;
    let count = if args.since.is_some() { args.last } else { Some(args.last.unwrap_or(DEFAULT_COUNT)) };
    let mut seq = match count {
        Some(count) => state.events().seq_before_last(count, agent.as_deref())?,
        None => 0,
    };
    if let Some(since) = &args.since {
        seq = seq.max(state.events().seq_before(since.moment(&now)?)?);
    }
    loop {
        let events = state.events().after(seq, agent.as_deref())?;
        match events.last() {
            Some(last) => seq = last.seq,
            None if args.follow => std::thread::sleep(POLL_INTERVAL),
            None => return Ok(ExitCode::SUCCESS),
        }
        for logged in events {
            let LoggedEvent { at, turn, agent, event, .. } = &logged;
            terminal::print(match args.json {
                true => serde_json::to_string(&logged)?,
                false => format!("{at:.0} {turn} {agent}  {}", describe(event)),
            })?;
        }
    }
}
