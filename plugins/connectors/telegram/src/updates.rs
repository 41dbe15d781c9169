use openstation_sdk::{Result, connector, progress};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, Bot};
use crate::message::Incoming;

const POLL_SECONDS: u64 = 50;

/// Polls for updates. The offset needn't be stored: Telegram resends any update that a later poll hasn't confirmed, and
/// the host drops duplicates.
pub fn listen() -> Result<()> {
    let bot = Bot::identify()?;
    let mut poll = json!({"timeout": 0, "allowed_updates": ["message", "callback_query"]});
    loop {
        let updates = api::call("getUpdates", &poll)?;
        if poll["timeout"] == 0 {
            progress(&format!("connected as @{}", bot.username));
        }
        // Clear the offset unless an update below sets it, since Telegram restarts its update ids after an idle week.
        (poll["timeout"], poll["offset"]) = (POLL_SECONDS.into(), Value::Null);
        for update in updates.as_array().into_iter().flatten() {
            if let Ok(incoming) = Incoming::deserialize(&update["message"]) {
                incoming.note_migration()?;
                if let Some(message) = incoming.into_message(&bot)? {
                    connector::deliver(message)?;
                }
            } else if let Some(press) = update.get("callback_query") {
                pressed(press).unwrap_or_else(|error| progress(&error.message));
            }
            poll["offset"] = json!(update["update_id"].as_i64().map(|id| id + 1));
        }
    }
}

pub fn buttons(question: &str) -> Value {
    let button = |label: &str| json!({"text": label, "callback_data": format!("{}:{question}", label.to_lowercase())});
    json!({"inline_keyboard": [[button("Approve"), button("Decline")]]})
}

/// Handles a button press. If the host accepts it, the outcome replaces the buttons.
fn pressed(press: &Value) -> Result<()> {
    let (choice, question) = press["data"].as_str().and_then(|data| data.split_once(':')).unwrap_or_default();
    let outcome = connector::answer(question, &press["from"]["id"].to_string(), choice == "approve");
    let line = outcome.as_ref().unwrap_or_else(|refusal| &refusal.message);
    api::call("answerCallbackQuery", &json!({"callback_query_id": press["id"], "text": line}))?;
    if outcome.is_ok() {
        let message = &press["message"];
        let label = json!({"inline_keyboard": [[{"text": line, "callback_data": "answered"}]]});
        let edit =
            json!({"chat_id": message["chat"]["id"], "message_id": message["message_id"], "reply_markup": label});
        api::call("editMessageReplyMarkup", &edit)?;
    }
    Ok(())
}
