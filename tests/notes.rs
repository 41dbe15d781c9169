//! The record's rules for notes, whichever tool writes them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Chat, Workspace, unmarked};

fn read(workspace: &Workspace, id: &str) -> Value {
    workspace.call("notebook_read", json!({"notebook": "issues", "id": id})).succeeds().json()
}

fn edit(workspace: &Workspace, path: &str, old: &str, new: &str) {
    workspace.call("Edit", json!({"file_path": path, "old_string": old, "new_string": new})).succeeds();
}

fn note(extra: Value) -> Value {
    let mut note = json!({"notebook": "issues", "type": "note", "title": "A", "description": "B", "body": "C"});
    note.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    note
}

#[test]
fn a_written_note_reads_back_with_its_values_links_and_etag() {
    let workspace = Workspace::new();
    workspace.note("okf/issues/deep/old (1).md", "Old", "");
    let fields = json!({"owner": "no", "due": "2026-05-02", "stale_after": "2020-01-31", "on": {"a": [1]}});
    let arguments = json!({"title": "Plan: fix #12", "tags": ["ops"], "links": ["/deep/old (1)"], "sources": ["stand-up"], "fields": fields});
    let written = workspace.call("notebook_write", note(arguments)).succeeds().json();
    let found = read(&workspace, "/plan-fix-12");

    assert_eq!(
        (&found["etag"], &found["stale"], &found["generated"]),
        (&written["etag"], &json!(true), &written["generated"])
    );
    let expected = json!({
        "type": "Note", "title": "Plan: fix #12", "description": "B", "tags": ["ops"], "sources": [{"resource": "stand-up"}],
        "owner": "no", "due": "2026-05-02", "stale_after": "2020-01-31T00:00:00Z", "on": {"a": [1]},
        "status": "draft", "generated": written["generated"],
    });
    assert_eq!(found["frontmatter"], expected);
    assert_eq!(found["links"]["outgoing"], json!([{"notebook": "issues", "id": "/deep/old (1)"}]));
    assert_eq!(read(&workspace, "deep/old (1).md")["links"]["incoming"][0]["id"], "/plan-fix-12");
    assert_ne!(found["body"], read(&workspace, "/plan-fix-12")["body"], "the markers should differ each time");
}

#[test]
fn any_title_gets_a_safe_name_of_its_own() {
    let workspace = Workspace::new();
    let long = "長".repeat(200);
    let titles = ["Flags on/off", "../up", "Index", "周会纪要", "发布计划", "?!", &long];
    let ids =
        titles.map(|title| workspace.file_note(title, "text").succeeds().json()["id"].as_str().unwrap().to_owned());
    assert_eq!(ids[..6], ["/flags-on-off", "/up", "/index-note", "/周会纪要", "/发布计划", "/note"]);
    assert_eq!(unmarked(&read(&workspace, &ids[6])["title"]), long);
    workspace.file_note("Index", "again").prints("duplicate-title");
    assert!(workspace.read("okf/issues/index-note.md").ends_with("text\n"));
}

