//! The reminders and routines that people ask for: whose each one is, when it is next due, and as whom it runs.

mod owner;
mod when;

use anyhow::{Result, ensure};
use config::{Timing, Zone};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
pub use owner::{Owner, has_left, sender_of};
use record::state::{PersonalSchedule, ScheduleEntry, State, Via};
pub(crate) use when::When;

use crate::{Caller, LiveConfig, Occasion};

/// A run that starts later than this says so.
const LATE_AFTER: SignedDuration = SignedDuration::from_mins(2);

/// Returns the run that follows the one that is due, however many have been missed by `now`.
pub fn next_run(schedule: &PersonalSchedule, now: Timestamp) -> Option<Timestamp> {
    let next = timing_of(&schedule.entry)?.next_in_step(schedule.due, now.max(schedule.due));
    (next < Timestamp::MAX).then_some(next)
}

/// Brings back each next run that was worked out while the clock was ahead.
pub fn follow_corrected_clock(state: &State) -> Result<()> {
    let schedules = state.personal_schedules();
    for id in schedules.run_by_a_fast_clock()? {
        // One that can't be read is dealt with when it is due.
        let Ok(Some(schedule)) = schedules.get(id) else { continue };
        let Some(timing) = timing_of(&schedule.entry) else { continue };
        let (first, now) = (schedule.entry.first, Timestamp::now());
        // The first run has been made, even if its time is still to come.
        schedules.advance(&schedule, Some(timing.next_in_step(first, now.max(first)).min(schedule.due)))?;
    }
    Ok(())
}

fn timing_of(entry: &ScheduleEntry) -> Option<Timing> {
    Some(Timing { repeat: entry.repeat.clone()?, zone: zone_of(entry) })
}

/// Says when the schedule is due, as in `Friday 8 January 2027 at 09:00 (Europe/Paris)`.
pub fn due_in_words(schedule: &PersonalSchedule) -> String {
    in_words(schedule.due, &zone_of(&schedule.entry))
}

/// Returns a sentence for the person who asked, if the run that is due comes late.
pub fn lateness(schedule: &PersonalSchedule) -> Option<String> {
    let is_late = Timestamp::now().duration_since(schedule.due) > LATE_AFTER;
    is_late.then(|| format!("This is late: it was due on {}.", due_in_words(schedule)))
}

/// Returns the caller for a run of a schedule that was made by a command, or `None` if it was made in a chat.
pub fn command_caller(schedule: &PersonalSchedule, live_config: &LiveConfig) -> Option<Result<Caller>> {
    let Via::Command { agent, role, .. } = &schedule.entry.via else { return None };
    Some(sender_of(&schedule.entry).and_then(|sender| {
        // The sender's role and profile may come from `--as`, so another value could give the run more than they had.
        let serving_as = &live_config.startup_role;
        ensure!(
            **serving_as == **role,
            "schedule {} was skipped, as it was made with `--as {role}` and `serve` has `--as {serving_as}`",
            schedule.id
        );
        let (space, agent, occasion) = (schedule.entry.space.clone(), agent.clone(), Occasion::Run { id: schedule.id });
        Ok(Caller { by: sender.to_string(), sender, space, space_name: None, space_title: None, agent, occasion })
    }))
}

fn in_words(moment: Timestamp, zone: &TimeZone) -> String {
    moment.to_zoned_datetime(zone.clone()).strftime("%A %-d %B %Y at %H:%M (%:Q)").to_string()
}

pub fn zone_of(entry: &ScheduleEntry) -> TimeZone {
    Zone::or_system(entry.zone.clone().and_then(|name| name.try_into().ok()).as_ref())
}
