//! Lists and calls a tool plugin's tools, each time in a new instance.

use std::sync::Arc;

use anyhow::{Context, Result};
use config::Behaviour;
use errors::Failure;
use gate::ToolKind;
use mcp::{Content, ToolInfo, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::block_in_place;

use crate::bindings::command_lines::Step;
use crate::bindings::shell::ShellPre;
use crate::bindings::tool::ToolPre;
use crate::bindings::types;
use crate::code::Runner;
use crate::filesystem::{Mounts, PathStyle, Transaction};
use crate::guest::{Guest, Task};
use crate::limits::{MAX_OUTPUT_BYTES, exceeded};
use crate::{Call, NotebookHost, Plugin, Programs, Sandbox, Schema, SendGuard, functions};

pub const MAX_TOOLS: usize = 256;
const MAX_PATH_BYTES: usize = 4096;

/// A tool as its plugin lists it.
#[derive(Serialize, Deserialize)]
pub struct ListedTool {
    pub info: ToolInfo,
    /// The reason that one of the tool's schemas can't be used. It is cached with the list, since checking a schema
    /// takes longer than a whole warm start.
    pub bad_schema: Option<String>,
    /// The reason that an exported function can't be a tool.
    pub unusable: Option<String>,
}

impl ListedTool {
    /// Checks the schemas of one plugin's tools, which share a limit on regular expressions.
    pub fn check_schemas(tools: impl Iterator<Item = ToolInfo>) -> Vec<Self> {
        let mut patterns = 0;
        block_in_place(|| tools.map(|info| Self::checked(info, &mut patterns)).collect())
    }

    pub(super) fn checked(info: ToolInfo, patterns: &mut usize) -> Self {
        let problem = |schema| Schema::compile(schema, patterns).err();
        let bad_schema = info.output_schema.iter().chain([&info.input_schema]).find_map(problem);
        Self { info, bad_schema, unusable: None }
    }
}

/// What a tool is given for one call. The tool can use each part only as far as its authority allows.
#[derive(Clone)]
pub struct ToolContext {
    pub files: Arc<Transaction>,
    /// The arguments that are paths. If this is unknown, any text may be one.
    pub paths: Option<Vec<String>>,
    pub programs: Arc<Programs>,
    pub notebooks: Arc<dyn NotebookHost>,
    pub guard: Arc<dyn SendGuard>,
}

impl Sandbox {
    /// Lists a plugin's tools. The list comes from the cache if possible, so that a component isn't loaded until it is
    /// called.
    pub async fn list_tools(self: &Arc<Self>, plugin: &Arc<Plugin>, call: &Arc<Call>) -> Result<Vec<ListedTool>> {
        let (code, cache) = (&plugin.code, self.cache.as_ref().ok());
        if let Some(tools) = code.known_tools().or_else(|| cache?.tools(code)) {
            return Ok(tools);
        }
        let tools = match code.runner {
            Runner::Functions => {
                let linked = self.load(code, &call.listener).await?;
                block_in_place(|| functions::list(linked.component(), &code.wasm()?))
                    .with_context(|| plugin.name().to_owned())?
            }
            _ => ListedTool::check_schemas(self.ask_for_tools(plugin, call).await?.into_iter().map(ToolInfo::from)),
        };
        if let Some(cache) = cache {
            cache.store_tools(code, &tools);
        }
        Ok(tools)
    }

    async fn ask_for_tools(self: &Arc<Self>, plugin: &Arc<Plugin>, call: &Arc<Call>) -> Result<Vec<types::ToolInfo>> {
        let linked = self.load_as(plugin, call, ToolPre::new).await?;
        let task = match self.python_files(plugin, call).await? {
            None => Task::Inspect,
            packages => {
                Task::ListPython(Mounts { packages, style: PathStyle::Relative(Vec::new()), ..self.empty_mounts()? })
            }
        };
        let mut store = Guest::store(self, plugin, call, task)?;
        let list = async {
            let instance = linked.instantiate_async(&mut store).await?;
            let tools = instance.openstation_plugin_tools().call_list_tools(&mut store).await?;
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
        Ok(listed.map_err(|error| store.data().explain(error))?)
    }

    /// Calls one tool. Its writes are staged in `context.files`, and nothing reaches the disk here.
    pub async fn call_tool(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        context: ToolContext,
        tool: &str,
        arguments: &Value,
    ) -> Result<ToolOutput, Failure> {
        let linked = self.load(&plugin.code, &call.listener).await?;
        let packages = self.python_files(plugin, call).await?;
        let mounts = Mounts { packages, ..self.mounts_for(plugin, &context, tool, arguments) };
        let mut store = Guest::store(self, plugin, call, Task::Tool(context, mounts))?;
        let run = async {
            let result = match plugin.code.runner {
                Runner::Functions => functions::call(&linked, &mut store, tool, arguments).await?,
                _ => {
                    let instance = ToolPre::new(linked)?.instantiate_async(&mut store).await?;
                    let tools = instance.openstation_plugin_tools();
                    tools.call_call(&mut store, tool, &arguments.to_string()).await?.map_err(Failure::from)
                }
            };
            store.data().check_output()?;
            let size =
                |output: &types::ToolOutput| output.text.len().max(output.structured.as_ref().map_or(0, String::len));
            if result.as_ref().map_or(0, size) > MAX_OUTPUT_BYTES {
                return Err(exceeded(format!("returned more than {MAX_OUTPUT_BYTES} bytes")));
            }
            Ok(result)
        };
        let ran = call.clock.limit(call.limits.tool_time(), "toolSeconds", run).await;
        let output = ran.map_err(|error| store.data().explain(error))??;

        let structured = match output.structured {
            Some(json) => {
                let object = serde_json::from_str::<serde_json::Map<String, Value>>(&json)
                    .with_context(|| format!("{}'s structured result is not a JSON object", call.name))?;
                Some(Value::Object(object))
            }
            None => None,
        };
        let content = [Content::Text(output.text)].into_iter().chain(store.into_data().pictures.drain(..)).collect();
        Ok(ToolOutput { content, structured })
    }

    /// Has a tool that runs command lines parse one. The inner error says why the line can't be parsed.
    pub async fn outline(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        line: &str,
    ) -> Result<Result<Vec<Step>, String>> {
        let linked = self.load_as(plugin, call, ShellPre::new).await?;
        let mut store = Guest::store(self, plugin, call, Task::Inspect)?;
        let describe = async {
            let instance = linked.instantiate_async(&mut store).await?;
            instance.openstation_plugin_command_lines().call_describe(&mut store, line).await
        };
        let described = call.clock.limit(call.limits.tool_time(), "toolSeconds", describe).await;
        Ok(described.map_err(|error| store.data().explain(error))?)
    }

    fn mounts_for(&self, plugin: &Plugin, context: &ToolContext, tool: &str, arguments: &Value) -> Mounts {
        let paths = context.paths.clone().unwrap_or_else(|| paths_among(arguments));
        let mut mounts = Mounts::new(&self.workspace, context.files.clone());
        // The tools that the gate's own rules govern already reach whatever the agent may.
        if context.files.view.tool.kind == ToolKind::Other {
            mounts.narrow_scratch(&plugin.authority, &paths);
        }
        if !plugin.manifest.tools.get(tool).is_some_and(|declared| declared.contains(&Behaviour::AbsolutePaths)) {
            mounts.style = PathStyle::Relative(paths);
        }
        mounts
    }
}

/// The strings in a call's arguments, at any depth, that are short enough to be paths.
fn paths_among(arguments: &Value) -> Vec<String> {
    match arguments {
        Value::String(text) if text.len() <= MAX_PATH_BYTES => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(paths_among).collect(),
        Value::Object(fields) => fields.values().flat_map(paths_among).collect(),
        _ => Vec::new(),
    }
}
