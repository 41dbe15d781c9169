//! `dev` and `log`, mostly with the offline executor.

use serde_json::json;

use crate::support::{Chat, PROMPTS, SETTINGS, Workspace, run};

const NOTE: &str = "okf/issues/we-decided-to-use-interval-schedules-instead-of-cron.md";

#[test]
fn the_example_files_finds_counts_and_reverts() {
    let workspace = Workspace::new();
    let chat = workspace.dev(&PROMPTS).succeeds().says("Executor: offline").prints("no model is in use");
    let chat = chat.prints(&format!("1. we decided to use interval schedules instead of cron ({NOTE})"));
    let chat = chat.prints("notes: 1\n  issues: 1\nwords: 9\n").says("call notebook_write");
    chat.says(&format!("committed {}", workspace.git(&["rev-parse", "--short=7", "HEAD"])));

    assert_eq!(workspace.git(&["log", "--format=%an", "--name-only"]), format!("notes\n\n{NOTE}"));
    assert!(workspace.git(&["log", "--format=%b"]).contains("Asked-by: cli:sam"));
    workspace.git(&["revert", "--no-edit", "HEAD"]);
    assert!(!workspace.has(NOTE));
    workspace.dev(&PROMPTS[1..]).succeeds().prints("No note matches").prints("notes: 0");
}

#[test]
fn init_needs_nothing_and_overwrites_nothing() {
    let workspace = Workspace::absent();
    workspace.run(&["dev"]).exits(2).says("`dev --init`");
    run(&mut workspace.command(&["dev", "--init"]), PROMPTS[0]).succeeds().says("committed");
    let files = |workspace: &Workspace| {
        workspace.snapshot().into_iter().filter(|(path, _)| !path.starts_with('/') && path != NOTE).collect::<Vec<_>>()
    };
    assert_eq!(files(&workspace), files(&Workspace::new()), "init should write exactly the example");

    workspace.write("tools/stats.py", "mine").run(&["init"]).succeeds().prints("kept    tools/stats.py");
    assert_eq!(workspace.read("tools/stats.py"), "mine");
}

#[test]
fn var_is_never_committed() {
    let workspace = Workspace::new();
    workspace.write(".gitignore", "").dev(&PROMPTS[..1]).succeeds();
    assert!(!workspace.commit_everything().git(&["ls-files"]).contains("var/"));
}

#[test]
fn the_offline_rules_are_general() {
    let workspace = Workspace::new();
    workspace
        .write("tools/tag_report.py", "print('tags!')")
        .gate(&["Read", "Edit(okf/**)", "Bash(python3 tools/*)"], &[]);
    let lines = [
        "Remember this: when the build breaks, page the on-call. Then wait.",
        "The office closes at six",
        "who gets paged for a broken build",
        "run the tag report",
        "run something else",
        r#"run Glob {"pattern": "okf/issues/*.md"}"#,
    ];
    let chat = workspace.dev(&lines).succeeds().prints("Filed as okf/issues/the-office-closes-at-six.md");
    let chat = chat.prints("1. when the build breaks, page the on-call (").prints("tags!");
    chat.prints("- run python3 tools/stats.py").prints("six.md\nokf/issues/when-the-build");
}

#[test]
fn undo_walks_back_and_new_starts_afresh() {
    let workspace = Workspace::new();
    workspace.dev(&["first thing", "second thing", "what thing?"]).succeeds();
    workspace.dev(&["/undo"]).succeeds().says("Undo changes to okf/issues/second-thing.md");
    assert!(workspace.has("okf/issues/first-thing.md") && !workspace.has("okf/issues/second-thing.md"));
    workspace.dev(&["/undo", "/undo"]).fails("nothing to undo");
    assert_eq!(workspace.git(&["ls-files"]), "");

    workspace
        .dev(&["third thing", "/new", "/undo", "/nope", "/undo 2"])
        .fails("nothing to undo")
        .says("takes no arguments")
        .says("no command /nope");
    assert!(workspace.has("okf/issues/third-thing.md"));
}

#[test]
fn undo_spares_a_file_that_someone_has_edited_since() {
    let workspace = Workspace::new();
    workspace.dev(&["a thing"]).succeeds();
    workspace.write("okf/issues/a-thing.md", "mine").dev(&["/undo"]).fails("nothing was undone");
    assert_eq!(workspace.read("okf/issues/a-thing.md"), "mine");
}

