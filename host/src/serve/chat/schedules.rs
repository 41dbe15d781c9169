//! Turns each schedule in the manifest that is due into a message.

use std::sync::Arc;
use std::time::Duration;

use agent::{Caller, Occasion, Sender};
use anyhow::{Result, anyhow};
use config::{Config, Name, SCHEDULE, Schedule, Space, Timing};
use errors::with_fix;
use jiff::Timestamp;
use record::state::{Incoming, NewMessage, QueueKey, State};

use super::ChatService;

/// Sleeps are kept short, because a sleep doesn't count time spent suspended or notice a change of the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

pub fn caller(incoming: &Incoming) -> Caller {
    let sender = Sender::Schedule(incoming.sender.clone());
    let Incoming { space, space_name, agent, .. } = incoming.clone();
    Caller {
        by: sender.to_string(),
        sender,
        space,
        space_title: space_name.clone(),
        space_name,
        agent,
        occasion: Occasion::Command,
    }
}

/// Builds the message for a schedule's run. A space given by name resolves to the space that the name is tied to, so
/// that renaming a space can't redirect the posts.
pub fn incoming(state: &State, config: &Config, name: &str, schedule: &Schedule) -> Result<Incoming> {
    let mut incoming = Incoming {
        sender: name.into(),
        space: schedule.space().map_err(|(_, problem)| anyhow!(problem))?,
        agent: schedule.agent.as_ref().map(ToString::to_string),
        text: schedule.prompt.clone(),
        ..Incoming::default()
    };
    if let Space { connector: Some(connector), id: Some(word), .. } = incoming.space.normalised()
        && let Some(id) = state.space_names().space_named(&connector, &word)?
    {
        incoming.space = Space { id: Some(id), ..config.routes.complete(&incoming.space) };
        incoming.space_name = Some(word);
    }
    Ok(incoming)
}

impl ChatService {
    pub(super) async fn run_schedules(self: Arc<Self>) {
        let mut is_new_config = true;
        loop {
            let sleep = tokio::task::block_in_place(|| self.run_due(is_new_config)).unwrap_or_else(|error| {
                tracing::error!(error = with_fix(&error), "schedules can't be kept");
                LONGEST_SLEEP
            });
            is_new_config = tokio::time::timeout(sleep, self.reloaded.notified()).await.is_ok();
        }
    }

    /// Queues each schedule that is due, and returns how long to sleep before checking again.
    fn run_due(self: &Arc<Self>, is_new_config: bool) -> Result<Duration> {
        let setup = self.live_config.setup();
        let is_in_every_config =
            |name: &Name| setup.configs().all(|config| config.manifest.schedules.contains_key(name));
        let schedules =
            Vec::from_iter(setup.config.manifest.schedules.iter().filter(|(name, _)| is_in_every_config(name)));
        if is_new_config {
            self.state().schedules().forget_all_but(&Vec::from_iter(schedules.iter().map(|(name, _)| &***name)))?;
        }
        let mut sleep = LONGEST_SLEEP;
        for (name, schedule) in schedules {
            let timing = schedule.timing().map_err(|(_, problem)| anyhow!(problem))?;
            let mut due = timing.next_after(self.state().schedules().last_slot(name, &timing.to_string())?);
            if due <= Timestamp::now() {
                due = timing.next_after(self.claim(name, schedule, &timing, due)?);
            }
            if is_new_config {
                tracing::info!(schedule = &**name, next = timing.show(due), "scheduled");
            }
            sleep = sleep.min(Timestamp::now().duration_until(due).try_into().unwrap_or_default());
        }
        Ok(sleep)
    }

    /// Queues one run, however many were missed. Returns the moment from which the next run is calculated.
    fn claim(self: &Arc<Self>, name: &str, schedule: &Schedule, timing: &Timing, due: Timestamp) -> Result<Timestamp> {
        let now = Timestamp::from_second(Timestamp::now().as_second())?;
        let slot = if timing.next_after(due) > now { due } else { now };
        let incoming = incoming(self.state(), &self.live_config.setup().config, name, schedule)?;
        let (key, queue_key) = (format!("{name} {slot}"), QueueKey { source: SCHEDULE.into(), name: name.into() });
        let run = NewMessage { key, queue_key, incoming, reply: None };
        let is_busy = self.queues.lock().counts(&run.queue_key).0 > 0;
        if is_busy {
            tracing::warn!(schedule = name, "skipped a run, as the last one isn't over");
        }
        let queued = self.state().schedules().claim_slot(name, slot, (!is_busy).then_some(&run))?;
        if let Some(id) = queued {
            self.enqueue(id, &run.queue_key);
        }
        Ok(slot)
    }
}
