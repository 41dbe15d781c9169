//! Writes everything that a person can see in a Slack message as text, and keeps its author's words apart from others'.

use chat_text::compose::{hang, join, labelled, lines, link, time, under};
use serde_json::Value;

use crate::blocks::{self, items, render};
use crate::{files, mrkdwn};

/// The lists and objects in a message that are handled here, or that Slack doesn't show as part of it.
const KNOWN_IN_MESSAGE: &str = "blocks attachments files reactions edited bot_profile user_profile icons root replies \
    reply_users pinned_to pinned_info metadata assistant_thread assistant_app_thread app_context x_files language";
const KNOWN_IN_ATTACHMENT: &str = "pretext author_name author_subname author_link service_name service_url title \
    title_link text fields blocks message_blocks attachments files footer ts from_url original_url app_unfurl_url \
    channel_name msg_subtype";

pub struct Content {
    /// What the message's author typed or pasted.
    pub own: String,
    /// What it forwards, previews or attaches.
    pub others: String,
}

impl Content {
    pub fn of(message: &Value) -> Self {
        let (tables, attached): (Vec<_>, Vec<_>) = items(&message["attachments"]).iter().partition(|it| is_table(it));
        let tables = tables.into_iter().map(|table| render(&table["blocks"]));
        let body = body(message);
        let files = items(&message["files"]).iter().filter(|file| files::shows_more_than_name(file));
        let others = attached.into_iter().map(attachment).chain(files.map(files::describe));
        Self { own: join([body].into_iter().chain(tables), "\n\n"), others: lines(others.chain(unknown(message))) }
    }
}

/// Writes one message of a thread, with the names of its files and the reactions to it.
pub fn in_thread(message: &Value, speaker: &str) -> String {
    let Content { own, others } = Content::of(message);
    let files = items(&message["files"]).iter().filter(|file| !files::shows_more_than_name(file));
    let reaction = |it: &Value| format!(":{}: {}", render(&it["name"]), render(&it["count"]));
    let reactions = join(items(&message["reactions"]).iter().map(reaction), ", ");
    let reactions = (!reactions.is_empty()).then(|| labelled("reactions", &reactions));
    let parts = [own, others].into_iter().chain(files.map(files::describe)).chain(reactions);
    hang(&format!("{speaker}: {}", lines(parts)))
}

/// A person's `text` repeats their rich text. An app's `text` is only a summary of its blocks.
fn body(message: &Value) -> String {
    let (blocks, is_by_person) = (&message["blocks"], message.get("bot_id").is_none());
    let text = mrkdwn::to_plain(message["text"].as_str().unwrap_or_default());
    let (rich, rest): (Vec<_>, Vec<_>) = items(blocks).iter().partition(|block| block["type"] == "rich_text");
    if is_by_person && !text.is_empty() && rich.iter().all(|block| blocks::is_plain(block)) {
        return join([text].into_iter().chain(rest.into_iter().map(render)), "\n\n");
    }
    let shown = render(blocks);
    if shown.contains(&text) || (is_by_person && !shown.is_empty()) { shown } else { lines([text, shown]) }
}

/// A pasted table is an attachment with nothing else in it. With any other field, it may be someone else's.
fn is_table(attachment: &Value) -> bool {
    let mut keys = attachment.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let blocks = items(&attachment["blocks"]);
    !blocks.is_empty()
        && blocks.iter().all(|block| block["type"] == "table")
        && keys.all(|key| matches!(key, "id" | "blocks" | "fallback" | "color"))
}

/// Writes a forward, a link's preview, or an app's alert.
fn attachment(node: &Value) -> String {
    let field = |key: &str| render(&node[key]);
    let marked_up = |value: &Value| mrkdwn::to_plain(&render(value));
    let first_of = |keys: &[&str]| keys.iter().map(|key| field(key)).find(|it| !it.is_empty()).unwrap_or_default();
    let (author, source) =
        (first_of(&["author_name", "author_subname"]), first_of(&["from_url", "original_url", "app_unfurl_url"]));
    let sent = field("ts").split('.').next().and_then(|seconds| seconds.parse().ok()).map(time).unwrap_or_default();

    let is_forward = ["is_share", "is_msg_unfurl"].iter().any(|key| node[key] == true);
    let (heading, byline) = if is_forward {
        let channel = node["channel_name"].as_str().map(|name| format!("in #{name}")).unwrap_or_default();
        let author = if author.is_empty() { "someone".into() } else { author };
        (join([format!("Forwarded from {author}"), channel, sent, source], ", "), String::new())
    } else {
        let heading = if source.is_empty() { "Attached".into() } else { format!("A preview of {source}") };
        (heading, join([field("service_name"), link(&author, &field("author_link")), sent], ", "))
    };
    let original = lines(items(&node["message_blocks"]).iter().map(|it| render(&it["message"]["blocks"])));
    let pair = |it: &Value| join([marked_up(&it["title"]), marked_up(&it["value"])], ": ");
    let shown = lines([
        marked_up(&node["pretext"]),
        link(&marked_up(&node["title"]), &field("title_link")),
        if original.is_empty() { marked_up(&node["text"]) } else { original },
        lines(items(&node["fields"]).iter().map(pair)),
        field("blocks"),
        lines(items(&node["attachments"]).iter().map(attachment)),
        lines(items(&node["files"]).iter().map(files::describe)),
    ]);
    let shown = if shown.is_empty() { marked_up(&node["fallback"]) } else { shown };
    let rest = blocks::other_fields(node, &Vec::from_iter(KNOWN_IN_ATTACHMENT.split(' ')));
    under(&heading, &lines([byline, shown, lines(rest), marked_up(&node["footer"])]))
}

/// Writes the parts that this connector has no rule for. Slack's bookkeeping is in plain values, which are skipped.
fn unknown(message: &Value) -> impl Iterator<Item = String> {
    let is_unknown = |(key, value): &(&String, &Value)| {
        (value.is_object() || !items(value).is_empty()) && !KNOWN_IN_MESSAGE.split(' ').any(|known| known == *key)
    };
    message.as_object().into_iter().flatten().filter(is_unknown).map(|(key, value)| labelled(key, &render(value)))
}
