//! The `tool` commands, which list an agent's tools or call one without a model.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use agent::{Agent, Backend, LiveConfig, Observer, Turn, Update};
use anyhow::Result;
use config::{CLI, ConfigError};
use errors::Failure;
use mcp::ToolOutput;
use notes::Freshness;
use parking_lot::Mutex;
use record::state::Event;
use serde_json::{Value, json};

use super::caller::{CallerArgs, RoleArg};
use super::terminal::Screen;
use super::{exit_code, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tools that the agent is offered
    List {
        #[command(flatten)]
        options: Options,
    },
    /// Call a tool as the agent would, and commit any notes that it changes
    Call {
        /// The tool's name, from `tool list`
        name: String,
        /// The arguments as a JSON object, or `-` to read them from standard input
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    role: RoleArg,

    #[command(flatten)]
    caller: CallerArgs,
}

pub async fn run(path: &Path, agent: Option<String>, command: Command) -> Result<ExitCode> {
    let (Command::List { options } | Command::Call { options, .. }) = &command;
    let report = Arc::new(Report::default());
    let observer: Arc<dyn Observer> = report.clone();
    let backend = Backend::open(path, Freshness::Scan)?;
    let live_config = LiveConfig::open(&backend, options.role.role.clone(), &observer).await?;
    let agent = live_config.admit(&options.caller.caller(CLI, agent))?;
    agent.warnings().for_each(terminal::warn);

    let Command::Call { name, arguments, .. } = &command else { return list(&agent, options.json) };
    call(&agent, name, parse_arguments(arguments)?, &report, options.json).await
}

/// Calls a tool, and prints its result or its error.
pub async fn call(
    agent: &Agent,
    name: &str,
    arguments: Value,
    report: &Arc<Report>,
    as_json: bool,
) -> Result<ExitCode> {
    let observer: Arc<dyn Observer> = report.clone();
    let turn = Turn::start(&agent.principal, None, &observer);
    turn.recover()?;
    let outcome = tokio::select! {
        outcome = turn.call_tool(name, arguments) => outcome,
        _ = tokio::signal::ctrl_c() => Err(Failure::failed("the call was cancelled")),
    };
    turn.finish();

    match (&outcome, as_json) {
        (Ok(output), false) => terminal::print(output.text().trim_end_matches('\n'))?,
        (Err(failure), false) => terminal::error(failure),
        (_, true) => {
            let events = std::mem::take(&mut *report.events.lock());
            let (result, error) = (outcome.as_ref().ok().map(ToolOutput::to_json), outcome.as_ref().err());
            terminal::print(json!({"ok": outcome.is_ok(), "result": result, "error": error, "events": events}))?;
        }
    }
    // A shell's result gives its refusals itself.
    if outcome.is_ok() && !agent.principal.tools.get(name).is_some_and(|tool| tool.is_shell()) {
        report.refusals.lock().iter().for_each(terminal::warn);
    }
    Ok(exit_code(outcome.is_ok()))
}

pub fn parse_arguments(arguments: &str) -> Result<Value> {
    let text = if arguments == "-" { std::io::read_to_string(std::io::stdin())? } else { arguments.into() };
    let problem = |cause| {
        ConfigError::new(format!(
            "the arguments must be a JSON object, such as '{{\"file_path\": \"okf/index.md\"}}': {cause}"
        ))
    };
    Ok(Value::Object(serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(problem)?))
}

fn list(agent: &Agent, as_json: bool) -> Result<ExitCode> {
    let tools: Vec<_> = agent.principal.offered_tools().map(|tool| &tool.info).collect();
    if as_json {
        terminal::print(json!(tools))?;
        return Ok(ExitCode::SUCCESS);
    }
    let width = tools.iter().map(|tool| tool.name.len()).max().unwrap_or(0);
    for tool in tools {
        terminal::print(format!("{:width$}  {}", tool.name, tool.description.lines().next().unwrap_or_default()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Shows the events of a call and collects them for `--json`. It holds back those that the call's own result or error
/// would repeat.
#[derive(Default)]
pub struct Report {
    screen: Screen,
    events: Mutex<Vec<Value>>,
    refusals: Mutex<Vec<String>>,
}

impl Observer for Report {
    fn show(&self, update: Update<'_>) {
        match update {
            Update::Event(Event::ToolCall { .. } | Event::ToolFailed { .. }) => {}
            Update::Event(event) => {
                self.events.lock().push(json!(event));
                match event {
                    Event::Refusal { .. } => self.refusals.lock().push(super::describe::describe(event)),
                    _ => self.screen.show(update),
                }
            }
            update => self.screen.show(update),
        }
    }
}
