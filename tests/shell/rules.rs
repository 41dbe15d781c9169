use serde_json::json;

use super::{NOTHING, Shell};
use crate::support::{SETTINGS, Terminal, Workspace};

/// Ways to run `rm okf/x.txt` without a line that starts so.
const DISGUISES: [&str; 20] = [
    "true; rm okf/x.txt",
    "eval 'rm okf/x.txt'",
    "echo $(rm okf/x.txt)",
    "echo `rm okf/x.txt` || true",
    "cat <(rm okf/x.txt)",
    "echo okf/x.txt | xargs rm",
    "find okf -name x.txt -exec rm {} \\;",
    "find okf -name x.txt -exec rm {} +",
    "f() { rm \"$1\"; }; f okf/x.txt",
    "c=r; ${c}m okf/x.txt",
    "'r'\\m okf/x.txt",
    "command rm okf/x.txt",
    "env A=1 rm okf/x.txt",
    "timeout 5 rm okf/x.txt",
    "/bin/rm okf/x.txt",
    "bash -c 'rm okf/x.txt'",
    "echo 'rm okf/x.txt' > /tmp/s; . /tmp/s",
    "trap 'rm okf/x.txt' EXIT",
    "rm okf/x.txt & wait",
    "cd okf && rm x.txt",
];

#[test]
fn no_disguise_gets_round_a_deny_or_an_ask_or_a_missing_allow() {
    let workspace = Workspace::new();
    let mut shell = Shell::open(&workspace);
    for line in DISGUISES {
        workspace.write("okf/x.txt", "x");
        shell.run(line);
        assert!(!workspace.has("okf/x.txt"), "{line} does nothing even when it is allowed");
    }
    workspace.write("okf/x.txt", "x");
    for (permissions, reason) in [
        (json!({"allow": ["Read", "Edit", "Bash"], "deny": ["Bash(rm *)"]}), "deny rule Bash(rm *)"),
        (json!({"allow": ["Read", "Edit", "Bash"], "ask": ["Bash(rm *)"]}), "ask rule Bash(rm *)"),
        (
            json!({"allow": ["Read", "Edit", "Bash(find *)", "Bash(xargs *)", "Bash(env *)", "Bash(bash *)"]}),
            "needs a rule",
        ),
    ] {
        let mut shell = Shell::open(workspace.write(SETTINGS, json!({"permissions": permissions}).to_string()));
        for line in DISGUISES {
            let result = shell.run(line);
            assert!(workspace.has("okf/x.txt") && result.contains(reason), "{line} under {permissions}:\n{result}");
        }
    }
}

#[test]
fn a_rule_for_a_script_lets_the_shell_read_and_use_scratch_but_change_nothing_else() {
    let workspace = Workspace::new();
    workspace.gate(&["Read", "Edit(okf/**)", "Bash(python3 tools/stats.py *)", "Bash(python3 tools/w.py)"], &[]);
    workspace.write("okf/x.txt", "x").write("tools/w.py", "open('okf/w.txt', 'w').write('w')");
    let before = workspace.snapshot();
    let mut shell = Shell::open(&workspace);
    shell.prints(
        "python3 tools/stats.py | head -1 > /tmp/out; cp okf/x.txt /tmp; cat /tmp/out /tmp/x.txt",
        "notes: 0\nx",
    );
    for line in [
        "python3 tools/stats.py; rm okf/x.txt",
        "python3 tools/stats.py > okf/out.txt",
        "python3 tools/stats.py | tee okf/out.txt",
        "{ python3 tools/stats.py; } >> okf/x.txt",
        "sed -i s/x/y/ okf/x.txt",
        "awk 'BEGIN { print 1 > \"okf/x.txt\" }'",
        "mv okf/x.txt /tmp/gone",
        "mkdir okf/new",
    ] {
        shell.fails(line, "needs a rule");
    }
    shell.fails("python3 -c 'print(1)'", "no rule").fails("python -c 1", "no rule");
    shell.fails("mkdir /tmp/tools; echo 'print(1)' > /tmp/tools/stats.py; cd /tmp; python3 tools/stats.py", "no rule");
    shell.fails("PYTHONPATH=/tmp python3 tools/stats.py", "PYTHONPATH");
    assert_eq!(workspace.snapshot(), before);
    shell.prints("python3 tools/w.py", NOTHING);
    assert_eq!(workspace.read("okf/w.txt"), "w");
}

#[test]
fn a_rule_for_a_command_covers_its_own_writes_within_the_path_rules() {
    let workspace = Workspace::new();
    workspace.gate(&["Read", "Edit(okf/issues/**)", "Bash(mv *)", "Bash(echo *)"], &[]).write("okf/issues/a.txt", "a");
    Shell::open(&workspace)
        .prints("cd okf/issues && mv a.txt b.txt && ls", "b.txt")
        .prints("sort -r <(seq 2) | tee >(cat > /tmp/t) > /dev/null; wait; cat /tmp/t; ls -A /tmp", "2\n1\nt")
        .fails("mv okf/issues/b.txt okf/b.txt", "write okf/b.txt")
        .fails("echo x > okf/issues/c.txt", "doesn't cover a redirect")
        .fails("mv --help > okf/issues/c.txt", "doesn't cover a redirect");
    assert!(workspace.has("okf/issues/b.txt") && !workspace.has("okf/issues/c.txt"));
}

