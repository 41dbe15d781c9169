//! Messages that reach `serve` through a connector.

use std::sync::mpsc::channel;

use serde_json::json;

use super::{KIB, letters};
use crate::support::anthropic::{self, parrot, prompt, reply, text};
use crate::support::server::Server;
use crate::support::telegram::Telegram;
use crate::support::{PEOPLE, Workspace, eventually};

const MEMBER: i64 = 1_000_000_002;

fn on_telegram() -> (Workspace, Telegram) {
    let mut workspace = Workspace::team();
    assert!(workspace.read(PEOPLE).contains(&MEMBER.to_string()));
    let telegram = Telegram::join(&mut workspace);
    (workspace, telegram)
}

fn agreeable(workspace: &mut Workspace) -> Server {
    anthropic::serve(workspace, |_| reply(&[text("Noted.")]))
}

#[test]
fn a_message() {
    let (mut workspace, telegram) = on_telegram();
    let (model, _serve) = (agreeable(&mut workspace), workspace.start_serving());
    [200 * KIB + 1, 200 * KIB].into_iter().for_each(|size| telegram.dm(MEMBER, letters(size)));
    assert_eq!(
        [1, 2].map(|post| telegram.text(post)),
        ["That message is too long for me. Please send it in parts.", "Noted."]
    );
    assert!(prompt(&model.requests()[0].body) == letters(200 * KIB));
}

#[test]
fn a_quote_keeps_its_start_and_end() {
    let (mut workspace, telegram) = on_telegram();
    let (model, _serve) = (agreeable(&mut workspace), workspace.start_serving());
    let heading = "In reply to Someone:\n  ".len();
    for size in [32 * KIB - heading, 32 * KIB - heading + 1] {
        let mut message = telegram.draft(MEMBER, MEMBER, "What is this?");
        message["reply_to_message"] = telegram.draft(MEMBER, MEMBER, &letters(size));
        telegram.push("message", &message);
    }
    telegram.posts(2);
    let [whole, cut] = [0, 1].map(|turn| prompt(&model.requests()[turn].body));
    assert!(whole.contains(&letters(32 * KIB - heading)), "{}", whole.replace("xx", ""));
    assert!(cut.contains(&format!("{}\n[… 1 bytes left out …]\n{}", letters(16 * KIB - heading), letters(16 * KIB))));
}

#[test]
fn messages_waiting_in_one_thread() {
    let (mut workspace, telegram) = on_telegram();
    let (release, held) = channel::<()>();
    let _model = anthropic::serve(&mut workspace, move |request| (held.recv(), parrot(request)).1);
    let _serve = workspace.configure("serve.ratePerSender", "9999/sec").start_serving();
    telegram.dm(MEMBER, "first");
    // A command waits like any message, and takes no turn.
    (2..=101).for_each(|_| telegram.dm(MEMBER, "new"));
    telegram.wait_for_confirmation();
    drop(release);
    assert_eq!([1, 100].map(|post| telegram.text(post)), ["first", "Started a new conversation."]);
    assert!(telegram.text(101).contains("too many messages waiting"));
}

#[test]
fn a_message_that_is_cut_off_is_started_three_times() {
    let (mut workspace, telegram) = on_telegram();
    let (started, starts) = channel();
    let (_release, held) = channel::<()>();
    let held = parking_lot::Mutex::new(held);
    let _model =
        anthropic::serve_many(&mut workspace, move |request| (started.send(()), held.lock().recv(), parrot(request)).2);
    telegram.dm(MEMBER, "hello");
    for _ in 0..3 {
        let _killed_on_drop = workspace.start_serving();
        eventually("a start", || starts.try_recv().ok());
    }
    let _serve = workspace.start_serving();
    assert!(telegram.text(1).contains("won't start over") && starts.try_recv().is_err());
}

#[test]
fn a_call_shown_for_approval() {
    let (workspace, telegram) = on_telegram();
    workspace.install("puppet", "executor", "{}", "{}").configure("agents.notes.executor", "puppet");
    let _serve = workspace.configure("serve.approvers", "[member]").start_serving();
    // The question's heading takes up the difference.
    for size in [24 * KIB, 24 * KIB - 300] {
        telegram.dm(MEMBER, json!([["call", "Write", {"file_path": "okf/policies/a.txt", "content": letters(size)}]]));
    }
    assert!(telegram.text(1).contains("nobody could be asked"), "{:.300}", telegram.text(1));
    assert!(telegram.text(2).starts_with("Approval needed"), "{:.300}", telegram.text(2));
}

#[test]
fn turns_past_256_at_once_wait() {
    let mut workspace = Workspace::new();
    let telegram = Telegram::join(&mut workspace);
    let ((started, starts), (release, held)) = (channel(), channel::<()>());
    let held = parking_lot::Mutex::new(held);
    let _model =
        anthropic::serve_many(&mut workspace, move |request| (started.send(()), held.lock().recv(), parrot(request)).2);
    let _serve = workspace.gate(&[], &[]).write(PEOPLE, "defaultRole: member").start_serving();
    (1..=257).for_each(|sender| telegram.dm(MEMBER + sender, "hello"));
    telegram.wait_for_confirmation();
    (0..256).for_each(|_| eventually("a turn", || starts.try_recv().ok()));
    assert_eq!(workspace.sh("log -n 9999 --json").stdout.matches(r#""kind":"asked""#).count(), 256);
    release.send(()).unwrap();
    eventually("the last turn", || starts.try_recv().ok());
}
