//! Joins the fragments of a streamed message into what an unstreamed reply would have held, including unknown fields.

use serde_json::{Map, Value, json};

/// Fields that servers repeat whole in each fragment. Other strings arrive in pieces, which must be joined.
const LABELS: [&str; 6] = ["role", "type", "id", "name", "format", "channel"];
/// A list entry that has one of these fields may be continued by the next entry.
const RUNNING_TEXT: [&str; 3] = ["text", "summary", "thinking"];

pub fn merge(whole: &mut Map<String, Value>, fragment: &Map<String, Value>) {
    for (key, more) in fragment.iter().filter(|(_, more)| !more.is_null()) {
        match (whole.entry(key).or_insert(Value::Null), more) {
            (so_far, Value::String(more)) if more.is_empty() && !so_far.is_null() => {}
            (Value::String(so_far), Value::String(more)) if !is_label(key) => *so_far += more,
            (Value::Object(so_far), Value::Object(more)) => merge(so_far, more),
            // Content may change between a string and a list of parts in the middle of a reply.
            (so_far, Value::Array(_)) | (so_far @ Value::Array(_), Value::String(_)) => {
                let mut entries = into_parts(so_far.take());
                for entry in into_parts(more.clone()) {
                    add_entry(&mut entries, entry);
                }
                *so_far = entries.into();
            }
            (so_far, more) => *so_far = more.clone(),
        }
    }
}

/// What a person should see of a message's `content`, which is a string or a list of parts.
pub fn text_of(content: &Value) -> String {
    let is_visible = |part: &&Value| ["text", "output_text", "refusal"].iter().any(|kind| part["type"] == *kind);
    let parts = content.as_array().into_iter().flatten().filter(is_visible);
    let texts = parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
    content.as_str().into_iter().chain(texts).collect()
}

/// How much the model wrote in a fragment, reasoning and arguments included.
pub fn generated_bytes(fragment: &Value) -> usize {
    match fragment {
        Value::String(text) => text.len(),
        Value::Array(entries) => entries.iter().map(generated_bytes).sum(),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| !is_label(key)).map(|(_, it)| generated_bytes(it)).sum()
        }
        _ => 0,
    }
}

fn is_label(key: &str) -> bool {
    LABELS.contains(&key) || key.ends_with("signature")
}

fn into_parts(value: Value) -> Vec<Value> {
    match value {
        Value::Array(parts) => parts,
        Value::String(text) if !text.is_empty() => vec![json!({"type": "text", "text": text})],
        _ => Vec::new(),
    }
}

fn add_entry(entries: &mut Vec<Value>, entry: Value) {
    // Entries with an `index` may be interleaved. An entry without one can continue only the last entry.
    let is_same_slot = |other: &&mut Value| other["index"] == entry["index"] && other["type"] == entry["type"];
    let look_back = if entry["index"].is_null() { 1 } else { usize::MAX };
    let open = entries.iter_mut().rev().take(look_back).find(is_same_slot).filter(|open| continues(open, &entry));
    match (open, &entry) {
        (Some(Value::Object(open)), Value::Object(more)) => merge(open, more),
        _ => entries.push(entry),
    }
}

fn continues(open: &Value, entry: &Value) -> bool {
    let has = |value: &Value, key: &str| !value[key].is_null() && value[key] != "";
    let has_text = |value: &Value| RUNNING_TEXT.iter().any(|key| has(value, key));
    let has_different_id = has(open, "id") && has(entry, "id") && open["id"] != entry["id"];
    // A signature ends its block, and encrypted data is never split across fragments.
    let is_closed = (has(open, "signature") && has_text(entry)) || has(open, "data");
    !has_different_id && !is_closed && (has(entry, "index") || RUNNING_TEXT.iter().any(|key| !open[key].is_null()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(fragments: Value) -> Value {
        let mut whole = Map::new();
        fragments.as_array().unwrap().iter().for_each(|fragment| merge(&mut whole, fragment.as_object().unwrap()));
        whole.into()
    }

    #[test]
    fn text_is_joined_and_labels_are_not() {
        let fragments = json!([
            {"role": "assistant", "content": null, "reasoning_content": "", "x": {"n": 1, "a_signature": "s"}},
            {"role": "assistant", "content": "a", "novel": "b", "x": {"n": 2, "a_signature": "s"}},
            {"role": "", "content": "c", "novel": "d", "reasoning_content": null},
        ]);
        let expected = json!({
            "role": "assistant", "content": "ac", "reasoning_content": "", "novel": "bd", "x": {"n": 2, "a_signature": "s"},
        });
        assert_eq!(merged(fragments), expected);
    }

    #[test]
    fn content_may_change_between_a_string_and_parts() {
        let thinking = |text| json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
        let whole = merged(json!([
            {"content": ""},
            {"content": [thinking("Hm")]},
            {"content": [thinking("m."), {"type": "text", "text": "Do not "}]},
            {"content": "deploy on Fridays."},
        ]));
        assert_eq!(whole["content"], json!([thinking("Hmm."), {"type": "text", "text": "Do not deploy on Fridays."}]));
        assert_eq!(text_of(&whole["content"]), "Do not deploy on Fridays.");
    }

    #[test]
    fn signed_and_encrypted_blocks_stay_whole_and_apart() {
        let text = |index, text, signature| json!({"type": "t", "format": "f", "index": index, "text": text, "signature": signature});
        let data = |data| json!({"type": "e", "index": 0, "data": data});
        let pieces = [
            text(0, "a", ""),
            text(1, "x", ""),
            text(0, "b", ""),
            text(0, "", "S"),
            text(0, "c", "T"),
            data("D"),
            data("E"),
        ];
        let whole = merged(pieces.iter().map(|piece| json!({"details": [piece]})).collect());
        assert_eq!(
            whole["details"],
            json!([text(0, "ab", "S"), text(1, "x", ""), text(0, "c", "T"), data("D"), data("E")])
        );
    }

    #[test]
    fn other_lists_only_grow() {
        let list = json!({"list": [1, {"type": "url", "url": "a"}, {"type": "url", "url": "b"}]});
        assert_eq!(merged(json!([list, list]))["list"].as_array().unwrap().len(), 6);
    }
}
