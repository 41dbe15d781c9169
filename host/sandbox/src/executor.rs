//! Runs an executor plugin for one turn, and serves it the `turn` interface.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use errors::Failure;
use mcp::{ToolInfo, ToolOutput};
use record::state::Tokens;

use crate::bindings::executor::ExecutorPre;
use crate::bindings::{billing, pictures, turn, types};
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};
use crate::limits::exceeded;
use crate::{Call, Meter, Plugin, Request, Sandbox};

const MAX_CHECKPOINT_BYTES: usize = 16 << 20;

/// The callbacks for an executor. An error from any method but `call_tool` ends the turn.
#[async_trait]
pub trait TurnHost: Send + Sync {
    fn tools(&self) -> Vec<ToolInfo>;
    /// Returns a key that is different for every conversation in the workspace.
    fn conversation(&self) -> String;
    fn meter(&self) -> Arc<dyn Meter>;
    fn say(&self, text: &str) -> Result<()>;
    fn retract(&self);
    async fn call_tool(self: Arc<Self>, name: &str, arguments: &str) -> Result<ToolOutput, Failure>;
    fn checkpoint(&self, json: &str) -> Result<()>;
}

impl Sandbox {
    /// Runs one turn. Dropping the future cancels the turn, and any tool call in progress.
    pub async fn run_turn(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        turn: Arc<dyn TurnHost>,
        request: &Request,
    ) -> Result<(), Failure> {
        let linked = self.load_as(plugin, call, ExecutorPre::new).await?;
        let mut store = Guest::store(self, plugin, call, Task::Executor(turn))?;
        let run = async {
            let instance = linked.instantiate_async(&mut store).await?;
            instance.openstation_plugin_runner().call_run(&mut store, request).await
        };
        let ran = call.clock.limit(call.limits.turn_time(), "turnSeconds", run).await;
        Ok(ran.map_err(|error| store.data().explain(error))??)
    }
}

impl Guest {
    fn turn(&self) -> wasmtime::Result<&Arc<dyn TurnHost>> {
        match &self.task {
            Task::Executor(turn) => Ok(turn),
            _ => Err(wasmtime::format_err!("only an executor may use the `turn` interface")),
        }
    }
}

fn trap(error: anyhow::Error) -> wasmtime::Error {
    error.downcast::<Failure>().map_or_else(wasmtime::Error::from_anyhow, wasmtime::Error::new)
}

impl turn::Host for Guest {
    async fn say(&mut self, text: String) -> wasmtime::Result<()> {
        self.turn()?.say(&text).map_err(trap)
    }

    async fn retract(&mut self) -> wasmtime::Result<()> {
        self.turn().map(|turn| turn.retract())
    }

    async fn call_tool(&mut self, name: String, arguments: String) -> HostResult<types::ToolOutput> {
        let turn = self.turn()?.clone();
        Ok(turn.call_tool(&name, &arguments).await.map(Into::into).map_err(Into::into))
    }

    async fn call_tool_with_pictures(
        &mut self,
        name: String,
        arguments: String,
    ) -> HostResult<(types::ToolOutput, Vec<pictures::Picture>)> {
        let turn = self.turn()?.clone();
        Ok(turn.call_tool(&name, &arguments).await.map(crate::pictures::take_from).map_err(Into::into))
    }

    async fn report_usage(&mut self, usage: turn::Usage) -> wasmtime::Result<()> {
        let turn::Usage { mut model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens } = usage;
        model.truncate(model.floor_char_boundary(200));
        let tokens = Tokens { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens };
        self.turn()?.meter().report(&model, tokens).map_err(trap)
    }

    async fn checkpoint(&mut self, value: String) -> wasmtime::Result<()> {
        if value.len() > MAX_CHECKPOINT_BYTES {
            return Err(exceeded(format!("saved a checkpoint of more than {MAX_CHECKPOINT_BYTES} bytes")));
        }
        self.turn()?.checkpoint(&value).map_err(trap)
    }
}

impl billing::Host for Guest {
    fn report_cost(&mut self, usd: f64) -> wasmtime::Result<()> {
        self.turn().map(|turn| turn.meter().report_cost(usd))
    }

    fn mark_estimated(&mut self) -> wasmtime::Result<()> {
        self.turn().map(|turn| turn.meter().mark_estimated())
    }
}
