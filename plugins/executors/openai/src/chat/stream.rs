//! Puts a streamed reply together, passing its text on as it comes.

use model_text::{merge, text_of};
use openstation_sdk::Result;
use openstation_sdk::http::Response;
use serde_json::{Map, Value, json};
use tool_loop::{Incoming, Rejection, Setback};

use crate::{SERVICE, ended_early, list, parse_event, string, usage};

#[derive(Default)]
pub struct Completion {
    /// Every field of the message except its tool calls.
    pub fields: Map<String, Value>,
    /// The tool calls. Each is a JSON object whose `function` is also an object.
    pub calls: Vec<Value>,
    pub finish_reason: String,
}

pub fn read(response: Response, incoming: &mut Incoming) -> Result<Completion, Setback> {
    let mut completion = Completion::default();
    completion.assemble(response, incoming)?;
    // `index` only numbers the streamed fragments, and isn't part of the message.
    for fields in completion.calls.iter_mut().filter_map(Value::as_object_mut).chain([&mut completion.fields]) {
        fields.remove("index");
    }
    Ok(completion)
}

impl Completion {
    fn assemble(&mut self, response: Response, incoming: &mut Incoming) -> Result<(), Setback> {
        // A JSON body with status 200 is either an error or a whole reply from a server that doesn't stream.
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

        // If the server sends reasoning in a separate field, the text can't start in the middle of reasoning.
        let is_reasoning_field = |(key, value): (&String, &Value)| key.starts_with("reasoning") && value != "";
        incoming.filter.may_lack_opening_tag = !self.fields.iter().any(is_reasoning_field);
        incoming.measure(delta);
        incoming.say(&(text_of(&delta["content"]) + string(&delta["refusal"])));

        if let Some(reason) = choice["finish_reason"].as_str() {
            self.finish_reason = reason.into();
        }
        Ok(())
    }

    /// Merges a fragment into its tool call. Some servers give every call the index 0, and some give no ids, so a new
    /// id or a second name also starts a new call.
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
