//! The `/chat/completions` API. Later requests include each reply with every field that it arrived with. That is enough
//! to support most servers' own reasoning formats.

mod stream;
mod transcript;

use openstation_sdk::Result;
use openstation_sdk::executor::{PastTurn, Request};
use openstation_sdk::http::Response;
use serde_json::{Value, json};
use tool_loop::{Attached, Incoming, Model, Rejection, Reply, Setback, Settings, ToolCall};

use crate::{call, filtered, is_openai, message, saved_turn, string};
use stream::Completion;

pub struct Chat {
    settings: Settings,
    system: Value,
    tools: Vec<Value>,
    earlier: Vec<Value>,
    /// The earlier turns as plain text, for a server that rejects them in their original form.
    earlier_as_text: Vec<Value>,
    current: Vec<Value>,
    /// Fields that the server has refused in this turn.
    refused: Vec<String>,
}

impl Chat {
    pub fn new(request: &Request, settings: &Settings) -> Self {
        let tools = request.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
            json!({"type": "function", "function": function})
        });
        Self {
            settings: settings.clone(),
            system: message("system", &request.system),
            tools: tools.collect(),
            earlier: Vec::new(),
            earlier_as_text: Vec::new(),
            current: vec![message("user", &request.with_header(&request.prompt))],
            refused: Vec::new(),
        }
    }
}

impl Model for Chat {
    type Message = Completion;

    fn recall(&mut self, history: &[PastTurn]) {
        let replay =
            |server| history.iter().flat_map(move |turn| transcript::close(saved_turn(turn, "messages", server)));
        let server = self.settings.identity();
        self.earlier = replay(Some(&server)).collect();
        self.earlier_as_text = replay(None).collect();
    }

    fn body(&self, max_tokens: Option<u32>) -> Value {
        let all = [&self.system].into_iter().chain(&self.earlier).chain(&self.current);
        let messages: Vec<_> = all.map(|message| transcript::without(message, &self.refused)).collect();
        let mut body = json!({"model": self.settings.model, "messages": messages, "stream": true});
        if !self.refused.iter().any(|field| field == "stream_options") {
            body["stream_options"] = json!({"include_usage": true});
        }
        // OpenAI refuses an empty list.
        if !self.tools.is_empty() {
            body["tools"] = json!(self.tools);
        }
        // OpenAI's reasoning models reject `max_tokens`, but it is the only name that Ollama reads.
        if let Some(limit) = max_tokens {
            body[if is_openai(&self.settings) { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
        }
        if let Some(effort) = self.settings.effort() {
            body["reasoning_effort"] = effort.into();
        }
        body
    }

    /// Only a user's message can hold a picture, and it can't come between the results of one reply's calls.
    fn attach(messages: &mut Vec<Value>, pictures: &[Vec<&Attached>]) {
        let is_result = |message: &Value| message["role"] == "tool";
        let results = Vec::from_iter((0..messages.len()).rev().filter(|at| is_result(&messages[*at])));
        for (at, pictures) in results.into_iter().zip(pictures).filter(|(_, pictures)| !pictures.is_empty()) {
            let id = string(&messages[at]["tool_call_id"]);
            let label =
                json!({"type": "text", "text": format!("The result of the call {id}. The person didn't send this.")});
            let image = |picture: &&Attached| json!({"type": "image_url", "image_url": {"url": picture.data_url()}});
            let content = Vec::from_iter([label].into_iter().chain(pictures.iter().map(image)));
            let end = at + messages[at..].iter().take_while(|message| is_result(message)).count();
            // Strict chat templates want the assistant between a result and the user, and the roles to alternate.
            let lead_in = message("assistant", "(The picture follows.)");
            if messages.get(end) == Some(&lead_in)
                && let Some(Value::Array(later)) = messages.get_mut(end + 1).map(|next| &mut next["content"])
            {
                later.splice(0..0, content);
            } else {
                messages.splice(end..end, [lead_in, json!({"role": "user", "content": content})]);
            }
        }
    }

    fn read(response: Response, incoming: &mut Incoming) -> Result<Completion, Setback> {
        stream::read(response, incoming)
    }

    fn add_reply(&mut self, Completion { fields, mut calls, finish_reason }: Completion) -> Result<Reply, Setback> {
        if finish_reason == "content_filter" {
            // If this turn stayed in the history, the filter would stop later turns too.
            self.withdraw();
            return Err(filtered().into());
        }
        // Some servers say `stop` even when they call a tool.
        let reply = if finish_reason == "length" {
            calls.clear();
            Reply::CutShort
        } else {
            let read = |sent: &mut Value| {
                let id = string(&sent["id"]).to_owned();
                let call = call::read(&id, &mut sent["function"]);
                (sent["id"], sent["type"]) = (json!(call.id), json!("function"));
                call
            };
            Reply::Calls(calls.iter_mut().map(read).collect())
        };
        self.current.push(transcript::assistant(fields, calls));
        Ok(reply)
    }

    fn add_result(&mut self, call: &ToolCall, text: &str, is_error: bool) {
        self.current.push(transcript::result(&json!(call.id), &call::result_text(text, is_error)));
    }

    /// Some servers reject fields that they sent themselves, and any server may reject reasoning from earlier turns.
    fn repair_request(&mut self, rejection: &Rejection) -> bool {
        let is_about_reasoning = ["reasoning", "signature", "thinking"].iter().any(|word| rejection.objects_to(word));
        if is_about_reasoning && self.earlier != self.earlier_as_text {
            self.earlier = self.earlier_as_text.clone();
            return true;
        }
        let extra = self.earlier.iter().chain(&self.current).flat_map(transcript::extra_fields);
        let is_named = |field: &String| !self.refused.contains(field) && rejection.objects_to(field);
        let named = extra.chain(["stream_options"]).map(String::from).find(is_named);
        let Some(field) = named else { return false };
        self.refused.push(field);
        true
    }

    fn results(&mut self) -> impl Iterator<Item = &mut Value> {
        self.current.iter_mut().filter(|message| message["role"] == "tool").map(|message| &mut message["content"])
    }

    fn withdraw(&mut self) {
        self.current.clear();
    }

    fn checkpoint(&self) -> Value {
        json!({"messages": self.current})
    }
}
