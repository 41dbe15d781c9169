//! Files: taking them in, reading them, keeping them beside a note, and sending them with a reply. Each built-in
//! connector's own are with its other tests.

mod arriving;
mod keeping;
mod kills;
mod pictures;
mod reading;
mod sending;
mod terminal;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::serving::courier::Courier;
use crate::support::server::{Response, Server};
use crate::support::{PEOPLE, Workspace, eventually};

/// A third party's connector, a service that has its files, and an executor whose script is each message.
struct Desk {
    workspace: Workspace,
    courier: Courier,
    store: Server,
    stored: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    messages: std::cell::Cell<u32>,
}

impl Desk {
    fn new() -> Self {
        let (workspace, stored) = (Workspace::wide_open(), Arc::<Mutex<HashMap<String, Vec<u8>>>>::default());
        let files = stored.clone();
        let store = Server::start(move |request| match files.lock().get(&request.url) {
            Some(bytes) => Response { bytes: bytes.clone(), ..Response::new(200, "") },
            None => Response::new(if request.url.starts_with("/busy") { 503 } else { 404 }, ""),
        });
        let courier = Courier::install(&workspace, &format!(", '{}']", store.url));
        workspace.configure("agents.notes.executor", "puppet").configure("serve.ratePerSender", "9999/sec");
        workspace.write(PEOPLE, "members:\n  - {id: a-member, role: member, contacts: {courier: member}}\n");
        workspace.commit_everything();
        Self { workspace, courier, store, stored, messages: 0.into() }
    }

    /// Puts a file on the service, and describes it as a message would.
    fn file(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Value {
        let mut stored = self.stored.lock();
        let path = format!("/{}", stored.len());
        stored.insert(path.clone(), bytes.into());
        json!({"id": path, "name": name, "url": format!("{}{path}", self.store.url)})
    }

    fn deliver(&self, sender: &str, text: impl ToString, files: &[Value]) {
        let id = self.messages.replace(self.messages.get() + 1).to_string();
        self.courier.steps.lock().push_back(json!(["deliver", id, sender, text.to_string(), {"files": files}]));
    }

    /// Sends a message from the member, and returns the reply's text.
    fn ask(&self, text: impl ToString, files: &[Value]) -> String {
        self.ask_as("member", text, files)["text"].as_str().unwrap().into()
    }

    fn ask_as(&self, sender: &str, text: impl ToString, files: &[Value]) -> Value {
        let before = self.replies().len();
        self.deliver(sender, text, files);
        eventually("a reply", || self.replies().get(before).cloned())
    }

    fn replies(&self) -> Vec<Value> {
        let requests = self.courier.server.requests().into_iter();
        requests.filter(|request| ["/post", "/files"].contains(&&*request.url)).map(|request| request.body).collect()
    }
}

fn call(tool: &str, arguments: Value) -> Value {
    json!(["call", tool, arguments])
}

fn bash(line: &str) -> Value {
    call("Bash", json!({"command": line}))
}

fn read(path: &str) -> Value {
    call("Read", json!({"file_path": path}))
}

fn note(title: &str, body: &str, files: &[&str]) -> Value {
    json!({"notebook": "issues", "type": "Note", "title": title, "description": "A test.", "body": body, "files": files})
}

fn stored_bytes(workspace: &Workspace, path: &str) -> Vec<u8> {
    std::fs::read(workspace.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Bytes that don't repeat soon, so that a piece out of place would show.
fn noise(size: usize) -> Vec<u8> {
    Vec::from_iter(0..=250).repeat(size / 251 + 1)[..size].into()
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text:.3000}");
}
