//! Remembers the updates that have been handled, until Telegram stops sending them. The host can't tell that a burst
//! which has grown repeats part of an earlier one.

use openstation_sdk::{Result, state};
use serde_json::Value;

const KEY: &str = "handled";

/// The ids of an update and of its message. Telegram can start its update ids again.
type Id = [Option<i64>; 2];

pub struct Handled(Vec<Id>);

impl Handled {
    pub fn load() -> Result<Self> {
        Ok(Self(state::get(KEY)?.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()))
    }

    /// Returns `updates` with `null` for each that has been handled, and forgets those that are no longer among them.
    pub fn blank_out(&mut self, updates: &[Value]) -> Vec<Value> {
        self.0.retain(|known| updates.iter().any(|update| id(update) == *known));
        updates.iter().map(|update| if self.contains(update) { Value::Null } else { update.clone() }).collect()
    }

    pub fn contains(&self, update: &Value) -> bool {
        self.0.contains(&id(update))
    }

    pub fn add(&mut self, update: &Value) {
        self.0.push(id(update));
    }

    /// If the state quota is full, the messages are still worth the risk of a repeat.
    pub fn save(&self) {
        let _ = state::set(KEY, &serde_json::to_vec(&self.0).unwrap_or_default());
    }
}

fn id(update: &Value) -> Id {
    [update["update_id"].as_i64(), update["message"]["message_id"].as_i64()]
}
