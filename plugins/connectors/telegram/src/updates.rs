//! Polls for updates, and passes messages and button presses to the host.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use openstation_sdk::{Result, connector, progress};
use serde_json::{Value, json};

use crate::api::{self, Bot, Settings};
use crate::bursts::{self, Burst};
use crate::handled::Handled;
use crate::message::{self, Incoming};

const POLL_SECONDS: u64 = 50;
/// The most updates that Telegram gives at once.
const FULL_BATCH: usize = 100;
/// Forwards and albums can arrive in pieces that are further apart than a comment is from the first of them.
const PIECE_WAIT: Duration = Duration::from_secs(1);
const MAX_WAITS: usize = 10;

/// How long a burst was at its last wait, and how often it has waited, by the id of its first update.
type Waits = HashMap<Option<i64>, (usize, usize)>;

/// Polls for updates. A poll confirms only what has been handled, so a crash loses nothing.
pub fn listen() -> Result<()> {
    let (bot, comment_wait) = (Bot::identify()?, Duration::from_millis(Settings::get()?.forward_wait_ms));
    let (mut handled, mut waits, mut updates) = (Handled::load()?, Waits::new(), poll(None, 0)?);
    progress(&format!("connected as @{}", bot.username));
    loop {
        let pending = handled.blank_out(&updates);
        let mut bursts = bursts::group(&pending);
        let mut wait = Duration::ZERO;
        if updates.len() >= FULL_BATCH {
            // The last burst may go on in the next batch, so it is left for that.
            bursts.pop_if(|burst| burst.start() > 0);
        } else {
            let (earlier, mut waiting_chats) = (std::mem::take(&mut waits), HashSet::new());
            bursts.retain(|burst| {
                let (first, length) = (pending[burst.start()]["update_id"].as_i64(), burst.messages.len());
                let (earlier_length, count) = earlier.get(&first).copied().unwrap_or_default();
                let own_wait = wait_for(burst, &bot, comment_wait);
                let is_waiting = length > earlier_length && count < MAX_WAITS && !own_wait.is_zero();
                if is_waiting {
                    wait = wait.max(own_wait);
                    waiting_chats.insert(burst.chat());
                }
                waits.insert(first, (length, count + usize::from(is_waiting)));
                // Later messages in the same chat stay in order, and other chats don't wait.
                !waiting_chats.contains(&burst.chat())
            });
        }
        handle(&pending, bursts, &bot, &mut handled)?;
        std::thread::sleep(wait);
        updates = match updates.iter().find(|update| !handled.contains(update)) {
            Some(unhandled) => poll(unhandled["update_id"].as_i64(), 0)?,
            // With no update there is no offset, since Telegram restarts its update ids after an idle week.
            None => {
                let last = updates.last().and_then(|update| update["update_id"].as_i64());
                poll(last.map(|id| id.saturating_add(1)), POLL_SECONDS)?
            }
        };
    }
}

fn poll(offset: Option<i64>, timeout: u64) -> Result<Vec<Value>> {
    let arguments = json!({"offset": offset, "timeout": timeout, "allowed_updates": ["message", "callback_query"]});
    Ok(serde_json::from_value(api::call("getUpdates", &arguments)?).unwrap_or_default())
}

/// How long to wait for the rest of a burst that has just grown.
fn wait_for(burst: &Burst<'_>, bot: &Bot, comment_wait: Duration) -> Duration {
    match burst.messages.last() {
        // In a group, the words that name the bot may be still to come.
        Some(last) if last.is_forward() || last.is_in_album() => comment_wait.max(PIECE_WAIT),
        Some(last) if !last.is_command() && burst.messages.iter().any(|message| message.is_for(bot)) => comment_wait,
        _ => Duration::ZERO,
    }
}

/// Handles `bursts`, and the updates that aren't readable messages.
fn handle(updates: &[Value], bursts: Vec<Burst<'_>>, bot: &Bot, handled: &mut Handled) -> Result<()> {
    let mut bursts = bursts.into_iter().peekable();
    for (position, update) in updates.iter().enumerate() {
        if let Some(burst) = bursts.next_if(|burst| burst.start() == position) {
            deliver(&burst.messages, bot)?;
            burst.positions.iter().for_each(|position| handled.add(&updates[*position]));
            if burst.messages.iter().any(|message| message.is_for(bot)) {
                handled.save();
            }
            continue;
        }
        match (update.get("callback_query"), update.get("message").map(Incoming::read)) {
            (_, Some(Ok(_))) => continue,
            (Some(press), _) => pressed(press).unwrap_or_else(|error| progress(&error.message)),
            (_, Some(Err(error))) => progress(&format!("ignored a message that can't be read: {error}")),
            (None, None) => {}
        }
        handled.add(update);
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
