//! Parts of Slack messages. `peers/chat_fakes.rs` checks the blocks with the official SDK.

use serde_json::{Value, json};

use super::slack::GENERAL;

pub fn rich(elements: Value) -> Value {
    json!({"type": "rich_text", "block_id": "b1", "elements": [{"type": "rich_text_section", "elements": elements}]})
}

pub fn words(text: &str) -> Value {
    rich(json!([{"type": "text", "text": text}]))
}

pub fn forward(text: &str) -> Value {
    json!({
        "id": 1, "is_share": true, "is_msg_unfurl": true, "ts": "1800000000.000100", "text": text, "fallback": text,
        "author_id": "U0000000001", "author_name": "An Admin", "author_icon": "https://example.com/face.png",
        "channel_id": GENERAL, "channel_name": "general", "channel_team": "T0EXAMPLE0", "mrkdwn_in": ["text"],
        "from_url": "https://example.com/archives/p1", "color": "D0D0D0",
        "message_blocks": [{"channel": GENERAL, "message": {"blocks": [words(text)]}}],
    })
}

pub fn table() -> Value {
    let rows = json!([
        [words("Item"), {"type": "raw_text", "text": "Cost"}],
        [{"type": "raw_text", "text": "a|b"}, {"type": "raw_number", "value": 1200, "text": "1,200"}],
    ]);
    json!({"id": 1, "fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]})
}

pub fn alert_blocks() -> Value {
    let [plain, marked] = ["plain_text", "mrkdwn"].map(|kind| move |text: &str| json!({"type": kind, "text": text}));
    let button = json!({"type": "button", "text": plain("Open"), "url": "https://example.com/1", "value": "UNSEEN"});
    let item = |text: &str| words(text)["elements"][0].take();
    let list = json!({"type": "rich_text_list", "style": "ordered", "elements": [item("drain"), item("restart")]});
    json!([
        {"type": "header", "text": plain("Disk full"), "block_id": "UNSEEN"},
        {"type": "section", "text": marked("On <https://example.com/db|db-1>"), "fields": [marked("*Used* 99%")], "accessory": button},
        {"type": "image", "alt_text": "A graph", "image_url": "https://example.com/g.png"},
        {"type": "rich_text", "elements": [list]},
        {"type": "container", "title": plain("More"), "child_blocks": [{"type": "context", "elements": [plain("at noon")]}]},
        {"type": "data_visualization", "title": "Use", "chart": {"type": "pie", "segments": [{"label": "logs", "value": 80}]}},
    ])
}
