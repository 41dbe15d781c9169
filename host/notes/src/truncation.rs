//! Keeps a result within the size that a tool may return, and says under `truncated` what was left out.

use serde::Serialize;
use serde_json::{Map, Value};

/// A tool's result can be 1 MiB, and the notices need some of that.
const MAX_BYTES: usize = 1_000_000;
/// No value is cut to less than this, so an object with more keys than that allows loses some.
const MIN_SHARE: usize = 200;
const MAX_NOTICES: usize = 20;

/// Flattened into a result, this adds one sentence for each list or text that was cut.
#[derive(Serialize, Default)]
pub struct Truncations {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    truncated: Vec<String>,
}

impl Truncations {
    pub fn list<T>(&mut self, field: &str, items: &mut Vec<T>, most: usize) {
        if items.len() > most {
            self.add_notice(field, format!("the first {most} of {} items", items.len()));
            items.truncate(most);
        }
    }

    /// Cuts a list that was fetched with one more item than is wanted, so that its whole length isn't known.
    pub fn page<T>(&mut self, field: &str, items: &mut Vec<T>, most: usize) {
        if items.len() > most {
            self.add_notice(field, format!("the first {most} items, and there are more"));
            items.truncate(most);
        }
    }

    pub fn text<'a>(&mut self, field: &str, text: &'a str, most: usize) -> &'a str {
        let kept = &text[..text.floor_char_boundary(most)];
        if kept.len() < text.len() {
            self.add_notice(field, format!("the first {} of {} bytes", kept.len(), text.len()));
        }
        kept
    }

    fn add_to(self, mut result: Value) -> Value {
        if !self.truncated.is_empty() {
            let earlier = result["truncated"].as_array().cloned().unwrap_or_default();
            result["truncated"] = earlier.into_iter().chain(self.truncated.into_iter().map(Value::from)).collect();
        }
        result
    }

    fn add_notice(&mut self, field: &str, kept: String) {
        // A field is named once, however many of its items were cut.
        let start = format!("{field:.100} was cut to ");
        if self.truncated.len() < MAX_NOTICES && !self.truncated.iter().any(|notice| notice.starts_with(&start)) {
            self.truncated.push(start + &kept);
        }
    }

    /// The largest parts are cut first, so that small ones, such as ids, stay whole.
    fn shrink(&mut self, field: &str, value: &mut Value, room: usize) {
        if size(value) <= room {
            return;
        }
        match value {
            Value::String(text) => {
                // The marker that closes a note's text has to stay.
                let marker = text.rfind("</note-").filter(|start| text.len() - start < 40).unwrap_or(text.len());
                let (mut used, words) = (2 + text.len() - marker, &text[..marker]);
                let end = words.char_indices().find(|(_, character)| {
                    used += escaped_size(*character);
                    used > room
                });
                *text = self.text(field, words, end.map_or(marker, |(end, _)| end)).to_owned() + &text[marker..];
            }
            Value::Array(items) => {
                let mut used = 2;
                let fitting = items.iter().take_while(|item| {
                    used += size(item) + 1;
                    used <= room
                });
                let fitting = fitting.count();
                self.list(field, items, fitting.max(1));
                if fitting == 0 {
                    self.shrink(&format!("{field}[0]"), &mut items[0], room.saturating_sub(2));
                }
            }
            Value::Object(fields) => self.shrink_object(field, fields, room),
            _ => {}
        }
    }

    fn shrink_object(&mut self, field: &str, fields: &mut Map<String, Value>, room: usize) {
        let (count, mut room, mut reserved) = (fields.len(), room.saturating_sub(2), 0);
        let key_size = |key: &str| key.chars().map(escaped_size).sum::<usize>() + 4;
        fields.retain(|key, value| {
            let least = key_size(key) + size(value).min(MIN_SHARE);
            let fits = reserved + least <= room;
            reserved += if fits { least } else { 0 };
            fits
        });
        if fields.len() < count {
            self.add_notice(field, format!("{} of {count} keys", fields.len()));
        }
        room -= fields.keys().map(|key| key_size(key)).sum::<usize>();
        let mut values: Vec<_> = fields.iter_mut().collect();
        values.sort_by_cached_key(|(_, value)| size(value));
        for (others, (key, value)) in (1..=values.len()).rev().zip(values) {
            self.shrink(format!("{field}.{key:.100}").trim_start_matches('.'), value, room / others);
            room = room.saturating_sub(size(value));
        }
    }
}

/// Cuts any result to size. Operations limit their own lists, so this matters only for very large notes.
pub fn fit(mut result: Value) -> Value {
    let mut truncations = Truncations::default();
    truncations.shrink("", &mut result, MAX_BYTES);
    truncations.add_to(result)
}

/// The value's length as JSON text. Serialising it would be simpler, but slower, and every result is measured.
pub fn size(value: &Value) -> usize {
    let text = |text: &str| {
        2 + text.len() + text.bytes().filter(u8::is_ascii).map(|it| escaped_size(it.into()) - 1).sum::<usize>()
    };
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => 2 + items.iter().map(|item| size(item) + 1).sum::<usize>(),
        Value::Object(fields) => 2 + fields.iter().map(|(key, value)| text(key) + size(value) + 2).sum::<usize>(),
        other => other.to_string().len(),
    }
}

fn escaped_size(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        ..' ' => 6,
        _ => character.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_largest_part_is_cut_and_keeps_its_closing_marker() {
        let body = format!("<note-1>{}</note-1>", "\"".repeat(MAX_BYTES));
        let result = fit(json!({"id": "/a", "tags": ["a", "b"], "body": body}));
        assert!(result.to_string().len() < 1 << 20 && result["body"].as_str().unwrap().ends_with("\"</note-1>"));
        assert_eq!((&result["id"], &result["tags"]), (&json!("/a"), &json!(["a", "b"])));
        assert!(result["truncated"][0].as_str().unwrap().starts_with("body was cut to the first "));
    }

    fn any_value() -> impl Strategy<Value = Value> {
        "[a\"\u{1}é]{0,400}".prop_map(Value::from).prop_recursive(3, 40, 8, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..8).prop_map(Value::from),
                prop::collection::btree_map("[a\"]{0,300}", inner, 0..8).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_value_is_made_to_fit_and_says_so_only_if_it_was_cut(value in any_value(), room in 300..3000_usize) {
            let (mut truncations, mut cut) = (Truncations::default(), value.clone());
            truncations.shrink("value", &mut cut, room);
            prop_assert!(cut.to_string().len() <= room);
            prop_assert_eq!(truncations.truncated.is_empty(), cut == value);
        }
    }
}
