//! Turns each schedule that is due into a message.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::Switchboard;
use crate::state::{Arrival, Lane, Letter};
use crate::trouble::with_fix;
use crate::turn::{Caller, Sender};
use crate::workspace::{SCHEDULE, Schedule, Space, Timing};

/// A sleep doesn't count time that the machine spends suspended, or notice the clock being set.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub fn caller(name: &str, space: Space, agent: Option<String>) -> Caller {
    let sender = Sender::Schedule(name.into());
    Caller { by: sender.to_string(), sender, space, space_name: None, agent }
}

impl Switchboard {
    pub(super) async fn keep_schedules(self: Arc<Self>) {
        let mut is_news = true;
        loop {
            let sleep = tokio::task::block_in_place(|| self.run_due(is_news)).unwrap_or_else(|error| {
                tracing::error!(error = with_fix(&error), "schedules can't be kept");
                LONGEST_SLEEP
            });
            is_news = tokio::time::timeout(sleep, self.reloaded.notified()).await.is_ok();
        }
    }

    /// Gives the time until the next is due.
    fn run_due(self: &Arc<Self>, is_news: bool) -> Result<Duration> {
        let schedules = &self.reception.setup().config.manifest.schedules;
        if is_news {
            self.state().forget_schedules_but(&Vec::from_iter(schedules.keys().map(|name| &**name)))?;
        }
        let mut sleep = LONGEST_SLEEP;
        for (name, schedule) in schedules {
            let timing = schedule.timing().map_err(|(_, problem)| anyhow!(problem))?;
            let mut due = timing.next_after(self.state().last_slot(name, &timing.to_string())?);
            if due <= Timestamp::now() {
                due = timing.next_after(self.claim(name, schedule, &timing, due)?);
            }
            if is_news {
                tracing::info!(schedule = &**name, next = timing.show(due), "scheduled");
            }
            sleep = sleep.min(Timestamp::now().duration_until(due).try_into().unwrap_or_default());
        }
        Ok(sleep)
    }

    /// Gives the moment to count on from. However many slots were missed, there is one run.
    fn claim(self: &Arc<Self>, name: &str, schedule: &Schedule, timing: &Timing, due: Timestamp) -> Result<Timestamp> {
        let now = Timestamp::from_second(Timestamp::now().as_second())?;
        let slot = if timing.next_after(due) > now { due } else { now };
        let letter = Letter {
            sender: name.into(),
            space: schedule.space().map_err(|(_, problem)| anyhow!(problem))?,
            agent: schedule.agent.as_ref().map(ToString::to_string),
            text: schedule.prompt.clone(),
            ..Letter::default()
        };
        let (key, lane) = (format!("{name} {slot}"), Lane { source: SCHEDULE.into(), name: name.into() });
        let run = Arrival { key, lane, letter, reply: None };
        let is_busy = self.lanes.lock().load(&run.lane).0 > 0;
        if is_busy {
            tracing::warn!(schedule = name, "skipped a run, as the last one isn't over");
        }
        let queued = self.state().claim_slot(name, slot, (!is_busy).then_some(&run))?;
        queued.into_iter().for_each(|id| self.enqueue(id, &run.lane));
        Ok(slot)
    }
}
