//! An executor turns a message into tool calls and a reply. Most ask a model which calls to make.

use openstation_sdk::executor::{Request, call_tool, say};
use openstation_sdk::{Result, export_executor};
use serde_json::{Value, json};

fn answer(request: Request) -> Result<()> {
    // The call passes the sender's gate, so the reply names nothing that they may not read.
    let found =
        call_tool("notebook_search", &json!({"query": request.prompt, "limit": 5}))?.structured.unwrap_or_default();
    let mut hits: Vec<_> = items(&found["groups"]).flat_map(|group| items(&group["results"])).collect();
    hits.sort_by_key(|hit| hit["rank"].as_u64());

    say(if hits.is_empty() { "No note matches that." } else { "These notes match:\n" });
    for path in hits.iter().filter_map(|hit| hit["path"].as_str()) {
        say(&format!("\n- `{path}`"));
    }
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

export_executor!(answer);
