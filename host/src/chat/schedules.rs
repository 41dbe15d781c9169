//! Turns each schedule that is due into a message.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;

use super::Switchboard;
use crate::state::{Arrival, Lane, Letter, State};
use crate::trouble::with_fix;
use crate::turn::{Caller, Sender};
use crate::workspace::{Config, Name, SCHEDULE, Schedule, Space, Timing};

/// A sleep doesn't count time that the machine spends suspended, or notice the clock being set.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub fn caller(letter: &Letter) -> Caller {
    let (sender, Letter { space, space_name, agent, .. }) = (Sender::Schedule(letter.sender.clone()), letter.clone());
    Caller { by: sender.to_string(), sender, space, space_title: space_name.clone(), space_name, agent }
}

/// A space that the schedule gives by name is the one that the name is tied to, so no renaming redirects its posts.
pub fn letter(state: &State, config: &Config, name: &str, schedule: &Schedule) -> Result<Letter> {
    let mut letter = Letter {
        sender: name.into(),
        space: schedule.space().map_err(|(_, problem)| anyhow!(problem))?,
        agent: schedule.agent.as_ref().map(ToString::to_string),
        text: schedule.prompt.clone(),
        ..Letter::default()
    };
    if let Space { connector: Some(connector), id: Some(word), .. } = letter.space.evened()
        && let Some(id) = state.space_named(&connector, &word)?
    {
        letter.space = Space { id: Some(id), ..config.routes.complete(&letter.space) };
        letter.space_name = Some(word);
    }
    Ok(letter)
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
        let setup = self.reception.setup();
        let is_kept = |name: &Name| setup.configs().all(|config| config.manifest.schedules.contains_key(name));
        let schedules = Vec::from_iter(setup.config.manifest.schedules.iter().filter(|(name, _)| is_kept(name)));
        if is_news {
            self.state().forget_schedules_but(&Vec::from_iter(schedules.iter().map(|(name, _)| &***name)))?;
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
        let letter = letter(self.state(), &self.reception.setup().config, name, schedule)?;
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
