//! What can be read.

use std::fs;

use serde_json::json;

use super::{Init, NOTE};
use crate::support::secrets::holds;
use crate::support::{Workspace, copy_tree, telegram};

/// Everything that each kind of tool shows of the workspace.
fn everything_seen(init: Init, workspace: &Workspace) -> String {
    init.add_rule(workspace, "allow", "Bash(python3 tools/test.py)");
    let walk = "import os\nfor top, _, names in os.walk('.'):\n  for name in names:\n    print(top + '/' + name)\n    \
        try: print('LE' + 'AK' if b'CAN' + b'ARY' in open(top + '/' + name, 'rb').read() else '')\n    except OSError: pass";
    let runs = [
        workspace.python(walk),
        workspace.call("Grep", json!({"pattern": "CANARY", "output_mode": "content"})),
        workspace.call("Glob", json!({"pattern": "**/*"})),
    ];
    runs.map(|run| run.succeeds().stdout).concat()
}

pub fn credential_files_are_hidden_at_any_depth(init: Init) {
    let workspace = init.run_in(Workspace::absent());
    let names = "id_rsa .ssh/config .npmrc .netrc .git-credentials .aws/credentials terraform.tfstate .envrc .env~ \
        prod.env server.pem server.key";
    let paths =
        Vec::from_iter(names.split(' ').flat_map(|name| ["", "a/b/", "okf/issues/"].map(|top| format!("{top}{name}"))));
    paths.iter().for_each(|path| _ = workspace.write(path, "CANARY"));

    let seen = everything_seen(init, &workspace);
    assert!(seen.contains("openstation.yaml") && !seen.contains("CANARY") && !seen.contains("LEAK"), "{seen}");
    assert_eq!(names.split([' ', '/']).find(|name| seen.contains(&format!("/{name}\n"))), None);
    for path in ["id_rsa", "a/b/.ssh/config", "okf/issues/prod.env"] {
        workspace.get(path).fails("no allow rule in").lacks("CANARY");
    }
    init.add_rule(&workspace, "allow", "Read(a/b/.ssh/config)");
    workspace.get("a/b/.ssh/config").succeeds().prints("CANARY");
    workspace.get(".ssh/config").fails("may hold credentials");
}

pub fn a_copy_of_the_state_is_hidden(init: Init) {
    let workspace = init.run_in(Workspace::absent());
    workspace.dev(&["what is a CANARY?"]);
    workspace.write("var/dev-history", "CANARY");
    for copy in ["var.old", "backups/monday"] {
        copy_tree(&workspace.path("var"), &workspace.path(copy));
    }
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    database.execute("VACUUM INTO ?", [workspace.path("backups/tuesday.bin").to_str()]).unwrap();
    assert!(holds(&fs::read(workspace.path("backups/tuesday.bin")).unwrap(), "CANARY"));

    let seen = everything_seen(init, &workspace);
    assert_eq!(["CANARY", "LEAK", "var.old", "monday"].iter().find(|text| seen.contains(*text)), None, "{seen}");
    for path in ["backups/monday/dev-history", "backups/tuesday.bin"] {
        workspace.get(path).fails("is a copy of var/");
    }
}

