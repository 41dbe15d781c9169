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
pub const MAX_DOWNLOAD_BYTES: usize = 20 << 20;

#[derive(Default)]
pub struct State {
    /// Each is given to every poll, until a later offset confirms it.
    pub unconfirmed: Vec<Value>,
    log: Arc<CallLog>,
    /// The bytes of each file. Its id is its position.
    files: Vec<Arc<[u8]>>,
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
        self.state.lock().queue(kind, content);
        self.news.notify_all();
    }

    pub fn dm(&self, user: i64, text: impl ToString) {
        self.push("message", &self.draft(user, user, &text.to_string()));
    }

    /// Stores a file, and gives it as a message's `document`.
    pub fn document(&self, name: &str, bytes: impl Into<Arc<[u8]>>) -> Value {
        let mut file = self.state.lock().store(bytes.into());
        file["file_name"] = name.into();
        file
    }

    /// Stores a picture, and gives it as a message's `photo`, after a thumbnail.
    pub fn photo(&self, bytes: impl Into<Arc<[u8]>>) -> Value {
        let size = |(bytes, side): (Arc<[u8]>, u32)| {
            let mut file = self.state.lock().store(bytes);
            (file["width"], file["height"]) = (side.into(), side.into());
            file
        };
        [(b"thumbnail"[..].into(), 90), (bytes.into(), 1280)].map(size).to_vec().into()
    }

    /// Sends a document in a DM. Clones of one `Arc` share their bytes, and are still different files.
    pub fn send_document(&self, user: i64, caption: impl ToString, name: &str, bytes: impl Into<Arc<[u8]>>) {
        let mut message = self.captioned(user, user, &caption.to_string());
        message["document"] = self.document(name, bytes);
        self.push("message", &message);
    }

    /// Like `draft`, for a message that has a caption or nothing in place of a text.
    pub fn captioned(&self, user: i64, chat: i64, caption: &str) -> Value {
        let mut message = self.draft(user, chat, caption);
        let [text, entities] = ["text", "entities"].map(|key| message.as_object_mut().unwrap().remove(key).unwrap());
        if !caption.is_empty() {
            (message["caption"], message["caption_entities"]) = (text, entities);
        }
        message
    }

    /// Sends messages that a poll gets all at once, as it does those that a person sent in one action.
    pub fn push_together(&self, messages: &[Value]) {
        let mut state = self.state.lock();
        messages.iter().for_each(|message| state.queue("message", message));
        self.news.notify_all();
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

/// Marks a message as forwarded from a public channel.
pub fn forwarded(mut message: Value) -> Value {
    let channel = json!({"id": -1_009, "type": "channel", "title": "Releases", "username": "example_releases"});
    message["forward_origin"] = json!({"type": "channel", "date": 1_800_000_000, "chat": channel, "message_id": 12});
    message
}

/// The fields of a message of each kind, by name. The hologram stands for a kind that Telegram has yet to add.
pub fn shapes() -> Value {
    serde_json::from_str(include_str!("telegram_shapes.json")).unwrap()
}

impl State {
    fn queue(&mut self, kind: &str, content: &Value) {
        self.counter += 1;
        self.unconfirmed.push(json!({"update_id": self.counter, kind: content}));
    }

    fn store(&mut self, bytes: Arc<[u8]>) -> Value {
        self.files.push(bytes);
        self.file(self.files.len() - 1)
    }

    fn file(&self, number: usize) -> Value {
        let size = self.files[number].len();
        json!({"file_id": format!("file-{number}"), "file_unique_id": format!("unique-{number}"), "file_size": size})
    }

    fn message(&mut self, user: i64, chat: i64) -> Value {
        self.counter += 1;
        let chat = json!({"id": chat, "type": if chat > 0 { "private" } else { "supergroup" }});
        json!({"message_id": self.counter, "date": jiff::Timestamp::now().as_second(), "from": person(user), "chat": chat})
    }
}

fn answer(state: &Mutex<State>, news: &Condvar, request: &Request) -> Response {
    if request.url.starts_with("/file/") {
        return download(state, &request.url);
    }
    let Some(method) = request.url.strip_prefix(&format!("/bot{TOKEN}/")) else {
        return error(401, "Unauthorized", json!({}));
    };
    let mut state = state.lock();
    if let Some(fault) = state.log.take_fault(method) {
        return fault;
    }
    // In a form, every value but plain text is JSON.
    let (mut body, upload) = multipart(request).unwrap_or((request.body.clone(), None));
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
        "getFile" => {
            let number: usize = body["file_id"].as_str().unwrap().trim_start_matches("file-").parse().unwrap();
            if state.files[number].len() > MAX_DOWNLOAD_BYTES {
                return error(400, "Bad Request: file is too big", json!({}));
            }
            let mut file = state.file(number);
            file["file_path"] = format!("documents/{number}").into();
            file
        }
        "sendDocument" => {
            let Some((name, bytes)) = upload.filter(|(_, bytes)| !bytes.is_empty()) else {
                return error(400, "Bad Request: file must be non-empty", json!({}));
            };
            let mut message = state.message(BOT, body["chat_id"].as_i64().unwrap());
            message["document"] = state.store(bytes.into());
            state.log.made.lock().push((method.into(), body));
            state.log.uploads.lock().push((name, bytes.into()));
            return Response::new(200, json!({"ok": true, "result": message}));
        }
        "sendChatAction" | "answerCallbackQuery" | "editMessageReplyMarkup" => json!(true),
        _ => return error(404, "Not Found", json!({})),
    };
    state.log.made.lock().extend((method != "getUpdates").then(|| (method.into(), body)));
    Response::new(200, json!({"ok": true, "result": result}))
}

/// Its calls are logged as `download`.
fn download(state: &Mutex<State>, url: &str) -> Response {
    let url = percent_encoding::percent_decode_str(url).decode_utf8_lossy();
    let Some(number) = url.strip_prefix(&format!("/file/bot{TOKEN}/documents/")) else {
        return error(404, "Not Found", json!({}));
    };
    let (log, bytes) = {
        let state = state.lock();
        (state.log.clone(), state.files[number.parse::<usize>().unwrap()].clone())
    };
    log.made.lock().push(("download".into(), number.into()));
    log.take_fault("download").unwrap_or_else(|| Response { bytes: bytes.to_vec(), ..Response::new(200, "") })
}

/// A file's name and bytes.
type Upload<'a> = (String, &'a [u8]);

/// The fields of a multipart form, and its file.
fn multipart(request: &Request) -> Option<(Value, Option<Upload<'_>>)> {
    let boundary = format!("--{}", request.header("content-type")?.strip_prefix("multipart/form-data; boundary=")?);
    let starts = Vec::from_iter(memchr::memmem::find_iter(&request.bytes, &boundary));
    let (mut fields, mut file) = (json!({}), None);
    for part in starts.windows(2).map(|ends| &request.bytes[ends[0] + boundary.len()..ends[1] - 2]) {
        let (head, content) = part.split_at(memchr::memmem::find(part, b"\r\n\r\n").unwrap() + 4);
        match Vec::from_iter(str::from_utf8(head).unwrap().split('"'))[..] {
            [_, "document", "; filename=", name, _] => file = Some((name.to_owned(), content)),
            [_, name, _] => fields[name] = str::from_utf8(content).unwrap().into(),
            _ => return None,
        }
    }
    Some((fields, file))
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
