//! Asks for approval of a tool call in the chat, with buttons. A question is kept only in memory, for as long as the
//! call waits for it.

use std::time::Duration;

use agent::{Answer, Question, Sender};
use anyhow::{Result, bail};
use config::{Contact, SpaceType};
use errors::Failure;
use record::state::{Event, Incoming};
use sandbox::chat::Purpose;
use tokio::sync::oneshot;

use super::outbox::post;
use super::{ChatService, words};

/// A call larger than this is refused, because nobody should approve what they can't see in full.
const MAX_SHOWN_BYTES: usize = 24 << 10;

pub struct OpenQuestion {
    connector: String,
    answer: oneshot::Sender<Answer>,
}

/// Closes a question when dropped, however the wait for its answer ends.
struct CloseOnDrop<'a>(&'a ChatService, &'a str);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.questions.lock().remove(self.1);
    }
}

impl ChatService {
    pub(super) async fn ask(&self, incoming: &Incoming, question: &Question<'_>) -> Answer {
        let (text, timeout) =
            (question_text(question), self.live_config.setup().config.manifest.serve.approval_timeout.0);
        let Some((connector, timeout)) = self.connector_with_approver(incoming).zip(timeout) else {
            return Answer::NoApprover;
        };
        if text.len() > MAX_SHOWN_BYTES {
            tracing::warn!(tool = question.tool, "a call is too large to show in a chat for approval");
            return Answer::NoApprover;
        }
        let (id, (answer, answered)) = (base::random::hex(16), oneshot::channel());
        self.questions.lock().insert(id.clone(), OpenQuestion { connector, answer });
        let _closing = CloseOnDrop(self, &id);

        let wait = async {
            self.post_question(incoming, &text, &id, timeout).await?;
            self.stopping.run_until_cancelled(answered).await?.ok()
        };
        match tokio::time::timeout(timeout, wait).await {
            Ok(Some(answer)) => answer,
            Ok(None) => Answer::NoApprover,
            Err(_) => Answer::TimedOut,
        }
    }

    /// Handles a button press. Only the first press by an approver counts, and only on the connector that asked.
    pub(super) async fn answer_question(&self, id: &str, contact: &Contact, approves: bool) -> Result<String> {
        // After these failures the question stays open, so that it can be answered once the problem is fixed.
        let cannot_tell = || Failure::failed(words::CANNOT_TAKE_ANSWER);
        self.live_config.refresh().await.map_err(|_| cannot_tell())?;
        let sender = self.sender(contact).await.map_err(|_| cannot_tell())?;
        let mut questions = self.questions.lock();
        if questions.get(id).is_none_or(|open| open.connector != contact.connector) {
            bail!(Failure::not_found(words::QUESTION_CLOSED));
        }
        let approver = self.describe(contact);
        if !self.live_config.is_approver(&sender) {
            // Release the lock first, because logging may have to wait for the database.
            drop(questions);
            let reason = "they pressed a button, and their role isn't in serve.approvers".into();
            self.log_event(Event::TurnedAway { by: approver, via: contact.connector.clone(), reason });
            bail!(Failure::forbidden(words::NOT_AN_APPROVER));
        }
        if let Some(open) = questions.remove(id) {
            let _ = open.answer.send(Answer::From { approver, approves });
        }
        let name = self.person(contact).unwrap_or(contact.handle.clone());
        Ok(format!("{} by {name}.", if approves { "Approved" } else { "Declined" }))
    }

    /// Returns the message's connector, if an approver could see the buttons there. A schedule has no one to ask.
    fn connector_with_approver(&self, incoming: &Incoming) -> Option<String> {
        let connector = incoming.space.connector.clone().filter(|_| incoming.address.is_some())?;
        let is_anyone_there = match incoming.space.kind {
            Some(SpaceType::Dm) => {
                // The sender was admitted, so if there is no roster, the connector has confirmed their membership.
                let contact = Contact { connector: connector.clone(), handle: incoming.sender.clone() };
                self.live_config.is_approver(&Sender::Member(contact))
            }
            _ => self.live_config.has_approver_on(&connector),
        };
        is_anyone_there.then_some(connector)
    }

    /// Posts the question, in parts if need be. The last part has the buttons.
    async fn post_question(&self, incoming: &Incoming, text: &str, id: &str, timeout: Duration) -> Option<()> {
        let report = |failure: Failure| tracing::warn!(error = failure.message, "an approval can't be asked for");
        let parts =
            self.retry(incoming, timeout, |it| async move { it.split(text).await }).await.ok()?.map_err(report).ok()?;
        let count = parts.len();
        for (number, part) in (1..).zip(parts) {
            let purpose = if number == count { Purpose::Question(id.into()) } else { Purpose::Reply };
            let post = &post(incoming, format!("{id}-{number}"), part, purpose);
            self.retry(incoming, timeout, |it| async move { it.send(post).await }).await.ok()?.map_err(report).ok()?;
        }
        Some(())
    }
}

/// Writes the question as Markdown. Everything that the model chose is in an indented code block, which, unlike a
/// fenced one, no text can end early.
fn question_text(question: &Question<'_>) -> String {
    let block: String = question.text().split(['\n', '\r']).map(|line| format!("    {line}\n")).collect();
    format!("**Approval needed**\n\n{block}\n{}", question.closing_words())
}