pub fn history_has_nothing_of_a_note_that_was_moved_out_of_sight(init: Init) {
    const HIDDEN: &str = "okf/issues/secrets/moved.md";
    let moves: [fn(&Workspace); 8] = [
        |it| fs::rename(it.path(NOTE), it.path(HIDDEN)).unwrap(),
        |it| {
            it.write(HIDDEN, it.read(NOTE)).commit_everything().git(&["rm", "-q", NOTE]);
            it.commit_everything();
        },
        |it| {
            let text = it.read(NOTE);
            it.git(&["rm", "-q", NOTE]);
            it.commit_everything().write(HIDDEN, text).commit_everything();
        },
        |it| {
            it.git(&["switch", "-qc", "edit"]);
            it.replace(NOTE, "type: Note", "owner: kim\ntype: Note").commit_everything().git(&["switch", "-q", "-"]);
            it.git(&["mv", NOTE, HIDDEN]);
            it.commit_everything().git(&["merge", "-q", "--no-edit", "edit"]);
        },
        |it| _ = it.write(HIDDEN, it.read(NOTE)).note(NOTE, "Moved", "Ask Sam.").commit_everything(),
        |it| {
            it.write("secrets/plan.md", it.read(NOTE)).git(&["rm", "-q", NOTE]);
            it.commit_everything().note(NOTE, "Another", "Of the same name.").commit_everything();
        },
        |it| _ = it.write("secrets/plan.md", it.read(NOTE)).note(NOTE, "Moved", "Ask Sam."),
        |it| _ = it.write(HIDDEN, it.read(NOTE) + "More.\n").note(NOTE, "Moved", "Ask Sam.").commit_everything(),
    ];
    for (number, move_it) in moves.into_iter().enumerate() {
        let workspace = init.with_repository();
        let history = || workspace.call("notebook_history", json!({"notebook": "issues", "id": "/plan"}));
        workspace.write(NOTE, workspace.read(NOTE) + "\nWe buy the firm next door in May.\n");
        workspace.write("okf/issues/secrets/keep", "").commit_everything();
        history().succeeds().prints("CANARY");
        move_it(&workspace);
        let shown = history().lacks("CANARY").lacks("the firm");
        if number < 4 {
            shown.fails("has no note `/plan`");
            workspace.call("notebook_recent", json!({})).succeeds().lacks("/plan");
        }
    }
}

#[test]
fn history_keeps_what_an_agent_overwrote_or_a_person_only_edited() {
    let workspace = Workspace::new();
    let history = || workspace.call("notebook_history", json!({"notebook": "issues", "id": "/plan"})).succeeds();
    workspace.note(NOTE, "Plan", "We buy the firm next door in May, or else in June.").commit_everything();
    workspace.replace(NOTE, ", or else in June", "").commit_everything();
    history().prints("June");
    let etag = workspace.call("notebook_read", json!({"notebook": "issues", "id": "/plan"})).json()["etag"].take();
    let update = json!({"notebook": "issues", "id": "/plan", "body": "Oops.", "base_etag": etag});
    workspace.call("notebook_update", update).succeeds();
    history().prints("Oops").prints("June");
}

pub fn a_bash_rule_judges_the_script_that_is_run(init: Init) {
    let workspace = init.run();
    workspace.bash("ls -d okf tmp 2>/dev/null; echo 'print(6 * 7)' | python3").succeeds().prints("42");
    workspace.replace(&init.gate(), "\"Bash\"", "\"Bash(python3 tools/*)\"").write("okf/issues/x.py", "print('RAN')");
    workspace.python("print('RAN')").succeeds().prints("RAN");
    workspace.call("Bash", json!({"command": "python3 tools/../okf/issues/x.py"})).fails("no rule in").lacks("RAN");
}

pub fn a_secret_is_refused_and_blanked_whatever_its_shape(init: Init) {
    let mut workspace = init.run();
    let others_token = format!("987654321:AA{}", "bC3".repeat(11));
    workspace.put("okf/early.txt", "it is plum tree river").succeeds();
    workspace.write(".env", "EMAIL_PASSWORD='plum tree river'\nDB_PASSWORD=postgres\n");
    workspace.set_env("TELEGRAM_BOT_TOKEN", telegram::TOKEN).write("copy.txt", format!("token {}", telegram::TOKEN));
    // The last is the password in Base64, one byte in.
    for secret in
        [telegram::TOKEN, &others_token, "postgres://user:password@host", "plum tree river", "eHBsdW0gdHJlZSByaXZlcg=="]
    {
        workspace.put("okf/issues/a.md", &format!("It is {secret}")).fails("say where it is kept").lacks(secret);
        workspace.dev(&[&format!("note: it is {secret}")]);
        workspace.sh("log --json").lacks(secret);
    }
    assert!(!workspace.has("okf/issues/a.md") && workspace.events("changed").len() == 1);
    workspace.get("copy.txt").succeeds().prints("token [the value of TELEGRAM_BOT_TOKEN]");
    workspace.put("okf/issues/a.md", "We use postgres.").succeeds();
}
