//! What executors for model APIs share: the tool loop, retries, and fitting the model's context.

mod asking;
mod incoming;
mod pictures;
mod server;
mod setback;
mod silent_cut;
mod window;

use openstation_sdk::executor::{self, PastTurn, Request};
use openstation_sdk::http::Response;
use openstation_sdk::{Error, Result, progress};
use serde_json::Value;

pub use incoming::Incoming;
pub use pictures::Attached;
use pictures::Pictures;
pub use server::{OPENAI_HOST, Server, Settings};
pub use setback::{Rejection, Setback};
use window::Window;

/// The placeholder result for a tool call that an earlier turn left unanswered.
pub const UNANSWERED: &str = "The turn ended before this call's result was known.";
/// The placeholder reply for an earlier turn that ended without one. Without it, the model would read a cancelled
/// request as part of the next message, and carry it out.
pub const CUT_SHORT: &str = "(This turn was cut short. I won't go on with it unless asked.)";

/// The conversation in one API's format. "This turn" is the person's latest message and everything after it.
pub trait Model {
    /// A whole reply, as the API gave it.
    type Message;
    /// The field of the request body that holds the list of messages.
    const MESSAGES: &str = "messages";

    /// Sets the earlier turns to send. It is called again whenever anything already sent has changed.
    fn recall(&mut self, history: &[PastTurn]);
    /// Builds the body of the next request.
    fn body(&self, max_tokens: Option<u32>) -> Value;
    /// Adds pictures to a request's `messages`. `pictures` has those of each of this turn's results, newest first.
    fn attach(messages: &mut Vec<Value>, pictures: &[Vec<&Attached>]);
    /// Puts a reply together, passing its text and its usage to `incoming` as they come.
    fn read(response: Response, incoming: &mut Incoming) -> Result<Self::Message, Setback>;
    fn add_reply(&mut self, message: Self::Message) -> Result<Reply, Setback>;
    fn add_result(&mut self, call: &ToolCall, text: &str, is_error: bool);
    /// Removes whatever the server objected to from later requests. Returns whether there was anything to remove.
    fn repair_request(&mut self, rejection: &Rejection) -> bool;
    /// The text of this turn's tool results, oldest first.
    fn results(&mut self) -> impl Iterator<Item = &mut Value>;
    /// Leaves this turn out of later requests.
    fn withdraw(&mut self);
    /// This turn so far, as an object that `recall` can read back.
    fn checkpoint(&self) -> Value;
}

pub enum Reply {
    /// The tool calls that the model asked for. If there are none, the turn is over.
    Calls(Vec<ToolCall>),
    /// The model wants to be asked again.
    Paused,
    /// The reply reached the output limit, so any call in it may be incomplete.
    CutShort,
}

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `None` if the model's arguments weren't a JSON object.
    pub arguments: Option<Value>,
}

/// Runs one turn: asks the model and runs its tool calls, until it gives a final reply or reaches the step limit.
pub fn run(request: &Request, server: &Server, mut model: impl Model) -> Result<()> {
    let mut window = Window::new(request, &server.settings);
    if let Some(tokens) = window.overfull_preamble() {
        progress(&format!(
            "the prompt and tools take about {tokens} tokens, so maxInputTokens leaves no room for history"
        ));
    }
    let mut pictures = Pictures::default();
    model.recall(&request.history);
    window.save(&model)?;

    for _ in 0..request.max_steps {
        let reply = asking::ask(server, &mut model, &mut window, &mut pictures);
        window.save(&model)?;
        let calls = match reply? {
            Reply::Calls(calls) if calls.is_empty() => return Ok(()),
            Reply::Calls(calls) => calls,
            Reply::Paused => continue,
            Reply::CutShort => {
                executor::say("\n\n(The reply reached the model's output limit and stops here.)");
                return Ok(());
            }
        };
        for mut call in calls {
            let outcome = match &mut call.arguments {
                Some(arguments) => {
                    model_text::drop_reasoning_from_arguments(arguments);
                    executor::call_tool_with_pictures(&call.name, arguments)
                }
                None => {
                    progress(&format!("the model's arguments for {} weren't a JSON object", call.name));
                    Err(Error::invalid("the arguments were not a JSON object; make the call again"))
                }
            };
            match outcome {
                Ok((output, shown)) => {
                    let text = if output.text.trim().is_empty() { "(no output)" } else { &output.text };
                    model.add_result(&call, text, false);
                    window.has_had_pictures |= pictures.add(&mut model, shown);
                }
                Err(error) => model.add_result(&call, &error.message, true),
            }
            window.save(&model)?;
        }
    }
    say_step_limit(request);
    Ok(())
}

/// Formats the person's message from an earlier turn that is replayed as plain text. The original `<context>` header
/// isn't stored, so this adds a placeholder. With no header, a line that the person typed could pass for the host's.
pub fn past_prompt(turn: &PastTurn) -> String {
    format!("<context>{{\"time\":\"earlier\"}}</context>\n{}", turn.prompt)
}

pub fn say_step_limit(request: &Request) {
    let steps = request.max_steps;
    executor::say(&format!("I stopped at this turn's step limit ({steps}). Say \"continue\" and I'll go on."));
}
