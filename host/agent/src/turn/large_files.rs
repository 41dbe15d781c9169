//! Lets only one call at a time work on a large attachment. Such a call holds several copies of the file in memory, and
//! a burst of uploads would start many.

use anyhow::Result;
use gate::SCRATCH;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Turn;
use crate::tools::Tool;

const LARGE_BYTES: u32 = 4 << 20;

static CALLS: Semaphore = Semaphore::const_new(1);

#[derive(Default)]
pub struct LargeFilePermit(Mutex<Option<SemaphorePermit<'static>>>);

impl LargeFilePermit {
    /// Waits for the permit if the arguments name a large file in scratch space. A command line doesn't wait, since it
    /// may run for long, and so would hold up everyone else's files.
    pub async fn take_if_needed(&self, turn: &Turn, tool: &Tool, arguments: &Value) -> Result<()> {
        if tool.is_shell() || self.0.lock().is_some() || !mentions(arguments, &format!("{SCRATCH}/")) {
            return Ok(());
        }
        let large = turn.scratch().larger_than(LARGE_BYTES)?;
        if large.iter().any(|path| mentions(arguments, &format!("{SCRATCH}/{path}"))) {
            let permit = CALLS.acquire().await?;
            *self.0.lock() = Some(permit);
        }
        Ok(())
    }

    /// Call this before waiting for a person.
    pub fn release(&self) {
        self.0.lock().take();
    }
}

fn mentions(value: &Value, wanted: &str) -> bool {
    match value {
        Value::String(text) => text.contains(wanted),
        Value::Array(items) => items.iter().any(|item| mentions(item, wanted)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, wanted)),
        _ => false,
    }
}
