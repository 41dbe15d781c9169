//! Checks one call's file operations against the floor, the caller's gate and rights, and the plugin's authority.

use std::collections::HashMap;
use std::sync::Arc;

use config::Zone;
use files::Files;
use formats::okf::notebook_at;
use gate::{Access, Clearance, Command, CommandUse, Gate, Kind, Refusal, Tool, WsPath, floor, fold};
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use crate::{Authority, Exposure, Need, NotebookUser};

pub struct RunningCommand {
    pub command: Command,
    /// An installed program's authority, which applies in addition to the tool's.
    pub authority: Option<Arc<Authority>>,
}

pub struct View {
    /// This applies no gate. Call `check` before revealing anything that is read through it.
    pub files: Files,
    pub gate: Arc<Gate>,
    pub clearance: Clearance,
    pub authority: Arc<Authority>,
    /// The command whose file operations these are, with the gate's verdict on its changing `okf/`.
    command: Mutex<Option<(RunningCommand, Result<(), Refusal>)>>,
    pub tool: Tool,
    pub is_read_only: bool,
    /// True while a hook runs. The operator wrote the hook's script, so it may be loaded even from a path that the
    /// agent can't read.
    pub is_for_hook: bool,
    pub user: Arc<NotebookUser>,
    /// Whatever reads through this view must report any text from outside here.
    pub exposure: Arc<Exposure>,
    timezone: Option<Zone>,
    /// Caches whether each notebook is hidden from the caller, by slug.
    hidden: Mutex<HashMap<String, bool>>,
}

impl View {
    /// Makes a read-only view with no approvals.
    pub fn new(
        files: Files,
        gate: &Arc<Gate>,
        user: &Arc<NotebookUser>,
        authority: Arc<Authority>,
        tool: Tool,
        timezone: Option<Zone>,
    ) -> Self {
        let (gate, user) = (gate.clone(), user.clone());
        let (clearance, hidden, command, exposure) = Default::default();
        Self {
            files,
            gate,
            clearance,
            authority,
            command,
            tool,
            is_read_only: true,
            is_for_hook: false,
            user,
            exposure,
            timezone,
            hidden,
        }
    }

    /// The time zone that dates are given in for this call.
    pub fn zone(&self) -> TimeZone {
        Zone::or_system(self.timezone.as_ref())
    }

    pub fn check(&self, access: Access, path: &WsPath, kind: Kind) -> Result<(), Refusal> {
        if self.is_for_hook && access == Access::Load && floor::why_unreadable(&fold(path.as_str())).is_none() {
            return Ok(());
        }
        let verdict =
            self.clearance.lift(self.gate.check_path(&self.tool, access, path, kind), self.tool.follows_paths());
        if verdict.as_ref().is_err_and(|refusal| !refusal.needs_approval()) {
            return verdict;
        }
        // A notebook tool's own `Need` was checked before it ran, and covers the reads and writes that it makes.
        let need = if access == Access::Write { Need::Write } else { Need::Read };
        let is_exempt = self.tool.is_for_notes() || (self.is_for_hook && access != Access::Write);
        if !self.user.has(need) && !is_exempt {
            return Err(Refusal::new(format!("{access} {path}"), self.user.explain_missing_right(need)));
        }
        let reason = if notebook_at(path, kind).is_some_and(|slug| self.hides(slug)) {
            "this notebook is someone else's proposal, or has settings that can't be read"
        } else if access == Access::Write && self.is_read_only {
            if self.is_for_hook { "hooks can't write" } else { "the tool declares itself read-only" }
        } else if !self.authorities_cover(access, path, kind) {
            "the plugin doesn't hold that path; it must be in both its `requests` and its `grant`"
        } else if access == Access::Write
            && let Err(cause) = self.check_command_may_write()
        {
            let reason = format!("that needs a rule to {}, and {}", cause.action, cause.reasons.join("; "));
            return Err(Refusal::new(format!("{access} {path}"), reason));
        } else if access == Access::Write && verdict.is_err() {
            // The write needs approval, which is asked for later with the staged diff. Until then the tool needs only
            // to read the file.
            return self.check(Access::Read, path, kind);
        } else {
            return verdict;
        };
        Err(Refusal::new(format!("{access} {path}"), reason))
    }

    fn authorities_cover(&self, access: Access, path: &WsPath, kind: Kind) -> bool {
        let command = self.command.lock();
        let program = command.as_ref().and_then(|(running, _)| running.authority.as_ref());
        let program_covers = program.is_none_or(|program| program.covers_path(access, path, kind));
        program_covers && self.authority.covers_path(access, path, kind)
    }

    /// Whether the notebook is hidden from the caller.
    pub fn hides(&self, slug: &str) -> bool {
        let mut hidden = self.hidden.lock();
        if let Some(&is_hidden) = hidden.get(slug) {
            return is_hidden;
        }
        let is_hidden = self.user.cannot_see(&self.files, slug);
        hidden.insert(slug.into(), is_hidden);
        is_hidden
    }

    pub fn check_command(&self, command: &Command, usage: CommandUse) -> Result<(), Refusal> {
        self.clearance.lift(self.gate.check_command(command, usage), self.tool.is_shell())
    }

    /// Whether no command needs judging, since all would be allowed to do anything that the path rules allow.
    pub fn allows_all_commands(&self) -> bool {
        self.check_redirect().is_ok() && !self.gate.restricts_commands()
    }

    /// Says whose the file operations are from now on.
    pub fn set_command(&self, running: Option<RunningCommand>) {
        *self.command.lock() = running.map(|running| {
            let may_write = self.check_command(&running.command, CommandUse::Writing);
            (running, may_write)
        });
    }

    fn check_command_may_write(&self) -> Result<(), Refusal> {
        match &*self.command.lock() {
            Some((_, may_write)) => may_write.clone(),
            None if self.tool.is_shell() => self.check_redirect(),
            None => Ok(()),
        }
    }

    fn check_redirect(&self) -> Result<(), Refusal> {
        self.clearance.lift(self.gate.check_redirect(), self.tool.is_shell())
    }

    /// The name that opens the file which `path` means. Check that name, and not `path`.
    pub fn stored_spelling(&self, path: WsPath) -> WsPath {
        let stored = self.files.stored_spelling(&path);
        let is_denied = |path| self.check(Access::Read, path, Kind::File).is_err_and(|it| !it.needs_approval());
        // If both are refused, the refusal mustn't show by its spelling that the file exists.
        if stored != path && is_denied(&stored) && is_denied(&path) { path } else { stored }
    }

    pub fn can_read(&self, path: &WsPath, kind: Kind) -> bool {
        self.check(Access::Read, path, kind).is_ok()
    }
}
