//! Gets one reply from the model, retrying after the failures that can be recovered from.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use openstation_sdk::executor;
use openstation_sdk::{Error, Result, progress};

use crate::pictures::Pictures;
use crate::window::Window;
use crate::{Incoming, Model, Rejection, Reply, Server, Setback, silent_cut};

const RETRIES: u32 = 3;
/// A longer `retry-after` is reported instead of waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The smallest limit on output tokens that every API accepts.
const SHORTEST_REPLY_TOKENS: u32 = 16;

/// Requests one reply. No tool runs until a whole reply has arrived, so a retry never repeats a tool call.
pub fn ask(server: &Server, model: &mut impl Model, window: &mut Window, pictures: &mut Pictures) -> Result<Reply> {
    window.fit(model);
    let (mut retries, mut has_shrunk) = (0, false);
    loop {
        let setback = match attempt(server, model, window, pictures) {
            Ok(reply) => {
                window.note_success();
                return Ok(reply);
            }
            Err(setback) => setback,
        };
        match setback {
            Setback::Repaired => {}
            Setback::TooLong(_) if window.shrink(model) => {
                if !has_shrunk {
                    has_shrunk = true;
                    progress("the request is too long for the model; trying it with less of the conversation");
                }
            }
            Setback::TooLong(_) if pictures.withdraw(model) => {}
            Setback::TooLong(error) => {
                let fix = "send a shorter message, offer fewer tools, or give the model a larger context";
                return Err(give_up_on_size(model, format!("{error}; {fix}")));
            }
            Setback::SilentlyCut(tokens) => {
                executor::retract();
                let problem = format!(
                    "{} read only {tokens} tokens of the request, and cut the rest without saying so; give the model \
                     a larger context (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768)",
                    server.name
                );
                if !window.forget_older_turns(model) && !pictures.withdraw(model) {
                    return Err(give_up_on_size(model, problem));
                }
                progress(&format!("{problem}; meanwhile, trying it with fewer earlier turns"));
            }
            Setback::Transient(error, asked) if retries < RETRIES && asked <= Some(LONGEST_WAIT) => {
                let wait = asked.unwrap_or_else(|| back_off(retries));
                progress(&format!("{error}; trying again in {:.1} s", wait.as_secs_f32()));
                std::thread::sleep(wait);
                retries += 1;
            }
            Setback::Transient(error, _) => {
                let fix = if error.code == "network" { "check the base URL and the server, or " } else { "" };
                return Err(Error::new(&error.code, format!("{error}; {fix}try again later")));
            }
            Setback::Final(error) => return Err(error),
        }
        executor::retract();
    }
}

fn attempt<M: Model>(
    server: &Server,
    model: &mut M,
    window: &mut Window,
    pictures: &mut Pictures,
) -> Result<Reply, Setback> {
    let response = server.post(pictures.body(model, server.settings.max_tokens.map(Into::into)))?;
    if response.status() != 200 {
        let rejection = Rejection::read(response);
        return Err(match rejection.setback(server.name) {
            _ if model.repair_request(&rejection) => Setback::Repaired,
            _ if pictures.withdraw_if_refused(model, &rejection) => Setback::Repaired,
            Setback::Final(error) if rejection.status == 404 => {
                Error::failed(format!("{error} ({})", server.advice_on_address())).into()
            }
            setback => setback,
        });
    }
    let is_web_page = response.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
    let mut incoming = Incoming::default();
    let message = M::read(response, &mut incoming);
    let tokens = incoming.finish(&server.settings.model, message.is_ok());
    let message = message.map_err(|setback| match is_web_page {
        true => {
            Error::failed(format!("{} answered with a web page ({})", server.name, server.advice_on_address())).into()
        }
        false => setback,
    })?;
    if let Some(tokens) = tokens.filter(|_| !server.settings.is_known_not_to_cut()) {
        window.check_count(model, tokens, |model| count_with_padding(server, model, pictures))?;
    }
    model.add_reply(message)
}

/// Repeats the request with padding, and returns the server's count of its input tokens. Any failure gives `None`
/// rather than an error, because an unconfirmed suspicion doesn't justify discarding a complete reply.
fn count_with_padding<M: Model>(server: &Server, model: &mut M, pictures: &Pictures) -> Option<u64> {
    let mut body = pictures.body(model, Some(SHORTEST_REPLY_TOKENS));
    silent_cut::pad(&mut body[M::MESSAGES]);
    let response = server.post(body).ok().filter(|response| response.status() == 200)?;
    let mut incoming = Incoming::silent();
    let is_whole = M::read(response, &mut incoming).is_ok();
    incoming.finish(&server.settings.model, is_whole)
}

fn give_up_on_size(model: &mut impl Model, message: String) -> Error {
    // If a message that can't fit stayed in the history, it would push out every turn before it.
    if model.results().next().is_none() {
        model.withdraw();
    }
    Error::failed(message)
}

/// Returns the wait before a retry. It starts at half a second and doubles each time. Up to a quarter is taken off at
/// random, so that clients don't all retry at once.
fn back_off(retries: u32) -> Duration {
    let jitter = RandomState::new().hash_one(retries) % 125;
    Duration::from_millis((500 - jitter) << retries)
}
