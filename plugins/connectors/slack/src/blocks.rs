//! Writes Block Kit as Markdown. A kind of block that has no rule here is written field by field, so a new kind loses
//! only its layout.

use chat_text::compose::{block_quote, code_block, hang, join, labelled, lines, link, table, time};
use serde_json::Value;

use crate::mrkdwn;

/// The fields whose names a reader doesn't need, in the order that Slack shows them.
const UNNAMED: [&str; 16] = [
    "title",
    "rich_text_title",
    "subtitle",
    "label",
    "text",
    "body",
    "description",
    "fields",
    "elements",
    "element",
    "child_blocks",
    "rows",
    "items",
    "block",
    "accessory",
    "actions",
];
/// The fields that say how something looks or behaves, and aren't shown themselves.
const UNSEEN: &str = "type id style color width confirm fallback icon slack_icon workflow filter grid_lines mrkdwn_in \
    horizontal_alignment dispatch_action_config accessibility_label";
const UNSEEN_ENDINGS: [&str; 9] = ["_id", "_ids", "_icon", "icon_url", "_width", "_height", "_bytes", "_html", "_team"];
/// The kinds that a message's `text` repeats in full.
const PLAIN_KINDS: &str = "rich_text rich_text_section rich_text_list rich_text_quote rich_text_preformatted text link \
    user usergroup channel broadcast emoji date color";

pub fn render(node: &Value) -> String {
    match node {
        Value::Null | Value::Bool(_) => String::new(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(nodes) => lines(nodes.iter().map(render)),
        Value::Object(_) => render_object(node),
    }
}

/// Whether this is rich text with nothing that the message's `text` could lack.
pub fn is_plain(node: &Value) -> bool {
    PLAIN_KINDS.split(' ').any(|kind| node["type"] == kind) && items(&node["elements"]).iter().all(is_plain)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Writes each of an object's visible fields as `name: value`, except those in `handled`.
pub fn other_fields(node: &Value, handled: &[&str]) -> Vec<String> {
    let is_seen = |key: &str| {
        // Beside a label, `value` is what a press sends to the app.
        let is_payload = key == "value" && node.get("text").is_some();
        let is_unseen = UNSEEN.split(' ').any(|it| it == key) || UNSEEN_ENDINGS.iter().any(|end| key.ends_with(end));
        !is_payload && !is_unseen && !key.starts_with("thumb") && !handled.contains(&key)
    };
    let fields = node.as_object().into_iter().flatten().filter(|(key, _)| is_seen(key));
    let written = fields.map(|(key, value)| (key.replace('_', " "), render(value)));
    written.filter(|(_, text)| !text.is_empty()).map(|(name, text)| hang(&format!("{name}: {text}"))).collect()
}

fn render_object(node: &Value) -> String {
    let field = |key: &str| render(&node[key]);
    let inline = || String::from_iter(items(&node["elements"]).iter().map(render));
    let all_fields = || UNNAMED.map(field).into_iter().chain(other_fields(node, &UNNAMED));
    match node["type"].as_str().unwrap_or_default() {
        "mrkdwn" => mrkdwn::to_plain(&field("text")),
        "plain_text" => mrkdwn::unescape(&field("text")),
        "text" if node["style"]["strike"] == true => format!("~~{}~~", field("text")),
        "text" | "markdown" | "raw_text" | "raw_number" if node["text"].is_string() => field("text"),
        "link" | "url" => link(&field("text"), &field("url")),
        "user" | "canvas_user_mention" => format!("@{}", field("user_id")),
        "usergroup" => format!("@{}", field("usergroup_id")),
        "team" => format!("@{}", field("team_id")),
        "broadcast" => format!("@{}", field("range")),
        "channel" => format!("#{}", field("channel_id")),
        "emoji" => format!(":{}:", field("name")),
        "color" | "raw_number" => field("value"),
        "date" => link(&node["timestamp"].as_i64().map_or(field("fallback"), time), &field("url")),
        "divider" => "---".into(),
        "rich_text_section" => inline(),
        "rich_text_quote" => block_quote(&inline()),
        "rich_text_preformatted" => code_block(&inline()),
        "rich_text_list" => list(node),
        "table" | "data_table" => {
            let rows = items(&node["rows"]).iter().map(|row| items(row).iter().map(render).collect());
            lines([field("caption"), table(rows)])
        }
        "rich_text" | "section" | "header" | "context" | "actions" | "container" | "layout" => lines(all_fields()),
        "" => join(all_fields(), ", "),
        kind => labelled(kind, &join(all_fields(), ", ")),
    }
}

fn list(node: &Value) -> String {
    let indent = "  ".repeat(node["indent"].as_u64().unwrap_or(0).min(8) as usize);
    lines(items(&node["elements"]).iter().zip(1..).map(|(item, number): (_, u64)| {
        let number = number.saturating_add(node["offset"].as_u64().unwrap_or(0));
        let mark = if node["style"] == "ordered" { format!("{number}.") } else { "-".into() };
        format!("{indent}{mark} {}", hang(&render(item)))
    }))
}
