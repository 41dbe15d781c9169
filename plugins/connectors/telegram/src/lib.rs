//! Telegram's Bot API, by long polling.

mod api;
mod bursts;
mod content;
mod entities;
mod fields;
mod files;
mod handled;
mod message;
mod rich;
mod text;
mod updates;

use chat_files::Sender;
use openstation_sdk::connector::{Attachment, Attachments, Connector, Download, OutgoingFile, Post, Purpose};
use openstation_sdk::{Result, export_attachments, export_connector, progress};
use serde_json::{Value, json};

struct Telegram;

impl Connector for Telegram {
    fn check() -> Result<String> {
        let bot = api::Bot::identify()?;
        let privacy = ", which in groups hears only commands and replies unless it is an admin";
        Ok(format!("@{}{}", bot.username, if bot.can_read_all_group_messages { "" } else { privacy }))
    }

    fn listen() -> Result<()> {
        updates::listen()
    }

    fn show_typing(address: Value) -> bool {
        let action = json!({"chat_id": address["chat"], "message_thread_id": address["topic"], "action": "typing"});
        api::call("sendChatAction", &action).is_ok()
    }

    fn split(markdown: &str) -> Vec<String> {
        entities::render(markdown).iter().map(Value::to_string).collect()
    }

    fn send(post: Post) -> Result<()> {
        chat_files::send::<Self>(&post)
    }
}

impl Attachments for Telegram {
    fn list_attachments(address: Value) -> Result<Vec<Attachment>> {
        Ok(chat_files::from_address(&address).into_iter().map(Into::into).collect())
    }

    fn download(source: Value, file: &mut Download) -> Result<()> {
        files::download(&source, file)
    }

    fn send_with_files(post: Post, files: Vec<OutgoingFile>) -> Result<()> {
        chat_files::send_with_files::<Self>(post, &files)
    }
}

impl Sender for Telegram {
    fn send_part(post: &Post) -> Result<String> {
        let (part, mut message): (Value, _) = (serde_json::from_str(&post.part)?, destination(post));
        (message["text"], message["entities"]) = (part["text"].clone(), part["entities"].clone());
        // A preview would fetch whatever URL a model wrote.
        message["link_preview_options"] = json!({"is_disabled": true});
        if let Purpose::Question(id) = &post.purpose {
            message["reply_markup"] = updates::buttons(id);
        }

        let mut outcome = api::call("sendMessage", &message);
        if let Some(new_id) = outcome.as_ref().err().and_then(api::migrated_to) {
            progress(&format!("the group {} is now {new_id}; use that id in the configuration", post.space));
            message["chat_id"] = new_id.into();
            outcome = api::call("sendMessage", &message);
        }
        if outcome.as_ref().is_err_and(api::is_bad_request) {
            entities::remove_from(&mut message);
            outcome = api::call("sendMessage", &message);
        }
        Ok(outcome?["chat"]["id"].as_i64().map_or(post.space.clone(), |id| id.to_string()))
    }

    fn upload(post: &Post, file: &OutgoingFile) -> Result<()> {
        files::upload(&destination(post), file)
    }
}

/// The arguments that say where a post goes.
fn destination(post: &Post) -> Value {
    let reply = |id| json!({"message_id": id, "allow_sending_without_reply": true});
    json!({
        "chat_id": post.space.parse::<i64>().map_or(json!(post.space), Into::into),
        "message_thread_id": post.address["topic"],
        "reply_parameters": post.address["replyTo"].as_i64().map(reply),
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

export_connector!(Telegram);
export_attachments!(Telegram);