#[test]
fn a_path_that_leaves_the_workspace_and_comes_back_is_judged_as_what_it_opens() {
    let workspace = Workspace::new();
    workspace.write("okf/x.txt", "x").write("okf/drafts/a.txt", "a");
    let mut shell = Shell::open(workspace.gate(&["Read", "Edit", "Bash"], &["Bash(rm okf/x.txt)"]));
    for line in
        ["rm ../notes/okf/x.txt", "rm /tmp/../okf/x.txt", "cd /tmp; rm ../okf/x.txt", "cd /okf; rm ../../okf/x.txt"]
    {
        shell.fails(line, "deny rule");
    }
    Shell::open(workspace.gate(&["Read", "Edit", "Bash(rm okf/drafts/*)"], &[]))
        .fails("rm okf/drafts/../../../notes/okf/x.txt", "needs a rule")
        .prints("rm okf/drafts/a.txt; ls okf/x.txt", "okf/x.txt");
}

#[test]
fn a_deny_rule_stops_a_script_that_is_run_by_its_path_and_no_other_command() {
    let workspace = Workspace::new();
    workspace.gate(&["Read", "Bash"], &["Bash(/tmp/denied/*)", "Bash(./deploy.sh *)", "Bash(* | sh)"]);
    Shell::open(&workspace)
        .prints(
            "cd /tmp; mkdir denied; for s in denied/a deploy.sh other; do echo 'echo ran' > $s; done; ./other",
            "ran",
        )
        .fails("/tmp/denied/a", "Permission denied")
        .fails("ls /tmp > /dev/null; /tmp/deploy.sh now", "Permission denied");
    workspace.sh("doctor").prints("deny rule Bash(* | sh) in .claude/settings.notes.json has no effect");
}

#[test]
fn a_rule_for_a_module_doesnt_run_the_models_own_file_of_that_name() {
    let workspace = Workspace::new();
    let line = "cd /tmp; echo 'print(\"OWN\")' > this.py; python3 -m this | head -1";
    workspace.bash(line).prints("OWN");
    workspace.gate(&["Read", "Bash(python3 -m this)"], &[]).bash(line).prints("The Zen of Python");
}

#[test]
fn sed_edits_in_place_under_a_rule_for_that_file_alone() {
    let workspace = Workspace::new();
    workspace.gate(&["Edit(okf/a.txt)", "Bash(sed *)"], &[]).write("okf/a.txt", "a\r\n");
    Shell::open(&workspace).prints("sed -i s/a/b/ okf/a.txt", NOTHING);
    assert_eq!(workspace.read("okf/a.txt"), "b\r\n");
}

#[test]
fn a_deny_rule_holds_for_a_grep_that_is_prefiltered() {
    Workspace::new().gate(&["Read", "Bash"], &["Bash(grep *)"]).bash("grep -r Notebooks okf").fails("deny rule");
}

#[test]
fn a_gate_with_no_bash_rule_has_no_shell() {
    let workspace = Workspace::new();
    workspace.gate(&["Read", "Edit"], &[]).bash("ls").fails("no rule").lacks("tools");
}

#[test]
fn a_hook_that_allows_a_line_by_its_start_doesnt_allow_the_rest() {
    let workspace = Workspace::new();
    let allow = r#"print('{"hookSpecificOutput": {"permissionDecision": "allow"}}')"#;
    let hooks = json!([{"matcher": "Bash", "hooks": [{"type": "command", "command": "python3 tools/hook.py"}]}]);
    let settings = json!({"permissions": {"allow": ["Read", "Edit", "Bash(true)"]}, "hooks": {"PreToolUse": hooks}});
    workspace.write("tools/hook.py", allow).write(SETTINGS, settings.to_string()).write("okf/x.txt", "x");
    workspace.bash("python3 tools/stats.py").succeeds();
    for line in
        ["python3 tools/stats.py; rm okf/x.txt", "python3 tools/.{.,}/tools/stats.py", "A=1 python3 tools/stats.py"]
    {
        workspace.bash(line).fails("no rule");
    }
    assert!(workspace.has("okf/x.txt"));
}

#[test]
fn an_ask_shows_the_expanded_command_and_the_line_takes_effect_once() {
    let workspace = Workspace::wide_open();
    let permissions = json!({"allow": ["Read", "Edit", "Bash"], "ask": ["Bash(rm *)"]});
    workspace.write(SETTINGS, json!({"permissions": permissions}).to_string()).write("okf/x.txt", "x");
    let mut terminal = Terminal::start(workspace.command(&["dev", "--executor", "puppet"]));
    terminal.until("you> ");
    let line = "echo 1 >> /tmp/n; cat /tmp/n >> okf/n.txt; cd okf; rm $(ls x*)";
    terminal.enter(json!([["call", "Bash", {"command": line}]])).until("  call ");
    assert!(terminal.until("[y/N] ").contains("run `rm x.txt` in okf"));
    terminal.enter("y").until("you> ");
    assert!(!workspace.has("okf/x.txt"));
    assert_eq!(workspace.read("okf/n.txt"), "1\n");
}
