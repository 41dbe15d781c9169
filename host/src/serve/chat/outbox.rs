//! Sends a reply to its chat service, one part at a time, and retries after failures.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use errors::Failure;
use record::state::{Event, Incoming, Message, Reply};
use record::version_of;
use sandbox::Connector;
use sandbox::chat::{Post, Purpose};

use super::{ChatService, Stopping, back_off, requested_wait, words};

/// How long a call to a chat service is normally retried for.
pub const RETRY_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// Later messages in the thread wait for a reply, so its files are given up on sooner than its text.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// The failure codes for which retrying can't help.
pub const PERMANENT_FAILURES: [&str; 2] = ["rejected", "unsupported"];

impl ChatService {
    /// Sends the parts of a reply that haven't been sent yet. A reply that can't be delivered is recorded in the event
    /// log.
    pub(super) async fn send_reply(&self, message: &Message, reply: &Reply) -> Result<()> {
        let incoming = &message.incoming;
        let files = &self.state().messages().reply_file_paths(message.id)?;
        if incoming.space.connector.is_none() || (reply.text.is_empty() && files.is_empty()) {
            return Ok(());
        }
        let text = if reply.text.is_empty() { words::ONLY_FILES } else { &reply.text };
        // A refusal isn't retried, so that strangers can't fill the queue with refusals that can't be sent.
        let (purpose, timeout) =
            if reply.is_refusal { (Purpose::TurnedAway, Duration::ZERO) } else { (Purpose::Reply, RETRY_TIMEOUT) };
        let give_up = |failure: Failure| {
            self.log_event(Event::Undelivered { to: incoming.space.to_string(), reason: failure.message });
            Ok(())
        };
        let split = |connector: Arc<Connector>| async move { connector.split(text).await };
        let parts = match self.retry(incoming, timeout, split).await? {
            Ok(parts) => parts,
            Err(failure) => return give_up(failure),
        };
        let last = parts.len() as u32;
        for (number, part) in (1..).zip(parts).skip(message.parts_sent as usize) {
            let key = version_of(format!("{} {} {} {number}", message.source, message.key, message.at).as_bytes());
            let post = &post(incoming, key, part, purpose.clone());
            let sent = if number == last && !files.is_empty() {
                self.send_with_files(message, post, files).await?
            } else {
                self.retry(incoming, timeout, |connector| async move { connector.send(post).await }).await?
            };
            match sent {
                Ok(()) => self.state().messages().mark_sent(message.id, number)?,
                Err(failure) => return give_up(failure),
            }
        }
        Ok(())
    }

    /// Sends a reply's last part with its files. If the service won't take them, the part goes without them, and the
    /// person is told.
    async fn send_with_files(&self, message: &Message, post: &Post, paths: &[String]) -> Result<Result<(), Failure>> {
        let incoming = &message.incoming;
        let upload = |connector: Arc<Connector>| async move {
            let _permit = self.uploads.acquire().await;
            connector.send_with_files(post, &self.reply_files(message.id, paths)?).await
        };
        let Err(failure) = self.retry(incoming, UPLOAD_TIMEOUT, upload).await? else { return Ok(Ok(())) };
        self.log_event(Event::Undelivered { to: incoming.space.to_string(), reason: format!("its files: {failure}") });
        let send = |connector: Arc<Connector>| async move { connector.send(post).await };
        if let Err(failure) = self.retry(incoming, RETRY_TIMEOUT, send).await? {
            return Ok(Err(failure));
        }
        let tell = |connector: Arc<Connector>| async move {
            let part = connector.split(words::FILES_NOT_SENT).await?.concat();
            connector.send(&Post { key: version_of(post.key.as_bytes()), part, ..post.clone() }).await
        };
        Ok(self.retry(incoming, RETRY_TIMEOUT, tell).await?)
    }

    /// Repeats `attempt` until it succeeds, fails permanently, or runs out of `timeout`.
    pub(super) async fn retry<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        incoming: &Incoming,
        timeout: Duration,
        attempt: impl Fn(Arc<Connector>) -> F,
    ) -> Result<Result<T, Failure>, Stopping> {
        let (name, started) = (incoming.space.connector.as_deref().unwrap_or_default(), Instant::now());
        let mut failures = 0;
        loop {
            // The connector is looked up for each attempt, because a reload may have given it a working token.
            let failure = match async { attempt(self.connector(name)?).await }.await {
                Err(failure) if !PERMANENT_FAILURES.contains(&&*failure.code) => failure,
                outcome => return Ok(outcome),
            };
            let wait = requested_wait(&failure).unwrap_or(back_off(failures, LONGEST_WAIT));
            if started.elapsed() + wait > timeout {
                return Ok(Err(failure));
            }
            tracing::warn!(connector = name, error = failure.message, seconds = wait.as_secs_f32(), "trying again");
            self.pause(wait).await?;
            failures += 1;
        }
    }
}

pub fn post(incoming: &Incoming, key: String, part: String, purpose: Purpose) -> Post {
    Post { key, space: incoming.space.id.clone().unwrap_or_default(), address: incoming.address.clone(), part, purpose }
}
