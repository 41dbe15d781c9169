//! An imitation of the Bot API. `peers/chat_fakes.rs` holds it to python-telegram-bot.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use super::call_log::CallLog;
use super::server::{Request, Response, Server};
use super::{Workspace, eventually};

pub const TOKEN: &str = "4242:dummy-telegram-credential";
pub const BOT: i64 = 4242;
/// A forum, whose one topic is `TOPIC`.
pub const GROUP: i64 = -1_001_234_567_890;
pub const TOPIC: i64 = 77;

#[derive(Default)]
pub struct State {
    /// Each is given to every poll, until a later offset confirms it.
    pub unconfirmed: Vec<Value>,
    log: Arc<CallLog>,
    counter: i64,
}

pub struct Telegram {
    pub state: Arc<Mutex<State>>,
    pub url: String,
    news: Arc<Condvar>,
    pub log: Arc<CallLog>,
}

impl std::ops::Deref for Telegram {
    type Target = CallLog;

    fn deref(&self) -> &CallLog {
        &self.log
    }
}

impl Telegram {
    pub fn join(workspace: &mut Workspace) -> Self {
        let (state, news) = (Arc::<Mutex<State>>::default(), Arc::<Condvar>::default());
        let shared = (state.clone(), news.clone());
        let server = Server::parallel(move |request| answer(&shared.0, &shared.1, request));
        workspace.set_env("TELEGRAM_API_URL", &server.url).set_env("TELEGRAM_BOT_TOKEN", TOKEN);
        let (log, url) = (state.lock().log.clone(), server.url.clone());
        workspace.services.push(server);
        Self { log, state, news, url }
    }

    /// A message that hasn't been sent yet. Words that start with `/` or `@` get their entities.
    pub fn draft(&self, user: i64, chat: i64, text: &str) -> Value {
        let (mut entities, mut offset) = (Vec::new(), 0);
        for word in text.split(' ') {
            let length = word.encode_utf16().count();
            let kind = [('/', "bot_command"), ('@', "mention")].into_iter().find(|(mark, _)| word.starts_with(*mark));
            entities.extend(kind.map(|(_, kind)| json!({"type": kind, "offset": offset, "length": length})));
            offset += length + 1;
        }
        let mut message = self.state.lock().message(user, chat);
        (message["text"], message["entities"]) = (text.into(), entities.into());
        message
    }

    pub fn push(&self, kind: &str, content: &Value) {
        let mut state = self.state.lock();
        state.counter += 1;
        let update = json!({"update_id": state.counter, kind: content});
        state.unconfirmed.push(update);
        self.news.notify_all();
    }

    pub fn dm(&self, user: i64, text: impl ToString) {
        self.push("message", &self.draft(user, user, &text.to_string()));
    }

    /// Sends a DM, and gives the next post.
    #[track_caller]
    pub fn ask(&self, user: i64, text: impl ToString) -> String {
        let count = self.calls("sendMessage").len();
        self.dm(user, text);
        self.text(count + 1)
    }

    /// Gives its `message_id`.
    pub fn mention(&self, user: i64, chat: i64, text: impl ToString) -> Value {
        let message = self.draft(user, chat, &format!("@Notes_Bot {}", text.to_string()));
        self.push("message", &message);
        message["message_id"].clone()
    }

    pub fn press(&self, user: i64, post: &Value, button: usize) {
        let message = self.state.lock().message(BOT, post["chat_id"].as_i64().unwrap());
        let data = &post["reply_markup"]["inline_keyboard"][0][button]["callback_data"];
        let press = json!({"id": "1", "from": person(user), "chat_instance": "1", "message": message, "data": data});
        self.push("callback_query", &press);
    }

    #[track_caller]
    pub fn wait_for_confirmation(&self) {
        eventually("a later offset", || self.state.lock().unconfirmed.is_empty().then_some(()));
    }
}

pub fn error(status: u16, description: &str, parameters: Value) -> Response {
    Response::new(
        status,
        json!({"ok": false, "error_code": status, "description": description, "parameters": parameters}),
    )
}

fn person(id: i64) -> Value {
    json!({"id": id, "is_bot": id == BOT, "first_name": "Someone"})
}

impl State {
    fn message(&mut self, user: i64, chat: i64) -> Value {
        self.counter += 1;
        let chat = json!({"id": chat, "type": if chat > 0 { "private" } else { "supergroup" }});
        json!({"message_id": self.counter, "date": jiff::Timestamp::now().as_second(), "from": person(user), "chat": chat})
    }
}

fn answer(state: &Mutex<State>, news: &Condvar, request: &Request) -> Response {
    let Some(method) = request.url.strip_prefix(&format!("/bot{TOKEN}/")) else {
        return error(401, "Unauthorized", json!({}));
    };
    let mut state = state.lock();
    if let Some(fault) = state.log.take_fault(method) {
        return fault;
    }
    // In a form, every value but plain text is JSON.
    let mut body = request.body.clone();
    for (_, value) in body.as_object_mut().into_iter().flatten().filter(|(key, _)| *key != "text") {
        value.as_str().and_then(|text| serde_json::from_str(text).ok()).into_iter().for_each(|parsed| *value = parsed);
    }
    let result = match method {
        "getMe" => json!({"id": BOT, "is_bot": true, "first_name": "Notes", "username": "notes_bot"}),
        "getUpdates" => {
            state.unconfirmed.retain(|update| update["update_id"].as_i64() >= body["offset"].as_i64());
            let timeout = Duration::from_secs(body["timeout"].as_u64().unwrap_or(0));
            news.wait_while_for(&mut state, |state| state.unconfirmed.is_empty(), timeout);
            state.unconfirmed.iter().take(100).cloned().collect()
        }
        "sendMessage" if let Some(fault) = fault(&body) => return error(400, fault, json!({})),
        "sendMessage" => {
            let mut message = state.message(BOT, body["chat_id"].as_i64().unwrap());
            (message["text"], message["entities"]) =
                (body["text"].clone(), body.get("entities").cloned().unwrap_or(json!([])));
            message
        }
        "sendChatAction" | "answerCallbackQuery" | "editMessageReplyMarkup" => json!(true),
        _ => return error(404, "Not Found", json!({})),
    };
    state.log.made.lock().extend((method != "getUpdates").then(|| (method.into(), body)));
    Response::new(200, json!({"ok": true, "result": result}))
}

fn fault(message: &Value) -> Option<&'static str> {
    let text = message["text"].as_str().unwrap_or_default();
    let units = text.encode_utf16().count() as u64;
    let entities = message["entities"].as_array().map_or(&[][..], Vec::as_slice);
    let is_outside = |entity: &Value| entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap() > units;
    let buttons = message["reply_markup"]["inline_keyboard"][0].as_array().map_or(&[][..], Vec::as_slice);
    [
        (text.trim().is_empty(), "Bad Request: message text is empty"),
        (units > 4096, "Bad Request: message is too long"),
        (entities.iter().any(is_outside), "Bad Request: entity ends after the end of the text"),
        (message.get("message_thread_id").is_some_and(|id| id != TOPIC), "Bad Request: message thread not found"),
        (buttons.iter().any(|it| it["callback_data"].as_str().unwrap().len() > 64), "Bad Request: BUTTON_DATA_INVALID"),
    ]
    .into_iter()
    .find_map(|(is_wrong, fault)| is_wrong.then_some(fault))
}
