//! `notebook_search`, and the index behind it.

mod attachments;
mod meaning;
mod model;
mod words;

use std::fs;

use serde_json::json;

use crate::support::{Chat, Workspace, copy_tree, ranked, shared, unmarked};

#[test]
fn natural_questions_find_their_notes_in_real_bundles() {
    let Some(bundles) = shared("bundles") else { return };
    let workspace = Workspace::new();
    copy_tree(&bundles, &workspace.path("okf"));
    let before = workspace.snapshot();

    let questions = include_str!("../data/questions.tsv").lines().filter_map(|line| line.split_once('\t'));
    let is_missed = |(question, note): &(&str, &str)| {
        !workspace.search(question).iter().take(3).any(|path| *path == format!("okf/{note}"))
    };
    let missed: Vec<_> = questions.clone().filter(is_missed).collect();
    println!(
        "{} of {} in the top three; missed: {missed:#?}",
        questions.clone().count() - missed.len(),
        questions.clone().count()
    );
    assert!(questions.count() == 30 && missed.len() <= 6, "missed: {missed:#?}");

    let doctor = workspace.run(&["doctor"]).succeeds();
    assert_eq!(doctor.prints("8 notes in all").stdout.matches("not valid YAML").count(), 3);
    assert_eq!(workspace.snapshot(), before, "indexing should change no byte");
    workspace.dev(&["a new thought"]).succeeds().prints("Filed as okf/issues/a-new-thought.md");
}

#[test]
fn filler_words_do_not_decide_the_rank() {
    let workspace = Workspace::new();
    workspace.note("okf/issues/jobs.md", "Jobs", "We chose interval schedules.");
    workspace.note("okf/issues/lunch.md", "What did we decide about lunch", "what did we decide about lunch");
    let found = workspace.call("notebook_search", json!({"query": "what did we decide about scheduling?"})).json();
    assert_eq!(ranked(&found)[0], "okf/issues/jobs.md");
    assert_eq!(unmarked(&found["groups"][0]["results"][0]["snippet"]), "We chose interval schedules.");
    assert_eq!(workspace.search("what did we decide?"), ["okf/issues/lunch.md"]);
}

#[test]
fn title_outranks_tags_outrank_description_outranks_body() {
    let workspace = Workspace::new();
    for (name, frontmatter, body) in
        [("c", "title: zebra", ""), ("a", "tags: [zebra]", ""), ("d", "description: zebra", ""), ("b", "", "zebra")]
    {
        workspace.write(&format!("okf/{name}.md"), format!("---\n{frontmatter}\n---\n{body}"));
    }
    assert_eq!(workspace.search("zebras"), ["c", "a", "d", "b"].map(|name| format!("okf/{name}.md")));
}

#[test]
fn punctuation_is_text_and_unspaced_scripts_are_found() {
    let workspace = Workspace::new();
    workspace.note("okf/a.md", "A", "We can't deploy from src/main at the café.").note(
        "okf/b.md",
        "B",
        "我们决定使用间隔调度",
    );
    for query in
        ["src/main", "can't deploy", "can’t deploy", "\"deploy", "deploy* NEAR(x) -y ^z title:", "CAFE", "deploy\0x"]
    {
        assert_eq!(workspace.search(query), ["okf/a.md"], "{query}");
    }
    assert_eq!(workspace.search("关于调度我们怎么说"), ["okf/b.md"]);
    workspace.call("notebook_search", json!({"query": "调度"})).prints(">我们决定使用间隔调度<");
    assert!(workspace.search("?!").is_empty() && workspace.search("度调").is_empty());
}

#[test]
fn filters_narrow_and_deprecated_notes_are_hidden_by_default() {
    let workspace = Workspace::new();
    workspace.write("okf/issues/a.md", "---\ntype: Issue\ntags: ops, db\nstale_after: 2020-01-01\n---\nzebra");
    workspace
        .write("okf/other/b.md", "---\ntype: Note\ntags: [Ops]\nstale_after: 2999-01-01T10:00:00+02:00\n---\nzebra");
    workspace.write("okf/other/c.md", "---\ntype: Note\nstatus: Deprecated\n---\nzebra");
    for (key, value, expected, is_stale) in [
        ("notebook", json!("other"), "okf/other/b.md", false),
        ("types", json!(["issue"]), "okf/issues/a.md", true),
        ("tags", json!(["ops", "db"]), "okf/issues/a.md", true),
        ("status", json!(["deprecated"]), "okf/other/c.md", false),
    ] {
        let found = workspace.call("notebook_search", json!({"query": "zebra", key: value})).succeeds().json();
        assert_eq!(
            (ranked(&found), &found["groups"][0]["results"][0]["stale"]),
            (vec![expected.into()], &json!(is_stale))
        );
    }
}

