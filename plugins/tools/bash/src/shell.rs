//! Sets bashkit up for one line, and has the host judge each command as it starts.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bashkit::hooks::{HookAction, ToolEvent};
use bashkit::{
    Bash, BashBuilder, BuiltinContext, ExecOptions, ExecResult, ExecutionLimits, MemoryLimits, SessionLimits,
};
use openstation_sdk::commands::{self, Command};
use openstation_sdk::{Error, Result, settings};
use serde::Deserialize;

use crate::attributed::{Attributed, WRITING_COMMANDS};
use crate::filesystem::{Files, PROGRAM_FOLDER};
use crate::prefilter::{self, FilteredGrep, GREP};
use crate::programs::{MissingCommands, PYTHON_ALIAS, Program};
use crate::substitutions::Substitutions;
use crate::transcript::Transcript;
use crate::{arguments, replacements};

/// The most that a line may print, and that one command may pass to the next.
const MAX_STREAM_BYTES: usize = 64 << 20;

/// bashkit gives piped input to a command with one of these names only if it is bashkit's own. So any other is
/// registered with `FORWARDED` after its name, and an alias leads to it.
const STREAMED: [&str; 3] = ["cat", GREP, "tr"];
const FORWARDED: &str = ".forwarded";

#[derive(Deserialize)]
struct Settings {
    commands: String,
}

pub struct Shell {
    pub files: Arc<Files>,
    own_commands: HashSet<String>,
    programs: Vec<String>,
    /// Whether the host must be asked about each command.
    has_narrow_rules: bool,
    /// Why the line was ended early, if it was.
    stopped_by: OnceLock<Error>,
    cancellation: OnceLock<Arc<AtomicBool>>,
    transcript: Mutex<Transcript>,
}

pub fn command(name: &str, arguments: &[String], folder: &Path) -> Command {
    Command { words: [&[name.to_owned()], arguments].concat(), folder: folder.to_string_lossy().into() }
}

impl Shell {
    pub fn new() -> Result<Arc<Self>> {
        let own_commands = HashSet::from_iter(settings::<Settings>()?.commands.split_whitespace().map(String::from));
        let programs = [commands::programs(), vec![PYTHON_ALIAS.into()]].concat();
        let root = std::env::var("PWD").map_err(Error::failed)?;
        Ok(Arc::new(Self {
            files: Arc::new(Files::new(root.into(), own_commands.iter().chain(&programs).cloned().collect())),
            has_narrow_rules: !commands::allows_all(),
            stopped_by: OnceLock::new(),
            cancellation: OnceLock::new(),
            transcript: Mutex::default(),
            own_commands,
            programs,
        }))
    }

    /// Returns the line's exit status, or why it was stopped, with what it printed until then.
    pub fn run(self: &Arc<Self>, line: &str) -> Result<(Result<i32>, String)> {
        let mut builder = self.builder(None).fs(self.files.clone()).cwd(&self.files.root);
        let mut forwarded = Vec::from_iter(self.programs.iter().map(String::as_str).filter(|it| STREAMED.contains(it)));
        if prefilter::may_help(line) && self.own_commands.contains(GREP) && !forwarded.contains(&GREP) {
            builder = builder.builtin(registered_name(GREP), Box::new(FilteredGrep(self.clone())));
            forwarded.push(GREP);
        }
        let builder = builder.env("HOME", "/tmp").env("TMPDIR", "/tmp").env("PATH", PROGRAM_FOLDER);
        let mut bash = std::env::vars().fold(builder, |builder, (name, value)| builder.env(name, value)).build();
        self.cancellation.get_or_init(|| bash.cancellation_token());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        for name in forwarded {
            let alias = format!("shopt -s expand_aliases; alias {name}={}", registered_name(name));
            runtime.block_on(bash.exec(&alias)).map_err(Error::failed)?;
        }
        let shell = self.clone();
        let running = bash.exec_streaming(line, Box::new(move |out, err| shell.print(out.as_bytes(), err.as_bytes())));
        let ended = runtime.block_on(running);
        if let Some(folder) = self.files.half_moved.get() {
            let folder = folder.strip_prefix(&self.files.root).unwrap_or(folder).display();
            self.stop(Error::failed(format!(
                "{folder} can't be moved whole, since it holds something that you may not move"
            )));
        }
        let ended = match (self.stopped_by.get(), ended) {
            (Some(error), _) => Err(error.clone()),
            (None, Ok(ended)) if ended.stdout_truncated || ended.stderr_truncated => Err(printed_too_much()),
            (None, Ok(ended)) => Ok(ended.exit_code),
            (None, Err(bashkit::Error::ResourceLimit(limit))) => {
                Err(Error::new("limit_exceeded", format!("the command was stopped: {limit}")))
            }
            (None, Err(error @ bashkit::Error::Parse { .. })) => Err(Error::invalid(error)),
            (None, Err(error)) => Err(Error::failed(error)),
        };
        // The instance ends with this call, so freeing the shell's memory would be wasted work.
        std::mem::forget(bash);
        Ok((ended, self.transcript.lock().map_err(Error::failed)?.text()))
    }

    /// Ends the whole line. Nothing in it can catch this.
    pub fn stop(&self, error: Error) {
        self.stopped_by.get_or_init(|| error);
        self.cancellation.get().inspect(|flag| flag.store(true, Ordering::Relaxed));
    }