#[test]
fn a_conversation_resumes_but_not_under_other_authority() {
    let workspace = Workspace::wide_open();
    let history = [json!([["history"]])];
    workspace.puppet(&history).prints("ok:0");
    workspace.puppet(&history).prints("ok:1");
    run(&mut workspace.command(&["dev", "--executor", "puppet", "--as", "admin"]), r#"[["history"]]"#).prints("ok:0");
    workspace.gate(&["Read"], &[]).puppet(&history).prints("ok:0");
}

#[test]
fn ctrl_c_cancels_the_turn_and_not_the_program() {
    let workspace = Workspace::wide_open();
    let mut chat = Chat::with_puppet(&workspace);
    let stuck = json!({"steps": [["write", "okf/b.md", "b"], ["read", "var/x"], ["loop"]]});
    chat.send(
        json!([["call", "Write", {"file_path": "okf/a.md", "content": "a"}], ["call", "mcp__probe__run", stuck]]),
    );
    chat.until("refused to read var/x");
    assert!(chat.interrupt().until("the turn was cancelled").contains("committed"));
    chat.send(json!([["say", "still here"]])).until("ok:still here");
    assert!(workspace.has("okf/a.md") && !workspace.has("okf/b.md"));
}

#[test]
fn a_broken_gate_while_running_refuses_each_turn_until_it_is_mended() {
    let workspace = Workspace::wide_open();
    workspace.write("private/a", "CANARY").gate(&["Read"], &["Read(private/**)"]);
    let mut chat = Chat::with_puppet(&workspace);
    chat.until("Executor:");
    workspace.write(SETTINGS, r#"{"permissions": {"allow": ["Read"],}}"#);
    let said = chat.call("Read", json!({"file_path": "private/a"}));
    assert!(
        said.contains("is mended: .claude/settings.notes.json: trailing comma") && !said.contains("CANARY"),
        "{said}"
    );
    workspace.gate(&["Read"], &[]);
    assert!(chat.call("Read", json!({"file_path": "private/a"})).contains("CANARY"));
}

#[test]
fn the_system_prompt_is_charter_profile_and_permitted_skills() {
    let workspace = Workspace::wide_open();
    workspace.write(".claude/skills/hush/SKILL.md", "CANARY").write("okf/hush/.notebook.yaml", "name: CANARY");
    workspace.gate(&["Read", "Skill"], &["Skill(hush)", "Read(okf/hush/**)"]);
    let prompt = workspace.puppet(&[json!([["system"]])]).succeeds().lacks("CANARY").lacks("hush").lacks("name: notes");
    prompt
        .prints("You keep this team's")
        .prints("a member of the team")
        .prints("- note: Load it before")
        .prints("`issues` (read-only)");
}

#[test]
fn the_log_has_who_asked_each_call_each_refusal_and_the_commit() {
    let workspace = Workspace::new();
    workspace.dev(&[PROMPTS[0], r#"run Read {"file_path": ".env"}"#]).fails("deny rule Read(.env)");
    assert_eq!(workspace.events("asked")[0]["by"], "cli:sam");
    assert_eq!(workspace.events("tool_call")[1]["arguments"], json!({"file_path": ".env"}));
    assert_eq!(workspace.events("refusal")[0]["reasons"][1], format!("deny rule Read(.env) in {SETTINGS}"));
    assert_eq!(workspace.events("commit")[0]["id"], workspace.git(&["rev-parse", "HEAD"]));
    assert_eq!(workspace.run(&["log", "-n", "2"]).succeeds().stdout.lines().count(), 2);

    let mut follower = Chat::start(workspace.command(&["log", "--follow"]));
    follower.until("refused to read .env");
    workspace.get("okf/index.md").succeeds();
    follower.until(r#"call Read {"file_path":"okf/index.md"}"#);
}

#[test]
fn text_cannot_drive_the_terminal() {
    let workspace = Workspace::wide_open();
    workspace.write("okf/a.txt", "\x1b[2Jboo\u{202e}").get("okf/a.txt").prints("\\u001b[2Jboo\\u202e");
    workspace
        .puppet(&[json!([["say", "\x1b]0;x\x07"], ["call", "Read", {"file_path": "var/\x1b[2J"}]])])
        .succeeds()
        .lacks("\x1b");
    workspace.run(&["log"]).succeeds().lacks("\x1b");
}

#[test]
fn with_no_model_a_reminder_is_set_or_the_person_hears_that_it_was_not() {
    let workspace = Workspace::new();
    for (message, text, reply) in [
        ("remind me on Friday at nine to send the invoice", "send the invoice", "I'll remind you on Friday"),
        ("Please remind me to check in on the build in 2 hours.", "check in on the build", "I'll remind you on"),
        ("can you remind me every monday at 10:00 about the rota?", "the rota", "at 10:00 ("),
    ] {
        workspace.dev(&[message]).succeeds().prints(reply).prints("This isn't a chat");
        workspace.sh("schedules list").prints(text);
    }
    workspace.dev(&["remind me to water the plants"]).succeeds().prints("No reminder is set. Write it like");
    workspace.dev(&["remind me at 5:30 to leave"]).succeeds().prints("No reminder is set (");
    workspace.dev(&["remind me what we decided?"]).succeeds().prints("No note matches");
    assert_eq!(workspace.sh("schedules list --json").json().as_array().unwrap().len(), 3);
    assert_eq!(std::fs::read_dir(workspace.path("okf/issues")).unwrap().count(), 1);
}
