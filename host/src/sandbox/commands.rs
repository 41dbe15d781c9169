//! The `commands` interface: one program, in an instance of its own, on the calling tool's files.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::basics::Answer;
use super::bindings::commands::{self, Finished};
use super::filesystem::Transaction;
use super::guest::{Guest, Launch, Role};
use super::{Call, Plugin, Sandbox};
use crate::failure::Failure;
use crate::gate::command;
use crate::workspace::Interface;

/// The installed commands, by name.
pub type Programs = BTreeMap<String, Arc<Plugin>>;

impl commands::Host for Guest {
    async fn run(&mut self, line: String) -> Answer<Finished> {
        let finished = match (self.using(Interface::Commands), &self.role) {
            (Ok(transaction), Role::Tool(_, programs)) => {
                run(&self.sandbox, &self.call, transaction, programs, &line).await
            }
            _ => Err(Interface::Commands.refusal().into()),
        };
        self.answer(finished)
    }
}

async fn run(
    sandbox: &Arc<Sandbox>,
    call: &Arc<Call>,
    transaction: Arc<Transaction>,
    programs: &Programs,
    line: &str,
) -> Result<Finished> {
    transaction.view.check_command(line)?;
    let mut words = command::split(line).map_err(Failure::invalid)?;
    let usage = || {
        let installed: String = programs.keys().map(|name| format!(", `{name} [ARGUMENTS]`")).collect();
        format!("what runs here is `python3 SCRIPT [ARGUMENTS]`{installed}")
    };
    let plugin = match &mut words[..] {
        [program, script, ..] if program == "python3" && !script.starts_with('-') => {
            let path =
                sandbox.workspace.resolve(script).map_err(|cause| Failure::invalid(format!("{script}: {cause}")))?;
            transaction.admit_script(&path)?;
            *script = path.to_string();
            None
        }
        [program, ..] if program == "python3" => {
            bail!(Failure::invalid(format!("python3 takes no options; {}", usage())))
        }
        [program, ..] if let Some(plugin) = programs.get(program) => Some(plugin),
        _ => bail!(Failure::not_found(format!("there is no program `{}`; {}", words[0], usage()))),
    };
    // The tool waits meanwhile, so nothing else is judged by this.
    *transaction.view.program.lock() = plugin.map(|plugin| plugin.authority.clone());
    let (code, launch) =
        (plugin.map_or(&sandbox.python, |plugin| &plugin.code), Launch { arguments: words, ..Launch::default() });
    let finished = sandbox.run_program(call, code, transaction.clone(), launch).await;
    *transaction.view.program.lock() = None;
    finished
}
