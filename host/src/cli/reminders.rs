//! Shows, in `dev`, the reminders that were asked for outside any chat.

use std::convert::Infallible;
use std::time::Duration;

use agent::Agent;
use agent::schedules::{Owner, follow_corrected_clock, lateness, next_run};
use anyhow::Result;
use errors::with_fix;
use jiff::Timestamp;
use record::state::Via;
use rustyline::ExternalPrinter;

use super::input::Input;
use super::terminal;

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Waits for the next line of `input`, and meanwhile shows the reminders of the agent's caller as they fall due.
pub async fn show_during(agent: Option<&Agent>, input: &mut Input) -> Result<Option<String>> {
    let printer = input.printer();
    tokio::select! {
        // Those that are due already are shown before the prompt.
        biased;
        Some(never) = async { keep_showing(agent?, printer).await } => match never {},
        line = input.next_line() => line,
    }
}

/// Returns only if the reminders can't be read.
async fn keep_showing(agent: &Agent, mut printer: Option<Box<dyn ExternalPrinter + Send>>) -> Option<Infallible> {
    let owner = Owner::of_caller(agent);
    loop {
        let mut due = Vec::new();
        let outcome = take_due(agent, &owner, &mut due);
        // They are printed together, because the printer blocks until the editor has taken its last text.
        let text = due.join("\n");
        if !due.is_empty() && printer.as_mut().is_none_or(|it| it.print(terminal::highlighted(&text)).is_err()) {
            terminal::highlight(text);
        }
        outcome.map_err(|error| terminal::warn(with_fix(&error))).ok()?;
        tokio::time::sleep(CHECK_EVERY).await;
    }
}

/// Moves on each reminder that is due, and adds what it says to `due`.
fn take_due(agent: &Agent, owner: &Owner, due: &mut Vec<String>) -> Result<()> {
    let (state, now) = (&agent.backend().state, Timestamp::now());
    follow_corrected_clock(state)?;
    for schedule in owner.schedules(state)?.iter().take_while(|schedule| schedule.due <= now) {
        let is_for_terminal = matches!(schedule.entry.via, Via::Command { .. }) && !schedule.entry.is_task;
        if is_for_terminal && state.personal_schedules().advance(schedule, next_run(schedule, now))? {
            let late = lateness(schedule).map(|late| format!("\n{late}")).unwrap_or_default();
            due.push(format!("Reminder: {}{late}", schedule.entry.text));
        }
    }
    Ok(())
}
