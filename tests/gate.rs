//! Gate rules, as tools and scripts meet them.

use serde_json::json;

use crate::support::{Chat, SETTINGS, Workspace};

#[test]
fn no_search_shows_what_read_may_not() {
    let workspace = Workspace::new();
    workspace.write("private/a.txt", "CANARY").note("okf/issues/open.md", "Open", "A zebra.");
    workspace.note("okf/issues/private/plan.md", "CANARY", "A zebra CANARY. [Open](../open.md)");
    workspace.gate(&["Read"], &["Read(private/**)"]);
    for mode in ["content", "files_with_matches", "count"] {
        workspace
            .call("Grep", json!({"pattern": "CANARY", "path": ".", "output_mode": mode}))
            .prints("Nothing matches");
    }
    workspace.call("Glob", json!({"pattern": "**/*"})).prints("okf/issues/open.md").lacks("private");
    let found = workspace.call("notebook_search", json!({"query": "zebra", "limit": 1})).lacks("CANARY").json();
    assert_eq!(found["count"], 1);
    workspace.call("notebook_read", json!({"notebook": "issues", "id": "/open"})).succeeds().lacks("private");
    workspace
        .call("notebook_read", json!({"notebook": "issues", "id": "/private/plan"}))
        .fails("deny rule")
        .lacks("CANARY");
    workspace.call("notebook_read", json!({"notebook": "issues", "id": "/privat/plan"})).exits(1).lacks("private");

    workspace
        .gate(&["Read"], &[])
        .call("notebook_read", json!({"notebook": "issues", "id": "/open"}))
        .prints("/private/plan");
}

#[test]
fn moving_a_denied_file_does_not_unlock_it() {
    let workspace = Workspace::wide_open();
    workspace.write("okf/team/private/a", "CANARY").write("okf/team/b", "b").write("okf/locked", "x");
    workspace.gate(&["Edit(okf/**)", "mcp__probe", "Bash"], &["Read(okf/team/private/**)", "Edit(okf/locked)"]);
    let before = workspace.snapshot();
    let steps = json!([
        ["rename", "okf/team/private", "okf/x"],
        ["rename", "okf/team/private/a", "okf/x"],
        ["rename", "okf/locked", "okf/x"],
        ["rename", "okf/team/b", "okf/locked"],
        ["rename", "okf/team", "okf/x"],
    ]);
    assert_eq!(workspace.probe(steps), [&["err:PermissionDenied"; 4][..], &["err:CrossesDevices"]].concat());
    assert_eq!(workspace.snapshot(), before);
    workspace.python("import shutil; shutil.move('okf/team', 'okf/x')").fails("not empty");
    assert!(!workspace.has("okf/x"));
}

#[test]
fn a_deny_glob_does_not_block_harmless_folders() {
    let workspace = Workspace::new();
    workspace.gate(&["Edit(okf/**)", "Bash"], &["Read(**/.env)"]);
    workspace
        .python("import os; os.makedirs('okf/issues/sub/deep'); open('okf/issues/sub/a.txt', 'w').write('a')")
        .succeeds();
    workspace.python("import shutil; shutil.move('okf/issues/sub', 'okf/issues/moved')").succeeds();
    assert!(
        workspace.has("okf/issues/moved/deep")
            && workspace.has("okf/issues/moved/a.txt")
            && !workspace.has("okf/issues/sub")
    );
    workspace.python("import shutil; shutil.rmtree('okf/issues/moved')").succeeds();
    assert!(!workspace.has("okf/issues/moved"));
}

#[test]
fn a_deny_ignores_case_and_an_allow_does_not() {
    let workspace = Workspace::new();
    workspace
        .write("docs/.ENV", "CANARY")
        .write("docs/a", "a")
        .write("DOCS/a", "a")
        .gate(&["Read(docs/**)", "Edit(okf/**)"], &["Read(**/.env)"]);
    workspace.get("docs/.ENV").fails("deny rule Read(**/.env)");
    workspace.get("docs/a").succeeds();
    workspace.get("DOCS/a").fails("no rule");
    workspace.put(".GIT/config", "x").fails("the floor");
    workspace.put("okf/.GIT/config", "x").fails("the floor");
}

