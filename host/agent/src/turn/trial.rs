//! Runs a small turn to test whether an agent's model answers and can use a tool. It sends nothing from the workspace.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use errors::Failure;
use mcp::{ToolInfo, ToolOutput};
use record::state::{EntryId, Tokens};
use sandbox::{self, Call, Request};
use serde_json::json;

use crate::turn::meter::Meter;
use crate::{Agent, Executor, Turn};

const TOOL: &str = "check_connection";
/// A local server may have to load the model first.
const TIMEOUT: Duration = Duration::from_secs(180);

struct Trial {
    meter: Arc<dyn sandbox::Meter>,
    id: String,
    was_called: AtomicBool,
}

impl Turn {
    /// Returns whether the model called the test tool. The tool's result is sent back to the model too, because many
    /// servers fail at that step.
    pub async fn try_model(self: &Arc<Self>, agent: &Agent, executor: &Executor) -> Result<bool, Failure> {
        let meter = Meter::new(self, agent, executor);
        let outcome = self.run_trial(agent, executor, meter.clone()).await;
        meter.close(outcome.is_ok()).and(outcome)
    }

    /// Checks the executor's settings by running it up to its first request, which isn't sent. Only the executor knows
    /// which settings are valid.
    pub async fn try_settings(self: &Arc<Self>, agent: &Agent, executor: &Executor) -> Result<(), Failure> {
        match self.run_trial(agent, executor, Arc::new(NoRequests)).await {
            Err(failure) if failure.code == "invalid" => Err(failure),
            _ => Ok(()),
        }
    }

    async fn run_trial(
        self: &Arc<Self>,
        agent: &Agent,
        executor: &Executor,
        meter: Arc<dyn sandbox::Meter>,
    ) -> Result<bool, Failure> {
        let trial = Arc::new(Trial { meter, id: self.id.clone(), was_called: AtomicBool::new(false) });
        let request = Request {
            system: "This is a test of the connection.".into(),
            history: Vec::new(),
            prompt: format!("Call the tool {TOOL} once, and then answer in one word."),
            tools: sandbox::TurnHost::tools(&*trial).iter().map(Into::into).collect(),
            max_steps: 2,
            context: json!({"agent": &*agent.name, "notebooks": [], "commands": []}).to_string(),
        };
        let (plugin, mut limits) = (&executor.plugin, agent.manifest().limits);
        limits.steps = request.max_steps.try_into().unwrap_or(limits.steps);
        let call = Call::new(plugin.name(), &agent.placement.gate.name, limits, self.clone());
        let ran =
            tokio::time::timeout(TIMEOUT, self.backend.sandbox.run_turn(plugin, &call, trial.clone(), &request)).await;
        ran.map_err(|_| Failure::failed(format!("it hadn't answered after {} s", TIMEOUT.as_secs())))??;
        Ok(trial.was_called.load(Ordering::Relaxed))
    }
}

#[async_trait]
impl sandbox::TurnHost for Trial {
    fn tools(&self) -> Vec<ToolInfo> {
        vec![ToolInfo {
            name: TOOL.into(),
            description: "Checks the connection.".into(),
            input_schema: json!({"type": "object", "properties": {}}),
            output_schema: None,
            annotations: Default::default(),
        }]
    }

    fn conversation(&self) -> String {
        format!("trial {}", self.id)
    }

    fn meter(&self) -> Arc<dyn sandbox::Meter> {
        self.meter.clone()
    }

    fn say(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn retract(&self) {}

    async fn call_tool(self: Arc<Self>, name: &str, _: &str) -> Result<ToolOutput, Failure> {
        if name != TOOL {
            return Err(Failure::unknown_tool(format!("the only tool is {TOOL}")));
        }
        self.was_called.store(true, Ordering::Relaxed);
        Ok(ToolOutput::from_text("The connection works."))
    }

    fn checkpoint(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

/// A meter that refuses every request.
struct NoRequests;

#[async_trait]
impl sandbox::Meter for NoRequests {
    async fn check(&self) -> Result<(), Failure> {
        Err(Failure::forbidden("only the settings are being checked"))
    }

    async fn begin(&self, _: usize) -> Result<EntryId, Failure> {
        Err(Failure::forbidden("only the settings are being checked"))
    }

    fn cancel(&self, _: EntryId) {}

    fn observe(&self, _: &str, _: Tokens) -> Result<()> {
        Ok(())
    }

    fn report_cost(&self, _: f64) {}

    fn mark_estimated(&self) {}

    fn report(&self, _: &str, _: Tokens) -> Result<()> {
        Ok(())
    }
}
