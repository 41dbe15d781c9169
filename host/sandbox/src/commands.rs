//! The `commands` interface, which runs one program in its own instance, on the calling tool's files.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use config::Interface;
use errors::Failure;
use gate::command;

use crate::bindings::commands::{self, Finished};
use crate::common_imports::HostResult;
use crate::guest::{Guest, Launch};
use crate::{Call, Plugin, Sandbox, ToolContext};

/// Everything that a command line can start.
pub struct Programs {
    /// The interpreter runs a script from the workspace, with the authority of the tool that started it.
    pub interpreter: Arc<Plugin>,
    /// The installed commands, by name. Each is limited by its own authority as well as by the tool's.
    pub installed: BTreeMap<String, Arc<Plugin>>,
}

impl Programs {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.installed.keys().map(String::as_str).chain([gate::PYTHON])
    }

    fn usage(&self) -> String {
        let installed: String = self.installed.keys().map(|name| format!(", `{name} [ARGUMENTS]`")).collect();
        format!("what runs here is `{} SCRIPT [ARGUMENTS]`{installed}", gate::PYTHON)
    }
}

impl commands::Host for Guest {
    async fn run(&mut self, line: String) -> HostResult<Finished> {
        let finished = match self.tool_context_for(Interface::Commands).cloned() {
            Ok(context) => run(&self.sandbox, &self.call, context, &line).await,
            Err(refusal) => Err(refusal.into()),
        };
        self.to_host_result(finished)
    }
}

async fn run(sandbox: &Arc<Sandbox>, call: &Arc<Call>, context: ToolContext, line: &str) -> Result<Finished> {
    let ToolContext { files, programs, .. } = context;
    files.view.check_command(line)?;
    let mut words = command::split(line).map_err(Failure::invalid)?;
    let (program, own_authority) = match &mut words[..] {
        [name, script, ..] if name == gate::PYTHON && !script.starts_with('-') => {
            let path =
                sandbox.workspace.resolve(script).map_err(|cause| Failure::invalid(format!("{script}: {cause}")))?;
            files.admit_script(&path)?;
            *script = path.to_string();
            (&programs.interpreter, None)
        }
        [name, ..] if name == gate::PYTHON => {
            bail!(Failure::invalid(format!("{name} takes no options; {}", programs.usage())))
        }
        [name, ..] if let Some(program) = programs.installed.get(name) => (program, Some(program.authority.clone())),
        _ => bail!(Failure::not_found(format!("there is no program `{}`; {}", words[0], programs.usage()))),
    };
    // The tool waits while the program runs, so this limit applies only to the program's file operations.
    *files.view.program.lock() = own_authority;
    let launch = Launch { arguments: words, ..Launch::default() };
    let finished = sandbox.run_program(program, call, files.clone(), launch).await;
    *files.view.program.lock() = None;
    finished
}
