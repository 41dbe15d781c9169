//! Groups the updates that a person sent in one action. Telegram sends a forward's comment, each forwarded message and
//! each picture of an album as an update of its own, and nothing marks the last.

use std::collections::HashMap;

use serde_json::Value;

use crate::message::Incoming;

/// The most that the times of neighbours in a burst may differ. Telegram gives times in whole seconds.
const MAX_GAP_SECONDS: u64 = 2;

pub struct Burst<'a> {
    /// The positions of its updates.
    pub positions: Vec<usize>,
    pub messages: Vec<Incoming<'a>>,
}

impl Burst<'_> {
    pub fn start(&self) -> usize {
        self.positions[0]
    }

    pub fn chat(&self) -> i64 {
        self.messages[0].source().0
    }

    fn takes(&self, next: &Incoming<'_>) -> bool {
        let Some(last) = self.messages.last() else { return false };
        let is_close = next.date().abs_diff(last.date()) <= MAX_GAP_SECONDS;
        let stands_alone = |message: &Incoming<'_>| message.is_command() || message.why_ignored().is_some();
        // Most apps send the comment first, and some send it last.
        let belongs = next.is_forward() || next.is_in_album() || self.messages.iter().all(Incoming::is_forward);
        is_close && belongs && !stands_alone(last) && !stands_alone(next)
    }
}

/// Returns the bursts in the order of their first updates. Updates that aren't readable messages are left out.
pub fn group(updates: &[Value]) -> Vec<Burst<'_>> {
    let (mut bursts, mut latest) = (Vec::<Burst<'_>>::new(), HashMap::<_, usize>::new());
    for (position, update) in updates.iter().enumerate() {
        let Ok(message) = Incoming::read(&update["message"]) else { continue };
        match latest.get(&message.source()).map(|at| &mut bursts[*at]).filter(|burst| burst.takes(&message)) {
            Some(burst) => {
                burst.positions.push(position);
                burst.messages.push(message);
            }
            None => {
                latest.insert(message.source(), bursts.len());
                bursts.push(Burst { positions: vec![position], messages: vec![message] });
            }
        }
    }
    bursts
}
