//! Runs a command or a script, for a tool or as a hook, in an instance of its own.

use std::sync::Arc;

use anyhow::Result;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use super::code::Code;
use super::filesystem::Transaction;
use super::guest::{Guest, Launch, Role};
use super::{Call, Finished, Sandbox};
use crate::failure::Failure;
use crate::gate::Hook;
use crate::record::Generated;
use crate::workspace::View;

impl Sandbox {
    /// It has the view's files and `input`, and no network, state or variables of the host's.
    pub async fn run_hook(
        self: &Arc<Self>,
        call: &Arc<Call>,
        view: View,
        hook: &Hook,
        input: String,
    ) -> Result<Finished> {
        let transaction = Arc::new(Transaction::new(view, Generated::now(&call.name)));
        transaction.admit_script(&hook.script)?;
        let arguments = [vec!["python3".into(), hook.script.to_string()], hook.arguments.clone()].concat();
        let launch = Launch { arguments, input, root: Some(self.workspace.root().to_string_lossy().into()) };
        let run = async { Ok(self.run_program(call, &self.python, transaction, launch).await) };
        let limit = hook.timeout.unwrap_or(call.limits.tool_time());
        let ran = call.clock.limit(limit, "timeout", run).await;
        ran.map_err(|_| Failure::limit_exceeded(format!("it ran for more than {} s", limit.as_secs())))?
    }

    pub(super) async fn run_program(
        self: &Arc<Self>,
        call: &Arc<Call>,
        code: &Arc<Code>,
        transaction: Arc<Transaction>,
        launch: Launch,
    ) -> Result<Finished> {
        let program = CommandPre::new(call.clock.stopped_for(self.load(code, &call.listener)).await?)?;
        let mut store = Guest::store(self, call, Role::Program(transaction.clone(), launch))?;
        let ended =
            async { program.instantiate_async(&mut store).await?.wasi_cli_run().call_run(&mut store).await }.await;
        let status = match ended {
            Ok(result) => Ok(i32::from(result.is_err())),
            Err(error) => error.downcast_ref().map(|I32Exit(status)| *status).ok_or(error),
        };
        let guest = store.data();
        let status = status.and_then(|status| guest.check_output().map(|()| status));
        if !matches!(status, Ok(0)) {
            transaction.spoil();
        }
        let status = status.map_err(|error| guest.explain(error))?;
        Ok(Finished { status, stdout: guest.stdout.contents().into(), stderr: guest.stderr.contents().into() })
    }
}
