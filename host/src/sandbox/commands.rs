//! The `commands` interface: one program, in an instance of its own, on the calling tool's files.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::basics::Answer;
use super::bindings::commands::{self, Finished};
use super::filesystem::Transaction;
use super::guest::{Guest, Launch};
use super::{Call, Sandbox};
use crate::failure::Failure;
use crate::gate::command;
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
    transaction.view.check_command(line)?;
    let mut words = command::split(line).map_err(Failure::invalid)?;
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
    sandbox.run_python(call, transaction, Launch { arguments: words, ..Launch::default() }).await
}
