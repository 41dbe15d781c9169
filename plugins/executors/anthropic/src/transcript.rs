//! Builds a list of messages that the API will accept, no matter how earlier turns ended.

use std::hash::{DefaultHasher, Hash, Hasher};

use openstation_sdk::executor::PastTurn;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, Clone)]
pub struct Message {
    role: String,
    content: Vec<Value>,
}

/// One turn, as checkpointed.
#[derive(Serialize, Deserialize)]
struct SavedTurn {
    /// A digest of everything sent before this turn. The signatures of thinking blocks cover that content, so the
    /// blocks are replayed only while the digest is unchanged.
    after: String,
    messages: Vec<Message>,
}

pub struct Transcript {
    earlier: Vec<Message>,
    current: SavedTurn,
}

impl Transcript {
    pub fn new(prompt: &str) -> Self {
        Self { earlier: Vec::new(), current: SavedTurn { after: String::new(), messages: vec![text("user", prompt)] } }
    }

    /// `preamble` is the part of the request that comes before the messages.
    pub fn recall(&mut self, preamble: &Value, history: &[PastTurn]) {
        let mut digest = DefaultHasher::new();
        preamble.to_string().hash(&mut digest);

        self.earlier.clear();
        for turn in history {
            let saved = turn.checkpoint.as_ref().and_then(|value| SavedTurn::deserialize(value).ok());
            // A turn's pictures aren't replayed, so the signatures that follow one would no longer match.
            let had_pictures = turn.checkpoint.as_ref().is_some_and(|saved| saved["hadPictures"] == true);
            let mut messages = match saved {
                Some(saved) if saved.after == digest.finish().to_string() && !had_pictures => saved.messages,
                Some(mut saved) => {
                    strip_thinking(&mut saved.messages);
                    saved.messages
                }
                None => vec![text("user", &tool_loop::past_prompt(turn)), text("assistant", &turn.reply)],
            };
            messages.retain(|message| !message.content.iter().all(is_blank));
            if messages.last().is_some_and(|last| last.role == "user") {
                messages.push(text("assistant", tool_loop::CUT_SHORT));
            }
            json!(messages).to_string().hash(&mut digest);
            self.earlier.append(&mut messages);
        }
        self.current.after = digest.finish().to_string();
        strip_thinking(&mut self.current.messages);
    }

    /// Leaves this turn out of later requests.
    pub fn withdraw(&mut self) {
        self.current.messages.clear();
    }

    pub fn push_reply(&mut self, content: Vec<Value>) {
        self.current.messages.push(Message { role: "assistant".into(), content });
    }

    pub fn push_result(&mut self, id: &str, text: &str, is_error: bool) {
        let content = vec![tool_result(&id.into(), text, is_error)];
        self.current.messages.push(Message { role: "user".into(), content });
    }

    pub fn results(&mut self) -> impl Iterator<Item = &mut Value> {
        let blocks = self.current.messages.iter_mut().flat_map(|message| &mut message.content);
        blocks.filter(|block| block["type"] == "tool_result").map(|block| &mut block["content"])
    }

    pub fn checkpoint(&self) -> Value {
        json!(self.current)
    }

    /// Removes all thinking blocks. Returns whether there were any.
    pub fn strip_thinking(&mut self) -> bool {
        strip_thinking(&mut self.earlier) | strip_thinking(&mut self.current.messages)
    }

    /// Returns the messages to send. This is the one place that applies the API's rules: no message is empty, roles
    /// alternate, and every tool call is answered at the start of the next message.
    pub fn messages(&self) -> Vec<Message> {
        let mut merged: Vec<Message> = Vec::new();
        for message in self.earlier.iter().chain(&self.current.messages) {
            let content: Vec<_> = message.content.iter().filter(|block| !is_blank(block)).cloned().collect();
            match merged.last_mut() {
                _ if content.is_empty() => {}
                Some(last) if last.role == message.role => last.content.extend(content),
                _ => merged.push(Message { role: message.role.clone(), content }),
            }
        }
        for next in 1..merged.len() {
            let is_answered =
                |call: &&Value| merged[next].content.iter().any(|block| block["tool_use_id"] == call["id"]);
            let missing: Vec<_> = tool_calls(&merged[next - 1].content)
                .filter(|call| !is_answered(call))
                .map(|call| tool_result(&call["id"], tool_loop::UNANSWERED, true))
                .collect();
            merged[next].content.splice(0..0, missing);
        }
        merged
    }
}

pub fn tool_calls(content: &[Value]) -> impl Iterator<Item = &Value> {
    content.iter().filter(|block| block["type"] == "tool_use")
}

fn tool_result(id: &Value, text: &str, is_error: bool) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error})
}

fn text(role: &str, text: &str) -> Message {
    Message { role: role.into(), content: vec![json!({"type": "text", "text": text})] }
}

fn is_blank(block: &Value) -> bool {
    block["type"] == "text" && block["text"].as_str().is_none_or(|text| text.trim().is_empty())
}

fn strip_thinking(messages: &mut [Message]) -> bool {
    let mut found = false;
    for message in messages {
        let before = message.content.len();
        message.content.retain(|block| block["type"] != "thinking" && block["type"] != "redacted_thinking");
        found |= message.content.len() < before;
    }
    found
}
