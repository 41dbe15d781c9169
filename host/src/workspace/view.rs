//! The workspace as one call may see it: the floor, the caller's gate and the plugin's authority.

use std::sync::Arc;

use super::{Authority, Files};
use crate::gate::{Access, Gate, Kind, Refusal, WsPath};

pub struct View {
    /// Ungated. Call `check` before showing anything from it.
    pub files: Files,
    pub gate: Arc<Gate>,
    pub authority: Arc<Authority>,
    pub tool: String,
    pub is_read_only: bool,
}

impl View {
    pub fn check(&self, access: Access, path: &WsPath, kind: Kind) -> Result<(), Refusal> {
        self.gate.check_path(&self.tool, access, path, kind)?;
        let reason = if access == Access::Write && self.is_read_only {
            "the tool declares itself read-only"
        } else if !self.authority.covers_path(access, path, kind) {
            "the plugin doesn't hold that path; it must be in both its `requests` and its `grant`"
        } else {
            return Ok(());
        };
        Err(Refusal::new(format!("{access} {path}"), reason))
    }

    pub fn can_read(&self, path: &WsPath, kind: Kind) -> bool {
        self.check(Access::Read, path, kind).is_ok()
    }
}
