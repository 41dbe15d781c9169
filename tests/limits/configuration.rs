//! Configuration files, and the names in them.

use super::{MIB, assert_limit, letters, outcome, words};
use crate::support::{MANIFEST, SHARING, Workspace};

/// A limit, what its refusal says, a file, and what to add to that file for a given size.
type Case = (usize, &'static str, &'static str, fn(usize) -> String);

/// Its settings are any YAML at all.
fn with_setting(yaml: String) -> String {
    format!(
        "agents:\n  notes:\n    executor: offline\nplugins:\n  probe:\n    path: plugins/probe\n    settings:\n      colour: {yaml}\n"
    )
}

#[test]
fn files_and_their_yaml() {
    let cases: [Case; 6] = [
        (MIB, "larger than the limit", SHARING, |size| format!("#{}", letters(size - 1))),
        (MIB, "it can't be over 1048576", SHARING, |size| format!("limits: {{max_concept_bytes: {size}}}")),
        (64, "use up to 64 letters", SHARING, |size| format!("actors: {{{}: {{}}}}", letters(size))),
        (10_000, "over 10000 of them", SHARING, |count| format!("# {}", "[]".repeat(count))),
        (64, "nested over 64 deep", SHARING, |depth| format!("# {}", "[".repeat(depth))),
        // The setting is itself four levels down.
        (64, "nested over 64 deep", MANIFEST, |depth| with_setting(format!("\n        {}x", "- ".repeat(depth - 4)))),
    ];
    let workspace = Workspace::wide_open();
    for (limit, message, file, text) in cases {
        assert_limit(&workspace, limit, message, |size| outcome(workspace.write(file, text(size)).sh("notebook list")));
    }
}

#[test]
fn aliases() {
    let workspace = Workspace::wide_open();
    assert_limit(&workspace, 8, "aliases expand too far", |copies| {
        let list = format!("[&a {}{}]", letters(10_000), ", *a".repeat(copies - 1));
        outcome(workspace.write(MANIFEST, with_setting(list)).sh("notebook list"))
    });
}

#[test]
fn mistakes_reported_for_one_file() {
    let workspace = Workspace::new();
    for (made, reported, is_cut) in [(50, 50, false), (52, 51, true)] {
        workspace.write(SHARING, words(made).join(": 1\n") + ": 1");
        let said = workspace.sh("dev").exits(2).stderr;
        assert_eq!((said.matches("unknown").count(), said.contains("there may be more")), (reported, is_cut), "{said}");
    }
}

#[test]
fn a_persons_name_and_a_tokens_label() {
    let workspace = Workspace::team();
    for (limit, message, command) in [
        (128, "is not a name", "members add --contact slack:U0000000007"),
        (64, "give up to 64 characters", "token create --actor opencode --label"),
    ] {
        assert_limit(&workspace, limit, message, |size| outcome(workspace.sh(&format!("{command} {}", letters(size)))));
    }
}

#[test]
fn a_skill() {
    let workspace = Workspace::wide_open();
    assert_limit(&workspace, MIB, "no skill", |size| {
        let start = "---\ndescription: Large.\n---\nText.";
        workspace.write(".claude/skills/large/SKILL.md", start.to_owned() + &" ".repeat(size - start.len()));
        outcome(workspace.call("Skill", serde_json::json!({"skill": "large"})))
    });
}

#[test]
fn a_path_pattern() {
    let workspace = Workspace::new();
    let explain =
        |size| workspace.gate(&["Read"], &[&format!("Read({})", "a".repeat(size))]).sh("gates explain Read a");
    explain(4096).succeeds();
    explain(4097).exits(2).says("longer than 4096 bytes");
}
