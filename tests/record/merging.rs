//! Two clones change one note.

use serde_json::{Value, json};

use super::{PLAN, advised_command, append, read, replace, sync, update};
use crate::support::{Workspace, clones_of, unmarked};

fn clones_with_plan(attributes: &str) -> [Workspace; 2] {
    let workspace = Workspace::wide_open();
    workspace.write(".gitattributes", attributes);
    let [a, b] = clones_of(workspace);
    a.file_note("Plan", "one\ntwo\nthree").succeeds();
    sync([&a, &b]);
    [a, b]
}

/// The lines that each version added to the body, newest first.
fn additions(workspace: &Workspace, id: &str) -> Vec<String> {
    let history = workspace.call("notebook_history", json!({"notebook": "issues", "id": id})).succeeds().json();
    let added = |version: &Value| {
        let lines = unmarked(&version["diff"]).lines().filter_map(|line| line.strip_prefix('+'));
        Vec::from_iter(lines.filter(|line| !line.is_empty() && line.chars().all(char::is_alphabetic))).join(" ")
    };
    history["versions"].as_array().unwrap().iter().map(added).collect()
}

#[test]
fn agents_edits_to_different_lines_merge_whatever_the_attributes_say() {
    for attributes in ["", "*.md merge=union", "*.md text eol=crlf"] {
        let [a, b] = clones_with_plan(attributes);
        replace(&a, "one", "ONE").succeeds();
        append(&a, "from a").succeeds();
        a.sh("verify issues plan").succeeds();
        replace(&b, "two", "TWO").succeeds();
        append(&b, "from b").succeeds();
        sync([&a, &b, &a]);

        let note = read(&a, "/plan");
        assert_eq!(unmarked(&note["body"]), "ONE\nTWO\nthree\n\nfrom a\n\nfrom b");
        assert_eq!([&note["status"], &note["verification"]], ["draft", "unverified"]);
        assert_eq!(b.read(PLAN).matches("\r\n").count() > 5, attributes.contains("crlf"));
        append(&b, "Still open to agents.").succeeds();
    }
}

#[test]
fn a_merge_that_would_leave_an_invalid_file_changes_nothing() {
    let edits: [fn(&Workspace, &str); 3] = [
        |clone, word| _ = replace(clone, "one", word).succeeds(),
        |clone, word| _ = clone.replace(PLAN, "title:", &format!("owner: {word}\ntitle:")),
        |clone, word| _ = clone.replace("okf/issues/.notebook.yaml", "Issues", word),
    ];
    for edit in edits {
        let [a, b] = clones_with_plan("* merge=union");
        for (clone, word) in [(&a, "Ours"), (&b, "Theirs")] {
            edit(clone, word);
            clone.git(&["commit", "-qam", "Edit", "--allow-empty"]);
        }
        sync([&a]);
        let before = (b.snapshot(), b.head());
        b.sh("sync").fails("changed both here and in origin/");
        assert_eq!((b.snapshot(), b.head()), before);
        a.sh("sync").prints("pulled 0, pushed 0");
    }
}

#[test]
fn a_rename_and_an_edit_merge_and_both_are_in_the_history_in_either_order() {
    for is_rename_first in [true, false] {
        let [a, b] = clones_with_plan("");
        b.sh("comment add issues plan Why?").succeeds();
        a.probe(json!([["rename", PLAN, "okf/issues/new.md"]]));
        update(&a, "/new", "append", json!("four")).succeeds();
        replace(&b, "one", "ONE").succeeds();
        // Each clone's index then has its own commits before the other's.
        assert_eq!([additions(&a, "/new").len(), additions(&b, "/plan").len()], [3, 2]);
        sync(if is_rename_first { [&a, &b, &a] } else { [&b, &a, &b] });

        for clone in [&a, &b] {
            assert!(clone.read("okf/issues/new.md").ends_with("ONE\ntwo\nthree\n\nfour\n") && !clone.has(PLAN));
            assert_eq!(additions(clone, "/new"), ["four", "", "ONE", "one two three"]);
        }
        b.sh("comment list").prints("/new");
    }
}

#[test]
fn a_conflict_that_is_resolved_by_hand_is_in_the_history_with_both_edits() {
    for resolution in ["both", "ours", "theirs"] {
        let [a, b] = clones_with_plan("");
        replace(&a, "one", "theirs").succeeds();
        replace(&b, "one", "ours").succeeds();
        sync([&a]);
        b.sh("sync").fails("conflict");
        let resolved = b.read(PLAN).replace("ours", resolution);
        assert!(b.try_git("merge @{upstream}").contains("CONFLICT"));
        b.write(PLAN, resolved).commit_everything();

        let mut added = additions(&b, "/plan");
        added[1..3].sort();
        assert_eq!(added, [resolution, "ours", "theirs", "one two three"]);
    }
}

#[test]
fn a_pull_removes_emptied_folders_and_overwrites_no_ignored_or_open_file() {
    let [a, b] = clones_with_plan("");
    a.note("okf/old/deep/a.md", "A", "a").commit_everything();
    sync([&a, &b]);
    a.git(&["rm", "-rq", "okf/old"]);
    a.write("local.txt", "theirs");
    a.replace(PLAN, "one", "ONE").commit_everything();
    sync([&a]);

    b.write(".git/info/exclude", "local.txt").write("local.txt", "ours");
    b.sh("sync").fails("the ignored file local.txt would be overwritten");
    std::fs::remove_file(b.path("local.txt")).unwrap();
    if cfg!(target_os = "linux") {
        let (before, _typist) = (b.snapshot(), std::fs::File::options().append(true).open(b.path(PLAN)).unwrap());
        b.sh("sync").fails("has it open for writing");
        assert_eq!((b.snapshot(), &*b.git(&["status", "--porcelain"])), (before, ""));
    }
    sync([&b]);
    assert!(!b.has("okf/old") && b.read(PLAN).contains("ONE"));
}

#[test]
fn a_note_that_gits_union_merge_garbled_is_not_pushed_and_the_advised_merge_shows_the_conflict() {
    let [a, b] = clones_with_plan("*.md merge=union");
    for (clone, word) in [(&a, "theirs"), (&b, "ours")] {
        clone.replace(PLAN, "one", word).replace(PLAN, "notes/", &format!("{word}/")).commit_everything();
    }
    sync([&a]);
    let advice = b.sh("sync").fails("conflict").stderr;
    assert!(b.try_git(advised_command(&advice)).contains("CONFLICT"));
    b.git(&["merge", "--abort"]);

    b.git(&["merge", "-q", "--no-edit", "@{upstream}"]);
    b.sh("sync").fails("a merge left okf/issues/plan.md with broken or repeated frontmatter");
    b.write(PLAN, a.read(PLAN)).commit_everything();
    sync([&b]);
}

#[test]
fn an_edit_is_not_merged_into_another_note_that_only_has_the_same_name() {
    let [a, b] = clones_with_plan("");
    a.git(&["rm", "-q", PLAN]);
    a.note("okf/hr/plan.md", "Hiring", "Nothing alike.").commit_everything();
    append(&b, "four").succeeds();
    sync([&a]);
    b.sh("sync").fails("conflict: okf/issues/plan.md changed");
}
