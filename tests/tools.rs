//! What the file tools, `Skill` and `Bash` do when they are allowed.

use serde_json::json;

use crate::support::Workspace;

#[test]
fn read_numbers_and_pages_lines() {
    let workspace = Workspace::new();
    workspace.write("a.txt", "\u{feff}one\r\ntwo\r\nthree").write("b.bin", "a\0b");
    assert_eq!(workspace.get("a.txt").stdout, "     1\tone\n     2\ttwo\n     3\tthree\n");
    let page = workspace.call("Read", json!({"file_path": "a.txt", "offset": 2, "limit": 1}));
    assert_eq!(page.stdout, "     2\ttwo\n(more follows: continue with offset 3)\n");
    workspace.get("b.bin").fails("not UTF-8 text");
    workspace.get("okf").fails("is a folder");
    workspace.get("nope").fails("nope: no such file");
}

#[test]
fn edit_needs_one_exact_match_or_replace_all() {
    let workspace = Workspace::new();
    let edit = |old: &str, all: bool| {
        workspace
            .call("Edit", json!({"file_path": "okf/a.txt", "old_string": old, "new_string": "b", "replace_all": all}))
    };
    workspace.write("okf/a.txt", "a a");
    edit("a", false).fails("occurs 2 times");
    edit("c", false).fails("doesn't contain");
    edit("a", true).succeeds();
    assert_eq!(workspace.read("okf/a.txt"), "b b");
}

#[test]
fn glob_and_grep_take_claude_codes_arguments() {
    let workspace = Workspace::new();
    workspace
        .write("d/a.md", "one\nTwo\r\nthree\n")
        .write("d/e/b.py", "two two\n")
        .write("d/skip.log", "two")
        .write("d/.gitignore", "*.log");
    let glob = |arguments| workspace.call("Glob", arguments).succeeds().stdout;
    assert_eq!(glob(json!({"pattern": "d/**/*.{md,py}"})), "d/a.md\nd/e/b.py\n");
    assert_eq!(glob(json!({"pattern": "*.md", "path": workspace.path("d")})), "d/a.md\n");
    assert_eq!(glob(json!({"pattern": "nope/*"})), "Nothing matches.\n");

    for (mut arguments, expected) in [
        (json!({"pattern": "two", "-i": true}), "d/a.md\nd/e/b.py\n"),
        (json!({"pattern": "two", "-i": true, "type": "py", "output_mode": "count"}), "d/e/b.py:1\n"),
        (
            json!({"pattern": "^Two$", "glob": "*.md", "output_mode": "content", "-B": 1}),
            "d/a.md-1-one\nd/a.md:2:Two\n",
        ),
        (json!({"pattern": "tw.", "output_mode": "content", "-o": true, "-n": false}), "d/e/b.py:two\nd/e/b.py:two\n"),
        (json!({"pattern": "one.Two", "multiline": true}), "d/a.md\n"),
        (json!({"pattern": ".", "offset": 1, "head_limit": 1}), "d/a.md\n(more follows: continue with offset 2)\n"),
    ] {
        arguments["path"] = json!("d");
        assert_eq!(workspace.call("Grep", arguments.clone()).succeeds().stdout, expected, "{arguments}");
    }
    workspace.call("Grep", json!({"pattern": "("})).fails("unclosed group");
}

#[test]
fn a_skill_loads_by_name_or_alias_with_its_placeholders_filled() {
    let workspace = Workspace::new();
    workspace.write(
        ".claude/skills/a/SKILL.md",
        "---\r\nname: alias\r\ndescription: d: e\r\n---\r\n$1 [$ARGUMENTS] ${CLAUDE_SKILL_DIR} $5",
    );
    workspace.write(".claude/skills/off/SKILL.md", "---\ndisable-model-invocation: true\n---\nx");
    workspace.call("Skill", json!({"skill": "alias", "args": "x $0"})).prints("$0 [x $0] .claude/skills/a $5");
    workspace.call("Skill", json!({"skill": "off"})).fails("no skill `off`");
    workspace.call("Skill", json!({"skill": "notes"})).fails("did you mean `note`?");
}

#[test]
fn an_ordinary_script_runs_unchanged_and_afresh() {
    let workspace = Workspace::new();
    workspace.gate(&["Read", "Edit(okf/**)", "Bash"], &[]).write("tools/helper.py", "NAME = 'é周'");
    let script = "import argparse, csv, json, random, sys, helper\n\
        left_open = open('okf/out.txt', 'w'); left_open.write(helper.NAME)\n\
        print(__name__, sys.argv, random.random())";
    let run = || {
        workspace
            .write("tools/a.py", script)
            .call("Bash", json!({"command": "python3 tools/a.py 'a b' --c"}))
            .succeeds()
    };
    let first = run().prints("__main__ ['tools/a.py', 'a b', '--c']");
    assert_ne!(first.stdout, run().stdout, "the snapshot's random state should not be reused");
    assert_eq!(workspace.read("okf/out.txt"), "é周");
}

#[test]
fn tool_call_json_has_the_result_or_the_error_and_the_events() {
    let workspace = Workspace::new();
    let call = |path: &str| {
        workspace.run(&["tool", "call", "--json", "Write", &json!({"file_path": path, "content": ""}).to_string()])
    };
    let written = call("okf/a").succeeds().json();
    assert_eq!((&written["result"]["text"], &written["events"][1]["kind"]), (&json!("Wrote okf/a."), &json!("commit")));
    let refused = call("a").exits(1).json();
    assert_eq!((&refused["error"]["code"], &refused["events"][0]["action"]), (&json!("forbidden"), &json!("write a")));
    workspace.run(&["tool", "call", "Raed"]).fails("did you mean `Read`?");
    workspace.run(&["tool", "call", "Read", "okf/a"]).exits(2).says("must be a JSON object");
}

#[test]
fn an_archive_that_a_script_leaves_open_is_finished() {
    let workspace = Workspace::wide_open();
    workspace.python("import gzip\nfile = gzip.open('okf/a.gz', 'wt')\nfile.write('hello')").succeeds();
    workspace.python("import gzip\nprint(gzip.open('okf/a.gz', 'rt').read())").succeeds().prints("hello");
}

#[test]
fn grep_skips_a_file_that_turns_binary_only_far_in() {
    let workspace = Workspace::new();
    workspace.write("okf/a.bin", format!("needle\n{}\0", "text\n".repeat(6000)));
    workspace.call("Grep", json!({"pattern": "needle"})).prints("Nothing matches.");
}
