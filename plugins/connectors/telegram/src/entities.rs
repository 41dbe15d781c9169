//! Renders formatting as Telegram entities. They are sent separately from the text, so nothing in the text can be read
//! as markup.

use chat_text::{Span, Style, defuse_mentions};
use serde_json::{Value, json};

const MAX_UNITS: usize = 4096;
/// Telegram drops entities past the hundredth, so each entity is counted as a hundredth of a message's length limit.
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

/// Removes the formatting from a message that Telegram has rejected. Mentions are defused again, because text that was
/// code could now notify people.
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

/// Returns the entity types for a style. Code can't be combined with any other type.
fn kinds(style: &Style) -> impl Iterator<Item = &'static str> {
    let all = [
        (style.is_block, "pre"),
        (style.is_code, "code"),
        (style.is_bold, "bold"),
        (style.is_italic, "italic"),
        (style.is_struck, "strikethrough"),
        (style.link.is_some(), "text_link"),
    ];
    let max_kinds = if style.is_block || style.is_code { 1 } else { all.len() };
    all.into_iter().filter_map(|(is_on, kind)| is_on.then_some(kind)).take(max_kinds)
}
