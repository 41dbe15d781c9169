//! An imitation of Slack's Web API and Socket Mode. `peers/chat_fakes.rs` holds it to the official SDK.

use std::collections::{HashMap, HashSet};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use super::call_log::CallLog;
use super::server::{Request, Response, Server};
use super::{Workspace, eventually};

pub const BOT_TOKEN: &str = "dummy-slack-bot-credential";
pub const APP_TOKEN: &str = "dummy-slack-app-credential";
pub const TICKET: &str = "dummy-socket-ticket";
pub const BOT: &str = "U0BOT00000";
pub const GENERAL: &str = "C0GENERAL0";
pub const REVIEW: &str = "C0REVIEW00";
pub const IMPOSTOR: &str = "C0IMPOSTOR";
const CHANNELS: [(&str, &str); 3] = [(GENERAL, "general"), (REVIEW, "review"), (IMPOSTOR, "c0general0")];
const TEAM: &str = "T0EXAMPLE0";
/// Everyone else is a full member.
pub const GUEST: &str = "U0GUEST000";
pub const SINGLE_CHANNEL_GUEST: &str = "U0SINGLE00";
pub const CONNECT_USER: &str = "U0CONNECT0";

#[derive(Default)]
pub struct State {
    /// Each is sent once on every connection, until it is acknowledged.
    pub unacknowledged: Vec<Value>,
    log: Arc<CallLog>,
    pub connections: usize,
    /// Channels' new names, by id.
    pub renamed: HashMap<&'static str, &'static str>,
    said: Vec<Value>,
    counter: u64,
}

pub struct Slack {
    pub state: Arc<Mutex<State>>,
    pub url: String,
    log: Arc<CallLog>,
}

impl std::ops::Deref for Slack {
    type Target = CallLog;

    fn deref(&self) -> &CallLog {
        &self.log
    }
}

impl Slack {
    pub fn join(workspace: &mut Workspace) -> Self {
        let (state, sockets) = (Arc::<Mutex<State>>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (shared, socket_url) =
            (state.clone(), format!("ws://{}/link?ticket={TICKET}", sockets.local_addr().unwrap()));
        let server = Server::parallel(move |request| shared.lock().answer(request, &socket_url));
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (stream, state) in sockets.incoming().flatten().zip(std::iter::repeat(weak)) {
                std::thread::spawn(move || feed(stream, &state));
            }
        });
        let url = format!("{}/api", server.url);
        workspace
            .set_env("SLACK_API_URL", &url)
            .set_env("SLACK_BOT_TOKEN", BOT_TOKEN)
            .set_env("SLACK_APP_TOKEN", APP_TOKEN);
        let log = state.lock().log.clone();
        workspace.services.push(server);
        Self { log, state, url }
    }

    /// An event that hasn't been sent yet. `text` is in Slack's markup.
    pub fn draft(&self, user: &str, channel: &str, text: &str) -> Value {
        let (ts, kind) = (self.state.lock().next_ts(), if channel.starts_with('D') { "im" } else { "channel" });
        json!({"type": "message", "user": user, "channel": channel, "channel_type": kind, "ts": ts, "text": text})
    }

    pub fn push(&self, event: &Value) {
        self.state.lock().publish(event);
    }

    pub fn dm(&self, user: &str, text: impl ToString) {
        self.push(&self.draft(user, &user.replacen('U', "D", 1), &escape(&text.to_string())));
    }

    /// Sends a DM, and gives the next post.
    #[track_caller]
    pub fn ask(&self, user: &str, text: impl ToString) -> String {
        let count = self.calls("chat.postMessage").len();
        self.dm(user, text);
        self.text(count + 1)
    }

    /// As the two events that Slack sends. Gives its `ts`.
    pub fn mention(&self, user: &str, channel: &str, thread: Option<&str>, text: impl ToString) -> String {
        let mut event = self.draft(user, channel, &format!("<@{BOT}> {}", escape(&text.to_string())));
        thread.into_iter().for_each(|thread| event["thread_ts"] = thread.into());
        self.push(&event);
        self.push(&as_mention(&event));
        event["ts"].as_str().unwrap().into()
    }

    pub fn press(&self, user: &str, post: &Value, button: usize) {
        let (action, channel) = (&post["blocks"][1]["elements"][button], json!({"id": post["channel"]}));
        let payload = json!({"type": "block_actions", "user": {"id": user}, "channel": channel, "message": post, "actions": [action]});
        self.state.lock().envelop("interactive", payload);
    }

    #[track_caller]
    pub fn wait_for_acknowledgements(&self) {
        eventually("acknowledgements", || self.state.lock().unacknowledged.is_empty().then_some(()));
    }
}

pub fn as_mention(message: &Value) -> Value {
    let mut event = message.clone();
    event["type"] = "app_mention".into();
    event.as_object_mut().unwrap().remove("channel_type");
    event
}

pub fn error(cause: &str) -> Response {
    Response::new(200, json!({"ok": false, "error": cause}))
}

