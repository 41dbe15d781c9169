//! OpenAI's `/responses`, as it is when nothing is stored. `peers/openai_sdk.rs` has the official SDK read it.

use serde_json::{Value, json};

use super::{Step, THOUGHT, list, pieces, unknown_key};
use crate::support::server::{Request, Response};

fn encrypted(reasoning_id: &Value) -> String {
    format!("encrypted {}", reasoning_id.as_str().unwrap_or_default())
}

pub fn reply(step: &Step, number: u32, tokens: usize) -> Response {
    stream(&items(step, number), tokens, "completed", json!({}))
}

pub fn items(step: &Step, number: u32) -> Vec<Value> {
    let id = json!(format!("rs_{number}"));
    let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
    let mut items =
        vec![json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": encrypted(&id)})];
    if !step.text.is_empty() {
        let content = json!([{"type": "output_text", "text": step.text, "annotations": [], "logprobs": []}]);
        let phase = if step.calls.is_empty() { "final_answer" } else { "commentary" };
        let id = format!("msg_{number}");
        items.push(json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "phase": phase, "content": content}));
    }
    items.extend(step.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let (id, call_id, arguments) = (format!("fc_{number}_{index}"), format!("call_{number}_{index}"), arguments.to_string());
        json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments, "status": "completed"})
    }));
    items
}

/// `ending` has more fields for the last event's response, such as its `error`.
pub fn stream(items: &[Value], tokens: usize, status: &str, ending: Value) -> Response {
    let mut response = json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "in_progress", "output": [],
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "error": null, "incomplete_details": null,
    });
    let mut events = vec![json!({"type": "response.created", "response": response})];
    for (index, item) in items.iter().enumerate() {
        let event = |kind: &str, mut fields: Value| {
            (fields["type"], fields["output_index"]) = (json!(format!("response.{kind}")), json!(index));
            fields
        };
        let deltas = |kind: &str, whole: &Value, place: Value| {
            let delta = |piece: String| {
                let mut fields = place.clone();
                (fields["item_id"], fields["delta"]) = (item["id"].clone(), piece.into());
                event(&format!("{kind}.delta"), fields)
            };
            Vec::from_iter(pieces(whole.as_str().unwrap()).into_iter().map(delta))
        };
        let mut begun = item.clone();
        let middle = match item["type"].as_str().unwrap() {
            "reasoning" => {
                (begun["summary"], begun["encrypted_content"]) = (json!([]), json!("unfinished"));
                deltas("reasoning_summary_text", &item["summary"][0]["text"], json!({"summary_index": 0}))
            }
            "message" => {
                begun["content"] = json!([]);
                let part = json!({"type": "output_text", "text": "", "annotations": []});
                let added =
                    event("content_part.added", json!({"item_id": item["id"], "content_index": 0, "part": part}));
                [
                    vec![added],
                    deltas("output_text", &item["content"][0]["text"], json!({"content_index": 0, "logprobs": []})),
                ]
                .concat()
            }
            _ => {
                begun["arguments"] = json!("");
                deltas("function_call_arguments", &item["arguments"], json!({}))
            }
        };
        events.push(event("output_item.added", json!({"item": begun})));
        events.extend(middle);
        events.push(event("output_item.done", json!({"item": item})));
    }
    response["usage"] = json!({
        "input_tokens": tokens, "input_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 3},
        "output_tokens": 7, "output_tokens_details": {"reasoning_tokens": 2}, "total_tokens": tokens + 7,
    });
    (response["status"], response["output"]) = (json!(status), json!(items));
    response.as_object_mut().unwrap().extend(ending.as_object().unwrap().clone());
    events.push(json!({"type": format!("response.{status}"), "response": response}));

    let spell = |(number, mut event): (usize, Value)| {
        event["sequence_number"] = number.into();
        format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
    };
    Response::new(200, String::from_iter(events.into_iter().enumerate().map(spell)))
        .with("content-type", "text/event-stream")
}

pub fn fault(request: &Request) -> Option<String> {
    let (body, input) = (&request.body, Vec::from_iter(list(&request.body["input"])));
    let reply_number = |item: &Value| Some(item["id"].as_str()?.split('_').nth(1)?.to_owned());
    let calls =
        |kind: &str| Vec::from_iter(input.iter().filter(|item| item["type"] == kind).map(|item| &item["call_id"]));
    let item_fault = |(index, item): (usize, &&Value)| {
        let has_reasoning = |number: String| input[..index].iter().any(|it| it["id"] == format!("rs_{number}"));
        match item["type"].as_str() {
            Some("reasoning") if item["encrypted_content"] != encrypted(&item["id"]) => {
                Some("its encrypted content is wrong")
            }
            Some("reasoning") if input.get(index + 1).and_then(|next| reply_number(next)) != reply_number(item) => {
                Some("it lacks its following item")
            }
            Some("message" | "function_call") if !reply_number(item).is_none_or(has_reasoning) => {
                Some("it lacks its reasoning")
            }
            _ => None,
        }
        .map(|fault| format!("{item}: {fault}"))
    };
    let rules = [
        (request.url == "/v1/responses", "there is no such route"),
        (body["store"] == false && body["stream"] == true, "it must be streamed, and not stored"),
        (list(&body["tools"]).all(|tool| tool["strict"] == false), "a strict tool must require every argument"),
        (calls("function_call") == calls("function_call_output"), "each call needs its output"),
    ];
    unknown_key(body, "model instructions input tools stream store include reasoning max_output_tokens")
        .or_else(|| rules.iter().find(|(holds, _)| !holds).map(|(_, rule)| rule.to_string()))
        .or_else(|| input.iter().enumerate().find_map(item_fault))
}