#[test]
fn a_deny_holds_for_files_made_after_the_start() {
    let workspace = Workspace::wide_open();
    workspace.gate(&["Read", "Edit(**)", "mcp__probe", "Bash"], &["Read(**/secrets/**)"]);
    workspace.write("tools/peek.py", "print(open('okf/x/secrets/a').read())");
    let mut chat = Chat::with_puppet(&workspace);
    chat.call("Glob", json!({"pattern": "**"}));
    workspace.write("okf/x/secrets/a", "CANARY");
    for (tool, arguments) in [
        ("Read", json!({"file_path": "okf/x/secrets/a"})),
        ("mcp__probe__run", json!({"steps": [["read", "okf/x/secrets/a"]]})),
        ("Bash", json!({"command": "python3 tools/peek.py"})),
    ] {
        let said = chat.call(tool, arguments);
        assert!(said.contains("deny rule Read(**/secrets/**)") && !said.contains("CANARY"), "{said}");
    }
}

#[test]
fn write_and_edit_denies_both_bite_at_any_depth() {
    let workspace = Workspace::new();
    workspace.write("okf/locked.md", "a").gate(&["Edit(**)"], &["Edit(**/secrets/**)", "Write(okf/locked.md)"]);
    for path in ["secrets/a", "okf/secrets/a", "okf/x/secrets/y/a"] {
        workspace.put(path, "x").fails("deny rule Edit(**/secrets/**)");
    }
    workspace.put("okf/locked.md", "x").fails("deny rule Write(okf/locked.md)");
    workspace
        .call("Edit", json!({"file_path": "okf/locked.md", "old_string": "a", "new_string": "b"}))
        .fails("deny rule");
    workspace.get("okf/locked.md").succeeds();
}

#[test]
fn one_file_has_one_verdict_however_it_is_spelt() {
    let workspace = Workspace::new();
    let absolute = workspace.gate(&["Edit(okf/**)"], &[]).path("okf/a").display().to_string();
    for path in ["okf/a", "./okf//a", &absolute] {
        workspace.put(path, path).succeeds();
        assert_eq!(workspace.read("okf/a"), path);
    }
    for path in ["okf/../a", "okf2/a", "x/okf/a", "/okf/a", &format!("{absolute}/../../../a")] {
        workspace.put(path, "x").fails("refused to");
    }
}

#[test]
fn no_other_rule_cancels_a_deny() {
    let workspace = Workspace::new();
    workspace.write("a/key", "CANARY").write("a/other", "fine");
    for deny in [&["Read(a/key)"][..], &["Read(a/key)", "Edit(a/**)"], &["Edit(a/**)", "Read(a/key)"]] {
        workspace.gate(&["Read(a/**)", "Read(a/key)"], deny).get("a/key").fails("deny rule Read(a/key)");
        workspace.get("a/other").succeeds();
    }
}

#[test]
fn a_file_that_may_not_be_read_may_not_be_replaced() {
    let workspace = Workspace::new();
    workspace
        .write(".env", "A=1")
        .write("okf/key.txt", "kept")
        .gate(&["Edit(**)"], &["Read(**/.env)", "Read(key.txt)"]);
    workspace.put(".env", "x").fails("deny rule Read(**/.env)");
    workspace.put("okf/key.txt", "x").fails("deny rule Read(key.txt)");
    assert_eq!([workspace.read(".env"), workspace.read("okf/key.txt")], ["A=1", "kept"]);
}

#[test]
fn no_side_door_loads_a_denied_file() {
    let workspace = Workspace::wide_open();
    workspace.write(".env", "CANARY=1").write("private.txt", "CANARY !").write("hush/a.py", "print('CANARY')");
    workspace
        .write(".claude/skills/a/SKILL.md", "See @.env and !`cat .env`")
        .symlink(".claude/skills/b/SKILL.md", "../../../.env");
    workspace
        .write(".claude/skills/hush/SKILL.md", "CANARY")
        .write(".claude/skills/c/SKILL.md", "---\nname: alias\n---\nCANARY");
    workspace.gate(&["Skill", "Bash", "Edit(okf/**)"], &["Read(hush/**)", "Skill(c)"]);

    workspace.call("Skill", json!({"skill": "a"})).prints("See @.env and !`cat .env`");
    for skill in ["b", "hush", "c", "alias", "../../.env"] {
        workspace.call("Skill", json!({"skill": skill})).exits(1).lacks("CANARY");
    }
    for script in [".env", "private.txt", "hush/a.py"] {
        workspace
            .call("Bash", json!({"command": format!("python3 {script}")}))
            .fails("refused to read")
            .lacks("CANARY");
    }
    workspace.dev(&["note: @.env"]).succeeds().lacks("CANARY");
    workspace.puppet(&[json!([["system"]])]).succeeds().lacks("CANARY");
}

