//! The workspace as one call may see it: the floor, the caller's gate and standing, and the plugin's authority.

use std::collections::HashMap;
use std::sync::Arc;

use config::Zone;
use files::Files;
use formats::okf::notebook_at;
use gate::{Access, Clearance, Gate, Kind, Refusal, Tool, ToolKind, WsPath, floor, fold};
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use crate::{Authority, Need, NotebookUser};

pub struct View {
    /// Ungated. Call `check` before showing anything from it.
    pub files: Files,
    pub gate: Arc<Gate>,
    pub clearance: Clearance,
    pub authority: Arc<Authority>,
    /// While an installed command runs, its own authority holds too.
    pub program: Mutex<Option<Arc<Authority>>>,
    pub tool: Tool,
    pub is_read_only: bool,
    /// A hook's script is the operator's, so it loads even where the agent may not look.
    pub is_for_hook: bool,
    pub user: Arc<NotebookUser>,
    timezone: Option<Zone>,
    /// For each notebook met so far, whether it is someone else's proposal.
    hidden: Mutex<HashMap<String, bool>>,
}

impl View {
    /// Read-only, with nothing cleared.
    pub fn new(
        files: Files,
        gate: &Arc<Gate>,
        user: &Arc<NotebookUser>,
        authority: Arc<Authority>,
        tool: Tool,
        timezone: Option<Zone>,
    ) -> Self {
        let (gate, user) = (gate.clone(), user.clone());
        let (clearance, hidden, program) = Default::default();
        Self {
            files,
            gate,
            clearance,
            authority,
            program,
            tool,
            is_read_only: true,
            is_for_hook: false,
            user,
            timezone,
            hidden,
        }
    }

    /// Where the caller's days begin and end.
    pub fn zone(&self) -> TimeZone {
        Zone::or_machines(self.timezone.as_ref())
    }

    pub fn check(&self, access: Access, path: &WsPath, kind: Kind) -> Result<(), Refusal> {
        if self.is_for_hook && access == Access::Load && floor::bars_reading(&fold(path.as_str())).is_none() {
            return Ok(());
        }
        let verdict =
            self.clearance.lift(self.gate.check_path(&self.tool, access, path, kind), self.tool.follows_paths());
        if verdict.as_ref().is_err_and(|refusal| !refusal.needs_approval()) {
            return verdict;
        }
        // A notebook tool has been judged by its own need, which may take some reading or writing.
        let need = if access == Access::Write { Need::Write } else { Need::Read };
        if !self.user.has(need) && !self.tool.is_for_notes() && !(self.is_for_hook && access != Access::Write) {
            return Err(Refusal::new(format!("{access} {path}"), self.user.lack(need)));
        }
        let reason = if notebook_at(path, kind).is_some_and(|slug| self.hides(slug)) {
            "this notebook is someone else's proposal, or has settings that can't be read"
        } else if access == Access::Write && self.is_read_only {
            if self.is_for_hook { "hooks can't write" } else { "the tool declares itself read-only" }
        } else if !self.program.lock().iter().chain([&self.authority]).all(|it| it.covers_path(access, path, kind)) {
            "the plugin doesn't hold that path; it must be in both its `requests` and its `grant`"
        } else if access == Access::Write && verdict.is_err() {
            // It is staged, and asked about with its diff. Meanwhile the tool can read the file.
            return self.check(Access::Read, path, kind);
        } else {
            return verdict;
        };
        Err(Refusal::new(format!("{access} {path}"), reason))
    }

    pub fn hides(&self, slug: &str) -> bool {
        let mut hidden = self.hidden.lock();
        let known = hidden.get(slug).copied();
        known.unwrap_or_else(|| *hidden.entry(slug.into()).or_insert(self.user.cannot_see(&self.files, slug)))
    }

    pub fn check_command(&self, line: &str) -> Result<(), Refusal> {
        self.clearance.lift(self.gate.check_command(line), self.tool.kind == ToolKind::RunsCommands)
    }

    pub fn can_read(&self, path: &WsPath, kind: Kind) -> bool {
        self.check(Access::Read, path, kind).is_ok()
    }
}
