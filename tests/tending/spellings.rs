//! Names, line ends and arguments mean the same however they are spelt.

use serde_json::json;

use super::{each, listed, read, relocate, vault};
use crate::support::{SETTINGS, Workspace};

const STORED: &str = "okf/v/E\u{301}te\u{301}/Re\u{301}union.md";
const TYPED: &str = "okf/v/Été/Réunion.md";

fn with_hook(workspace: &Workspace, script: &str) {
    workspace.write(
        ".claude/hooks/check.py",
        format!("import json, sys\ngiven = json.load(sys.stdin)['tool_input']\n{script}"),
    );
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "python3 .claude/hooks/check.py"}]}]});
    workspace.write(SETTINGS, json!({"permissions": {"allow": ["Read", "Edit"]}, "hooks": hooks}).to_string());
}

#[test]
fn a_name_that_is_stored_decomposed_is_one_file_in_every_tool() {
    let workspace = vault(&[(&STORED[6..], "one\n"), ("a.md", "[[Réunion]]"), ("cafe\u{301}.md", "")]);
    workspace.get(TYPED).prints("one");
    workspace.put(TYPED, "two\n").succeeds();
    workspace.call("Edit", json!({"file_path": TYPED, "old_string": "two", "new_string": "three"})).succeeds();
    workspace.bash(&format!("echo four >> {TYPED}; cd okf/v/Été && cat Réunion.md")).prints("three\nfour");
    workspace.python(&format!("print(open('{TYPED}').read())")).prints("four");
    workspace.call("Glob", json!({"pattern": "**/Réunion*"})).prints(STORED);
    workspace.call("Grep", json!({"pattern": "four", "path": "okf/v/Été", "glob": "Réu*"})).prints("union.md");
    workspace.call("notebook_update", json!({"notebook": "v", "id": "/Été/Réunion", "append": "five"})).succeeds();
    assert_eq!(each(&read(&workspace, "/Été/Réunion")["links"]["incoming"], "id"), ["/a"]);
    relocate(&workspace, "/a", "/Été/Réunion").fails("exists already");
    let note = json!({"notebook": "v", "type": "Note", "title": "Café", "description": "A.", "body": "B."});
    workspace.call("notebook_write", note).prints("duplicate-title");
    assert!(workspace.read(STORED).ends_with("three\nfour\n\nfive\n") && !workspace.has("okf/v/Été"));
}

#[test]
fn rules_and_hooks_judge_the_name_that_is_opened() {
    let workspace = vault(&[(&STORED[6..], "one\n")]);
    workspace.gate(&["Read(okf/v/Été/**)"], &[]).get(TYPED).fails("no rule");
    workspace.gate(&["Read(okf/v/E\u{301}te\u{301}/**)"], &[]).get(TYPED).prints("one");
    workspace.gate(&["Read"], &["Read(okf/v/Été/**)"]).get(TYPED).fails("deny rule").lacks("e\u{301}");
    with_hook(&workspace, "print(ascii(given['file_path']), file=sys.stderr); sys.exit(2)");
    workspace.get(TYPED).fails(r"Re\u0301union");
}

#[test]
fn text_is_replaced_as_it_was_shown_though_one_line_ends_otherwise() {
    for (text, expected) in [("a\nb\r\nc\nd\r\n", "a\nx\ny\nd\r\n"), ("a\r\nb\nc\r\nd\n", "a\r\nx\r\ny\r\nd\n")] {
        let workspace = vault(&[("a.txt", text), ("a.md", text)]);
        let replace = json!({"old_string": "b\nc", "new_string": "x\ny"});
        workspace.call("notebook_update", json!({"notebook": "v", "id": "/a", "replace": replace})).succeeds();
        workspace
            .call("Edit", json!({"file_path": "okf/v/a.txt", "old_string": "b\nc", "new_string": "x\ny"}))
            .succeeds();
        assert!(workspace.read("okf/v/a.txt") == expected && workspace.read("okf/v/a.md").ends_with(expected));
    }
}

#[test]
fn loose_arguments_are_respelt_before_hooks_see_them() {
    let workspace = vault(&[("2027.md", "---\ntags: [a, b]\n---\none\ntwo\n"), ("b.md", "#a #b")]);
    for tags in [r#"["a", "b"]"#, "['a', 'b']", "a, b", "a"] {
        let filters =
            json!({"tags": tags, "limit": "1", "stale": "false", "types": "Note", "fields": "{}", "verified": ""});
        assert_eq!(listed(&workspace, filters), ["/2027"], "{tags}");
    }
    workspace.call("notebook_read", json!({"notebook": "v", "id": 2027})).prints("two");
    workspace
        .call("Read", json!({"file_path": "okf/v/2027.md", "offset": "5", "limit": 1.0}))
        .prints("two")
        .lacks("\tone");
    let many = json!({"notebook": "v", "where": {"tags": "a", "stale": "false"}, "add_tags": "c"});
    assert_eq!(workspace.call("notebook_update_many", many).json()["count"], 2);
    let through_plugin = workspace.probe(json!([["notebooks", "notebook_list", r#"{"limit": "1"}"#]]));
    assert_eq!(through_plugin, ["ok:"]);
    workspace.call("notebook_list", json!({"limit": "a few"})).fails("limit");

    with_hook(&workspace, "sys.exit(2 if given.get('replace_all') is True else 0)");
    let edit = json!({"file_path": "okf/v/b.md", "old_string": "#", "new_string": "", "replace_all": "true"});
    workspace.call("Edit", edit).fails("blocked it");
}
