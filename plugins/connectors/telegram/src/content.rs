//! Writes everything that a person can see in a Telegram message as text, and keeps its sender's words apart from
//! others'.

use chat_text::compose::{join, labelled, lines, time, under, without_salutation};
use serde_json::Value;

use crate::api::Bot;
use crate::fields::{keyboard, outline, outline_without};
use crate::text::Text;
use crate::{items, rich};

/// The fields that say who sent a message, where and how, and those that `body` and `answered` read. Any other field is
/// content. So are fields that Telegram adds, unless they are flags, numbers or ids.
const ENVELOPE: &str = "from chat sender_chat sender_tag sender_business_bot receiver_user direct_messages_topic origin \
    forward_origin forward_from forward_from_chat forward_signature forward_sender_name via_bot author_signature \
    guest_bot_caller_user guest_bot_caller_chat reply_to_message external_reply quote text entities caption \
    caption_entities rich_message";
/// The content that a sender composes, unlike a contact's card or a venue's name.
const COMPOSED: [&str; 6] = ["poll", "checklist", "location", "sticker", "dice", "link_preview_options"];

pub struct Content {
    /// What the sender wrote.
    pub own: String,
    /// What they forwarded, answered or shared.
    pub others: String,
}

impl Content {
    pub fn of(message: &Value, bot: &Bot) -> Self {
        let answered = answered(message, bot);
        if let Some(heading) = borrowed_from(message) {
            return Self { own: String::new(), others: lines([answered, under(&heading, &whole(message))]) };
        }
        let mut text = Text::of(message);
        text.remove_bot_name(bot);
        // The host names the sender's own pictures and documents.
        let parts = parts(message).filter(|(key, _)| !matches!(*key, "photo" | "document"));
        let (composed, shared): (Vec<_>, Vec<_>) = parts.partition(|(key, _)| COMPOSED.contains(key));
        let write = |parts: Vec<_>| lines(parts.into_iter().map(|(key, value)| part(key, value)));
        let own = lines([body(message, &text), write(composed)]);
        Self { own: without_salutation(&own).into(), others: lines([answered, write(shared)]) }
    }
}

/// The fields of a message that hold content other than its text.
pub fn parts(message: &Value) -> impl Iterator<Item = (&str, &Value)> {
    // Telegram repeats a venue as a location, an animation as a document, and a link as its preview.
    let previewed = message["link_preview_options"]["url"].as_str().unwrap_or_default();
    let is_repeat = move |key: &str| match key {
        "link_preview_options" => message["text"].as_str().unwrap_or_default().contains(previewed),
        "location" => message["venue"].is_object(),
        "document" => message["animation"].is_object(),
        _ => false,
    };
    let fields = message.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    fields.filter(move |(key, value)| {
        let is_detail = value.is_boolean() || value.is_number() || key.ends_with("_id");
        !is_detail && !is_repeat(key) && !ENVELOPE.split(' ').any(|known| known == *key)
    })
}

/// The message in the same chat that this one answers. In a topic, every message answers the one that opened it.
pub fn parent(message: &Value) -> Option<&Value> {
    message.get("reply_to_message").filter(|parent| parent.get("forum_topic_created").is_none())
}

fn whole(message: &Value) -> String {
    lines([body(message, &Text::of(message))].into_iter().chain(parts(message).map(|(key, value)| part(key, value))))
}

fn body(message: &Value, text: &Text<'_>) -> String {
    lines([text.to_markdown(), rich::blocks(&message["rich_message"]["blocks"])])
}

fn part(key: &str, value: &Value) -> String {
    match key {
        "poll" => poll(value),
        "checklist" => checklist(value),
        "sticker" => labelled(key, &outline(&value["emoji"])),
        "reply_markup" => keyboard(value),
        "link_preview_options" => labelled("link preview", &outline(&value["url"])),
        "story" | "reply_to_story" => labelled(key, &format!("by {}; bots can't see stories", name(&value["chat"]))),
        _ => labelled(key, &outline(value)),
    }
}

