//! The `schedules` commands, which list every schedule and cancel those that people have asked for.

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitCode;

use agent::schedules::zone_of;
use anyhow::{Result, bail};
use base::secrets::redact;
use base::text::single_spaced;
use config::{Config, MANIFEST, Repeat, Schedule};
use errors::with_fix;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use record::state::{PersonalSchedule, State};
use serde_json::{Value, json};

use super::terminal;

const MAX_SHOWN_CHARS: usize = 60;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the schedules in openstation.yaml, and the reminders and tasks that people have asked for
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Cancel reminders or tasks that people have asked for. They aren't told
    Cancel {
        /// Their ids, from `schedules list`
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

pub fn run(path: &Path, command: Command) -> Result<ExitCode> {
    let workspace = agent::open_workspace(path)?;
    // A mistake in the configuration mustn't keep the operator from stopping a schedule.
    let (state, (config, mistake)) = (State::open(&workspace)?, Config::load_with_errors(&workspace));
    match command {
        Command::List { json } => {
            list(&state, &config, json)?;
            if let Some(mistake) = mistake {
                bail!(mistake.with_heading("the list may be incomplete, and nothing runs until this is mended"));
            }
        }
        Command::Cancel { ids } => {
            let (mut seen, mut code) = (HashSet::new(), ExitCode::SUCCESS);
            for id in ids.iter().map(|id| id.trim()).filter(|id| seen.insert(*id)) {
                if let Err(error) = cancel(&state, &config, id) {
                    terminal::error(with_fix(&error));
                    code = ExitCode::FAILURE;
                }
            }
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(state: &State, config: &Config, as_json: bool) -> Result<()> {
    let mut rows = Vec::new();
    for (name, schedule) in &config.manifest.schedules {
        rows.extend(describe_configured(state, name, schedule)?);
    }
    for (id, schedule) in state.personal_schedules().all()? {
        match schedule {
            Ok(schedule) => rows.push(describe_personal(&schedule)),
            Err(cause) => terminal::warn(format!(
                "schedule {id} can't be read ({cause}), so it won't run; remove it with `schedules cancel {id}`"
            )),
        }
    }
    for row in rows.iter_mut().filter(|_| !as_json) {
        row["text"] = format!("{:.MAX_SHOWN_CHARS$}", single_spaced(&terminal::cell(&row["text"]))).into();
    }
    let columns = [
        ("ID", "id"),
        ("KIND", "kind"),
        ("PERSON", "person"),
        ("SPACE", "space"),
        ("NEXT", "next_local"),
        ("REPEATS", "repeats"),
        ("TEXT", "text"),
    ];
    Ok(terminal::print_list(&rows.into(), as_json, columns)?)
}

fn describe_configured(state: &State, name: &str, schedule: &Schedule) -> Result<Option<Value>> {
    let (Ok(timing), Ok(space)) = (schedule.timing(), schedule.space()) else { return Ok(None) };
    let next =
        timing.next_after(state.schedules().recorded_slot(name, &timing.to_string())?.unwrap_or(Timestamp::now()));
    Ok(Some(json!({
        "id": name,
        "kind": "configured",
        "person": null,
        "space": space.connector.is_some().then(|| space.to_string()),
        "next": format!("{next:.0}"),
        "next_local": local(next, timing.zone.clone()),
        "repeats": timing.repeat.describe(),
        "text": schedule.prompt,
        "outside": [],
    })))
}

fn describe_personal(schedule: &PersonalSchedule) -> Value {
    let entry = &schedule.entry;
    json!({
        "id": schedule.id.to_string(),
        "kind": if entry.is_task { "task" } else { "reminder" },
        "person": entry.person.as_ref().unwrap_or(&entry.sender),
        "space": entry.space.to_string(),
        "next": schedule.due,
        "next_local": local(schedule.due, zone_of(entry)),
        "repeats": entry.repeat.as_ref().map(Repeat::describe),
        "text": redact(&entry.text),
        "outside": entry.outside,
    })
}

fn local(moment: Timestamp, zone: TimeZone) -> String {
    moment.to_zoned_datetime(zone).strftime("%a %Y-%m-%d %H:%M %:Q").to_string()
}

fn cancel(state: &State, config: &Config, id: &str) -> Result<()> {
    if let Ok(number) = id.parse()
        && state.personal_schedules().cancel(number)?
    {
        Ok(terminal::print(format!("cancelled {id}"))?)
    } else if config.manifest.schedules.contains_key(id) {
        bail!("{id} is in {MANIFEST}; delete it there, under `schedules`")
    } else {
        bail!("there is no schedule {id}; `schedules list` gives the ids")
    }
}
