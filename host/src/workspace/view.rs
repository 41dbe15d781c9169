//! The workspace as one call may see it: the floor, the caller's gate and the plugin's authority.

use std::sync::Arc;

use super::{Authority, Files};
use crate::gate::{Access, Clearance, Gate, Kind, Refusal, WsPath, floor, fold, follows_paths};

pub struct View {
    /// Ungated. Call `check` before showing anything from it.
    pub files: Files,
    pub gate: Arc<Gate>,
    pub clearance: Clearance,
    pub authority: Arc<Authority>,
    pub tool: String,
    pub is_read_only: bool,
    /// A hook's script is the operator's, so it loads even where the agent may not look.
    pub is_for_hook: bool,
}

impl View {
    pub fn check(&self, access: Access, path: &WsPath, kind: Kind) -> Result<(), Refusal> {
        if self.is_for_hook && access == Access::Load && floor::bars_reading(&fold(path.as_str())).is_none() {
            return Ok(());
        }
        let verdict =
            self.clearance.lift(self.gate.check_path(&self.tool, access, path, kind), follows_paths(&self.tool));
        if verdict.as_ref().is_err_and(|refusal| !refusal.needs_approval()) {
            return verdict;
        }
        let reason = if access == Access::Write && self.is_read_only {
            if self.is_for_hook { "hooks can't write" } else { "the tool declares itself read-only" }
        } else if !self.authority.covers_path(access, path, kind) {
            "the plugin doesn't hold that path; it must be in both its `requests` and its `grant`"
        } else if access == Access::Write && verdict.is_err() {
            // It is staged, and asked about with its diff. Meanwhile the tool can read the file.
            return self.check(Access::Read, path, kind);
        } else {
            return verdict;
        };
        Err(Refusal::new(format!("{access} {path}"), reason))
    }

    pub fn check_command(&self, line: &str) -> Result<(), Refusal> {
        self.clearance.lift(self.gate.check_command(line), self.tool == "Bash")
    }

    pub fn can_read(&self, path: &WsPath, kind: Kind) -> bool {
        self.check(Access::Read, path, kind).is_ok()
    }
}
