//! Limits how many CLI processes run at once for a workspace, across all the host processes that use it.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::Result;
use record::state::State;
use tokio::sync::Mutex;

use crate::Call;

const POLL: Duration = Duration::from_millis(50);

/// Hands out slots. Within one host process, they go to callers in order of arrival.
#[derive(Default)]
pub struct SlotQueue(Mutex<()>);

impl SlotQueue {
    /// Waits for a free slot. A slot is a locked file, so a crash frees it.
    pub async fn take_slot(&self, state: &State, call: &Call) -> Result<File> {
        let _at_front = self.0.lock().await;
        let slots = call.limits.claude_processes.get();
        let mut has_waited = false;
        loop {
            for number in 0..slots {
                let slot = state.lock_file(&format!("claude-{number}.lock"))?;
                match slot.try_lock() {
                    Err(TryLockError::WouldBlock) => {}
                    locked => return Ok(locked.map(|()| slot)?),
                }
            }
            if !has_waited {
                has_waited = true;
                call.listener
                    .progress(&format!("waiting for one of {slots} Claude Code slots (limits.claudeProcesses)"));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
