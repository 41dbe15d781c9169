//! Formatting goes beside the text, as entities, so nothing in the text can be read as markup.

use chat_text::{Span, Style, defuse_mentions};
use serde_json::{Value, json};

const MAX_UNITS: usize = 4096;
/// Telegram drops entities past the hundredth, so each takes up a hundredth of the room.
const ENTITY_UNITS: usize = MAX_UNITS / 100 + 1;

/// Each part has `text` and `entities`.
pub fn render(markdown: &str) -> Vec<Value> {
    let mut spans = chat_text::parse(markdown);
    for span in spans.iter_mut().filter(|span| !span.style.is_code && !span.style.is_block) {
        span.text = defuse_mentions(&span.text);
    }
    let overhead = |style: &Style| kinds(style).count() * ENTITY_UNITS;
    chat_text::split(&spans, MAX_UNITS, char::len_utf16, overhead).iter().map(|spans| part(spans)).collect()
}

/// For a message that Telegram has refused. What was code can now notify people too.
pub fn remove_from(message: &mut Value) {
    let text = message["text"].as_str().unwrap_or_default().replace(chat_text::WORD_JOINER, "");
    (message["text"], message["entities"]) = (defuse_mentions(&text).into(), Value::Null);
}

fn part(spans: &[Span]) -> Value {
    let (mut text, mut entities, mut offset) = (String::new(), Vec::new(), 0);
    for span in spans {
        let length = span.text.encode_utf16().count();
        for kind in kinds(&span.style) {
            let mut entity = json!({"type": kind, "offset": offset, "length": length});
            if kind == "text_link" {
                entity["url"] = json!(span.style.link);
            }
            entities.push(entity);
        }
        text += &span.text;
        offset += length;
    }
    json!({"text": text, "entities": entities})
}

/// Code can't be combined with any other.
fn kinds(style: &Style) -> impl Iterator<Item = &'static str> {
    let all = [
        (style.is_block, "pre"),
        (style.is_code, "code"),
        (style.is_bold, "bold"),
        (style.is_italic, "italic"),
        (style.is_struck, "strikethrough"),
        (style.link.is_some(), "text_link"),
    ];
    let most = if style.is_block || style.is_code { 1 } else { all.len() };
    all.into_iter().filter_map(|(is_on, kind)| is_on.then_some(kind)).take(most)
}