fn user(id: &str) -> Value {
    let (team, is_guest) =
        (if id == CONNECT_USER { "T0OTHER000" } else { TEAM }, [GUEST, SINGLE_CHANNEL_GUEST].contains(&id));
    json!({"id": id, "team_id": team, "is_restricted": is_guest, "is_ultra_restricted": id == SINGLE_CHANNEL_GUEST})
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl State {
    fn next_ts(&mut self) -> String {
        self.counter += 1;
        // It ends in zeros, which a float would lose.
        format!("{}.000100", 4_000_000_000_u64 + self.counter)
    }

    fn publish(&mut self, event: &Value) {
        self.said.extend(Some(event.clone()).filter(|event| event["type"] == "message"));
        self.envelop(
            "events_api",
            json!({"type": "event_callback", "event_id": format!("Ev{}", self.counter), "event": event}),
        );
    }

    fn envelop(&mut self, kind: &str, payload: Value) {
        let id = self.next_ts();
        self.unacknowledged
            .push(json!({"envelope_id": id, "type": kind, "payload": payload, "accepts_response_payload": false}));
    }

    fn answer(&mut self, request: &Request, socket_url: &str) -> Response {
        let (method, body) = (request.url.trim_start_matches("/api/").split('?').next().unwrap(), &request.body);
        let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
        if request.header("authorization") != Some(&format!("Bearer {token}")) {
            return error("invalid_auth");
        }
        if let Some(fault) = self.log.take_fault(method) {
            return fault;
        }
        let is_form = request.header("content-type").is_some_and(|kind| kind.contains("form"));
        let channels = CHANNELS.map(|(id, name)| (id, self.renamed.get(id).copied().unwrap_or(name)));
        let channel = channels.iter().find(|(id, name)| body["channel"] == *id || body["channel"] == *name);
        let mut reply = match method {
            "apps.connections.open" => json!({"url": socket_url}),
            "auth.test" => {
                json!({"user_id": BOT, "user": "notes", "team": "Example", "team_id": TEAM, "bot_id": "B0BOT"})
            }
            "conversations.info" | "conversations.replies" | "users.info" if !is_form => {
                return error("invalid_arguments");
            }
            "users.info" => json!({"user": user(body["user"].as_str().unwrap())}),
            "conversations.info" if let Some((id, name)) = channel => json!({"channel": {"id": id, "name": name}}),
            "conversations.info" => return error("channel_not_found"),
            "conversations.replies" => {
                let is_in_thread = |said: &&Value| said["ts"] == body["ts"] || said["thread_ts"] == body["ts"];
                let is_earlier =
                    |said: &&Value| body["latest"].is_null() || said["ts"].as_str() < body["latest"].as_str();
                json!({"messages": self.said.iter().filter(is_in_thread).filter(is_earlier).collect::<Vec<_>>()})
            }
            "chat.postMessage" if body["text"].as_str().is_none_or(|text| text.trim().is_empty()) => {
                return error("no_text");
            }
            "chat.postMessage"
                if body["blocks"][0]["text"]["text"].as_str().is_some_and(|text| text.chars().count() > 3000) =>
            {
                return error("invalid_blocks");
            }
            "chat.postMessage" => {
                // Every post comes back as an event.
                let (mut echo, ts) = (body.clone(), self.next_ts());
                (echo["type"], echo["bot_id"], echo["ts"]) = (json!("message"), json!("B0BOT"), json!(ts));
                self.publish(&echo);
                json!({"channel": body["channel"], "ts": ts})
            }
            "chat.update" | "chat.postEphemeral" => json!({}),
            _ => return error("unknown_method"),
        };
        self.log.made.lock().push((method.into(), body.clone()));
        reply["ok"] = true.into();
        Response::new(200, reply).with("content-type", "application/json")
    }
}

fn feed(stream: TcpStream, state: &Weak<Mutex<State>>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut socket = tungstenite::accept(stream).ok()?;
    socket.get_ref().set_read_timeout(Some(Duration::from_millis(5))).ok()?;
    socket.send(Message::text(r#"{"type": "hello", "num_connections": 1}"#)).ok()?;
    state.upgrade()?.lock().connections += 1;
    let mut sent = HashSet::new();
    loop {
        let state = state.upgrade()?;
        let is_new = |envelope: &&Value| sent.insert(envelope["envelope_id"].to_string());
        let due: Vec<_> = state.lock().unacknowledged.iter().filter(is_new).map(Value::to_string).collect();
        state.lock().unacknowledged.retain(|frame| frame["type"] != "disconnect" || !sent.contains("null"));
        due.into_iter().try_for_each(|envelope| socket.send(Message::text(envelope)).ok())?;
        match socket.read() {
            Ok(Message::Text(text)) => {
                let id = serde_json::from_str::<Value>(&text).unwrap()["envelope_id"].take();
                state.lock().unacknowledged.retain(|envelope| envelope["envelope_id"] != id);
            }
            Err(tungstenite::Error::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            other => _ = other.ok()?,
        }
    }
}
