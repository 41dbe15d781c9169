//! The notebook tools. They run in the host, since all that they do is apply its rules.

use std::sync::Arc;

use access::Authority;
use anyhow::{Result, ensure};
use async_trait::async_trait;
use config::{Behaviour, Config, ConfigError, Interface, Workspace};
use errors::Failure;
use mcp::{Annotations, ToolInfo, ToolOutput};
use notes::tools::{Impact, NotebookTool};
use sandbox::{MAX_OUTPUT_BYTES, Mounts};
use serde_json::Value;

use super::{CallContext, Declaration, Provider};
use crate::Backend;
use crate::plugins::Package;

/// An operator can narrow these tools' grant under this name, as for any built-in plugin.
pub const NAME: &str = "notebooks";
pub const MANIFEST: &str = "
kind: tool
description: The notebook and comment tools.
requests: {read: [okf/**], write: [okf/**], uses: [notebooks]}
";

pub struct NotebookProvider {
    authority: Arc<Authority>,
    workspace: Arc<Workspace>,
}

impl NotebookProvider {
    /// As with any plugin, an entry whose `path` doesn't load is a warning, and the tools are left out.
    pub fn load(backend: &Backend, config: &Config, warnings: &mut Vec<String>) -> Result<Option<Self>, ConfigError> {
        let package = match Package::find(backend, config, NAME) {
            Ok(package) => package,
            Err(problem) => {
                warnings.push(format!("the plugin {NAME} is left out: {problem}"));
                return Ok(None);
            }
        };
        let granted = package.authorise(&config.manifest.plugin(NAME), None, &config.env)?;
        Ok(Some(Self { authority: granted.authority, workspace: backend.workspace.clone() }))
    }
}

#[async_trait]
impl Provider for NotebookProvider {
    fn name(&self) -> &str {
        NAME
    }

    fn authority(&self) -> &Arc<Authority> {
        &self.authority
    }

    async fn list(&self, _: &mut Vec<String>) -> Result<Vec<Declaration>> {
        Ok(notes::tools::ALL.iter().map(declare).collect())
    }

    async fn call(&self, tool: &str, arguments: &Value, context: &CallContext) -> Result<ToolOutput, Failure> {
        let result = tokio::task::block_in_place(|| {
            ensure!(self.authority.may_use(Interface::Notebooks), Interface::Notebooks.refusal());
            check_size(&arguments.to_string())?;
            // Custom fields are then stored in one order, however the model ordered them.
            let mut arguments = arguments.clone();
            arguments.sort_all_objects();
            context.changes.run_operation(find(tool)?, &arguments, &Mounts::new(&self.workspace, context.files.clone()))
        });
        result.map(ToolOutput::from_json).map_err(|error| context.call.report(error))
    }
}

fn declare(tool: &NotebookTool) -> Declaration {
    let annotations = Annotations {
        read_only_hint: tool.impact == Impact::Nothing,
        destructive_hint: tool.impact == Impact::Overwrites,
        idempotent_hint: tool.impact == Impact::SetsState,
        open_world_hint: false,
    };
    let mut behaviours = vec![Behaviour::ChecksArguments];
    if tool.shows_text {
        behaviours.push(Behaviour::ShowsText);
    }
    Declaration {
        info: ToolInfo {
            name: tool.name.into(),
            description: tool.description.into(),
            input_schema: tool.input_schema(),
            output_schema: None,
            annotations,
        },
        for_gate: tool.for_gate(),
        need: Some(tool.need),
        behaviours,
        bad_schema: None,
    }
}

pub(super) fn find(tool: &str) -> Result<&'static NotebookTool, Failure> {
    notes::tools::find(tool).ok_or_else(|| Failure::not_found(format!("there is no notebook tool `{tool:.64}`")))
}

pub(super) fn check_size(arguments: &str) -> Result<(), Failure> {
    if arguments.len() > MAX_OUTPUT_BYTES {
        return Err(Failure::limit_exceeded(format!("the arguments are over {MAX_OUTPUT_BYTES} bytes")));
    }
    Ok(())
}
