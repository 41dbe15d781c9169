//! A lane is one thread's messages. Each is answered, and its reply sent, before the next is begun.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Switchboard, back_off};
use crate::state::{Lane, MessageId};
use crate::trouble::with_fix;

#[derive(Default)]
pub struct Lanes {
    /// Each has a worker, and starts with the message in hand.
    waiting: HashMap<Lane, VecDeque<MessageId>>,
    /// Counted apart, so that one service's outage fills no other's queue.
    by_source: HashMap<String, usize>,
}

impl Lanes {
    /// How many messages are in this lane, and in all of its source's.
    pub fn load(&self, lane: &Lane) -> (usize, usize) {
        (self.waiting.get(lane).map_or(0, VecDeque::len), self.by_source.get(&lane.source).copied().unwrap_or(0))
    }

    /// Returns whether the lane is new.
    fn push(&mut self, id: MessageId, lane: &Lane) -> bool {
        *self.by_source.entry(lane.source.clone()).or_default() += 1;
        let waiting = self.waiting.entry(lane.clone()).or_default();
        waiting.push_back(id);
        waiting.len() == 1
    }

    /// Drops the message in hand, and gives the next.
    fn advance(&mut self, lane: &Lane) -> Option<MessageId> {
        *self.by_source.get_mut(&lane.source)? -= 1;
        self.waiting.get_mut(lane)?.pop_front();
        self.first(lane).or_else(|| self.waiting.remove(lane).and(None))
    }

    fn first(&self, lane: &Lane) -> Option<MessageId> {
        self.waiting.get(lane)?.front().copied()
    }
}

impl Switchboard {
    /// Gives the lanes, which have no workers yet.
    pub(super) fn restore_lanes(&self) -> Result<Vec<Lane>> {
        let (unfinished, mut lanes) = (self.state().unfinished_messages()?, self.lanes.lock());
        Ok(unfinished.into_iter().filter(|(id, lane)| lanes.push(*id, lane)).map(|(_, lane)| lane).collect())
    }

    pub(super) fn enqueue(self: &Arc<Self>, id: MessageId, lane: &Lane) {
        if self.lanes.lock().push(id, lane) {
            self.start_worker(lane.clone());
        }
    }

    pub(super) fn start_worker(self: &Arc<Self>, lane: Lane) {
        self.workers.spawn(self.clone().work(lane));
    }

    async fn work(self: Arc<Self>, lane: Lane) {
        let (mut next, mut failures) = (self.lanes.lock().first(&lane), 0);
        while let Some(id) = next.filter(|_| !self.stopping.is_cancelled()) {
            match self.see_through(id).await {
                Ok(Some(())) => (next, failures) = (self.lanes.lock().advance(&lane), 0),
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
        let mut message = self.state().message(id)?;
        let reply = match message.reply.take() {
            Some(reply) => reply,
            None => {
                let Some(reply) = self.answer(&mut message).await? else { return Ok(None) };
                self.state().store_reply(id, &reply)?;
                reply
            }
        };
        let sent = self.overdue.run_until_cancelled(self.send_reply(&message, &reply)).await;
        sent.transpose()?.flatten().map(|()| self.state().mark_done(id)).transpose()
    }

    /// `None` if it was told to stop meanwhile.
    pub(super) async fn pause(&self, time: Duration) -> Option<()> {
        self.stopping.run_until_cancelled(tokio::time::sleep(time)).await
    }
}
