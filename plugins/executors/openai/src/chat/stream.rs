//! Puts a streamed reply together, passing its text on as it comes.

use model_text::{merge, text_of};
use openstation_sdk::Result;
use openstation_sdk::http::Response;
use serde_json::{Map, Value, json};
use tool_loop::{Incoming, Rejection, Setback};

use crate::{SERVICE, ended_early, list, parse_event, string, usage};

#[derive(Default)]
pub struct Completion {
    /// All of the message but its calls.
    pub fields: Map<String, Value>,
    /// Each is an object, and so is its `function`.
    pub calls: Vec<Value>,
    pub finish_reason: String,
}

pub fn read(response: Response, incoming: &mut Incoming) -> Result<Completion, Setback> {
    let mut completion = Completion::default();
    completion.assemble(response, incoming)?;
    // These numbered the fragments, and are no part of a message.
    for fields in completion.calls.iter_mut().filter_map(Value::as_object_mut).chain([&mut completion.fields]) {
        fields.remove("index");
    }
    Ok(completion)
}

impl Completion {
    fn assemble(&mut self, response: Response, incoming: &mut Incoming) -> Result<(), Setback> {
        // An error can come under status 200, and so can a whole reply from a server that doesn't stream.
        if response.header("content-type").is_some_and(|kind| kind.starts_with("application/json")) {
            return self.add(&response.text()?, incoming);
        }
        for data in response.events() {
            match data {
                Ok(data) if data.trim() == "[DONE]" => return Ok(()),
                Ok(data) => self.add(&data, incoming)?,
                Err(_) if !self.finish_reason.is_empty() => break,
                Err(error) => return Err(error.into()),
            }
        }
        if self.finish_reason.is_empty() { Err(ended_early().into()) } else { Ok(()) }
    }

    fn add(&mut self, chunk: &str, incoming: &mut Incoming) -> Result<(), Setback> {
        let chunk = parse_event(chunk)?;
        usage::read(&chunk["usage"], ["prompt_tokens", "completion_tokens"], incoming);
        let choice = &chunk["choices"][0];
        let errors = [&chunk["error"], &choice["error"], &chunk[0]["error"]];
        if let Some(error) = errors.into_iter().find(|error| !error.is_null()) {
            return Err(Rejection::in_stream(error).setback(SERVICE));
        }
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        list(&delta["tool_calls"]).for_each(|piece| self.add_to_call(piece));
        let mut others = delta.as_object().cloned().unwrap_or_default();
        others.remove("tool_calls");
        merge(&mut self.fields, &others);

        // A server that sends reasoning apart has left none in the text.
        let is_parsed = |(key, value): (&String, &Value)| key.starts_with("reasoning") && value != "";
        incoming.filter.may_lack_opening_tag = !self.fields.iter().any(is_parsed);
        incoming.measure(delta);
        incoming.say(&(text_of(&delta["content"]) + string(&delta["refusal"])));

        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish_reason = reason.into();
        }
        Ok(())
    }

    /// Some servers number every call 0, and some give no ids, so a new id or a second name starts a call.
    fn add_to_call(&mut self, piece: &Value) {
        let name = |call: &Value| string(&call["function"]["name"]).to_owned();
        let continues = |call: &&mut Value| match string(&piece["id"]) {
            "" => name(piece).is_empty() || name(call).is_empty(),
            id => call["id"] == id,
        };
        let call = match self.calls.iter_mut().rfind(|call| call["index"] == piece["index"]).filter(continues) {
            Some(call) => call,
            None => self.calls.push_mut(json!({})),
        };
        if let (Value::Object(call), Value::Object(piece)) = (&mut *call, piece) {
            merge(call, piece);
        }
        if !call["function"].is_object() {
            call["function"] = json!({});
        }
    }
}