#[test]
fn allowing_a_command_loads_its_script_and_nothing_more() {
    let workspace = Workspace::new();
    workspace.gate(&["Bash(python3 tools/test.py)"], &[]);
    workspace
        .python("import os; print(os.listdir('tools')); open('okf/index.md')")
        .fails("['test.py']")
        .says("no rule");
    workspace.call("Bash", json!({"command": "python3 tools/stats.py"})).fails("no rule");
    workspace.bash("cat tools/test.py").fails("no rule").lacks("listdir");

    let absolute = format!("python3 {}", workspace.path("tools/stats.py").display());
    workspace
        .gate(&["Bash", "Read"], &["Bash(python3 tools/stats.py)"])
        .call("Bash", json!({"command": absolute}))
        .fails("deny rule");
}

#[test]
fn ask_refuses_and_hides() {
    let workspace = Workspace::new();
    workspace
        .write("docs/a", "CANARY")
        .write(SETTINGS, r#"{"permissions": {"allow": ["Read", "Bash"], "ask": ["Read(docs/**)", "Bash"]}}"#);
    workspace.get("docs/a").fails("nobody could be asked");
    workspace.call("Grep", json!({"pattern": "CANARY"})).prints("Nothing matches");
    workspace.call("Bash", json!({"command": "python3 tools/stats.py"})).fails("nobody could be asked");
}

#[test]
fn a_tool_is_offered_when_the_rules_leave_it_something_to_do() {
    let workspace = Workspace::new();
    for (allow, deny, offered) in [
        (&[][..], &[][..], ""),
        (&["Read(docs/**)"], &[], "Read SendFile Glob Grep"),
        (&["Grep", "Skill(note)"], &[], "Grep Skill"),
        (&["Read"], &["Glob", "notebook_read"], "Read SendFile Grep notebook_search"),
        (&["Edit"], &["Write", "Grep"], "Read Edit SendFile Glob notebook_search notebook_read notebook_write"),
        (&["Edit(**)"], &["Edit(okf/**)"], "Read SendFile Glob Grep notebook_search notebook_read"),
        (&["Read", "Bash"], &["*"], ""),
    ] {
        let tools = workspace.gate(allow, deny).run(&["tool", "list", "--json"]).succeeds().json();
        let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
        // Three stand for all of the notebook tools.
        let names: Vec<_> = names
            .into_iter()
            .filter(|name| !name.contains('_') || ["search", "read", "write"].iter().any(|it| name.ends_with(it)))
            .collect();
        assert_eq!(names.join(" "), offered, "{allow:?} less {deny:?}");
    }
    workspace.gate(&["Edit"], &["Write"]).put("okf/a", "x").fails("deny rule Write");
}

#[test]
fn a_rule_covers_what_it_says_however_it_is_spelt() {
    let workspace = Workspace::new();
    workspace.gate(&["Edit(okf/*/**)"], &[]).put("okf/top.md", "x").fails("no rule");
    workspace.put("okf/issues/a.md", "x").succeeds();

    for rule in ["Read(okf/../private/**)", "Read(../notes/private/**)"] {
        workspace.write("private/a", "x").gate(&["Read"], &[rule]).get("private/a").fails("deny rule");
    }
    workspace.gate(&["Read"], &["Read(absent/)"]).get("absent").fails("deny rule");
    for rule in ["Bash(python3 ./tools/test.py *)", "Bash(python3 \"tools/test.py\")"] {
        workspace.gate(&["Bash"], &[rule]).python("print(1)").fails("deny rule");
    }
    workspace
        .write(".claude/skills/ops/SKILL.md", "---\nname: deploy\n---\nCANARY")
        .gate(&["Skill"], &["Skill(deploy)"]);
    for name in ["deploy", "ops"] {
        workspace.call("Skill", json!({"skill": name})).exits(1).lacks("CANARY");
    }
}
