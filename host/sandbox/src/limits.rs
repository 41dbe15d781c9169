//! What one call may use. `docs/reference/limits.md` lists these for users.

use std::time::Duration;

use errors::Failure;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use wasmtime::ResourceLimiter;

/// The limit for a result, and separately for standard output and for standard error.
pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// The limit on open files, streams and requests. It keeps one guest from using up the process's descriptors.
pub const MAX_HANDLES: usize = 256;
pub const MAX_STAGED_BYTES: usize = 32 << 20;
pub const MAX_STAGED_PATHS: usize = 1000;
/// The limit for each of a program's two outputs, when a shell passes them on instead of showing them.
pub const MAX_PIPED_BYTES: usize = 32 << 20;
pub const MAX_SCRATCH_BYTES: usize = 64 << 20;
pub const MAX_SCRATCH_PATHS: usize = 10_000;
pub const MAX_TABLE_ELEMENTS: usize = 50_000;

/// Returns the trap that ends a call which exceeded a limit. `what` completes the sentence "NAME was stopped: it …".
pub fn exceeded(what: String) -> wasmtime::Error {
    wasmtime::Error::new(Failure::limit_exceeded(what))
}

/// Limits the total size of all of an instance's memories.
pub struct MemoryLimit {
    limit: usize,
    used: usize,
}

impl MemoryLimit {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(desired - current);
        if self.used > self.limit {
            return Err(exceeded(format!("needed more than {} MB of memory (limits.memoryMb)", self.limit >> 20)));
        }
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}

/// Enforces a call's time limit. It counts wall time, including sleep, but not the time that the host spends on its own
/// work, such as compiling and indexing.
#[derive(Default)]
pub struct Clock {
    /// This is `None` before the clock starts and while it is paused.
    deadline: Mutex<Option<Instant>>,
}

impl Clock {
    /// Runs `work`, and drops it if it takes longer than `limit`. `setting` is the key under `limits` that the error
    /// names.
    pub async fn limit<T>(
        &self,
        limit: Duration,
        setting: &str,
        work: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        *self.deadline.lock() = Some(Instant::now() + limit);
        tokio::select! {
            biased;
            done = work => done,
            () = self.expiry() => Err(exceeded(format!("ran for more than {} s (limits.{setting})", limit.as_secs()))),
        }
    }

    pub async fn paused_during<T>(&self, work: impl Future<Output = T>) -> T {
        let left = self.time_left();
        *self.deadline.lock() = None;
        let done = work.await;
        *self.deadline.lock() = left.map(|left| Instant::now() + left);
        done
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.lock().map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn extend(&self, by: Duration) {
        if let Some(deadline) = self.deadline.lock().as_mut() {
            *deadline += by;
        }
    }

    async fn expiry(&self) {
        loop {
            let deadline = *self.deadline.lock();
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return,
                Some(deadline) => sleep_until(deadline).await,
                None => sleep(Duration::from_millis(100)).await,
            }
        }
    }
}
