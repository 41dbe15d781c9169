//! A lane is one thread's messages. Each is answered, and its reply sent, before the next is begun.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use errors::with_fix;
use record::state::{MessageId, QueueKey};

use super::{ChatService, back_off};

#[derive(Default)]
pub struct Queues {
    /// Each has a worker, and starts with the message in hand.
    waiting: HashMap<QueueKey, VecDeque<MessageId>>,
    /// Counted apart, so that one service's outage fills no other's queue.
    by_source: HashMap<String, usize>,
}

impl Queues {
    /// How many messages are in this lane, and in all of its source's.
    pub fn load(&self, queue_key: &QueueKey) -> (usize, usize) {
        (
            self.waiting.get(queue_key).map_or(0, VecDeque::len),
            self.by_source.get(&queue_key.source).copied().unwrap_or(0),
        )
    }

    /// Returns whether the lane is new.
    fn push(&mut self, id: MessageId, queue_key: &QueueKey) -> bool {
        *self.by_source.entry(queue_key.source.clone()).or_default() += 1;
        let waiting = self.waiting.entry(queue_key.clone()).or_default();
        waiting.push_back(id);
        waiting.len() == 1
    }

    /// Drops the message in hand, and gives the next.
    fn advance(&mut self, queue_key: &QueueKey) -> Option<MessageId> {
        *self.by_source.get_mut(&queue_key.source)? -= 1;
        self.waiting.get_mut(queue_key)?.pop_front();
        self.first(queue_key).or_else(|| self.waiting.remove(queue_key).and(None))
    }

    fn first(&self, queue_key: &QueueKey) -> Option<MessageId> {
        self.waiting.get(queue_key)?.front().copied()
    }
}

impl ChatService {
    /// Gives the lanes, which have no workers yet.
    pub(super) fn restore_queues(&self) -> Result<Vec<QueueKey>> {
        let (unfinished, mut queues) = (self.state().messages().unfinished()?, self.queues.lock());
        Ok(unfinished
            .into_iter()
            .filter(|(id, queue_key)| queues.push(*id, queue_key))
            .map(|(_, queue_key)| queue_key)
            .collect())
    }

    pub(super) fn enqueue(self: &Arc<Self>, id: MessageId, queue_key: &QueueKey) {
        if self.queues.lock().push(id, queue_key) {
            self.start_worker(queue_key.clone());
        }
    }

    pub(super) fn start_worker(self: &Arc<Self>, queue_key: QueueKey) {
        self.workers.spawn(self.clone().work(queue_key));
    }

    async fn work(self: Arc<Self>, queue_key: QueueKey) {
        let (mut next, mut failures) = (self.queues.lock().first(&queue_key), 0);
        while let Some(id) = next.filter(|_| !self.stopping.is_cancelled()) {
            match self.see_through(id).await {
                Ok(Some(())) => (next, failures) = (self.queues.lock().advance(&queue_key), 0),
                Ok(None) => return,
                // The stored row says how far it got, just as after a crash.
                Err(error) => {
                    tracing::error!(error = with_fix(&error), "var/ can't be used, so a message waits");
                    self.pause(back_off(failures, Duration::from_secs(60))).await;
                    failures += 1;
                }
            }
        }
    }

    /// `None` leaves it for the next start.
    async fn see_through(self: &Arc<Self>, id: MessageId) -> Result<Option<()>> {
        let mut message = self.state().messages().get(id)?;
        let reply = match message.reply.take() {
            Some(reply) => reply,
            None => {
                let Some(reply) = self.answer(&mut message).await? else { return Ok(None) };
                self.state().messages().store_reply(id, &reply)?;
                reply
            }
        };
        let sent = self.overdue.run_until_cancelled(self.send_reply(&message, &reply)).await;
        match sent {
            Some(Ok(Some(()))) => self.state().messages().mark_done(id).map(Some),
            Some(Err(error)) => Err(error),
            Some(Ok(None)) | None => Ok(None),
        }
    }

    /// `None` if it was told to stop meanwhile.
    pub(super) async fn pause(&self, time: Duration) -> Option<()> {
        self.stopping.run_until_cancelled(tokio::time::sleep(time)).await
    }
}
