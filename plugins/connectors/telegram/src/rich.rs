//! Writes a rich message as Markdown. A kind of block or text that has no rule here is written field by field.

use chat_text::compose::{block_quote, code_block, hang, join, labelled, lines, link, table, time};
use serde_json::Value;

use crate::api::Bot;
use crate::fields::{button, outline, outline_without};
use crate::items;

/// The kinds of text that only change how it looks, or that Telegram finds in it by itself.
const STYLES: &str = "bold italic underline spoiler subscript superscript marked mention text_mention hashtag cashtag \
    bot_command bank_card_number anchor anchor_link reference reference_link";

pub fn blocks(list: &Value) -> String {
    join(items(list).iter().map(block), "\n\n")
}

pub fn names_bot(node: &Value, bot: &Bot) -> bool {
    let is_named =
        |key: &str| node[key].as_str().and_then(|it| it.rsplit('@').next()).is_some_and(|it| bot.is_named(it));
    match node {
        Value::Array(nodes) => nodes.iter().any(|node| names_bot(node, bot)),
        Value::Object(fields) => match node["type"].as_str() {
            Some("mention") => is_named("username"),
            Some("bot_command") => is_named("bot_command"),
            Some("text_mention") => node["user"]["id"] == bot.id,
            _ => fields.values().any(|node| names_bot(node, bot)),
        },
        _ => false,
    }
}

pub fn text(node: &Value) -> String {
    let field = |key: &str| text(&node[key]);
    match (node, node["type"].as_str().unwrap_or_default()) {
        (Value::Array(parts), _) => parts.iter().map(text).collect(),
        (_, "") => outline(node),
        (_, "url") => link(&field("text"), &field("url")),
        (_, kind @ ("email_address" | "phone_number")) => link(&field("text"), &field(kind)),
        (_, "date_time") => format!("{} ({})", field("text"), node["unix_time"].as_i64().map(time).unwrap_or_default()),
        (_, "strikethrough") => format!("~~{}~~", field("text")),
        (_, "code") => format!("`{}`", field("text")),
        (_, "custom_emoji") => field("alternative_text"),
        (_, "mathematical_expression") => format!("${}$", field("expression")),
        (_, "button") => button(&node["button"]),
        (_, kind) if STYLES.split(' ').any(|style| style == kind) => field("text"),
        (_, kind) => labelled(kind, &join([field("text"), outline_without(node, &["text"])], ", ")),
    }
}

fn block(node: &Value) -> String {
    let field = |key: &str| text(&node[key]);
    let inner = || lines([field("summary"), field("text"), blocks(&node["blocks"])]);
    let body = match node["type"].as_str().unwrap_or_default() {
        "paragraph" | "footer" | "details" | "collage" | "slideshow" | "anchor" => inner(),
        "heading" => format!("{} {}", "#".repeat(node["size"].as_u64().unwrap_or(1).clamp(1, 6) as usize), inner()),
        "pre" => code_block(&inner()),
        "divider" => "---".into(),
        "mathematical_expression" => format!("$${}$$", field("expression")),
        "list" => lines(items(&node["items"]).iter().map(list_item)),
        "blockquote" | "expandable_blockquote" | "pullquote" => block_quote(&lines([inner(), field("credit")])),
        "table" => table(items(&node["cells"]).iter().map(|row| items(row).iter().flat_map(cell).collect())),
        "buttons" => join(items(&node["buttons"]).iter().map(button), " "),
        kind => {
            let rest = outline_without(node, &["summary", "text", "blocks", "caption"]);
            labelled(kind, &lines([inner(), rest]))
        }
    };
    // A table's caption is a text, and any other block's holds one.
    let caption = &node["caption"];
    match caption.is_object() && caption.get("type").is_none() {
        true => lines([body, text(&caption["text"]), text(&caption["credit"])]),
        false => lines([body, text(caption)]),
    }
}

fn list_item(item: &Value) -> String {
    let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
        (false, _) => "",
        (true, false) => "[ ] ",
        (true, true) => "[x] ",
    };
    format!("{} {checkbox}{}", item["label"].as_str().unwrap_or("-"), hang(&blocks(&item["blocks"])))
}

/// A cell that spans columns is followed by empty ones, so that the rest of its row stays in place.
fn cell(cell: &Value) -> impl Iterator<Item = String> {
    let columns = cell["colspan"].as_u64().unwrap_or(1).clamp(1, 20) as usize;
    [text(&cell["text"])].into_iter().chain(std::iter::repeat_n(String::new(), columns - 1))
}
