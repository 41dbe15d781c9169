//! Puts a streamed reply together, passing its text on as it comes.

use std::hash::{BuildHasher, RandomState};

use openstation_sdk::executor::{self, Usage};
use openstation_sdk::http::Response;
use openstation_sdk::{Error, Result};
use serde_json::{Map, Value};
use tool_loop::{Rejection, Setback, ToolCall};

use crate::SERVICE;

#[derive(Default)]
pub struct Completion {
    pub text: String,
    pub reasoning_content: String,
    pub reasoning_details: Vec<Value>,
    pub finish_reason: String,
    calls: Vec<PartialCall>,
    usage: Option<Usage>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

pub fn read(response: Response, model: &str) -> Result<Completion, Setback> {
    let mut completion = Completion::default();
    let ended = completion.assemble(response);
    if let Some(usage) = completion.usage {
        executor::report_usage(model, usage);
    }
    ended.map(|()| completion)
}

impl Completion {
    pub fn calls(&self) -> Vec<ToolCall> {
        let finish = |call: &PartialCall| ToolCall {
            // Mistral's templates take nine letters or digits and nothing else.
            id: match call.id.is_empty() {
                true => format!("{:09x}", RandomState::new().hash_one(0) >> 28),
                false => call.id.clone(),
            },
            name: call.name.clone(),
            arguments: match call.arguments.trim() {
                "" => Some(Map::new().into()),
                json => serde_json::from_str(json).ok().filter(Value::is_object),
            },
        };
        self.calls.iter().map(finish).collect()
    }

    fn assemble(&mut self, response: Response) -> Result<(), Setback> {
        // An error can come under status 200, and so can a whole reply from a server that doesn't stream.
        if response.header("content-type").is_some_and(|kind| kind.starts_with("application/json")) {
            return self.add(&response.text()?);
        }
        for data in response.events() {
            match data {
                Ok(data) if data.trim() == "[DONE]" => return Ok(()),
                Ok(data) => self.add(&data)?,
                Err(_) if !self.finish_reason.is_empty() => break,
                Err(error) => return Err(error.into()),
            }
        }
        match self.finish_reason.is_empty() {
            true => Err(Error::new("network", format!("the reply from {SERVICE} ended early")).into()),
            false => Ok(()),
        }
    }

    fn add(&mut self, chunk: &str) -> Result<(), Setback> {
        let chunk: Value = serde_json::from_str(chunk)
            .map_err(|error| Error::new("network", format!("{SERVICE} sent something that isn't JSON: {error}")))?;
        let choice = &chunk["choices"][0];
        if let Some(error) = [&chunk["error"], &choice["error"]].into_iter().find(|error| !error.is_null()) {
            let status = error["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
            return Err(Rejection::in_stream(status, error.clone()).setback(SERVICE));
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let text = delta["content"].as_str().or(delta["refusal"].as_str()).unwrap_or_default();
        executor::say(text);
        self.text += text;
        self.reasoning_content += string(&delta["reasoning_content"]);
        self.reasoning_details.extend(list(&delta["reasoning_details"]).cloned());
        list(&delta["tool_calls"]).for_each(|piece| self.add_to_call(piece));

        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish_reason = reason.into();
        }
        let usage = &chunk["usage"];
        if let Some(prompt) = usage["prompt_tokens"].as_u64() {
            let cache_read = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
            let output = usage["completion_tokens"].as_u64().unwrap_or(0);
            self.usage = Some(Usage { input: prompt.saturating_sub(cache_read), output, cache_read, cache_write: 0 });
        }
        Ok(())
    }

    /// Some servers number every call 0, and some give no ids, so a new id or a second name starts a call.
    fn add_to_call(&mut self, piece: &Value) {
        let (index, id, name) = (piece["index"].as_u64(), string(&piece["id"]), string(&piece["function"]["name"]));
        let continues = |call: &PartialCall| match id.is_empty() {
            true => name.is_empty() || call.name.is_empty(),
            false => call.id == id,
        };
        let open = self.calls.iter().rposition(|call| call.index == index).filter(|at| continues(&self.calls[*at]));
        let call = match open {
            Some(at) => &mut self.calls[at],
            None => self.calls.push_mut(PartialCall { index, id: id.into(), ..PartialCall::default() }),
        };
        if call.name.is_empty() {
            call.name = name.into();
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(fragment) => call.arguments += fragment,
            whole => call.arguments = whole.to_string(),
        }
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