    /// Runs one of bashkit's commands, which has been judged already, in a shell of its own.
    pub async fn run_alone(
        self: &Arc<Self>,
        name: &'static str,
        arguments: &[String],
        context: &BuiltinContext<'_>,
    ) -> bashkit::Result<ExecResult> {
        let builder = self.builder(Some(name)).fs(context.fs.clone()).cwd(context.cwd.clone());
        let mut inner = context.env.iter().fold(builder, |builder, (name, value)| builder.env(name, value)).build();
        let substitutions = Substitutions::copy(arguments, context).await?;
        let mut options = ExecOptions::new().positional(&substitutions.arguments);
        if let Some(input) = context.stdin {
            options = options.stdin(input.clone());
        }
        let ExecResult { stdout, stderr, exit_code, stdout_truncated, .. } =
            inner.exec_with_options(&format!("{name} \"$@\""), options).await?;
        substitutions.finish(context).await?;
        if stdout_truncated {
            self.stop(printed_too_much());
        }
        Ok(ExecResult { stdout, stderr, exit_code, ..ExecResult::default() })
    }

    /// `alone` names the one command that the shell is for, if it is for `run_alone`.
    fn builder(self: &Arc<Self>, alone: Option<&'static str>) -> BashBuilder {
        let (filter, judge) = (self.clone(), self.clone());
        let is_first = AtomicBool::new(true);
        let mut builder = Bash::builder()
            .rootfs(false)
            .follow_symlinks(false)
            .limits(limits())
            .session_limits(SessionLimits::unlimited())
            .memory_limits(MemoryLimits::unlimited())
            .builtin_filter(move |name| filter.own_commands.contains(name))
            .command_resolver(Arc::new(MissingCommands))
            .before_tool(Box::new(move |event| judge.start(event, alone, is_first.swap(false, Ordering::Relaxed))));
        builder = replacements::add_to(builder, |name| self.own_commands.contains(name));
        for name in WRITING_COMMANDS.into_iter().filter(|name| self.runs_attributed(name, alone)) {
            builder = builder.builtin(name, Box::new(Attributed { shell: self.clone(), name }));
        }
        for name in &self.programs {
            builder =
                builder.builtin(registered_name(name), Box::new(Program { shell: self.clone(), name: name.clone() }));
        }
        builder
    }

    fn start(&self, event: ToolEvent, alone: Option<&str>, is_first: bool) -> HookAction<ToolEvent> {
        let ToolEvent { name, mut args } = event;
        let name = name.trim_end_matches(FORWARDED).to_owned();
        let is_own = self.own_commands.contains(&name) && !self.programs.contains(&name);
        let is_judged_already = alone.is_some() && is_first;
        if self.has_narrow_rules && !is_judged_already {
            // What `find -exec` starts is another command, which the rule for `find` doesn't cover.
            let _ = commands::attribute_files_to(None);
            // bashkit doesn't give the current folder here. Programs and writing commands are judged with it later.
            if (is_own || name == PYTHON_ALIAS)
                && !self.runs_attributed(&name, alone)
                && let Err(refusal) = commands::check(&command(&name, &args, &self.files.root))
            {
                self.stop(refusal);
            }
        }
        if self.stopped_by.get().is_some() {
            return HookAction::Cancel(String::new());
        }
        self.files.prepare_for(&name);
        if is_own && !self.runs_attributed(&name, alone) {
            args = arguments::adjust(&name, args);
        }
        HookAction::Continue(ToolEvent { name, args })
    }

    fn runs_attributed(&self, name: &str, alone: Option<&str>) -> bool {
        self.has_narrow_rules
            && alone != Some(name)
            && WRITING_COMMANDS.contains(&name)
            && self.own_commands.contains(name)
    }

    fn print(&self, stdout: &[u8], stderr: &[u8]) {
        if self.stopped_by.get().is_none()
            && let Ok(mut transcript) = self.transcript.lock()
        {
            transcript.push(stdout);
            transcript.push(stderr);
            if transcript.total_bytes() >= MAX_STREAM_BYTES {
                self.stop(printed_too_much());
            }
        }
    }
}

fn registered_name(name: &str) -> String {
    format!("{name}{}", if STREAMED.contains(&name) { FORWARDED } else { "" })
}

fn printed_too_much() -> Error {
    Error::new("limit_exceeded", format!("the command was stopped: it printed over {} MB", MAX_STREAM_BYTES >> 20))
}

/// The host limits time and memory. bashkit's own counts would stop honest work, such as a loop over every note.
fn limits() -> ExecutionLimits {
    ExecutionLimits {
        timeout: Duration::from_secs(24 * 3600),
        max_work_units: u64::MAX,
        max_aggregate_input_bytes: u64::MAX,
        max_live_intermediate_bytes: u64::MAX,
        max_commands: usize::MAX,
        max_loop_iterations: usize::MAX,
        max_total_loop_iterations: usize::MAX,
        max_word_split_fields: usize::MAX,
        max_word_split_bytes: MAX_STREAM_BYTES,
        max_stdout_bytes: MAX_STREAM_BYTES,
        max_stderr_bytes: MAX_STREAM_BYTES,
        ..ExecutionLimits::default()
    }
}