fn poll(poll: &Value) -> String {
    let option = |(index, option): (usize, &Value)| {
        let is_correct =
            poll["correct_option_id"] == index || items(&poll["correct_option_ids"]).contains(&index.into());
        let mark = if is_correct { "the right answer" } else { "" };
        let details = join([outline_without(option, &["text"]), mark.into()], ", ");
        format!("- {} ({details})", Text::field(option, "text").to_markdown())
    };
    let options = lines(items(&poll["options"]).iter().enumerate().map(option));
    let rest = outline_without(poll, &["question", "options", "correct_option_ids"]);
    labelled("poll", &lines([Text::field(poll, "question").to_markdown(), options, rest]))
}

fn checklist(list: &Value) -> String {
    let task = |task: &Value| {
        let mark = if task["completion_date"].as_i64().is_some_and(|date| date > 0) { 'x' } else { ' ' };
        let by = task.get("completed_by_user").or(task.get("completed_by_chat"));
        let by = by.map(|by| format!(" (done by {})", name(by))).unwrap_or_default();
        format!("- [{mark}] {}{by}", Text::field(task, "text").to_markdown())
    };
    let tasks = lines(items(&list["tasks"]).iter().map(task));
    labelled("checklist", &lines([Text::field(list, "title").to_markdown(), tasks]))
}

/// If the sender didn't write the message, says who did.
fn borrowed_from(message: &Value) -> Option<String> {
    let forwarded = message.get("forward_origin").map(|from| format!("Forwarded from {}", origin(from)));
    forwarded.or(message.get("via_bot").map(|bot| format!("Made by the bot {}", name(bot))))
}

/// Writes the message that this one answers, and the part of it that the sender picked out.
fn answered(message: &Value, bot: &Bot) -> String {
    let in_chat = parent(message).map(|parent| {
        let author = parent.get("sender_chat").unwrap_or(&parent["from"]);
        let heading = format!("In reply to {}", if author["id"] == bot.id { "you".into() } else { name(author) });
        let text = whole(parent);
        under(&heading, &borrowed_from(parent).map(|source| under(&source, &text)).unwrap_or(text))
    });
    let elsewhere = message.get("external_reply").map(|reply| {
        under(&format!("In reply to a message in another chat, from {}", origin(&reply["origin"])), &whole(reply))
    });
    let replied_to = &message["reply_to_message"];
    let find =
        |list, key: &str, id: &str| items(list).iter().find(|it| !message[id].is_null() && it[key] == message[id]);
    let picked = (message.get("quote"))
        .or(find(&replied_to["checklist"]["tasks"], "id", "reply_to_checklist_task_id"))
        .or(find(&replied_to["poll"]["options"], "persistent_id", "reply_to_poll_option_id"));
    let picked = picked.map(|part| under("The part that they quote", &Text::field(part, "text").to_markdown()));
    lines([in_chat, elsewhere, picked].into_iter().flatten())
}

fn origin(origin: &Value) -> String {
    let author = ["sender_user", "sender_chat", "chat"].iter().find_map(|key| origin.get(key)).map(name);
    let author = author.or(origin["sender_user_name"].as_str().map(Into::into)).unwrap_or("someone".into());
    let post = origin["chat"]["username"].as_str().zip(origin["message_id"].as_i64());
    let url = post.map(|(channel, id)| format!("https://t.me/{channel}/{id}"));
    let details = [origin["author_signature"].as_str().map(Into::into), origin["date"].as_i64().map(time), url];
    join([author].into_iter().chain(details.into_iter().flatten()), ", ")
}

/// Names a user or a chat.
fn name(who: &Value) -> String {
    let handle = who["username"].as_str().map(|handle| format!("(@{handle})"));
    join(["title", "first_name", "last_name"].map(|key| outline(&who[key])).into_iter().chain(handle), " ")
}
