use serde_json::json;

use crate::support::{SETTINGS, Workspace, fixture};

#[test]
fn a_command_runs_through_bash_within_its_own_grant_and_the_gate() {
    let workspace = Workspace::new();
    workspace
        .replace(SETTINGS, "\"Bash\"", "\"Bash(python3 tools/stats.py)\"")
        .write("../../scribe.wasm", fixture("scribe"))
        .write("okf/a b.txt", "TEXT")
        .write("okf/secrets/key.txt", "CANARY");
    let bash = |line: &str| workspace.call("Bash", json!({"command": line}));
    workspace.sh("plugin add scribe.wasm --yes --host example.com").fails("no command gets the network");
    workspace.sh("plugin add scribe.wasm --yes --read okf/**").succeeds();
    bash("scribe okf/index.md").fails("no rule");

    workspace.sh("plugin add scribe.wasm --agent notes").succeeds();
    bash("scribe 'okf/a b.txt'").succeeds().prints("TEXT");
    bash("scribe okf/secrets/key.txt").fails("deny rule").says("exited with status 1").lacks("CANARY");
    bash("scribe tools/stats.py").fails("the plugin doesn't hold that path");
    bash("scribe 'okf/a b.txt' okf/copy.txt").fails("the plugin doesn't hold that path");

    workspace.sh("plugin add scribe.wasm --yes --write **").succeeds();
    bash("scribe 'okf/a b.txt' okf/copy.txt tools/copy.txt").fails("changes were dropped");
    assert!(!workspace.has("okf/copy.txt"));
    bash("scribe 'okf/a b.txt' okf/copy.txt").succeeds();
    assert_eq!(workspace.git(&["ls-files"]), "okf/copy.txt");
}
