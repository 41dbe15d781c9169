//! Runs the reminders and routines that people have asked for. Each run is queued as a message from whoever asked, so
//! it is admitted, charged and answered as their own message would be.

use std::sync::Arc;
use std::time::Duration;

use agent::schedules::{follow_corrected_clock, has_left, lateness, next_run, sender_of};
use agent::{Agent, Caller, Sender};
use anyhow::Result;
use base::text::single_spaced;
use config::SpaceType;
use errors::with_fix;
use gate::rule_text::CREATE_SCHEDULE_TOOL;
use jiff::Timestamp;
use record::state::{Event, Incoming, NewMessage, PersonalSchedule, QueueKey, Reply, Via};

use super::{ChatService, words};

/// Polling notices a schedule that another process has made, a change of the clock, and the end of a suspension.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const WAIT_AFTER_FAILURE: Duration = Duration::from_secs(30);
const MAX_HEADING_CHARS: usize = 80;

impl ChatService {
    pub(super) async fn run_personal_schedules(self: Arc<Self>) {
        loop {
            let outcome = self.queue_due_runs();
            if let Err(error) = &outcome {
                tracing::error!(error = with_fix(error), "people's schedules can't be kept");
            }
            tokio::time::sleep(if outcome.is_ok() { CHECK_EVERY } else { WAIT_AFTER_FAILURE }).await;
        }
    }

    fn queue_due_runs(self: &Arc<Self>) -> Result<()> {
        // No run could start, and until one is queued it can still be cancelled.
        if self.live_config.changes().borrow().error.is_some() {
            return Ok(());
        }
        follow_corrected_clock(self.state())?;
        let schedules = self.state().personal_schedules();
        // Many runs fall due at nine on a Monday, and they must leave room in the queue for people's messages.
        let room = self.live_config.setup().config.manifest.serve.queue.get().div_ceil(2);
        for (id, source) in schedules.due()? {
            let queue_key = QueueKey { source, name: format!("schedule {id}") };
            let (in_queue, in_all) = self.queues.lock().counts(&queue_key);
            if in_queue > 0 || in_all >= room {
                continue;
            }
            // One schedule that can't be read mustn't hold up the others.
            let (schedule, incoming) = match schedules.get(id).and_then(|found| found.map(with_message).transpose()) {
                Ok(Some(run)) => run,
                Ok(None) => continue,
                Err(error) => {
                    tracing::error!(schedule = id, error = with_fix(&error), "cancelled a schedule that can't be read");
                    schedules.cancel(id)?;
                    continue;
                }
            };
            let run = NewMessage { key: format!("schedule {id} {}", schedule.due), queue_key, incoming, reply: None };
            if let Some(id) = schedules.advance_and_queue(&schedule, next_run(&schedule, Timestamp::now()), &run)? {
                self.enqueue(id, &run.queue_key);
            }
        }
        Ok(())
    }

    /// Cancels the schedule if whoever asked for it has left, and returns whether it did.
    pub(super) fn cancel_if_left(&self, schedule: &PersonalSchedule, caller: Option<&Caller>) -> Result<bool> {
        let config = &self.live_config.setup().config;
        let is_stranger = |sender: &Sender| sender.in_roster(config).is_none() && !self.live_config.has_role(sender);
        if !has_left(config, &schedule.entry) && !caller.is_some_and(|caller| is_stranger(&caller.sender)) {
            return Ok(false);
        }
        self.state().personal_schedules().cancel(schedule.id)?;
        let reason = format!("they aren't on the roster, so their schedule {} is cancelled", schedule.id);
        let (by, via) = (schedule.entry.sender.clone(), schedule.entry.space.to_string());
        self.log_event(Event::TurnedAway { by, via, reason });
        Ok(true)
    }

