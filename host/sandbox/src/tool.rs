//! Lists and calls a tool plugin's tools, each time in a new instance.

use std::sync::Arc;

use anyhow::{Context, Result};
use errors::Failure;
use mcp::{ToolInfo, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bindings::tool::ToolPre;
use crate::bindings::types;
use crate::filesystem::Transaction;
use crate::guest::{Guest, Task};
use crate::limits::{MAX_OUTPUT_BYTES, exceeded};
use crate::{Call, Notebooks, Plugin, Programs, Sandbox, Schema};

const MAX_TOOLS: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub info: ToolInfo,
    /// Found once, since checking a schema takes longer than a whole warm start.
    pub bad_schema: Option<String>,
}

/// What a tool is handed for one call. It can use each part only as far as its authority goes.
#[derive(Clone)]
pub struct ToolContext {
    pub files: Arc<Transaction>,
    pub programs: Arc<Programs>,
    pub notebooks: Arc<dyn Notebooks>,
}

impl Sandbox {
    /// Comes from the cache when it can, so that a component is loaded only once it is called.
    pub async fn list_tools(self: &Arc<Self>, plugin: &Arc<Plugin>, call: &Arc<Call>) -> Result<Vec<Listed>> {
        let (code, cache) = (&plugin.code, self.cache.as_ref().ok());
        if let Some(tools) = cache.and_then(|cache| cache.tools(code)) {
            return Ok(tools);
        }
        let linked = self.load_as(plugin, call, ToolPre::new).await?;
        let mut store = Guest::store(self, plugin, call, Task::Catalogue)?;
        let list = async {
            let tools = linked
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
        let mut patterns = 0;
        let check = |info: ToolInfo| {
            let bad_schema = info
                .output_schema
                .iter()
                .chain([&info.input_schema])
                .find_map(|it| tokio::task::block_in_place(|| Schema::compile(it, &mut patterns)).err());
            Listed { info, bad_schema }
        };
        let tools: Vec<_> =
            listed.map_err(|error| store.data().explain(error))?.into_iter().map(Into::into).map(check).collect();
        cache.into_iter().for_each(|cache| cache.store_tools(code, &tools));
        Ok(tools)
    }

    /// Nothing reaches the disk here. What the tool writes is staged in `context.files`.
    pub async fn call_tool(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        context: ToolContext,
        tool: &str,
        arguments: &Value,
    ) -> Result<ToolOutput, Failure> {
        let linked = self.load_as(plugin, call, ToolPre::new).await?;
        let mut store = Guest::store(self, plugin, call, Task::Tool(context))?;
        let run = async {
            let instance = linked.instantiate_async(&mut store).await?;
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
        Ok(ToolOutput { structured, ..ToolOutput::from_text(output.text) })
    }
}
