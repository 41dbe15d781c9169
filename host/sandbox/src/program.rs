//! Runs a command or a script, for a tool or as a hook, in an instance of its own.

use std::sync::Arc;

use access::View;
use anyhow::Result;
use errors::Failure;
use gate::Hook;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::filesystem::Transaction;
use crate::guest::{Guest, Launch, Task};
use crate::{Call, Finished, Plugin, Sandbox};

impl Sandbox {
    /// Runs a hook's script with the view's files, and with `input` on standard input. The script gets no network, no
    /// stored state and none of the host's environment variables.
    pub async fn run_hook(
        self: &Arc<Self>,
        interpreter: &Arc<Plugin>,
        call: &Arc<Call>,
        view: View,
        hook: &Hook,
        input: String,
    ) -> Result<Finished> {
        let transaction = Arc::new(Transaction::new(view));
        transaction.admit_script(&hook.script)?;
        let arguments = [vec![gate::PYTHON.into(), hook.script.to_string()], hook.arguments.clone()].concat();
        let launch = Launch { arguments, input, root: Some(self.workspace.root().to_string_lossy().into()) };
        let run = async { Ok(self.run_program(interpreter, call, transaction, launch).await) };
        let limit = hook.timeout.unwrap_or(call.limits.tool_time());
        let ran = call.clock.limit(limit, "timeout", run).await;
        ran.map_err(|_| Failure::limit_exceeded(format!("it ran for more than {} s", limit.as_secs())))?
    }

    pub(super) async fn run_program(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        transaction: Arc<Transaction>,
        launch: Launch,
    ) -> Result<Finished> {
        let program = CommandPre::new(call.clock.paused_during(self.load(&plugin.code, &call.listener)).await?)?;
        let mut store = Guest::store(self, plugin, call, Task::Program(transaction.clone(), launch))?;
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
        if !matches!(status, Ok(0)) {
            transaction.mark_command_failed();
        }
        let status = status.map_err(|error| guest.explain(error))?;
        Ok(Finished { status, stdout: guest.stdout.contents().into(), stderr: guest.stderr.contents().into() })
    }
}
