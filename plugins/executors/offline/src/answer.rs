//! Answers a question by searching the notebooks and listing the best matches.

use openstation_sdk::Result;
use openstation_sdk::executor::call_tool;
use serde_json::{Value, json};

const NOTES_SHOWN: usize = 3;

pub fn answer(question: &str) -> Result<String> {
    let found = call_tool("notebook_search", &json!({"query": question, "limit": NOTES_SHOWN}))?;
    let found = found.structured.unwrap_or_default();
    let mut hits: Vec<_> = list(&found["groups"]).flat_map(|group| list(&group["results"])).collect();
    if hits.is_empty() {
        return Ok("No note matches that. To file it instead, start with \"note:\".".into());
    }
    hits.sort_by_key(|hit| hit["rank"].as_u64());

    let mut reply = String::from("The closest notes:\n");
    for (number, hit) in (1..).zip(hits) {
        let [title, path, snippet] =
            ["title", "path", "snippet"].map(|key| unmarked(hit[key].as_str().unwrap_or_default()));
        reply += &format!("\n{number}. {title} ({path})\n   {snippet}");
    }
    Ok(reply)
}

/// Strips the `<note-…>` markers around a note's text, which are meant for a model.
fn unmarked(text: &str) -> &str {
    let inner = || Some(text.strip_prefix("<note-")?.split_once('>')?.1.rsplit_once("</note-")?.0);
    inner().unwrap_or(text)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
