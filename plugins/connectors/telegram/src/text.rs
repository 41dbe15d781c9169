//! Writes a text and its entities as Markdown, and finds the bot's name in them.

use std::ops::Range;

use chat_text::compose::time;
use serde_json::Value;

use crate::api::Bot;
use crate::items;

const COMMANDS: [&str; 4] = ["/ask", "/undo", "/new", "/help"];

/// Who a text is addressed to.
#[derive(PartialEq, Clone, Copy)]
pub enum Addressee {
    Anyone,
    ThisBot,
    AnotherBot,
}

/// A text in UTF-16 code units, which is what its entities count.
pub struct Text<'a> {
    units: Vec<u16>,
    entities: &'a [Value],
    /// The units that are left out.
    is_removed: Vec<bool>,
}

impl<'a> Text<'a> {
    /// Reads the field `key` of an object, with the entities that are beside it.
    pub fn field(object: &'a Value, key: &str) -> Self {
        let entities = object.get(format!("{key}_entities")).or(object.get("entities").filter(|_| key == "text"));
        let units = Vec::from_iter(object[key].as_str().unwrap_or_default().encode_utf16());
        Self { is_removed: vec![false; units.len()], units, entities: entities.map_or(&[], items) }
    }

    /// Reads a message's text, or its caption.
    pub fn of(message: &'a Value) -> Self {
        Self::field(message, if message["caption"].is_string() { "caption" } else { "text" })
    }

    pub fn remove_bot_name(&mut self, bot: &Bot) -> Addressee {
        let mut addressee = Addressee::Anyone;
        for entity in self.entities {
            let Some(range) = self.range(entity) else { continue };
            let word = String::from_utf16_lossy(&self.units[range.clone()]);
            let kept = match (entity["type"].as_str().unwrap_or_default(), word.split_once('@')) {
                ("mention", Some((_, name))) if bot.is_named(name) => "",
                ("text_mention", _) if entity["user"]["id"] == bot.id => "",
                ("bot_command", Some((command, name))) if range.start == 0 && bot.is_named(name) => command,
                ("bot_command", Some(_)) if range.start == 0 => return Addressee::AnotherBot,
                // In a group, a command that isn't in `COMMANDS` may be meant for another bot.
                ("bot_command", None) if range.start == 0 && COMMANDS.contains(&&*word) => &word,
                _ => continue,
            };
            // `/ask` stands in for a mention in groups where Telegram doesn't pass mentions to the bot.
            let kept = if kept == "/ask" { 0 } else { kept.encode_utf16().count() };
            self.is_removed[range.start + kept..range.end].fill(true);
            addressee = Addressee::ThisBot;
        }
        addressee
    }

    /// Marks only the entities that change what the words mean, so that a pasted command or code still works.
    pub fn to_markdown(&self) -> String {
        let (mut opening, mut closing) = (Vec::new(), Vec::new());
        for entity in self.entities {
            let Some(range) = self.range(entity) else { continue };
            let (before, after) = match entity["type"].as_str().unwrap_or_default() {
                "strikethrough" => ("~~", "~~".into()),
                "blockquote" | "expandable_blockquote" => ("<blockquote>", "</blockquote>".into()),
                _ if let Some(url) = entity["url"].as_str() => ("[", format!("]({url})")),
                _ if let Some(seconds) = entity["unix_time"].as_i64() => ("", format!(" ({})", time(seconds))),
                _ => continue,
            };
            opening.push((range.start, before.to_owned()));
            closing.push((range.end, after));
        }
        // The sort is stable, so at one position inner entities close first, and then others open.
        let mut marks = Vec::from_iter(closing.into_iter().rev().chain(opening));
        marks.sort_by_key(|(position, _)| *position);
        let (mut marks, mut units) = (marks.into_iter().peekable(), Vec::new());
        for position in 0..=self.units.len() {
            while let Some((_, mark)) = marks.next_if(|(at, _)| *at == position) {
                units.extend(mark.encode_utf16());
            }
            units.extend(self.units.get(position).filter(|_| !self.is_removed[position]));
        }
        String::from_utf16_lossy(&units)
    }

    fn range(&self, entity: &Value) -> Option<Range<usize>> {
        let [offset, length] = ["offset", "length"].map(|key| usize::try_from(entity[key].as_u64()?).ok());
        let range = offset?..offset?.checked_add(length?)?;
        (!range.is_empty() && range.end <= self.units.len()).then_some(range)
    }
}
