//! `PreToolUse` hooks.

use serde_json::{Value, json};

use crate::support::{SETTINGS, Workspace};

const PRELUDE: &str = "import json, os, sys\ncall = json.load(sys.stdin)\n\
    def say(**fields): print(json.dumps({'hookSpecificOutput': {'hookEventName': 'PreToolUse', **fields}}))\n";

fn with_hooks(matcher: &str, scripts: &[&str], allow: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    let hooks = scripts.iter().enumerate().map(|(number, script)| {
        workspace.write(&format!(".claude/hooks/{number}.py"), [PRELUDE, script].concat());
        let command = format!(r#"python3 "$CLAUDE_PROJECT_DIR"/.claude/hooks/{number}.py 'an argument'"#);
        json!({"type": "command", "command": command, "statusMessage": "Claude Code's own"})
    });
    let groups = json!([{"matcher": matcher, "hooks": Value::from_iter(hooks)}]);
    let permissions =
        json!({"allow": allow, "deny": ["Read(.claude/**)", "Read(okf/denied/**)"], "ask": ["Edit(okf/asked/**)"]});
    workspace.write(SETTINGS, json!({"permissions": permissions, "hooks": {"PreToolUse": groups}}).to_string());
    workspace
}

#[test]
fn a_hook_gets_claude_codes_input_with_the_path_in_one_spelling() {
    let script = "root = os.environ['CLAUDE_PROJECT_DIR']\n\
        assert root == call['cwd'] == os.getcwd() and list(os.environ) == ['CLAUDE_PROJECT_DIR', 'PWD']\n\
        assert open(root + '/okf/index.md').read() == open('okf/index.md').read()\n\
        print(call['hook_event_name'], call['tool_name'], call['tool_input'], sys.argv[1], file=sys.stderr)\nsys.exit(2)";
    let workspace = with_hooks("*", &[script], &["Edit"]);
    let input = format!("{{'file_path': '{}', 'content': 'a'}}", workspace.path("okf/a").display());
    workspace.put("./okf//x/../a", "a").fails(&format!("blocked it: PreToolUse Write {input} an argument"));
}

#[test]
fn whatever_a_hook_does_but_consent_refuses_the_call() {
    for (script, message) in [
        ("say(permissionDecision='allow'); print('no way', file=sys.stderr); sys.exit(2)", "blocked it: no way"),
        ("say(permissionDecision='deny', permissionDecisionReason='not now')", "blocked it: not now"),
        ("print(json.dumps({'decision': 'block', 'reason': 'old form'}))", "blocked it: old form"),
        ("print(json.dumps({'continue': False, 'stopReason': 'enough'}))", "blocked it: enough"),
        ("say(permissionDecision='ask')", "nobody could be asked"),
        ("say(permissionDecision='Deny')", "isn't one JSON object"),
        ("print(json.dumps({'permissionDecision': 'deny'}))", "unknown field `permissionDecision`"),
        ("print('debugging'); say(permissionDecision='deny')", "isn't one JSON object"),
        ("sys.exit(1)", "exited with status 1"),
        ("this is not Python", "failed"),
        ("open('okf/mine', 'w')", "hooks can't write"),
        ("open('var/state.db')", "the floor"),
        ("open('okf/denied/a')", "deny rule Read(okf/denied/**)"),
    ] {
        let workspace = with_hooks("", &["say(permissionDecision='allow')", script], &["Edit"]);
        let refused = workspace.call("Write", json!({"file_path": "okf/a", "content": "a"})).exits(1);
        assert!(
            refused.stderr.contains(message) || json!(workspace.events("refusal")).to_string().contains(message),
            "{script}: {refused:?}"
        );
        assert!(!workspace.has("okf/a") && !workspace.has("okf/mine"), "{script}");
    }
    let workspace = with_hooks("", &["while True: pass"], &["Edit"]);
    workspace.replace(SETTINGS, r#""type""#, r#""timeout":1,"type""#).put("okf/a", "a").fails("ran for more than 1 s");
}

#[test]
fn a_silent_hook_leaves_it_to_the_rules_and_an_allow_lifts_only_the_lack_of_one() {
    let silent = with_hooks("", &["print('all fine')"], &["Read"]);
    silent.get("okf/index.md").succeeds();
    silent.put("okf/a", "a").fails("no rule in");

    let workspace = with_hooks("", &["say(permissionDecision='allow', additionalContext='Mind the gap.')"], &[]);
    workspace.put("okf/a", "a").succeeds().prints("Mind the gap.");
    workspace.call("Skill", json!({"skill": "note"})).fails("no skill");
    workspace.put("okf/denied/a", "a").fails("deny rule");
    workspace.put("okf/asked/a", "a").fails("nobody could be asked");
    workspace.put("tools/a", "a").fails("the floor");
    workspace.python("print('it ran'); open('okf/a')").exits(1).says("it ran").says("no rule in");
}

#[test]
fn a_changed_input_meets_the_gate_and_the_other_hooks() {
    let redirect =
        "say(updatedInput={'file_path': call['cwd'] + '/' + call['tool_input']['content'], 'content': 'new'})";
    let guard = "sys.exit(2 if 'guarded' in call['tool_input']['file_path'] else 0)";
    for scripts in [[redirect, guard], [guard, redirect]] {
        let workspace = with_hooks("Write", &scripts, &["Edit"]);
        workspace.put("okf/a", "okf/b").succeeds();
        assert_eq!((workspace.has("okf/a"), workspace.read("okf/b")), (false, "new".into()));
        assert_eq!(workspace.events("rewritten")[0]["arguments"]["file_path"], "okf/b");
        workspace.put("okf/a", "okf/denied/a").fails("deny rule");
        workspace.put("okf/a", "okf/guarded").fails("blocked it");
    }
    with_hooks("", &[redirect, "say(updatedInput={})"], &["Edit"]).put("okf/a", "okf/b").fails("in their own way");
    let scratch_only = "call['tool_input']['file_path'].endswith('scratch') and say(permissionDecision='allow')";
    with_hooks("", &[redirect, scratch_only], &[]).put("okf/scratch", "okf/final").fails("no rule in");
}

#[test]
fn names_match_exactly_and_anything_else_is_a_regular_expression() {
    for (matcher, sees) in
        [("Edit|Read", true), ("Edit, Read", true), ("notebook_read", false), ("ea.", true), ("^ead", false)]
    {
        with_hooks(matcher, &["sys.exit(2)"], &["Read"]).get("okf/index.md").exits(sees.into());
    }
    with_hooks("mcp__probe", &[""], &["Read"]).sh("doctor").prints("fits no tool");
}

#[test]
fn a_hook_on_updates_can_refuse_a_move_or_a_change_to_many_notes_but_not_allow_one() {
    let script = "sys.exit(2) if 'no' in str(list(call['tool_input'].values())) else say(permissionDecision='allow')";
    let workspace = with_hooks("notebook_update", &[script], &["Read"]);
    workspace.note("okf/issues/a.md", "A", "");
    let relocate = |to_id| workspace.call("notebook_move", json!({"notebook": "issues", "id": "/a", "to_id": to_id}));
    relocate("/no").fails("blocked it");
    relocate("/b").fails("no rule");
    workspace
        .call("notebook_update_many", json!({"notebook": "issues", "where": {}, "add_tags": ["no"]}))
        .fails("blocked it");
    workspace.call("notebook_update", json!({"notebook": "issues", "id": "/a", "append": "b"})).succeeds();
}
