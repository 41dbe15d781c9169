//! The `commands` interface. It judges commands, and runs each program in its own instance, on the calling tool's files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use access::RunningCommand;
use anyhow::{Result, bail, ensure};
use config::Interface;
use errors::Failure;
use gate::{Command, CommandUse, PYTHON, Place, Refusal, command};

use crate::bindings::commands::{self, Finished};
use crate::common_imports::HostResult;
use crate::filesystem::{Mounts, Packages, PathStyle};
use crate::guest::{Guest, Launch};
use crate::limits::{MAX_OUTPUT_BYTES, MAX_PIPED_BYTES};
use crate::{Call, Plugin, Sandbox};

/// The variable that tells the interpreter where else to import from.
const IMPORT_PATH: &str = "PYTHONPATH";

/// Every other component that a tool can start.
pub struct Programs {
    /// The interpreter runs with the authority of the tool that started it.
    pub interpreter: Arc<Plugin>,
    /// The folder of the interpreter's packages, which needn't exist.
    pub packages: PathBuf,
    /// The installed commands, by name. Each is limited by its own authority as well as by the tool's.
    pub installed: BTreeMap<String, Arc<Plugin>>,
    /// The component behind `decoding`. No command line can start it.
    pub decoder: Arc<Plugin>,
}

impl Programs {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.installed.keys().map(String::as_str).chain([PYTHON])
    }
}

/// What a tool that holds `commands` brings to each of the interface's functions.
struct Caller<'a> {
    sandbox: &'a Arc<Sandbox>,
    call: &'a Arc<Call>,
    programs: &'a Programs,
    mounts: &'a Mounts,
}

impl Guest {
    fn command_caller(&self) -> Result<Caller<'_>, Refusal> {
        let programs = &self.tool_context_for(Interface::Commands)?.programs;
        let mounts = self.task.mounts().ok_or_else(|| Interface::Commands.refusal())?;
        Ok(Caller { sandbox: &self.sandbox, call: &self.call, programs, mounts })
    }
}

impl commands::Host for Guest {
    async fn run(&mut self, line: String) -> HostResult<Finished> {
        let finished = match self.command_caller() {
            Ok(caller) => caller.run(&line).await,
            Err(refusal) => Err(refusal.into()),
        };
        self.to_host_result(finished)
    }

    async fn start(
        &mut self,
        command: commands::Command,
        variables: Vec<(String, String)>,
        input: Vec<u8>,
    ) -> HostResult<Finished> {
        let launch = Launch { variables, input, max_output_bytes: MAX_PIPED_BYTES, arguments: Vec::new() };
        let finished = match self.command_caller() {
            Ok(caller) => async { caller.admit(caller.locate(command)?, launch)?.await }.await,
            Err(refusal) => Err(refusal.into()),
        };
        self.to_host_result(finished)
    }

    async fn programs(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.command_caller().iter().flat_map(|caller| caller.programs.names()).map(String::from).collect())
    }

    async fn check(&mut self, command: commands::Command) -> HostResult<()> {
        self.to_host_result((|| self.command_caller()?.check(command).map(drop))())
    }

    async fn attribute_files_to(&mut self, command: Option<commands::Command>) -> HostResult<()> {
        self.to_host_result((|| self.command_caller()?.attribute_files_to(command))())
    }

    async fn allows_all(&mut self) -> wasmtime::Result<bool> {
        Ok(self.command_caller().is_ok_and(|caller| caller.mounts.transaction.view.allows_all_commands()))
    }
}

impl Caller<'_> {
    fn locate(&self, commands::Command { words, folder }: commands::Command) -> Result<Command> {
        ensure!(!words.is_empty(), Failure::invalid("the command is empty"));
        let located = self.sandbox.workspace.locate(&Place::default(), &folder);
        Ok(Command { words, folder: located.map_err(|cause| Failure::invalid(format!("{folder}: {cause}")))? })
    }

    fn check(&self, command: commands::Command) -> Result<Command> {
        let command = self.locate(command)?;
        self.mounts.transaction.view.check_command(&command, CommandUse::InShell)?;
        Ok(command)
    }

    fn attribute_files_to(&self, command: Option<commands::Command>) -> Result<()> {
        let view = &self.mounts.transaction.view;
        view.set_command(None);
        if let Some(command) = command {
            view.set_command(Some(RunningCommand { command: self.check(command)?, authority: None }));
        }
        Ok(())
    }

    async fn run(&self, line: &str) -> Result<Finished> {
        let refusal = |why| Refusal::new(format!("run `{line:.200}`"), why);
        let command = Command::at_root(command::split(line).map_err(refusal)?);
        let launch = Launch { max_output_bytes: MAX_OUTPUT_BYTES, ..Launch::default() };
        let finished = self.admit(command, launch)?.await;
        if !finished.as_ref().is_ok_and(|finished| finished.status == 0) {
            self.mounts.transaction.mark_command_failed();
        }
        finished
    }

    /// Checks that the program may start. It runs when the result is awaited.
    fn admit(&self, command: Command, launch: Launch) -> Result<impl Future<Output = Result<Finished>>> {
        let transaction = &self.mounts.transaction;
        transaction.view.check_command(&command, CommandUse::AsProgram)?;
        let mut mounts = Mounts {
            folder: command.folder.clone(),
            scratch_rights: self.mounts.scratch_rights.clone(),
            ..Mounts::new(&self.sandbox.workspace, transaction.clone())
        };
        let mut arguments = command.words.clone();
        let (program, authority) = if command.program() == PYTHON {
            self.check_import_path(&launch.variables)?;
            // Without a script, Python imports from the current folder, where the model may have put its own code.
            if command.script().is_none() && command.folder.may_be_written() && self.check_any_code().is_err() {
                arguments.insert(1, "-P".into());
            }
            mounts.packages = Some(Packages::open(&self.programs.packages));
            if let Some(script) = command.script() {
                mounts.admit_script(script)?;
            }
            (&self.programs.interpreter, None)
        } else if let Some(program) = self.programs.installed.get(command.program()) {
            mounts.style = PathStyle::Relative(command.words[1..].to_vec());
            mounts.narrow_scratch(&program.authority, &command.words[1..]);
            (program, Some(program.authority.clone()))
        } else {
            let names = Vec::from_iter(self.programs.names()).join(", ");
            bail!(Failure::not_found(format!("there is no program `{}`; what runs here is {names}", command.program())))
        };
        let launch = Launch { arguments, ..launch };
        Ok(async move {
            // The tool waits while the program runs, so this applies only to the program's file operations.
            transaction.view.set_command(Some(RunningCommand { command, authority }));
            let finished = self.sandbox.run_program(program, self.call, mounts, launch).await;
            transaction.view.set_command(None);
            transaction.set_script(None);
            finished
        })
    }

    fn check_any_code(&self) -> Result<(), Refusal> {
        let any_code = Command::at_root(vec![PYTHON.into(), "-c".into(), format!("# with {IMPORT_PATH} set")]);
        self.mounts.transaction.view.check_command(&any_code, CommandUse::AsProgram)
    }

    /// With its own import path, an allowed script would run any code that the model put there.
    fn check_import_path(&self, variables: &[(String, String)]) -> Result<(), Refusal> {
        if !variables.iter().any(|(name, value)| name == IMPORT_PATH && !value.is_empty()) {
            return Ok(());
        }
        self.check_any_code().map_err(|mut refusal| {
            if !refusal.needs_approval() {
                refusal.action = format!("set {IMPORT_PATH}, which lets {PYTHON} run any code");
            }
            refusal
        })
    }
}
