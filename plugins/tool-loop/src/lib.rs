//! What executors for model APIs share: the tool loop, retries, and fitting the model's context.

mod request;
mod window;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use openstation_sdk::executor::{self, PastTurn, Request};
use openstation_sdk::{Error, Result, progress};
use serde_json::Value;

pub use request::{Rejection, Setback, post};
use window::Window;

const RETRIES: u32 = 3;
/// A longer `retry-after` is reported instead of waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Stands for the result of a call that an earlier turn left unanswered.
pub const UNANSWERED: &str = "The turn ended before this call's result was known.";

/// One API's form of the conversation, from the person's message on.
pub trait Model {
    /// Sets the earlier turns to send. It is called again whenever anything already sent has changed.
    fn recall(&mut self, history: &[PastTurn]);
    /// Makes one request, says the reply's text as it comes, and adds the reply to this turn.
    fn ask(&mut self) -> Result<Reply, Setback>;
    fn add_result(&mut self, call: &ToolCall, text: &str, is_error: bool);
    /// The text of this turn's tool results, oldest first.
    fn results(&mut self) -> impl Iterator<Item = &mut Value>;
    /// Leaves this turn out of later requests.
    fn withdraw(&mut self);
    /// The base URL and the model's name.
    fn server(&self) -> String;
    /// This turn so far, as an object that `recall` can read back.
    fn checkpoint(&self) -> Value;
}

pub enum Reply {
    /// With no calls, the turn is over.
    Calls(Vec<ToolCall>),
    /// The model wants to be asked again.
    Paused,
    /// It reached the output limit, so any call in it may be incomplete.
    CutShort,
}

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `None` if they weren't a JSON object.
    pub arguments: Option<Value>,
}

/// Carries a turn to its end, sending at most about `input_tokens` in each request.
pub fn run(request: &Request, mut model: impl Model, input_tokens: u32) -> Result<()> {
    let mut window = Window::new(request, input_tokens, model.server());
    if let Some(tokens) = window.overfull_preamble() {
        progress(&format!(
            "the prompt and tools take about {tokens} tokens, so maxInputTokens leaves no room for history"
        ));
    }
    model.recall(&request.history);
    window.save(&model)?;

    for _ in 0..request.max_steps {
        let reply = ask(&mut model, &mut window);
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
        for call in calls {
            let outcome = match &call.arguments {
                Some(arguments) => executor::call_tool(&call.name, arguments),
                None => {
                    progress(&format!("the model's arguments for {} weren't a JSON object", call.name));
                    Err(Error::invalid("the arguments were not a JSON object; make the call again"))
                }
            };
            match outcome {
                Ok(output) if output.text.trim().is_empty() => model.add_result(&call, "(no output)", false),
                Ok(output) => model.add_result(&call, &output.text, false),
                Err(error) => model.add_result(&call, &error.message, true),
            }
            window.save(&model)?;
        }
    }
    say_step_limit(request);
    Ok(())
}

pub fn say_step_limit(request: &Request) {
    let steps = request.max_steps;
    executor::say(&format!("I stopped at this turn's step limit ({steps}). Say \"continue\" and I'll go on."));
}

/// No tool runs until a whole reply has arrived, so trying again never repeats one.
fn ask(model: &mut impl Model, window: &mut Window) -> Result<Reply> {
    window.fit(model);
    let (mut retries, mut has_shrunk) = (0, false);
    loop {
        match model.ask() {
            Ok(reply) => {
                window.note_success();
                return Ok(reply);
            }
            Err(Setback::Mended) => {}
            Err(Setback::TooLong(_)) if window.shrink(model) => {
                if !std::mem::replace(&mut has_shrunk, true) {
                    progress("the request is too long for the model; trying it with less of the conversation");
                }
            }
            Err(Setback::TooLong(error)) => {
                // Kept, a message that can't fit would push out every turn before it.
                if model.results().next().is_none() {
                    model.withdraw();
                }
                let fix = "send a shorter message, offer fewer tools, or give the model a larger context";
                return Err(Error::failed(format!("{error}; {fix}")));
            }
            Err(Setback::Passing(error, asked)) if retries < RETRIES && asked <= Some(LONGEST_WAIT) => {
                let wait = asked.unwrap_or_else(|| back_off(retries));
                progress(&format!("{error}; trying again in {:.1} s", wait.as_secs_f32()));
                std::thread::sleep(wait);
                retries += 1;
            }
            Err(Setback::Passing(error, _)) => {
                let fix = if error.code == "network" { "check the base URL and the server, or " } else { "" };
                return Err(Error::new(&error.code, format!("{error}; {fix}try again later")));
            }
            Err(Setback::Final(error)) => return Err(error),
        }
        executor::retract();
    }
}

/// Half a second, doubling, less up to a quarter so that clients don't return together.
fn back_off(retries: u32) -> Duration {
    let jitter = RandomState::new().hash_one(retries) % 125;
    Duration::from_millis((500 - jitter) << retries)
}
