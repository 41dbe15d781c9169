//! Telegram's Bot API, by long polling.

mod api;
mod entities;
mod message;
mod updates;

use openstation_sdk::connector::{Connector, Post, Purpose};
use openstation_sdk::{Result, export_connector, progress};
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
        let mut message: Value = serde_json::from_str(&post.part)?;
        message["chat_id"] = post.space.parse::<i64>().map_or(json!(post.space), Into::into);
        message["message_thread_id"] = post.address["topic"].clone();
        // A preview would fetch whatever URL a model wrote.
        message["link_preview_options"] = json!({"is_disabled": true});
        if let Some(id) = post.address["replyTo"].as_i64() {
            message["reply_parameters"] = json!({"message_id": id, "allow_sending_without_reply": true});
        }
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
        outcome.map(drop)
    }
}

export_connector!(Telegram);
