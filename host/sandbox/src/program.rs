//! Runs a command or a script, for a tool or as a hook, in an instance of its own.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use access::{Authority, NotebookUser, View};
use anyhow::Result;
use errors::Failure;
use gate::{Hook, Place, WsPath};
use record::state::StoredScratch;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::filesystem::{Mounts, Packages, Transaction};
use crate::guest::{Guest, Launch, Task};
use crate::limits::MAX_OUTPUT_BYTES;
use crate::{Call, Finished, Plugin, Programs, Sandbox};

/// Compiling a large package takes minutes, and prints all of its bytecode.
const PACKAGES_TIME: Duration = Duration::from_secs(600);
const MAX_PACKAGES_OUTPUT_BYTES: usize = 512 << 20;

impl Sandbox {
    /// Runs a hook's script with the transaction's files, and with `input` on standard input. The script gets no
    /// network, no stored state and none of the host's environment variables.
    pub async fn run_hook(
        self: &Arc<Self>,
        programs: &Programs,
        call: &Arc<Call>,
        transaction: Transaction,
        hook: &Hook,
        input: String,
    ) -> Result<Finished> {
        let packages = Some(Packages::open(&programs.packages));
        let mounts = Mounts { packages, ..Mounts::new(&self.workspace, Arc::new(transaction)) };
        mounts.admit_script(hook.script.as_str())?;
        let launch = Launch {
            arguments: [vec![gate::PYTHON.into(), "--".into(), hook.script.to_string()], hook.arguments.clone()]
                .concat(),
            variables: vec![("CLAUDE_PROJECT_DIR".into(), mounts.absolute_folder())],
            input: input.into(),
            max_output_bytes: MAX_OUTPUT_BYTES,
        };
        let limit = hook.timeout.unwrap_or(call.limits.tool_time());
        self.run_program_within(limit, &programs.interpreter, call, mounts, launch).await
    }

    /// Runs one of the interpreter's modules on the packages in a folder, for the operator. That may run the packages'
    /// code, so it gets nothing of the workspace.
    pub async fn run_on_packages(
        self: &Arc<Self>,
        interpreter: &Arc<Plugin>,
        call: &Arc<Call>,
        packages: &Path,
        arguments: &[&str],
    ) -> Result<Finished> {
        let arguments = [gate::PYTHON, "-P", "-m"].iter().chain(arguments).map(|word| word.to_string()).collect();
        let launch = Launch { arguments, max_output_bytes: MAX_PACKAGES_OUTPUT_BYTES, ..Launch::default() };
        let (folder, packages) = (Place::Scratch(WsPath::default()), Some(Packages::open(packages)));
        let mounts = Mounts { folder, packages, ..self.empty_mounts()? };
        self.run_program_within(PACKAGES_TIME, interpreter, call, mounts, launch).await
    }

    /// Runs a program that no tool started, so that the call's clock isn't running yet.
    async fn run_program_within(
        self: &Arc<Self>,
        limit: Duration,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        mounts: Mounts,
        launch: Launch,
    ) -> Result<Finished> {
        let run = async { Ok(self.run_program(plugin, call, mounts, launch).await) };
        let ran = call.clock.limit(limit, "timeout", run).await;
        ran.map_err(|_| Failure::limit_exceeded(format!("it ran for more than {} s", limit.as_secs())))?
    }

    /// A filesystem in which nothing of the workspace can be opened, and nothing is kept.
    pub(super) fn empty_mounts(&self) -> Result<Mounts> {
        let (files, gate) = (self.workspace.files()?, self.workspace.operator_gate()?);
        let (user, authority) = (Arc::new(NotebookUser::of_person("", &Arc::default())), Arc::new(Authority::none()?));
        let view = View::new(files, &gate, &user, authority, gate::Tool::default(), None);
        let scratch = StoredScratch { state: self.state.clone(), owner: base::random::hex(16), conversation: None };
        Ok(Mounts::new(&self.workspace, Arc::new(Transaction::new(view, scratch))))
    }

    pub(super) async fn run_program(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        mounts: Mounts,
        launch: Launch,
    ) -> Result<Finished> {
        let program = CommandPre::new(call.clock.paused_during(self.load(&plugin.code, &call.listener)).await?)?;
        let mut store = Guest::store(self, plugin, call, Task::Program(mounts, launch))?;
        let ended =
            async { program.instantiate_async(&mut store).await?.wasi_cli_run().call_run(&mut store).await }.await;
        let status = match ended {
            Ok(result) => Ok(i32::from(result.is_err())),
            Err(error) => match error.downcast_ref::<I32Exit>() {
                Some(I32Exit(status)) => Ok(*status),
                None => Err(error),
            },
        };
        let guest = store.data();
        let status = status.and_then(|status| guest.check_output().map(|()| status));
        let status = status.map_err(|error| guest.explain(error))?;
        Ok(Finished { status, stdout: guest.stdout.contents().into(), stderr: guest.stderr.contents().into() })
    }
}
