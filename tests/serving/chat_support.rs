//! What the tests of Slack's and Telegram's content and files share.

use serde_json::{Value, json};

use crate::support::anthropic::{self, one_call};
use crate::support::server::Server;
use crate::support::{Workspace, eventually};

/// Waits for the model's request with this number, from 0, and gives what the person said and what they quoted.
#[track_caller]
pub fn heard(model: &Server, number: usize) -> (String, String) {
    let prompt = anthropic::prompt(&eventually("a turn", || model.requests().get(number).cloned()).body);
    let Some((own, rest)) = prompt.split_once("\n\n<quoted-") else { return (prompt, String::new()) };
    (own.into(), rest.split_once('\n').unwrap().1.split_once("\n</quoted-").unwrap().0.into())
}

pub fn with(mut message: Value, fields: &Value) -> Value {
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    message
}

/// Plays a model that files a note, and keeps these attachments beside it.
pub fn keeper(workspace: &mut Workspace, names: &[&str]) -> Server {
    let mut note = anthropic::example_note();
    note["files"] = names.iter().map(|name| format!("/tmp/attachments/{name}")).collect();
    anthropic::serve(workspace, one_call("notebook_write", note))
}

/// Checks that the last commit has `keeper`'s note, and a linked copy of each of these files.
#[track_caller]
pub fn assert_kept(workspace: &Workspace, files: &[(&str, &[u8])]) {
    let note = workspace.git(&["show", "HEAD:okf/issues/use-interval-schedules.md"]);
    let committed = workspace.git(&["show", "--name-only", "--format=", "HEAD"]);
    for (name, bytes) in files {
        let path = format!("okf/issues/{name}");
        assert!(note.contains(&format!("]({name})")) && committed.contains(&path), "{note}\n{committed}");
        assert!(std::fs::read(workspace.path(&path)).unwrap() == *bytes, "{name} differs");
    }
}

/// A script for the puppet that attaches these files to its reply.
pub fn sending(paths: &[&str]) -> Value {
    paths.iter().map(|path| json!(["call", "SendFile", {"file_path": path}])).collect()
}

/// Bytes that don't repeat soon, so that a piece out of place would show.
pub fn noise(size: usize) -> Vec<u8> {
    Vec::from_iter(0..=250).repeat(size / 251 + 1)[..size].into()
}
