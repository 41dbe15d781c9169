//! An imitation of Slack's Web API, files host and Socket Mode. `peers/chat_fakes.rs` holds it to the official SDK.

use std::collections::{HashMap, HashSet};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use super::call_log::CallLog;
use super::server::{Request, Response, Server};
use super::{Workspace, eventually, repository};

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
    /// The bot's scopes, which start as those of the example's manifest.
    pub scopes: Vec<String>,
    /// The address that `apps.connections.open` gives.
    pub socket_url: String,
    pub files_url: String,
    /// What `files.info` says of each file, and its bytes, by id.
    pub files: HashMap<String, (Value, Vec<u8>)>,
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
        let [for_api, for_files] = [state.clone(), state.clone()];
        let server = Server::parallel(move |request| for_api.lock().answer(request));
        let files = Server::parallel(move |request| for_files.lock().transfer(request));
        state.lock().socket_url = format!("ws://{}/link?ticket={TICKET}", sockets.local_addr().unwrap());
        state.lock().files_url = files.url.clone();
        state.lock().scopes = manifest_scopes();
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (stream, state) in sockets.incoming().flatten().zip(std::iter::repeat(weak)) {
                std::thread::spawn(move || feed(stream, &state));
            }
        });
        let url = format!("{}/api", server.url);
        workspace
            .set_env("SLACK_API_URL", &url)
            .set_env("SLACK_FILES_URL", &files.url)
            .set_env("SLACK_BOT_TOKEN", BOT_TOKEN)
            .set_env("SLACK_APP_TOKEN", APP_TOKEN);
        let log = state.lock().log.clone();
        workspace.services.extend([server, files]);
        Self { log, state, url }
    }

    /// An event that hasn't been sent yet. `text` is in Slack's markup.
    pub fn draft(&self, user: &str, channel: &str, text: &str) -> Value {
        let (ts, kind) = (self.state.lock().next_ts(), if channel.starts_with('D') { "im" } else { "channel" });
        json!({"type": "message", "user": user, "channel": channel, "channel_type": kind, "ts": ts, "text": text})
    }

    /// Stores a file, and gives its entry for a message's `files`.
    pub fn file(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Value {
        self.state.lock().store(name, bytes.into())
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

fn manifest_scopes() -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("examples/deploy/slack-app.yaml")).unwrap();
    let mut manifest: Value = serde_yaml::from_str(&text).unwrap();
    serde_json::from_value(manifest["oauth_config"]["scopes"]["bot"].take()).unwrap()
}

