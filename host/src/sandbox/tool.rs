//! Lists and calls a tool plugin's tools, each time in a new instance.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::bindings::tool::ToolPre;
use super::bindings::types;
use super::filesystem::{Staged, Transaction};
use super::guest::{Guest, Role};
use super::limits::{MAX_OUTPUT_BYTES, exceeded};
use super::{Call, Sandbox};
use crate::failure::Failure;
use crate::mcp::{ToolInfo, ToolOutput};
use crate::record::Generated;
use crate::workspace::View;

const MAX_TOOLS: usize = 256;

impl Sandbox {
    /// Comes from the cache when it can, so that a component is loaded only once it is called.
    pub async fn list_tools(self: &Arc<Self>, call: &Arc<Call>) -> Result<Vec<ToolInfo>> {
        let (code, cache) = (&call.plugin.code, self.cache.as_ref().ok());
        if let Some(tools) = cache.and_then(|cache| cache.tools(code)) {
            return Ok(tools);
        }
        let plugin = self.load_tool(call).await?;
        let mut store = Guest::store(self, call, Role::Catalogue);
        let list = async {
            let tools = plugin
                .instantiate_async(&mut store)
                .await?
                .openstation_plugin_tools()
                .call_list_tools(&mut store)
                .await?;
            let size = |tool: &types::ToolInfo| {
                tool.name.len()
                    + tool.description.len()
                    + tool.input_schema.len()
                    + tool.output_schema.as_ref().map_or(0, String::len)
            };
            if tools.len() > MAX_TOOLS || tools.iter().map(size).sum::<usize>() > MAX_OUTPUT_BYTES {
                return Err(exceeded(format!("listed over {MAX_TOOLS} tools or {MAX_OUTPUT_BYTES} bytes")));
            }
            Ok(tools)
        };
        let listed = call.clock.limit(call.limits.tool_time(), "toolSeconds", list).await;
        let tools: Vec<ToolInfo> =
            listed.map_err(|error| store.data().explain(error))?.into_iter().map(Into::into).collect();
        if let Some(cache) = cache {
            let _ = cache.store_tools(code, &tools);
        }
        Ok(tools)
    }

    /// Nothing is written here: what the tool wrote comes back staged, for the record to judge.
    pub async fn call_tool(
        self: &Arc<Self>,
        call: &Arc<Call>,
        view: View,
        generated: Generated,
        tool: &str,
        arguments: &Value,
    ) -> Result<(ToolOutput, Staged), Failure> {
        let plugin = self.load_tool(call).await?;
        let transaction = Arc::new(Transaction::new(view, generated));
        let mut store = Guest::store(self, call, Role::Tool(transaction.clone()));
        let run = async {
            let instance = plugin.instantiate_async(&mut store).await?;
            let result =
                instance.openstation_plugin_tools().call_call(&mut store, tool, &arguments.to_string()).await?;
            store.data().check_output()?;
            let size =
                |output: &types::ToolOutput| output.text.len().max(output.structured.as_ref().map_or(0, String::len));
            match result.as_ref().map_or(0, size) > MAX_OUTPUT_BYTES {
                true => Err(exceeded(format!("returned more than {MAX_OUTPUT_BYTES} bytes"))),
                false => Ok(result),
            }
        };
        let ran = call.clock.limit(call.limits.tool_time(), "toolSeconds", run).await;
        let output = ran.map_err(|error| store.data().explain(error))??;

        let structured = output.structured.map(|json| serde_json::from_str(&json).map(Value::Object)).transpose();
        let structured =
            structured.with_context(|| format!("{}'s structured result is not a JSON object", call.name))?;
        Ok((ToolOutput { text: output.text, structured }, transaction.finish()?))
    }

    async fn load_tool(self: &Arc<Self>, call: &Call) -> Result<ToolPre<Guest>> {
        let loaded = ToolPre::new(self.load(&call.plugin.code, &call.listener).await?).map_err(anyhow::Error::from);
        loaded.with_context(|| {
            format!("{} is not built for the `tool` world of openstation:plugin@1", call.plugin.name())
        })
    }
}
