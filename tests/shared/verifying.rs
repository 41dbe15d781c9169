//! "Verified" always means the current text.

use serde_json::{Value, json};

use super::{each, on};
use crate::support::{Terminal, Workspace};

fn state(workspace: &Workspace) -> Value {
    let read = workspace.call("notebook_read", on("/a", json!({}))).succeeds().json();
    json!([read["verification"], read["status"]])
}

#[test]
fn any_agents_edit_clears_the_mark_and_a_change_by_hand_shows() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    client.write("issues", "A", "one");
    for mut change in [json!({"append": "two"}), json!({"body": "three"}), json!({"fields": {"tags": ["t"]}})] {
        workspace.sh("verify issues /a").succeeds().prints("title: \"A\"").says("Verify okf/issues/a.md");
        assert_eq!(state(&workspace), json!(["verified", "stable"]));
        change["base_etag"] = client.read("issues", "/a")["etag"].take();
        assert_eq!(
            each(&client.call("notebook_update", on("/a", change))["warnings"], "rule"),
            json!(["verified-reset", "status-reset"])
        );
        assert!(
            state(&workspace) == json!(["unverified", "draft"])
                && !workspace.read("okf/issues/a.md").contains("verified")
        );
    }

    workspace.sh("verify issues a").succeeds();
    client.call("notebook_update", on("/a", json!({"replace": {"old_string": "three", "new_string": "three"}})));
    workspace.sh("mark issues a Deprecated").succeeds();
    let verified = workspace.read("okf/issues/a.md");
    workspace.write("okf/issues/a.md", format!("\u{feff}{}", verified.replace('\n', "\r\n")));
    assert_eq!(state(&workspace), json!(["verified", "deprecated"]));
    for (old, new) in [("three", "four"), ("A test.", "Other.")] {
        workspace.write("okf/issues/a.md", verified.replace(old, new));
        assert_eq!(client.read("issues", "/a")["verification"], "changed_since");
    }
    workspace.sh("validate").succeeds().prints("changed since it was verified");
    workspace.write("okf/issues/a.md", "---\ntype: Note\nverified: 2026-01-01\n---\n");
    assert_eq!(state(&workspace), json!(["unconfirmed", "stable"]));
    workspace
        .write("okf/issues/a.md", "---\ntype: Note\nverified:\n  by: human:other\n---\n")
        .sh("verify issues a")
        .succeeds();
    let marks = client.read("issues", "/a")["frontmatter"]["verified"].take();
    assert_eq!(
        (each(&marks, "by"), state(&workspace)),
        (json!(["human:other", "human:sam"]), json!(["verified", "stable"]))
    );
    assert_eq!(client.call("notebook_recent", json!({"limit": 1}))["changes"][0]["by"], "human:sam");
}

#[test]
fn a_script_cannot_carry_a_real_mark_to_any_other_file() {
    let workspace = Workspace::wide_open();
    workspace.note("okf/issues/b.md", "B", "text").sh("verify issues b").succeeds();
    let copy = "import shutil\nshutil.copy('okf/issues/b.md', 'okf/issues/a.txt')\n";
    workspace.python(copy).succeeds();
    workspace.python("import os; os.rename('okf/issues/a.txt', 'okf/issues/a.md')").succeeds();
    assert_eq!(state(&workspace), json!(["unverified", "draft"]));
    workspace.python(&copy.replace("a.txt", "index.md")).succeeds();
    assert_ne!(workspace.call("notebook_read", on("/index", json!({}))).json()["verification"], "verified");
}

#[test]
fn the_mark_is_for_the_text_that_was_shown() {
    let workspace = Workspace::new();
    workspace
        .note("okf/issues/a.md", "A", "shown")
        .sh("verify issues a --etag 00")
        .fails("has changed since it was shown");
    for (answer, edit, outcome) in
        [("n", "shown", "wasn't verified"), ("y", "swapped", "has changed since it was shown")]
    {
        let mut terminal = Terminal::start(workspace.command(&["verify", "issues", "a"]));
        assert!(terminal.until("[y/N] ").contains("shown"));
        workspace.note("okf/issues/a.md", "A", edit);
        terminal.enter(answer).until(outcome);
    }
    assert_eq!(state(&workspace), json!(["unverified", "stable"]));
}

#[test]
fn validate_tells_errors_from_warnings() {
    let workspace = Workspace::new();
    workspace.sh("validate").succeeds();
    workspace.put("okf/issues/index.md", "---\ntype: Note\n---\n# I").succeeds();
    workspace
        .write("okf/issues/a.md", "---\na: b: c\n---\n")
        .write("okf/issues/b.md", "---\ntype: Poem\ntitle: B\ndescription: D\n---\n");
    workspace.note("okf/issues/c.md", "C", "[x](gone.md) password: a1b2c3d4e5f6g7h8i9");
    let report = workspace.sh("validate --json").fails("errors 4").lacks("a1b2c3").json();
    assert_eq!(each(&report["violations"], "rule"), json!(["yaml", "type", "secret", "index", "description", "link"]));
    workspace.write("okf/issues/a.md", "---\rtype: Note\r---\r").sh("validate issues a").prints("end in CR alone");
    workspace.sh("validate issues b").fails("errors 1").prints("okf/issues/b.md: this notebook has no type `Poem`");
}