fn scope_for(method: &str) -> Option<&'static str> {
    match method {
        "files.info" => Some("files:read"),
        "files.getUploadURLExternal" | "files.completeUploadExternal" => Some("files:write"),
        "conversations.info" => Some("channels:read"),
        "conversations.replies" => Some("channels:history"),
        "users.info" => Some("users:read"),
        _ => method.starts_with("chat.").then_some("chat:write"),
    }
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

    fn store(&mut self, name: &str, bytes: Vec<u8>) -> Value {
        let id = format!("F{:09}", self.files.len());
        let url = format!("{}/files-pri/{TEAM}-{id}", self.files_url);
        let file = json!({
            "id": id, "name": name, "title": name, "size": bytes.len(), "mode": "hosted", "is_external": false,
            "mimetype": "application/octet-stream", "file_access": "visible",
            "url_private": format!("{url}/file"), "url_private_download": format!("{url}/download/file"),
        });
        self.files.insert(id, (file.clone(), bytes));
        file
    }

    /// Answers for the files host. Its calls are logged as `download` and `upload`.
    fn transfer(&mut self, request: &Request) -> Response {
        let upload = request.url.strip_prefix("/upload/v1/");
        let method = if upload.is_some() { "upload" } else { "download" };
        self.log.made.lock().push((method.into(), request.url.clone().into()));
        if let Some(fault) = self.log.take_fault(method) {
            return fault;
        }
        let is_signed_in = request.header("authorization") == Some(&format!("Bearer {BOT_TOKEN}"));
        match self.files.iter_mut().find(|(id, _)| request.url.contains(*id)) {
            None => Response::new(404, ""),
            Some((_, (file, bytes))) if upload.is_some() && file["size"] == request.bytes.len() => {
                *bytes = request.bytes.to_vec();
                Response::new(200, format!("OK - {}", bytes.len()))
            }
            Some(_) if upload.is_some() => Response::new(400, ""),
            Some((_, (file, bytes))) if is_signed_in => Response { bytes: bytes.clone(), ..Response::new(200, "") }
                .with("content-type", file["mimetype"].as_str().unwrap()),
            Some(_) => Response::new(302, "").with("location", &format!("{}/?redir=%2Ffiles-pri", self.files_url)),
        }
    }

    fn answer(&mut self, request: &Request) -> Response {
        let (method, body) = (request.url.trim_start_matches("/api/").split('?').next().unwrap(), &request.body);
        let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
        if request.header("authorization") != Some(&format!("Bearer {token}")) {
            return error("invalid_auth");
        }
        if let Some(fault) = self.log.take_fault(method) {
            return fault;
        }
        if let Some(scope) = scope_for(method).filter(|scope| !self.scopes.iter().any(|held| held == scope)) {
            return Response::new(200, json!({"ok": false, "error": "missing_scope", "needed": scope}));
        }
        let is_form = request.header("content-type").is_some_and(|kind| kind.contains("form"));
        let channels = CHANNELS.map(|(id, name)| (id, self.renamed.get(id).copied().unwrap_or(name)));
        let channel = channels.iter().find(|(id, name)| body["channel"] == *id || body["channel"] == *name);
        let channel_is_name = body["channel_id"].as_str().is_some_and(|id| !id.starts_with(['C', 'D']));
        let mut reply = match method {
            "apps.connections.open" => json!({"url": self.socket_url}),
            "auth.test" => {
                json!({"user_id": BOT, "user": "notes", "team": "Example", "team_id": TEAM, "bot_id": "B0BOT"})
            }
            "conversations.info"
            | "conversations.replies"
            | "users.info"
            | "files.info"
            | "files.getUploadURLExternal"
                if !is_form =>
            {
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
                json!({"channel": channel.map_or(body["channel"].clone(), |(id, _)| json!(id)), "ts": ts})
            }
            "files.info" if let Some((file, _)) = self.files.get(body["file"].as_str().unwrap()) => {
                json!({"file": file})
            }
            "files.info" => return error("file_not_found"),
            "files.getUploadURLExternal" if body["length"] == "0" => return error("missing_argument"),
            "files.getUploadURLExternal" => {
                let length = body["length"].as_str().unwrap().parse().unwrap();
                let id = self.store(body["filename"].as_str().unwrap(), vec![0; length])["id"].take();
                json!({"upload_url": format!("{}/upload/v1/{}", self.files_url, id.as_str().unwrap()), "file_id": id})
            }
            "files.completeUploadExternal" if channel_is_name => return error("channel_not_found"),
            "files.completeUploadExternal" => {
                let listed: Vec<Value> = serde_json::from_str(body["files"].as_str().unwrap()).unwrap();
                for (file, bytes) in listed.iter().map(|file| &self.files[file["id"].as_str().unwrap()]) {
                    self.log.uploads.lock().push((file["name"].as_str().unwrap().into(), bytes.clone()));
                }
                json!({"files": listed})
            }
            "chat.update" | "chat.postEphemeral" => json!({}),
            _ => return error("unknown_method"),
        };
        self.log.made.lock().push((method.into(), body.clone()));
        reply["ok"] = true.into();
        Response::new(200, reply)
            .with("content-type", "application/json")
            .with("x-oauth-scopes", &self.scopes.join(","))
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
