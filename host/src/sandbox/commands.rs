//! The `commands` interface: one program, in an instance of its own, on the calling tool's files.

use std::sync::Arc;

use anyhow::{Result, bail};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;

use super::basics::Answer;
use super::bindings::commands::{self, Finished};
use super::filesystem::Transaction;
use super::guest::{Guest, Role};
use super::{Call, Sandbox};
use crate::failure::Failure;
use crate::workspace::Interface;

const USAGE: &str = "the one command here is `python3 SCRIPT [ARGUMENTS]`";

impl commands::Host for Guest {
    async fn run(&mut self, line: String) -> Answer<Finished> {
        let finished = match self.using(Interface::Commands) {
            Ok(transaction) => run(&self.sandbox, &self.call, transaction, &line).await,
            Err(refusal) => Err(refusal.into()),
        };
        self.answer(finished)
    }
}

async fn run(sandbox: &Arc<Sandbox>, call: &Arc<Call>, transaction: Arc<Transaction>, line: &str) -> Result<Finished> {
    let mut words = transaction.view.gate.check_command(line)?;
    match &mut words[..] {
        [program, script, ..] if program == "python3" && !script.starts_with('-') => {
            let path =
                sandbox.workspace.resolve(script).map_err(|cause| Failure::invalid(format!("{script}: {cause}")))?;
            transaction.admit_script(&path)?;
            *script = path.to_string();
        }
        [program, ..] if program == "python3" => bail!(Failure::invalid(format!("python3 takes no options; {USAGE}"))),
        _ => bail!(Failure::not_found(format!("there is no program `{}`; {USAGE}", words[0]))),
    }
    let python = CommandPre::new(call.clock.stopped_for(sandbox.load(&sandbox.python, &call.listener)).await?)?;

    let mut store = Guest::store(sandbox, call, Role::Program(transaction.clone(), words));
    let ended = async { python.instantiate_async(&mut store).await?.wasi_cli_run().call_run(&mut store).await }.await;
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
