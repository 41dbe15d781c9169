//! `var/`: from a newer version, deleted, and restored from a backup.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::{assert_settled, files_in};
use crate::support::{Client, Served, Workspace, copy_tree};

#[test]
fn state_from_a_newer_version_is_left_exactly_as_it_is() {
    for mode in ["WAL", "DELETE"] {
        let workspace = Workspace::new();
        workspace.commit_everything().dev(&["a note", "what note?"]).succeeds();
        let newer = format!("PRAGMA user_version = 999; PRAGMA journal_mode = {mode}");
        Connection::open(workspace.path("var/state.db")).unwrap().execute_batch(&newer).unwrap();
        let before = files_in(&workspace.root);
        for line in
            ["dev", "mcp", "serve --listen 127.0.0.1:0", "tool list", "search note", "token list", "log", "doctor"]
        {
            let refused = workspace.sh(line).exits(if line == "doctor" { 2 } else { 1 });
            let said = refused.stdout + &refused.stderr;
            assert!(said.contains("var/state.db") && said.contains("upgrade OpenStation"), "{line}: {said}");
            let after = files_in(&workspace.root);
            let changed = after.keys().chain(before.keys()).find(|name| after.get(*name) != before.get(*name));
            assert_eq!(changed, None, "{line}, in {mode} mode");
        }
    }
}

#[test]
fn what_a_newer_version_left_in_its_log_at_a_crash_stays_there() {
    let workspace = Workspace::new();
    workspace.sh("log").succeeds();
    let newer = Connection::open(workspace.path("var/state.db")).unwrap();
    newer.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    newer.pragma_update(None, "user_version", 999).unwrap();
    drop(newer);
    // Not the `-shm` file, which holds no data and which any reader rebuilds.
    let data = || ["var/state.db", "var/state.db-wal"].map(|name| fs::read(workspace.path(name)).ok());
    let before = data();
    workspace.dev(&[]).fails("upgrade OpenStation");
    assert!(before[1].is_some() && data() == before);
}

/// One of each thing that only `var/` holds and a command can show, and a running server. Gives the token too.
fn in_use() -> (Workspace, Served, String) {
    let workspace = Workspace::wide_open();
    let served = workspace.serve("");
    let token = workspace.commit_everything().token("claude-code");
    let mut client = Client::new(&served.address, &token);
    client.write("issues", "A", "zebra");
    let risk =
        json!({"notebook": "issues", "name": "Risk", "description": "What may go wrong.", "rationale": "None fits."});
    client.call("notebook_type_define", risk);
    workspace.sh("comment add issues a Why?").succeeds();
    workspace.probe(json!([["set", "key", "stored"]]));
    workspace.dev(&["undo me"]).succeeds();
    (workspace, served, token)
}

/// Which of those things are still there.
fn kept(workspace: &Workspace) -> Vec<&'static str> {
    let shows = |line, text| workspace.sh(line).succeeds().stdout.contains(text);
    let things = [
        ("events", shows("log", "undo-me")),
        ("tokens", shows("token list", "laptop")),
        ("comments", shows("comment list", "Why?")),
        ("proposed types", shows("notebook pending", "Risk")),
        ("plugin state", workspace.probe(json!([["get", "key"]])) == ["ok:stored"]),
        ("undo", (workspace.dev(&["/undo"]), !workspace.has("okf/issues/undo-me.md")).1),
    ];
    things.into_iter().filter_map(|(thing, is_kept)| is_kept.then_some(thing)).collect()
}

const EVERYTHING: [&str; 6] = ["events", "tokens", "comments", "proposed types", "plugin state", "undo"];

#[test]
fn deleting_var_loses_what_only_it_holds_and_no_note() {
    let (workspace, served, token) = in_use();
    drop(served);
    workspace.write(".git/index.lock", "").file_note("Waiting", "llama").succeeds().says("saved but not committed");
    fs::remove_file(workspace.path(".git/index.lock")).unwrap();
    fs::remove_dir_all(workspace.path("var")).unwrap();
    let notes = files_in(&workspace.path("okf"));

    assert_eq!(kept(&workspace), [""; 0]);
    assert!(files_in(&workspace.path("okf")) == notes);
    workspace.sh("tool call notebook_recent").succeeds().prints("claude-code");
    assert_eq!(
        [workspace.search("zebra"), workspace.search("llama")],
        [["okf/issues/a.md"], ["okf/issues/waiting.md"]]
    );
    let served = workspace.serve("");
    assert_eq!(Client::new(&served.address, &token).post("tools/list", json!({})).status, 401);

    // Only the journal knew whose the waiting note was.
    assert_eq!(workspace.git(&["status", "--porcelain"]), "?? okf/issues/waiting.md");
    workspace.call("notebook_update", json!({"notebook": "issues", "id": "/waiting", "append": "More."})).succeeds();
    assert_eq!(
        workspace.git(&["log", "-1", "--format=%s", "HEAD~"]),
        "Keep edits made by hand to okf/issues/waiting.md"
    );
}

