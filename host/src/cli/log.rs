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

const USUAL_COUNT: u32 = 200;
const POLL: Duration = Duration::from_millis(200);
/// Another process may be halfway through noting what `log` is about to show.
const RECOVERY_PATIENCE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing events as they happen
    #[arg(long, short)]
    follow: bool,

    /// How many past events to show [default: 200, or all with --since]
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<u32>,

    /// Show events from then on: a span such as 2h, `today`, or a date
    #[arg(long, value_name = "WHEN")]
    since: Option<Since>,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(path: &Path, agent: Option<String>, args: Args) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    // So that the log says how to get back what was discarded a moment ago. It is worth reading even if this fails.
    let _ = backend.recover(RECOVERY_PATIENCE);
    // Reading the configuration tells the log which secrets to blank.
    let now = Config::load_leniently(&backend.workspace).manifest.now();
    let state = &backend.state;
    let count = args.last.or(args.since.is_none().then_some(USUAL_COUNT));
    let mut seq = count.map_or(Ok(0), |count| state.events().seq_before_last(count, agent.as_deref()))?;
    if let Some(since) = &args.since {
        seq = seq.max(state.events().seq_before(since.moment(&now)?)?);
    }
    loop {
        let events = state.events().after(seq, agent.as_deref())?;
        match events.last() {
            Some(last) => seq = last.seq,
            None if args.follow => std::thread::sleep(POLL),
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
