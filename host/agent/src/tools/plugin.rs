//! Provides the tools of one plugin, whether it is built in or a third party's.

use std::sync::Arc;

use access::Authority;
use anyhow::Result;
use async_trait::async_trait;
use base::suggest::did_you_mean;
use config::{Limits, PLUGIN_YAML};
use errors::Failure;
use mcp::ToolOutput;
use sandbox::{ListedTool, Plugin, Sandbox, ToolContext};
use serde_json::Value;

use super::{CallContext, Declaration, Provider};
use crate::Observer;
use crate::observer::call_outside_turn;

pub struct PluginProvider {
    pub sandbox: Arc<Sandbox>,
    pub plugin: Arc<Plugin>,
    /// `limits` and `observer` are used only to list the tools. A tool call has its own in its context.
    pub limits: Limits,
    pub observer: Arc<dyn Observer>,
    /// What the operator has installed for a shell to run. It is added to a shell's description.
    pub installed: Arc<str>,
}

#[async_trait]
impl Provider for PluginProvider {
    fn name(&self) -> &str {
        self.plugin.name()
    }

    fn authority(&self) -> &Arc<Authority> {
        &self.plugin.authority
    }

    async fn list(&self, warnings: &mut Vec<String>) -> Result<Vec<Declaration>> {
        let call = call_outside_turn(&self.plugin, self.limits, &self.observer);
        let listed = self.sandbox.list_tools(&self.plugin, &call).await?;
        let names = || listed.iter().map(|tool| tool.info.name.as_str());
        for declared in self.plugin.manifest.tools.keys().filter(|declared| !names().any(|name| name == *declared)) {
            let (plugin, advice) = (self.name(), did_you_mean(declared, names()));
            warnings.push(format!(
                "the entry {declared:?} under `tools` in the {PLUGIN_YAML} of {plugin} is left out: it has no such tool{advice}"
            ));
        }
        for (tool, reason) in listed.iter().filter_map(|tool| Some((&tool.info.name, tool.unusable.as_ref()?))) {
            warnings.push(format!("the function {tool:?} of the plugin {} is left out: {reason}", self.name()));
        }
        Ok(listed.into_iter().filter(|tool| tool.unusable.is_none()).map(|tool| self.declare(tool)).collect())
    }

    async fn call(&self, tool: &str, arguments: &Value, context: &CallContext) -> Result<ToolOutput, Failure> {
        let tool_context = ToolContext {
            files: context.files.clone(),
            paths: context.paths.clone(),
            programs: context.programs.clone(),
            notebooks: context.changes.clone(),
            guard: context.guard.clone(),
        };
        self.sandbox.call_tool(&self.plugin, &context.call, tool_context, tool, arguments).await
    }
}

impl PluginProvider {
    /// A third party's tool gets a prefix, so it can't take a name that rules give a meaning to.
    fn declare(&self, ListedTool { mut info, bad_schema, .. }: ListedTool) -> Declaration {
        let prefix = if self.plugin.is_builtin() { String::new() } else { gate::rule_text::tool_prefix(self.name()) };
        let for_gate = gate::Tool::named(&(prefix + &info.name));
        if for_gate.is_shell() {
            info.description += &self.installed;
        }
        Declaration {
            for_gate,
            behaviours: self.plugin.manifest.tools.get(&info.name).cloned().unwrap_or_default(),
            need: None,
            info,
            bad_schema,
        }
    }
}