#[test]
fn a_server_whose_var_is_deleted_stops_taking_writes_and_says_to_restart() {
    let (workspace, served, token) = in_use();
    let mut client = Client::new(&served.address, &token);
    fs::remove_dir_all(workspace.path("var")).unwrap();
    assert_eq!(client.http("GET /healthz", "").status, 503);
    // It would journal into a file that is gone, and honour a token that can no longer be revoked.
    let mut write = |title| {
        let note = json!({"notebook": "issues", "type": "Note", "title": title, "description": "A test.", "body": "b"});
        client.post("tools/call", json!({"name": "notebook_write", "arguments": note})).body
    };
    let while_gone = write("Gone");
    workspace.file_note("Other", "llama").succeeds();
    for answer in [while_gone, write("Replaced")] {
        assert!(answer.contains("var/state.db was deleted or replaced") && answer.contains("restart"), "{answer}");
    }
    drop(served);

    let served = workspace.serve("");
    workspace.connect(&served, "claude-code").write("issues", "Later", "text");
    let notes = ["a", "later", "other", "undo-me"].map(|name| format!("okf/issues/{name}.md"));
    assert_eq!(workspace.git(&["ls-files", "okf/issues/*.md"]), notes.join("\n"));
    assert_settled(&workspace);
}

#[test]
fn a_copy_of_var_made_while_stopped_restores_everything() {
    let (workspace, served, token) = in_use();
    // Killed, so that part of the state is still in SQLite's log.
    drop(served);
    copy_tree(&workspace.path("var"), &workspace.home.join("backup"));
    workspace.file_note("Later", "llama").succeeds();
    fs::remove_dir_all(workspace.path("var")).unwrap();
    copy_tree(&workspace.home.join("backup"), &workspace.path("var"));
    assert_restored(&workspace, &token);
}

#[test]
fn a_snapshot_made_while_serving_restores_everything() {
    let (workspace, served, token) = in_use();
    let backup = workspace.home.join("backup.db");
    Connection::open(workspace.path("var/state.db")).unwrap().execute("VACUUM INTO ?", [backup.to_str()]).unwrap();
    Client::new(&served.address, &token).write("issues", "Later", "llama");
    drop(served);
    fs::remove_dir_all(workspace.path("var")).unwrap();
    workspace.write("var/state.db", fs::read(backup).unwrap());
    assert_restored(&workspace, &token);
}

#[track_caller]
fn assert_restored(workspace: &Workspace, token: &str) {
    assert_eq!(kept(workspace), EVERYTHING);
    assert_eq!(workspace.search("llama"), ["okf/issues/later.md"]);
    let served = workspace.serve("");
    Client::new(&served.address, token).write("issues", "Restored", "text");
    assert_settled(workspace);
}

#[test]
fn a_backup_with_a_waiting_change_takes_back_nothing_newer() {
    let workspace = Workspace::new();
    workspace.commit_everything().write(".git/index.lock", "");
    workspace.put("okf/a", "1").succeeds();
    workspace.put("okf/b", "1").succeeds();
    copy_tree(&workspace.path("var"), &workspace.home.join("backup"));
    fs::remove_file(workspace.path(".git/index.lock")).unwrap();
    workspace.put("okf/a", "2").succeeds();
    workspace.git(&["rm", "-q", "okf/b"]);
    let head = workspace.commit_everything().git(&["rev-parse", "HEAD"]);

    fs::remove_dir_all(workspace.path("var")).unwrap();
    copy_tree(&workspace.home.join("backup"), &workspace.path("var"));
    workspace.dev(&[]).succeeds();
    assert_eq!([workspace.git(&["rev-parse", "HEAD"]), workspace.read("okf/a")], [head, "2".into()]);
    assert_settled(&workspace);
}

#[test]
fn while_another_process_holds_the_state_a_server_still_answers_and_then_catches_up() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let callers = 2 * std::thread::available_parallelism().unwrap().get();
    let mut clients = Vec::from_iter((0..callers).map(|_| workspace.connect(&served, "opencode")));
    clients[0].call("notebooks_list", json!({}));
    let holder = Connection::open(workspace.path("var/state.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::thread::scope(|scope| {
        // Were the workers blocked, these would give up on the database before any check below was answered.
        clients.iter_mut().for_each(|client| _ = scope.spawn(|| client.call("notebooks_list", json!({}))));
        for _ in 0..20 {
            std::thread::sleep(std::time::Duration::from_millis(25));
            assert_eq!(Client::new(&served.address, "").http("GET /healthz", "").status, 200);
        }
        holder.execute_batch("COMMIT").unwrap();
    });
}