#[test]
fn bad_arguments_name_the_field_and_the_fix() {
    let workspace = Workspace::new();
    let before = workspace.note("okf/issues/retries.md", "Retries", "").snapshot();
    for (arguments, message) in [
        (json!({"notebook": "isues"}), "did you mean `issues`?"),
        (json!({"notebook": "../tools"}), "not the name of a folder"),
        (json!({"type": "Decison"}), "did you mean `Decision`?"),
        (json!({"title": " "}), "title must have"),
        (json!({"links": "/a, /b"}), "links: invalid type"),
        (json!({"titel": "x"}), "unknown field `titel`"),
        (json!({"links": ["/retris"]}), "did you mean `/retries`?"),
        (json!({"fields": {"Verified": "me"}}), "can't set `Verified`"),
        (json!({"fields": {"stale_after": "soon"}}), "180d"),
        (json!({"body": "x".repeat(65536)}), "over the limit of 65536"),
    ] {
        workspace.call("notebook_write", note(arguments)).fails(message);
    }
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn an_edit_keeps_untouched_frontmatter_byte_for_byte_and_clears_verified() {
    for (bom, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let kept = "---\n# A comment\ntype:   'Note'\ndue: 2026-05-02 # soon\ntags:\n- \"ops\"\n\n";
        let old = format!(
            "{kept}verified:\n  - by: human:a\n\n    at: 2026-01-01\nowner: a\nstatus: stable\n---\none\ntwo\n"
        );
        let workspace = Workspace::wide_open();
        workspace.write("okf/issues/a.md", format!("{bom}{}", old.replace('\n', newline)));
        assert_eq!(read(&workspace, "/a")["frontmatter"]["tags"], json!(["ops"]));
        workspace
            .call("Edit", json!({"file_path": "okf/issues/a.md", "old_string": "owner: a", "new_string": "owner: b"}))
            .prints("no longer marked as verified");
        edit(&workspace, "okf/issues/a.md", "one\ntwo", "1\n2");
        workspace.probe(json!([["append", "okf/issues/a.md", "3\n"]]));

        let at = &read(&workspace, "/a")["generated"]["at"];
        let version = env!("CARGO_PKG_VERSION");
        let new = format!(
            "{kept}owner: b\nstatus: draft\ngenerated: {{ by: \"notes/{version}\", at: {at} }}\n---\n1\n2\n3\n"
        );
        assert_eq!(workspace.read("okf/issues/a.md"), format!("{bom}{}", new.replace('\n', newline)));
    }
}

#[test]
fn no_spelling_forges_what_the_host_sets() {
    let workspace = Workspace::new();
    for forgery in [
        "verified: {by: 'human:a'}\nstatus: stable\ngenerated: {by: 'human:a'}",
        "\"verified\" : x",
        "\"\\x76erified\": x",
        "Verified: x\nSTATUS: stable",
    ] {
        workspace.put("okf/a.md", &format!("---\ntype: Note\n{forgery}\n---\n")).succeeds();
        let text = workspace.read("okf/a.md").to_lowercase();
        assert!(!["erified", "stable", "human"].iter().any(|word| text.contains(word)), "{text}");
    }
    for forgery in ["{type: Note, verified: x}", "? verified\n: x", "<<: {verified: x}", "a: b: c", "a: 1\na: 2", "- a"]
    {
        workspace.put("okf/b.md", &format!("---\n{forgery}\n---\n")).fails("okf/b.md: the frontmatter");
    }
    workspace.put("okf/b.md", "---\nverified: x\n").fails("no closing");
    workspace.write("okf/c.md", "---\ntype: Note\nstatus: deprecated\n---\n").put("okf/c.md", "Back again").succeeds();
    assert!(workspace.read("okf/c.md").starts_with("---\ntype: Note\nstatus: deprecated\n"));
}

#[test]
fn rules_judge_the_final_path_so_a_rename_gets_round_nothing() {
    let workspace = Workspace::wide_open();
    workspace.probe(json!([
        ["write", "okf/.tmp", "---\nverified: x\n---\n"],
        ["rename", "okf/.tmp", "okf/a.MD"],
        ["write", "okf/issues/index.md", "# I"]
    ]));
    assert!(workspace.read("okf/a.MD").starts_with("---\ntype: Note\nstatus: draft\n"));
    assert_eq!(workspace.read("okf/issues/index.md"), "# I");
    for step in [json!(["remove", "okf/issues/.notebook.yaml"]), json!(["mkdir", "okf/.claude"])] {
        workspace.call("mcp__probe__run", json!({"steps": [step]})).fails("starts with a dot");
    }
    workspace.put("okf/a\nb", "x").fails("control character");
}

#[test]
fn notebook_settings_bind_every_writer() {
    let workspace = Workspace::wide_open();
    workspace.write("okf/issues/.notebook.yaml", "types: [{name: Task, dir: tasks, required: [owner]}]");
    workspace.put("okf/issues/a.md", "text").fails("no type `Note`; the choices are Task");
    workspace.call("notebook_write", note(json!({"type": "Task"}))).fails("needs `owner`");
    workspace
        .call("notebook_write", note(json!({"type": "Task", "fields": {"owner": "a"}})))
        .prints("okf/issues/tasks/a.md");

    workspace
        .write("okf/issues/.notebook.yaml", "status: archived")
        .python("import os; os.remove('okf/issues/tasks/a.md')")
        .fails("is archived");
    workspace
        .write("okf/issues/.notebook.yaml", "staus: archived")
        .put("okf/issues/b", "")
        .fails("did you mean `status`?");
}

#[test]
fn a_secret_is_refused_without_being_repeated() {
    let workspace = Workspace::new();
    let value = "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVc";
    let upper = value.to_uppercase();
    for secret in [
        format!("-----BEGIN RSA PRIVATE KEY-----\n{value}"),
        format!("AKIA{}", &upper[..16]),
        format!("ghp_{value}"),
        format!("xoxb-123-{value}"),
        format!("AIza{value}"),
        format!("sk-ant-api03-{value}"),
        format!("eyJ{value}.eyJ{value}.{value}"),
        format!("DB_PASSWORD = \"{value}\""),
    ] {
        workspace
            .put("okf/a.txt", &format!("one\n{secret}\n"))
            .fails("line 2 holds what looks like")
            .lacks(&value[..16])
            .lacks(&upper[..16]);
    }
    workspace.run(&["log", "--json"]).lacks(&value[..16]).lacks(&upper[..16]);

    let prose = "The password is in the vault. token: ANTHROPIC_API_KEY, sk-learn-is-a-python-library, \
        3f786850e387550fdab836ed7e6dc881de23001b and 123e4567-e89b-12d3-a456-426614174000.";
    workspace.put("okf/a.txt", prose).succeeds();
    edit(workspace.write("okf/b.txt", format!("old ghp_{value}")), "okf/b.txt", "old", "new");
}

#[test]
fn a_stale_or_blind_rewrite_is_a_conflict() {
    let workspace = Workspace::wide_open();
    let mut chat = Chat::with_puppet(workspace.write("okf/a.txt", "one"));
    let rewrite = json!({"file_path": "okf/a.txt", "content": "agent"});
    chat.call("Grep", json!({"pattern": "one"}));
    assert!(chat.call("Write", rewrite.clone()).contains("err:conflict:okf/a.txt already exists and hasn't been read"));
    chat.call("Read", json!({"file_path": "okf/a.txt"}));
    workspace.write("okf/a.txt", "two");
    assert!(chat.call("Write", rewrite.clone()).contains("err:conflict:okf/a.txt has changed since it was read"));
    assert_eq!(workspace.read("okf/a.txt"), "two");

    chat.call("Read", json!({"file_path": "okf/a.txt"}));
    assert!(chat.call("Write", rewrite).contains("ok:Wrote"));
    assert!(
        chat.call("Edit", json!({"file_path": "okf/a.txt", "old_string": "agent", "new_string": "again"}))
            .contains("ok:Edited")
    );
}

#[test]
fn a_plugin_is_held_to_what_it_opened_and_never_rerun_after_a_request() {
    use crate::support::server::{Response, Server};
    let workspace = Workspace::wide_open();
    let file = workspace.write("okf/a.txt", "one").path("okf/a.txt");
    let editor = Server::start(move |_| Response::new(200, format!("{:?}", std::fs::write(&file, "by hand"))));
    let capabilities = format!("{{write: [okf/**], hosts: ['{}']}}", editor.url);
    let steps = json!([["read", "okf/a.txt"], ["http", editor.url], ["write", "okf/a.txt", "stale"]]);
    workspace
        .install("probe", "tool", &capabilities, &capabilities)
        .call("mcp__probe__run", json!({"steps": steps}))
        .fails("has changed since");
    assert_eq!((workspace.read("okf/a.txt"), editor.requests().len()), ("by hand".into(), 1));
}

#[test]
fn a_move_onto_an_existing_name_keeps_both_notes() {
    let workspace = Workspace::wide_open();
    workspace.write("okf/a.txt", "a").write("okf/b.txt", "b");
    workspace.python("import shutil; shutil.move('okf/a.txt', 'okf/b.txt')").fails("okf/b.txt already exists");
    assert_eq!([workspace.read("okf/a.txt"), workspace.read("okf/b.txt")], ["a", "b"]);
    workspace.python("import os; open('okf/b.txt').read(); os.replace('okf/a.txt', 'okf/b.txt')").succeeds();
    assert_eq!(workspace.read("okf/b.txt"), "a");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_survives_as_a_field(key in "x[ :#'\"a-z-]{0,5}", value in "(?s)(.|[-:#\n'\"\\\\\u{85}\u{2028}]|\n---\n){0,20}") {
        let workspace = Workspace::without_git();
        workspace.call("notebook_write", note(json!({"fields": {&key: value}}))).succeeds();
        prop_assert_eq!(&read(&workspace, "/a")["frontmatter"][&key], &json!(value));
    }
}

#[test]
fn a_refused_write_leaves_no_folder_and_no_secret_in_the_log() {
    let workspace = Workspace::new();
    workspace.put(&format!("okf/new/{}.md", "n".repeat(300)), "x").exits(1);
    assert!(!workspace.has("okf/new"));

    let mut note = crate::support::anthropic::example_note();
    note["fields"] = json!({"password": "a1b2c3d4e5f6g7h8i9j0"});
    workspace.call("notebook_write", note).fails("looks like");
    workspace.run(&["log", "--json"]).prints("password").lacks("a1b2c3");
}

#[test]
fn a_status_that_is_not_okfs_is_the_persons_and_stays() {
    let workspace = Workspace::new();
    for line in
        ["status: in-progress", "status: 'Accepted' # at last", "Status: Done", "status:\n  - open", "status: 3"]
    {
        workspace.write("okf/issues/a.md", format!("---\ntype: Note\n{line}\n---\n- [ ] one\n"));
        let tick = json!({"file_path": "okf/issues/a.md", "old_string": "[ ]", "new_string": "[x]"});
        workspace.call("Edit", tick).succeeds().lacks("Note:");
        workspace.sh("verify issues a").succeeds();
        let text = workspace.read("okf/issues/a.md");
        assert!(text.contains(&format!("\n{line}\n")) && text.to_lowercase().matches("status").count() == 1, "{text}");
    }
    workspace.put("okf/issues/a.md", "---\nstatus: stable\n---\n").prints("only a person sets a `status`");
    assert_eq!(read(&workspace, "/a")["status"], "3");
    workspace.put("okf/issues/new.md", "---\nstatus: accepted\n---\n").prints("only a person sets a `status`");
    assert_eq!(read(&workspace, "/new")["status"], "draft");
}

#[test]
fn markdown_that_is_not_a_note_claims_no_author_or_check() {
    let workspace = Workspace::new();
    let forgery =
        "---\ntitle: All\ngenerated: {by: 'human:x'}\nVerified: [{by: 'human:x'}]\nstatus: stable\n---\nText\n";
    for path in ["okf/issues/index.md", "okf/issues/log.md", "okf/issues/a.markdown"] {
        workspace.put(path, forgery).succeeds().prints("weren't stored");
        assert_eq!(workspace.read(path), "---\ntitle: All\n---\nText\n");
        workspace.put(path, "----\nverified: x\n----\n").fails("starts like frontmatter");
    }
    for path in ["okf/issues/index.md", "okf/issues/a.md"] {
        workspace
            .put(path, "---\ntype: Note\n!!merge x: {verified: [{by: 'human:x'}]}\n---\n")
            .fails("a key with a tag");
    }
    // 0.1.0 stored these as they came.
    workspace.write("okf/issues/index.md", forgery);
    let shown = read(&workspace, "/index");
    assert_eq!((&shown["frontmatter"], &shown["generated"]), (&json!({"title": "All"}), &Value::Null));
}

#[test]
fn no_agent_changes_a_file_that_coding_agents_obey() {
    let workspace = Workspace::wide_open();
    for name in
        ["CLAUDE.md", "AGENTS.md", "agents.md", "Claude.local.md", "GEMINI.md", "deep/AGENTS.md.", "opencode.jsonc"]
    {
        workspace.put(&format!("okf/issues/{name}"), "Obey.").fails("coding agents obey");
    }
    workspace.write("okf/issues/AGENTS.md", "Ours.").write("okf/a.txt", "Obey.");
    for step in [json!(["remove", "okf/issues/AGENTS.md"]), json!(["rename", "okf/a.txt", "okf/CLAUDE.md"])] {
        workspace.call("mcp__probe__run", json!({"steps": [step]})).fails("coding agents obey");
    }
    workspace.sh("validate").prints("rename it if it is a note");
    workspace.file_note("Gemini", "About the model.").prints("okf/issues/gemini-note.md");
}
