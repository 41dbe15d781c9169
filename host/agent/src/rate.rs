//! Limits how often each caller may make a request.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use config::Rate;
use parking_lot::Mutex;

/// A sliding-window rate limiter. It keeps the times of each caller's recent requests.
#[derive(Default)]
pub struct RateLimiter(Mutex<HashMap<String, VecDeque<Instant>>>);

impl RateLimiter {
    /// Counts one request, or fails with how long the caller must wait. A refused request isn't counted.
    pub fn take(&self, caller: &str, rate: Rate) -> Result<(), Duration> {
        let (now, mut callers) = (Instant::now(), self.0.lock());
        // Before the map grows, drop the callers who have made no request in the last period.
        if callers.len() == callers.capacity() {
            callers.retain(|_, times| times.back().is_some_and(|time| now - *time < rate.period));
            let active = callers.len();
            callers.reserve(active);
        }
        let times = callers.entry(caller.into()).or_default();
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
