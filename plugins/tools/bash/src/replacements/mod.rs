//! The everyday commands that replace bashkit's own, which give a wrong result or lose data in ordinary use. Each
//! module says how.

mod copy;
mod date;
mod diff;
mod ls;
mod realpath;
mod rm;
mod stat;
mod tee;
mod tree;
mod wc;

use std::fmt::Display;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::SystemTime;

use bashkit::{BashBuilder, Builtin, BuiltinContext, DirEntry, ExecResult, Metadata, async_trait};
use clap::{Arg, ArgAction, Parser};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};

use crate::filesystem::NOWHERE;

pub fn add_to(builder: BashBuilder, is_offered: impl Fn(&str) -> bool) -> BashBuilder {
    let all = [
        builtin::<copy::Cp>("cp"),
        builtin::<copy::Mv>("mv"),
        builtin::<date::Date>("date"),
        builtin::<diff::Diff>("diff"),
        builtin::<ls::Ls>("ls"),
        builtin::<realpath::Realpath>("realpath"),
        builtin::<rm::Rm>("rm"),
        builtin::<stat::Stat>("stat"),
        builtin::<tee::Tee>("tee"),
        builtin::<tree::Tree>("tree"),
        builtin::<wc::Wc>("wc"),
    ];
    let offered = all.into_iter().filter(|(name, _)| is_offered(name));
    offered.fold(builder, |builder, (name, command)| builder.builtin(name, command))
}

fn builtin<C: Replacement>(name: &'static str) -> (&'static str, Box<dyn Builtin>) {
    (name, Box::new(Adapter::<C>(name, PhantomData)))
}

/// A command's parsed arguments.
trait Replacement: Parser + Send + Sync + 'static {
    /// The status after a problem.
    const FAILURE: i32 = 1;

    /// An error ends the command. A problem with one operand is given to `Run::check`, so that the others are still done.
    fn run(self, run: &mut Run<'_>) -> impl Future<Output = Result<(), String>> + Send;
}

struct Adapter<C>(&'static str, PhantomData<C>);

#[async_trait]
impl<C: Replacement> Builtin for Adapter<C> {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        // Most of these commands have their own use for `-h`.
        let help = Arg::new("help").long("help").action(ArgAction::Help);
        let parser = C::command().name(self.0).no_binary_name(true).args_override_self(true).disable_help_flag(true);
        let parsed = parser.arg(help).try_get_matches_from(context.args).and_then(|it| C::from_arg_matches(&it));
        let command = match parsed {
            Ok(command) => command,
            Err(error) if error.use_stderr() => return Ok(ExecResult::err(format!("{}: {error}", self.0), 2)),
            Err(help) => return Ok(ExecResult::ok(help.to_string())),
        };
        let mut run =
            Run { context, name: self.0, stdout: Vec::new(), stderr: Vec::new(), status: 0, has_failed: false };
        let outcome = command.run(&mut run).await;
        run.check(outcome);
        let exit_code = if run.has_failed { C::FAILURE } else { run.status };
        Ok(ExecResult { stdout: run.stdout.into(), stderr: run.stderr.into(), exit_code, ..ExecResult::default() })
    }
}

/// One run of a command: its surroundings, and what it has printed.
struct Run<'a> {
    context: BuiltinContext<'a>,
    name: &'static str,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    status: i32,
    has_failed: bool,
}

impl Run<'_> {
    fn print_line(&mut self, line: impl Display) {
        self.stdout.extend(format!("{line}\n").bytes());
    }

    /// Reports a problem, which makes the command fail when it ends.
    fn check<T>(&mut self, outcome: Result<T, String>) -> Option<T> {
        self.has_failed |= outcome.is_err();
        outcome.inspect_err(|problem| self.stderr.extend(format!("{}: {problem}\n", self.name).bytes())).ok()
    }

    /// An empty name, such as an unset variable gives, leads to nothing.
    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { NOWHERE.into() } else { bashkit::normalize_path(&self.context.cwd.join(name)) }
    }

    /// `-` is standard input.
    async fn read(&self, name: &str) -> Result<Vec<u8>, String> {
        if name == "-" {
            return Ok(self.context.stdin_bytes().unwrap_or_default().to_vec());
        }
        self.context.fs.read_file(&self.path(name)).await.map_err(|error| format!("{name}: {}", reason(&error)))
    }

    async fn stat(&self, name: &str) -> Result<Metadata, String> {
        let found = self.context.fs.stat(&self.path(name)).await;
        found.map_err(|error| format!("cannot access '{name}': {}", reason(&error)))
    }

    async fn is_folder(&self, name: &str) -> bool {
        self.stat(name).await.is_ok_and(|metadata| metadata.file_type.is_dir())
    }

    /// The entries are in name order.
    async fn list(&self, folder: &str) -> Result<Vec<DirEntry>, String> {
        let listed = self.context.fs.read_dir(&self.path(folder)).await;
        listed.map_err(|error| format!("cannot open directory '{folder}': {}", reason(&error)))
    }

    fn zone(&self) -> TimeZone {
        let named = |name: &String| TimeZoneDatabase::bundled().get(name).or_else(|_| TimeZone::posix(name)).ok();
        self.context.env.get("TZ").and_then(named).unwrap_or(TimeZone::UTC)
    }

    fn local_time(&self, time: SystemTime) -> ZonedDateTime {
        Timestamp::try_from(time).unwrap_or_default().to_zoned_datetime(self.zone())
    }
}

fn reason(error: &bashkit::Error) -> String {
    if let bashkit::Error::Io(cause) = error { cause.to_string() } else { error.to_string() }
}

fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}
