//! The `/responses` API. The server is told to store nothing, so each request carries all the items so far, including
//! encrypted reasoning.

mod stream;
mod transcript;

use openstation_sdk::Result;
use openstation_sdk::executor::{PastTurn, Request};
use openstation_sdk::http::Response;
use serde_json::{Value, json};
use tool_loop::{Attached, Incoming, Model, Rejection, Reply, Setback, Settings, ToolCall};

use crate::{call, filtered, message, saved_turn, string};
use stream::Output;

pub struct Responses {
    settings: Settings,
    instructions: String,
    tools: Vec<Value>,
    earlier: Vec<Value>,
    current: Vec<Value>,
    asks_for_reasoning: bool,
}

impl Responses {
    pub fn new(request: &Request, settings: &Settings) -> Self {
        // Without `strict: false`, the API makes a tool strict, which forces the model to give every optional argument.
        let tools = request.tools.iter().map(|tool| {
            let (name, description) = (&tool.name, &tool.description);
            json!({"type": "function", "name": name, "description": description, "parameters": tool.input_schema, "strict": false})
        });
        Self {
            settings: settings.clone(),
            instructions: request.system.clone(),
            tools: tools.collect(),
            earlier: Vec::new(),
            current: vec![message("user", &request.with_header(&request.prompt))],
            asks_for_reasoning: true,
        }
    }
}

impl Model for Responses {
    type Message = Output;
    const MESSAGES: &str = "input";

    fn recall(&mut self, history: &[PastTurn]) {
        let server = self.settings.identity();
        self.earlier =
            history.iter().flat_map(|turn| transcript::close(saved_turn(turn, "items", Some(&server)))).collect();
    }

    fn body(&self, max_tokens: Option<u32>) -> Value {
        let mut body = json!({
            "model": self.settings.model,
            "instructions": self.instructions,
            "input": Vec::from_iter(self.earlier.iter().chain(&self.current)),
            "tools": self.tools,
            "stream": true,
            "store": false,
        });
        if self.asks_for_reasoning {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(limit) = max_tokens {
            body["max_output_tokens"] = limit.into();
        }
        if let Some(effort) = self.settings.effort() {
            body["reasoning"] = json!({"effort": effort});
        }
        body
    }

    fn attach(items: &mut Vec<Value>, pictures: &[Vec<&Attached>]) {
        let results = items.iter_mut().filter(|item| item["type"] == "function_call_output").rev();
        for (result, pictures) in results.zip(pictures).filter(|(_, pictures)| !pictures.is_empty()) {
            let image = |picture: &&Attached| json!({"type": "input_image", "image_url": picture.data_url()});
            let text = json!({"type": "input_text", "text": result["output"]});
            result["output"] = [text].into_iter().chain(pictures.iter().map(image)).collect();
        }
    }

    fn read(response: Response, incoming: &mut Incoming) -> Result<Output, Setback> {
        stream::read(response, incoming)
    }

    fn add_reply(&mut self, Output { mut items, cut_short_by }: Output) -> Result<Reply, Setback> {
        match cut_short_by.as_deref() {
            None => {}
            Some("content_filter") => {
                // If this turn stayed in the history, the filter would stop later turns too.
                self.withdraw();
                return Err(filtered().into());
            }
            Some(_) => {
                items.retain(|item| item["type"] == "message");
                self.current.extend(items.iter().map(transcript::as_plain_message));
                return Ok(Reply::CutShort);
            }
        }
        let read = |item: &mut Value| {
            let id = string(&item["call_id"]).to_owned();
            let call = call::read(&id, item);
            item["call_id"] = json!(call.id);
            call
        };
        let calls = items.iter_mut().filter(|item| item["type"] == "function_call").map(read).collect();
        self.current.append(&mut items);
        Ok(Reply::Calls(calls))
    }

    fn add_result(&mut self, call: &ToolCall, text: &str, is_error: bool) {
        self.current.push(transcript::result(&json!(call.id), &call::result_text(text, is_error)));
    }

    /// Drops reasoning, or stops asking for it. Reasoning is encrypted for one account, so it may be unreadable after
    /// the API key changes. Some models have no reasoning, and reject a request for it.
    fn repair_request(&mut self, rejection: &Rejection) -> bool {
        ["encrypted", "rs_"].iter().any(|word| rejection.objects_to(word))
            && (transcript::drop_reasoning(&mut self.earlier)
                || transcript::drop_reasoning(&mut self.current)
                || std::mem::take(&mut self.asks_for_reasoning))
    }

    fn results(&mut self) -> impl Iterator<Item = &mut Value> {
        self.current.iter_mut().filter(|item| item["type"] == "function_call_output").map(|item| &mut item["output"])
    }

    fn withdraw(&mut self) {
        self.current.clear();
    }

    fn checkpoint(&self) -> Value {
        json!({"items": self.current})
    }
}
