//! Shows, in `dev`, the reminders that were asked for outside any chat.

use std::convert::Infallible;
use std::time::Duration;

use agent::Agent;
use agent::schedules::{Owner, follow_corrected_clock, lateness, next_run};
use anyhow::Result;
use errors::with_fix;
use jiff::Timestamp;
use record::state::Via;

use super::terminal;

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Waits for `input`, and meanwhile shows the reminders of the agent's caller as they fall due.
pub async fn show_during<T>(agent: Option<&Agent>, input: impl Future<Output = T>) -> T {
    tokio::select! {
        // Those that are due already are shown before the prompt.
        biased;
        Some(never) = async { keep_showing(agent?).await } => match never {},
        input = input => input,
    }
}

/// Returns only if the reminders can't be read.
async fn keep_showing(agent: &Agent) -> Option<Infallible> {
    let (owner, mut is_at_prompt) = (Owner::of_caller(agent), false);
    loop {
        show_due(agent, &owner, is_at_prompt).map_err(|error| terminal::warn(with_fix(&error))).ok()?;
        tokio::time::sleep(CHECK_EVERY).await;
        is_at_prompt = true;
    }
}

fn show_due(agent: &Agent, owner: &Owner, is_at_prompt: bool) -> Result<()> {
    let (state, now) = (&agent.backend().state, Timestamp::now());
    follow_corrected_clock(state)?;
    for schedule in owner.schedules(state)?.iter().take_while(|schedule| schedule.due <= now) {
        let is_for_terminal = matches!(schedule.entry.via, Via::Command { .. }) && !schedule.entry.is_task;
        if is_for_terminal && state.personal_schedules().advance(schedule, next_run(schedule, now))? {
            let late = lateness(schedule).map(|late| format!("\n{late}")).unwrap_or_default();
            terminal::highlight(format!(
                "{}Reminder: {}{late}",
                if is_at_prompt { "\n" } else { "" },
                schedule.entry.text
            ));
        }
    }
    Ok(())
}
