//! Keeps a queue of messages for each thread. A message is answered, and its reply sent, before the next one starts.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use errors::with_fix;
use record::state::{MessageId, QueueKey};

use super::{ChatService, Stopping, back_off};

#[derive(Default)]
pub struct Queues {
    /// Each queue has a worker, and its first message is the one being handled.
    waiting: HashMap<QueueKey, VecDeque<MessageId>>,
    /// The number of messages from each source. They are counted separately, so that one service's outage can't use up
    /// another's limit.
    by_source: HashMap<String, usize>,
}

impl Queues {
    /// Returns the number of messages in this queue, and the number in all the queues of the same source.
    pub fn counts(&self, queue_key: &QueueKey) -> (usize, usize) {
        (
            self.waiting.get(queue_key).map_or(0, VecDeque::len),
            self.by_source.get(&queue_key.source).copied().unwrap_or(0),
        )
    }

    /// Adds a message, and returns whether its queue is new.
    fn push(&mut self, id: MessageId, queue_key: &QueueKey) -> bool {
        *self.by_source.entry(queue_key.source.clone()).or_default() += 1;
        let waiting = self.waiting.entry(queue_key.clone()).or_default();
        waiting.push_back(id);
        waiting.len() == 1
    }

    /// Removes the message that was being handled, and returns the next. An empty queue is deleted.
    fn advance(&mut self, queue_key: &QueueKey) -> Option<MessageId> {
        *self.by_source.get_mut(&queue_key.source)? -= 1;
        self.waiting.get_mut(queue_key)?.pop_front();
        let next = self.first(queue_key);
        if next.is_none() {
            self.waiting.remove(queue_key);
        }
        next
    }

    fn first(&self, queue_key: &QueueKey) -> Option<MessageId> {
        self.waiting.get(queue_key)?.front().copied()
    }
}

impl ChatService {
    /// Queues the messages that the last run left unfinished. Returns their queues, which have no workers yet.
    pub(super) fn restore_queues(&self) -> Result<Vec<QueueKey>> {
        let unfinished = self.state().messages().unfinished()?;
        let mut queues = self.queues.lock();
        let mut new_queues = Vec::new();
        for (id, queue_key) in unfinished {
            if queues.push(id, &queue_key) {
                new_queues.push(queue_key);
            }
        }
        Ok(new_queues)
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
            match self.handle_message(id).await {
                Ok(()) => (next, failures) = (self.queues.lock().advance(&queue_key), 0),
                Err(error) if error.is::<Stopping>() => return,
                // Retrying is safe, because the stored message records its progress, as it does for a crash.
                Err(error) => {
                    tracing::error!(error = with_fix(&error), "var/ can't be used, so a message waits");
                    let Ok(()) = self.pause(back_off(failures, Duration::from_secs(60))).await else { return };
                    failures += 1;
                }
            }
        }
    }

    /// Answers a message and sends the reply.
    async fn handle_message(self: &Arc<Self>, id: MessageId) -> Result<()> {
        let mut message = self.state().messages().get(id)?;
        let reply = match message.reply.take() {
            Some(reply) => reply,
            None => {
                let reply = self.answer(&mut message).await?;
                self.state().messages().store_reply(id, &reply)?;
                reply
            }
        };
        self.cut_off.run_until_cancelled(self.send_reply(&message, &reply)).await.ok_or(Stopping)??;
        self.state().messages().mark_done(id)
    }
}
