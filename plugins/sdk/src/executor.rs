//! Executors run a turn, from a person's message to the reply.
//!
//! ```ignore
//! use openstation_sdk::executor::{self, Request};
//!
//! fn echo(request: Request) -> openstation_sdk::Result<()> {
//!     executor::say(&request.prompt);
//!     Ok(())
//! }
//!
//! openstation_sdk::export_executor!(echo);
//! ```

use serde::Serialize;
use serde_json::Value;

use crate::bindings::cost::openstation::cost::billing;
use crate::bindings::executor::exports::openstation::plugin::runner;
use crate::bindings::executor::openstation::plugin::turn;
use crate::bindings::imports::types::{Failure, ToolOutput};
use crate::media::Picture;
use crate::{Error, Output, Result};

/// Everything a turn starts from.
#[non_exhaustive]
pub struct Request {
    /// The system prompt.
    pub system: String,
    /// Earlier turns, oldest first.
    pub history: Vec<PastTurn>,
    /// The person's message, verbatim and untrusted.
    pub prompt: String,
    /// The tools that the model may call.
    pub tools: Vec<Tool>,
    /// How many rounds of tool calls to make before ending with a plain reply.
    pub max_steps: u32,
    /// Facts about the workspace; `wit/executor.wit` lists the keys.
    pub context: Value,
}

impl Request {
    /// Prefixes a message for the model with the host's header line, which says who is speaking, where and when.
    pub fn with_header(&self, message: &str) -> String {
        match self.context["header"].as_str() {
            Some(header) => format!("{header}\n{message}"),
            None => message.into(),
        }
    }
}

/// An earlier turn of the conversation.
#[non_exhaustive]
pub struct PastTurn {
    /// What the person said.
    pub prompt: String,
    /// The reply that the person was shown.
    pub reply: String,
    /// That turn's last [`checkpoint`], if this executor ran it.
    pub checkpoint: Option<Value>,
}

/// A tool that the model may call.
#[non_exhaustive]
pub struct Tool {
    /// The name that [`call_tool`] takes.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// A JSON Schema for its arguments.
    pub input_schema: Value,
}

/// The tokens that one request to a model took.
#[derive(Debug, Default, Clone, Copy)]
pub struct Usage {
    /// Input that was neither read from a cache nor written to one.
    pub input: u64,
    /// Output, thinking included.
    pub output: u64,
    /// Input read from a cache.
    pub cache_read: u64,
    /// Input written to a cache.
    pub cache_write: u64,
}

/// Adds Markdown to the reply.
pub fn say(text: &str) {
    turn::say(text);
}

/// Takes back what was said since the last tool call.
pub fn retract() {
    turn::retract();
}

/// Calls a tool through the caller's gate. If the result has a picture, its text says that it can't be shown.
pub fn call_tool(name: &str, arguments: &Value) -> Result<Output> {
    parse_output(turn::call_tool(name, &arguments.to_string()).map_err(Error::from_failure)?)
}

/// Like [`call_tool`], for an executor that can show its model the result's pictures.
pub fn call_tool_with_pictures(name: &str, arguments: &Value) -> Result<(Output, Vec<Picture>)> {
    let (output, pictures) =
        turn::call_tool_with_pictures(name, &arguments.to_string()).map_err(Error::from_failure)?;
    Ok((parse_output(output)?, pictures))
}

fn parse_output(output: ToolOutput) -> Result<Output> {
    let structured = output.structured.map(|json| serde_json::from_str(&json)).transpose()?;
    Ok(Output { text: output.text, structured })
}

/// Reports what the service says a request cost, in US dollars. Call this before that request's [`report_usage`].
pub fn report_cost(usd: f64) {
    billing::report_cost(usd);
}

/// Reports the tokens that the last request used, for the event log and the budgets.
pub fn report_usage(model: &str, usage: Usage) {
    turn::report_usage(&turn::Usage {
        model: model.into(),
        input_tokens: usage.input,
        output_tokens: usage.output,
        cache_read_tokens: usage.cache_read,
        cache_write_tokens: usage.cache_write,
    });
}

/// Use this instead of [`report_usage`] when the service gave no final count. If `usage` has no input tokens, the host
/// estimates them.
pub fn report_estimate(model: &str, usage: Usage) {
    billing::mark_estimated();
    report_usage(model, usage);
}

/// Stores what a later turn needs from this one. It survives cancellation and crashes.
pub fn checkpoint(value: &impl Serialize) -> Result<()> {
    turn::checkpoint(&serde_json::to_string(value)?);
    Ok(())
}

/// The Claude Code CLI, sandboxed by the host. The plugin's grant must list `claude-code` under `uses`.
pub mod claude_code {
    use serde_json::Value;

    use crate::bindings::executor::openstation::plugin::claude_code as host;
    use crate::{Error, Result};

    /// A session of this conversation, under any name that the executor chooses.
    pub enum Session<'a> {
        /// Starts a session with this name.
        New(&'a str),
        /// Resumes the session with this name, or fails with `not_found`.
        Resumed(&'a str),
    }

    /// Starts the CLI and returns its `stream-json` events. The host runs the CLI's tool calls in the meantime.
    pub fn start(
        session: Session<'_>,
        model: Option<&str>,
        system: &str,
        prompt: &str,
    ) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
        let (Session::New(name) | Session::Resumed(name)) = session;
        let launch = host::Launch {
            system: system.into(),
            prompt: prompt.into(),
            model: model.map(Into::into),
            session: name.into(),
            resume: matches!(session, Session::Resumed(_)),
        };
        host::start(&launch).map_err(Error::from_failure)?;
        let events = std::iter::from_fn(|| host::next_event().map_err(Error::from_failure).transpose());
        Ok(events.map(|event| Ok(serde_json::from_str(&event?)?)))
    }
}

#[doc(hidden)]
pub fn run_turn(request: runner::Request, run: fn(Request) -> Result<()>) -> Result<(), Failure> {
    parse(request).and_then(run).map_err(Error::into_failure)
}

fn parse(request: runner::Request) -> Result<Request> {
    let history = request.history.into_iter().map(|turn| PastTurn {
        prompt: turn.prompt,
        reply: turn.reply,
        checkpoint: turn.checkpoint.and_then(|json| serde_json::from_str(&json).ok()),
    });
    let tools = request.tools.into_iter().map(|tool| {
        let input_schema = serde_json::from_str(&tool.input_schema)?;
        Ok(Tool { name: tool.name, description: tool.description, input_schema })
    });
    Ok(Request {
        system: request.system,
        history: history.collect(),
        prompt: request.prompt,
        tools: tools.collect::<Result<_>>()?,
        max_steps: request.max_steps,
        context: serde_json::from_str(&request.context)?,
    })
}

/// Exports a `fn(Request) -> Result<()>` as this plugin's executor.
#[macro_export]
macro_rules! export_executor {
    ($run:path) => {
        const _: () = {
            use sdk::executor::exports::openstation::plugin::runner;
            use $crate::__private as sdk;

            struct Plugin;

            impl runner::Guest for Plugin {
                fn run(request: runner::Request) -> ::std::result::Result<(), sdk::Failure> {
                    sdk::run_turn(request, $run)
                }
            }

    sdk::executor::__export_executor_world!(Plugin with_types_in sdk::executor);
        };
    };
}