    /// Returns the reply to a run that needs no turn: a plain reminder, or one that the asker may no longer schedule.
    pub(super) fn reply_without_turn(&self, schedule: &PersonalSchedule, agent: &Agent) -> Option<Reply> {
        if !agent.principal.offered_tools().any(|tool| tool.name() == CREATE_SCHEDULE_TOOL) {
            let reason =
                format!("their schedule {} was skipped, as they may not use {CREATE_SCHEDULE_TOOL}", schedule.id);
            self.log_event(Event::TurnedAway {
                by: agent.caller.by.clone(),
                via: agent.placement.space.clone(),
                reason,
            });
            return Some(words::SCHEDULE_REFUSED.into());
        }
        if schedule.entry.is_task {
            return None;
        }
        let mut reply = as_markdown(&format!("Reminder{}: {}", for_whom(schedule), schedule.entry.text));
        reply.extend(lateness(schedule).map(|late| format!("\n\n{}", as_markdown(&late))));
        self.log_event(Event::Replied { reply: reply.clone() });
        Some(reply.into())
    }
}

/// Returns the schedule, and the message for its run. A run from a command has no space, so its reply is only logged.
fn with_message(schedule: PersonalSchedule) -> Result<(PersonalSchedule, Incoming)> {
    let (entry, sender) = (&schedule.entry, sender_of(&schedule.entry)?);
    let mut incoming = Incoming {
        sender: sender.contact().map_or(sender.to_string(), |contact| contact.handle.clone()),
        schedule: Some(Box::new(schedule.clone())),
        ..Incoming::default()
    };
    if let Via::Chat { thread, address } = &entry.via {
        (incoming.space, incoming.space_name) = (entry.space.clone(), entry.space_name.clone());
        (incoming.thread, incoming.address) = (thread.clone(), Some(address.clone()));
    }
    Ok((schedule, incoming))
}

/// Returns the lines that open the reply to a task, which comes long after the person asked for it.
pub fn heading(schedule: &PersonalSchedule) -> String {
    let task = single_spaced(&schedule.entry.text);
    let more = if task.chars().count() > MAX_HEADING_CHARS { "…" } else { "" };
    let late = lateness(schedule).map(|late| format!("\n{late}")).unwrap_or_default();
    as_markdown(&format!("Scheduled{}: {task:.MAX_HEADING_CHARS$}{more}{late}", for_whom(schedule))) + "\n\n"
}

/// Returns the words that name whoever asked, if others can read the run's post too.
fn for_whom(PersonalSchedule { entry, .. }: &PersonalSchedule) -> String {
    let is_shared = matches!(entry.via, Via::Chat { .. }) && entry.space.kind != Some(SpaceType::Dm);
    if is_shared { format!(" for {}", entry.person.as_ref().unwrap_or(&entry.sender)) } else { String::new() }
}

/// Returns the Markdown that shows `text` as it is.
fn as_markdown(text: &str) -> String {
    let mut markdown = String::new();
    for line in text.split('\n').flat_map(|line| line.trim().split('\r')).map(str::trim) {
        // A list, a heading or a rule starts with a sign, which may follow a number.
        let first_sign = line.find(|c: char| !c.is_ascii_digit());
        for (index, character) in line.char_indices() {
            if "\\`*_~[]<>|&".contains(character) || (Some(index) == first_sign && "#+-=.)".contains(character)) {
                markdown.push('\\');
            }
            markdown.push(character);
        }
        markdown.push('\n');
    }
    markdown.trim_end().into()
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    #[test]
    fn no_text_becomes_markup() {
        let text =
            "*a* _b_ `c` ~~d~~ [e](https://example.com) <b> &amp; \\\n# f\n- g\n7. h\n> i\nj\n===\n| k |\n|---|\n```";
        let markdown = super::as_markdown(text);
        let shown =
            Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES).map(
                |event| match event {
                    Event::Text(text) => text.to_string(),
                    Event::SoftBreak => "\n".into(),
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => String::new(),
                    markup => panic!("{markup:?}"),
                },
            );
        assert_eq!(String::from_iter(shown), text);
    }
}
