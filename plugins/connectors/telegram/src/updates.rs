//! Polls for updates, and passes messages and button presses to the host.

use std::time::Duration;

use openstation_sdk::{Result, connector, progress};
use serde_json::{Value, json};

use crate::api::{self, Bot, Settings};
use crate::bursts::{self, Burst};
use crate::message::{self, Incoming};

const POLL_SECONDS: u64 = 50;
/// The most updates that Telegram gives at once.
const FULL_BATCH: usize = 100;
/// Forwards and albums can arrive in pieces that are further apart than a comment is from the first of them.
const PIECE_WAIT: Duration = Duration::from_secs(1);
const MAX_WAITS: usize = 10;

/// Polls for updates. The offset needn't be stored: Telegram resends any update that a later poll hasn't confirmed, and
/// the host drops duplicates.
pub fn listen() -> Result<()> {
    let (bot, wait) = (Bot::identify()?, Duration::from_millis(Settings::get()?.forward_wait_ms));
    let mut updates = poll(None, 0)?;
    progress(&format!("connected as @{}", bot.username));
    loop {
        updates = wait_for_rest(updates, &bot, wait)?;
        if updates.len() >= FULL_BATCH {
            // The last burst may go on in the next batch, so it is left for that.
            let last_start = bursts::group(&updates).last().map(|burst| burst.start).filter(|start| *start > 0);
            updates.truncate(last_start.unwrap_or(updates.len()));
        }
        handle(&updates, &bot)?;
        // With no update there is no offset, since Telegram restarts its update ids after an idle week.
        let offset = updates.last().and_then(|update| update["update_id"].as_i64()).map(|id| id.saturating_add(1));
        updates = poll(offset, POLL_SECONDS)?;
    }
}

fn poll(offset: Option<i64>, timeout: u64) -> Result<Vec<Value>> {
    let arguments = json!({"offset": offset, "timeout": timeout, "allowed_updates": ["message", "callback_query"]});
    Ok(serde_json::from_value(api::call("getUpdates", &arguments)?).unwrap_or_default())
}

/// Polls again until no burst for the bot has grown. These polls confirm nothing, so a crash meanwhile loses nothing.
fn wait_for_rest(mut updates: Vec<Value>, bot: &Bot, comment_wait: Duration) -> Result<Vec<Value>> {
    let mut known = Vec::new();
    for round in 0..MAX_WAITS {
        let bursts = bursts::group(&updates);
        // A plain message that came during a wait gets a wait too, but a stream of them mustn't hold up the first.
        let wait_for = |burst: &Burst<'_>| match burst.messages.last()? {
            _ if known.contains(&(burst.start, burst.messages.len())) => None,
            _ if !burst.messages.iter().any(|message| message.is_for(bot)) => None,
            last if last.is_forward() || last.is_in_album() => Some(comment_wait.max(PIECE_WAIT)),
            last => (round < 2 && !last.is_command()).then_some(comment_wait),
        };
        let wait = bursts.iter().filter_map(wait_for).max().unwrap_or_default();
        if wait.is_zero() || updates.len() >= FULL_BATCH {
            break;
        }
        known = bursts.iter().map(|burst| (burst.start, burst.messages.len())).collect();
        std::thread::sleep(wait);
        updates = poll(None, 0)?;
    }
    Ok(updates)
}

fn handle(updates: &[Value], bot: &Bot) -> Result<()> {
    let mut bursts = bursts::group(updates).into_iter().peekable();
    for (position, update) in updates.iter().enumerate() {
        if let Some(burst) = bursts.next_if(|burst| burst.start == position) {
            deliver(&burst.messages, bot)?;
        } else if let Some(press) = update.get("callback_query") {
            pressed(press).unwrap_or_else(|error| progress(&error.message));
        } else if let Some(Err(error)) = update.get("message").map(Incoming::read) {
            progress(&format!("ignored a message that can't be read: {error}"));
        }
    }
    Ok(())
}

fn deliver(burst: &[Incoming<'_>], bot: &Bot) -> Result<()> {
    if let [only] = burst
        && let Some(reason) = only.why_ignored()
    {
        if only.is_for(bot) {
            progress(&format!("ignored a message in {}: {reason}", only.source().0));
        }
        return only.note_migration();
    }
    message::combine(burst, bot)?.map_or(Ok(()), connector::deliver)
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
