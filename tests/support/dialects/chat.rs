//! The services that speak `/chat/completions`, each with its own additions.

use serde_json::{Value, json};

use super::{Dialect, Step, THOUGHT, list, pieces, tokens_in, unknown_key};
use crate::support::openai;
use crate::support::server::{Request, Response};

/// A call's id says which reply it was in, so a request can be checked with nothing remembered.
fn thought_before(call_id: &str) -> String {
    format!("{THOUGHT} {}", &call_id[..8])
}

fn signed(thought: &str) -> Value {
    json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, "text": thought, "signature": "c2ln"})
}

pub fn reply(dialect: Dialect, step: &Step, number: u32, tokens: usize) -> Response {
    let id = |index: usize| format!("c{number:07}{index}");
    let thought = thought_before(&id(0));
    let think = |piece: String| match dialect {
        Dialect::DeepSeek => json!({"content": null, "reasoning_content": piece}),
        Dialect::Vllm | Dialect::Ollama => json!({"role": "assistant", "content": "", "reasoning": piece}),
        Dialect::Mistral => json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]}),
        Dialect::OpenRouter => {
            let detail = json!({"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, "text": piece});
            json!({"role": "assistant", "reasoning": piece, "reasoning_details": [detail]})
        }
        _ => json!({"role": "assistant", "content": "", "refusal": null}),
    };
    let mut deltas = Vec::from_iter(pieces(&thought).into_iter().map(think));
    let mut text = pieces(step.text);
    match dialect {
        Dialect::OpenRouter => deltas.push(json!({"reasoning": null, "reasoning_details": [signed("")]})),
        Dialect::LlamaCpp => text = pieces(&format!("<think>\n{thought}\n</think>\n\n{}", step.text)),
        // Its first words come in the same list as the end of its reasoning.
        Dialect::Mistral if !text.is_empty() => {
            let parts = deltas.last_mut().unwrap()["content"].as_array_mut().unwrap();
            parts.push(json!({"type": "text", "text": text.remove(0)}));
        }
        _ => {}
    }
    deltas.extend(text.into_iter().map(|piece| json!({"content": piece})));

    for (index, (name, arguments)) in step.calls.iter().enumerate() {
        let mut call = json!({"id": id(index), "type": "function", "function": {"name": name, "arguments": ""}});
        if dialect == Dialect::Gemini {
            call["function"]["arguments"] = arguments.to_string().into();
            call["extra_content"] = json!({"google": {"thought_signature": thought}});
            deltas.push(json!({"role": "assistant", "tool_calls": [call]}));
        } else {
            call["index"] = index.into();
            let rest = pieces(&arguments.to_string())
                .into_iter()
                .map(|piece| json!({"index": index, "function": {"arguments": piece}}));
            deltas.extend([call].into_iter().chain(rest).map(|piece| json!({"tool_calls": [piece]})));
        }
    }
    let finish_reason = if step.calls.is_empty() || dialect == Dialect::Gemini { "stop" } else { "tool_calls" };
    openai::stream_using(&deltas, finish_reason, json!({"prompt_tokens": tokens, "completion_tokens": 7}))
}

pub fn fault(dialect: Dialect, request: &Request) -> Option<String> {
    let messages = request.body["messages"].as_array().filter(|_| request.url == "/v1/chat/completions");
    let Some(messages) = messages else { return Some(format!("there is no {}", request.url)) };
    let own_fields = match dialect {
        Dialect::DeepSeek => "reasoning_content",
        Dialect::Vllm | Dialect::Ollama => "reasoning",
        Dialect::OpenRouter => "reasoning reasoning_details",
        _ => "",
    };
    let message_fault = |message: &Value| {
        let call_fault = |call: &Value| {
            let Some(id) = call["id"].as_str().filter(|id| id.len() == 9) else { return Some("a foreign id".into()) };
            let thought = thought_before(id);
            let is_whole = match dialect {
                Dialect::Gemini => call["extra_content"]["google"]["thought_signature"] == thought,
                Dialect::DeepSeek => message["reasoning_content"] == thought,
                Dialect::Vllm | Dialect::Ollama => message["reasoning"] == thought,
                Dialect::OpenRouter => message["reasoning_details"] == json!([signed(&thought)]),
                Dialect::Mistral => message["content"][0]["thinking"] == json!([{"type": "text", "text": thought}]),
                _ => true,
            };
            let known = if dialect == Dialect::Gemini { "id type function extra_content" } else { "id type function" };
            unknown_key(call, known).or((!is_whole).then(|| format!("the reasoning didn't come back in {message}")))
        };
        unknown_key(message, &format!("role content tool_calls tool_call_id {own_fields}"))
            .or_else(|| list(&message["tool_calls"]).find_map(call_fault))
    };
    unknown_key(&request.body, "model messages tools stream stream_options max_tokens reasoning_effort")
        .or_else(|| openai::fault(messages).map(Into::into))
        .or_else(|| messages.iter().find_map(message_fault))
}

/// As Ollama 0.24 was seen to do: the oldest messages after the system prompt go, and then what is left is cut to fit.
pub fn tokens_left_by_ollama(body: &Value, context: usize) -> usize {
    let mut body = body.clone();
    while tokens_in(&body) > context && list(&body["messages"]).count() > 2 {
        body["messages"].as_array_mut().unwrap().remove(1);
    }
    tokens_in(&body).min(context)
}
