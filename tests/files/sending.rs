//! `SendFile`, and the `reply` interface behind it.

use serde_json::{Value, json};

use super::{Desk, assert_has, bash, call, noise};
use crate::support::{SETTINGS, Workspace, anthropic, eventually};

fn send(path: &str) -> Value {
    call("SendFile", json!({"file_path": path}))
}

#[test]
fn a_reply_carries_files_as_they_were_when_attached() {
    let desk = Desk::new();
    let _serve = desk.workspace.write("okf/b.txt", "kept").start_serving();
    let steps = json!([
        bash("echo a,b > '/tmp/my totals.csv'"),
        send("/tmp/my totals.csv"),
        send("okf/b.txt"),
        send("okf/b.txt"),
        bash("rm /tmp/*.csv")
    ]);
    let reply = desk.ask_as("member", steps, &[]);
    assert_eq!(reply["files"], json!([["my-totals.csv", "text/csv", "a,b\n"], ["b.txt", "text/plain", "kept"]]));
    assert_has(reply["text"].as_str().unwrap(), "will go with your reply");
    assert_eq!(desk.ask_as("member", "[]", &[])["files"], Value::Null);
    let state = rusqlite::Connection::open(desk.workspace.path("var/state.db")).unwrap();
    assert_eq!(state.query_row("SELECT count(*) FROM reply_files", [], |row| row.get(0)), Ok(0));
}

#[test]
fn only_what_the_askers_gate_may_read_is_sent() {
    let mut desk = Desk::new();
    desk.workspace.set_env("ANTHROPIC_API_KEY", "a-key-that-the-host-holds");
    let workspace = &desk.workspace;
    workspace.gate(&["Read(okf/**)"], &["Read(okf/private/**)"]).write("okf/private/a.txt", "a").write("okf/empty", "");
    workspace.write("okf/key.bin", b"\0a-key-that-the-host-holds").write("okf/large", noise((25 << 20) + 1));
    workspace.write(".env", "A=b").symlink("okf/link", workspace.path(".env"));
    let _serve = workspace.start_serving();
    for (path, problem) in [
        ("okf/private/a.txt", "deny rule Read(okf/private/**)"),
        ("tools/stats.py", "no rule in"),
        ("var/state.db", "err:forbidden"),
        ("okf/link", "err:forbidden"),
        ("okf/key.bin", "holds the value of ANTHROPIC_API_KEY"),
        ("okf/large", "over the limit of 25 MB"),
        ("okf/empty", "is empty"),
        ("okf/issues", "is a folder"),
    ] {
        let reply = desk.ask_as("member", json!([send(path)]), &[]);
        assert_has(reply["text"].as_str().unwrap(), problem);
        assert_eq!(reply["files"], Value::Null, "{path}");
    }
    (0..11).for_each(|number| _ = workspace.write(&format!("okf/{number}"), "text"));
    let reply = desk.ask_as("member", json!(Vec::from_iter((0..11).map(|it| send(&format!("okf/{it}"))))), &[]);
    assert_has(reply["text"].as_str().unwrap(), "a reply can carry 10 files");
    assert_eq!(reply["files"].as_array().unwrap().len(), 10);
}

#[test]
fn what_stops_reading_stops_sending() {
    let workspace = Workspace::wide_open();
    let steps = json!([bash("echo a > /tmp/a"), send("/tmp/a")]);
    let attempt = || workspace.puppet(std::slice::from_ref(&steps));
    attempt().says("saved ");
    for denied in ["Read", "SendFile"] {
        workspace.gate(&["Read", "Bash"], &[denied]);
        attempt().prints(&format!("deny rule {denied} ")).lacks("saved ");
    }
    workspace.gate(&["Read", "Bash"], &["SendFile"]).get("okf/index.md").succeeds();
    workspace.gate(&["Read"], &["SendFile(okf/**)"]).get("okf/index.md").exits(2).says("write a rule for Read");

    let hook = json!([{"matcher": "Read", "hooks": [{"type": "command", "command": "python3 tools/no.py"}]}]);
    let check = "import json, sys; sys.exit(2 if json.load(sys.stdin)['tool_name'] == 'Read' else 0)";
    let settings = json!({"permissions": {"allow": ["Read", "Bash"]}, "hooks": {"PreToolUse": hook}});
    workspace.write(SETTINGS, settings.to_string()).write("tools/no.py", check);
    attempt().prints("the hook tools/no.py").lacks("saved ");
}

#[test]
fn a_third_partys_tool_attaches_only_with_the_grant_and_only_if_its_call_succeeds() {
    let workspace = Workspace::wide_open();
    let attach = |steps: Value| workspace.puppet(&[json!([call("mcp__probe__run", json!({"steps": steps}))])]);
    attach(json!([["attach", "okf/index.md"]])).prints("err:forbidden").lacks("saved ");

    let granted = "{read: [okf/**], uses: [reply]}";
    workspace.install("probe", "tool", granted, granted);
    attach(json!([["attach", "tools/stats.py"]])).prints("err:forbidden").lacks("saved ");
    attach(json!([["attach", "okf/index.md"], ["fail"]])).lacks("saved ");
    attach(Value::Array(vec![json!(["attach", "okf/index.md"]); 11]))
        .prints(r#""ok:","err:limit_exceeded""#)
        .says("saved ");
    workspace.call("SendFile", json!({"file_path": "okf/index.md"})).fails("there is no reply here");
}

#[test]
fn a_reply_whose_files_the_service_refuses_goes_without_them_and_says_so() {
    let desk = Desk::new();
    *desk.courier.answer_to_files.lock() = "rejected";
    let _serve = desk.workspace.start_serving();
    desk.deliver("member", json!([send("okf/index.md")]), &[]);
    let posts = eventually("two posts", || Some(desk.courier.bodies("/post")).filter(|posts| posts.len() == 2));
    assert_has(posts[0]["text"].as_str().unwrap(), "will go with your reply");
    assert_has(posts[1]["text"].as_str().unwrap(), "The files for that reply couldn't be sent");
    assert_has(desk.workspace.events("undelivered")[0]["reason"].as_str().unwrap(), "the service won't take them");
}

#[test]
fn a_schedule_that_says_nothing_still_sends_its_file() {
    let mut desk = Desk::new();
    let _model = anthropic::serve(&mut desk.workspace, |request| match request["messages"].as_array().unwrap().len() {
        1 => anthropic::reply(&[anthropic::call("SendFile", json!({"file_path": "okf/a.txt"}))]),
        _ => anthropic::reply(&[]),
    });
    desk.workspace.configure("agents.notes.executor", "anthropic").write("okf/a.txt", "text");
    let _serve =
        desk.workspace.configure("schedules.a", "{every: 1s, prompt: Go., space: 'courier:dm:desk'}").start_serving();
    let reply = eventually("a post", || desk.replies().pop());
    assert_eq!(reply, json!({"text": "See the attachment.", "files": [["a.txt", "text/plain", "text"]]}));
}