#[test]
fn a_broken_note_is_reported_and_stops_nothing() {
    let workspace = Workspace::new();
    let bomb: String = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    workspace
        .write("okf/issues/a.md", "---\ntitle: Kept\ndescription: a: b\n---\nzebra")
        .write("okf/issues/b.md", b"zebra \xff");
    workspace
        .write("okf/issues/c.md", format!("---\na0: &a0 x\n{bomb}---\nzebra"))
        .write("okf/issues/d.md", format!("---\na: {}\n---\nzebra", "[".repeat(99_999)));
    assert_eq!(workspace.search("zebra").len(), 4);
    workspace
        .call("notebook_read", json!({"notebook": "issues", "id": "/a"}))
        .prints(r#""title":"Kept""#)
        .prints("line 3");
    workspace.run(&["doctor"]).succeeds().prints("b.md: it is not UTF-8").prints("aliases expand too far");
    workspace.sh("validate").prints("nested over 64 deep");
}

#[test]
fn an_open_chat_follows_hand_edits_moves_and_reverts() {
    let workspace = Workspace::wide_open();
    let mut chat = Chat::with_puppet(workspace.commit_everything());
    let mut finds = |query: &str, path: &str| chat.call("notebook_search", json!({"query": query})).contains(path);
    assert!(!finds("zebra", "okf/"));

    workspace.note("okf/new/deep/a.md", "A", "zebra").commit_everything();
    assert!(finds("zebra", "okf/new/deep/a.md"));
    workspace.note("okf/new/deep/a.md", "A", "tiger").commit_everything();
    assert!(finds("tiger", "a.md") && !finds("zebra", "a.md"));
    workspace.git(&["revert", "--no-edit", "HEAD"]);
    assert!(finds("zebra", "a.md") && !finds("tiger", "a.md"));
    fs::rename(workspace.path("okf/new"), workspace.path("okf/moved")).unwrap();
    assert!(finds("zebra", "okf/moved/deep/a.md") && !finds("zebra", "okf/new/"));
    workspace.note("okf/moved/deep/a.md", "A", "llama");
    assert!(finds("llama", "okf/moved/deep/a.md"));
    fs::remove_dir_all(workspace.path("okf")).unwrap();
    assert!(!finds("llama", "a.md"));
    workspace.note("okf/b.md", "B", "llama");
    assert!(finds("llama", "okf/b.md"));
}

#[test]
fn a_damaged_index_is_rebuilt() {
    let workspace = Workspace::new();
    assert_eq!(workspace.note("okf/a.md", "A", "zebra").search("zebra"), ["okf/a.md"]);
    assert!(workspace.has("var/index-8.db"));
    let _ = fs::remove_file(workspace.path("var/index-8.db-wal"));
    assert_eq!(workspace.write("var/index-8.db", "rubbish".repeat(999)).search("zebra"), ["okf/a.md"]);
}

#[test]
fn the_first_indexing_is_not_counted_against_the_call_that_needs_it() {
    let workspace = Workspace::new();
    let body = String::from_iter((0..8000).map(|number| format!("w{number} ")));
    (0..100).for_each(|number| _ = workspace.note(&format!("okf/issues/{number}.md"), "Long", &body));
    workspace.note("okf/issues/last.md", "Zebra", "Stripes.").configure("limits.toolSeconds", "1");
    assert_eq!(workspace.search("zebra"), ["okf/issues/last.md"]);
}

#[test]
fn nor_is_the_first_reading_of_a_long_history() {
    let workspace = Workspace::new();
    let branch = workspace.commit_everything().git(&["symbolic-ref", "HEAD"]);
    let commits = String::from_iter((0..20_000).map(|number| {
        let parent = if number == 0 { format!("from {branch}^0\n") } else { String::new() };
        let header = format!("commit {branch}\ncommitter Tester <tester@example.com> 1700000000 +0000\ndata 0\n");
        format!("{header}{parent}M 644 inline okf/issues/a.md\ndata <<END\n{number}\nEND\n")
    }));
    workspace.git_with_input(&["fast-import", "--quiet"], &commits);
    workspace.write("okf/issues/a.md", "19999\n");
    let history = json!({"notebook": "issues", "id": "/a", "limit": 1});
    workspace.configure("limits.toolSeconds", "1").call("notebook_history", history).succeeds().prints("+19999");
}
