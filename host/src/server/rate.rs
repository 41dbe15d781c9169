use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::workspace::Rate;

/// The times of each token's recent requests, so that no span of one period holds more than the limit.
#[derive(Default)]
pub struct Limiter(Mutex<HashMap<String, VecDeque<Instant>>>);

impl Limiter {
    /// Fails with how long to wait. A refused request isn't counted.
    pub fn take(&self, token: &str, rate: Rate) -> Result<(), Duration> {
        let (now, mut tokens) = (Instant::now(), self.0.lock());
        let times = tokens.entry(token.into()).or_default();
        while times.pop_front_if(|time| now - *time >= rate.period).is_some() {}
        match times.len().checked_sub(rate.count as usize) {
            Some(excess) => Err(rate.period - (now - times[excess])),
            None => {
                times.push_back(now);
                Ok(())
            }
        }
    }
}
