//! Trackers on the official Python and TypeScript SDKs, each behind its SDK's OAuth.

use serde_json::json;

use super::{ScriptServer, browse};
use crate::support::{Chat, Workspace};

/// Runs a command that signs in, and returns all that it printed afterwards.
fn sign_in(workspace: &Workspace, arguments: &[&str]) -> String {
    let mut command = Chat::start(workspace.command(arguments));
    let link = command.until("/authorize?").lines().last().unwrap().to_owned();
    let callback =
        url::Url::parse(&link).unwrap().query_pairs().find(|(key, _)| key == "redirect_uri").unwrap().1.to_string();
    assert!(browse(&format!("{callback}?code=forged&state=guessed")).contains("isn't the sign-in"));
    assert!(browse(&link).contains("You can close this page"));
    let (status, rest) = (command.close(), command.rest());
    assert_eq!(status, Some(0), "{rest}");
    rest
}

fn sign_in_call_and_refresh(script: &str) {
    let workspace = Workspace::new();
    let tracker = ScriptServer::start(&workspace, script, &[]);
    let url = format!("{}/mcp", tracker.origin);
    let shown =
        sign_in(&workspace, &["plugin", "add", "--mcp", &url, "--name", "tracker", "--agent", "notes", "--yes"]);
    assert!(shown.contains("Gives one issue.") && shown.contains("marks none):\n  - get_issue\n"), "{shown}");
    let get_issue = || workspace.call("mcp__tracker__get_issue", json!({"number": "7"}));
    get_issue().succeeds().prints("Issue 7: jobs fail at night. Refreshes: 0.");
    let comment = workspace.call("mcp__tracker__comment", json!({"number": 7, "text": "Seen."}));
    comment.succeeds().prints("Commented Seen. on 7, with ['[the value of");

    // A token that the server refuses is refreshed.
    tracker.get("/revoke-tokens/access");
    get_issue().succeeds().prints("Refreshes: 1.");
    // So is one that has run out, although several processes notice at once and a refresh token works only once.
    workspace
        .sql("UPDATE sign_ins SET value = json_set(value, '$.credentials.token_received_at', 0) WHERE part = 'tokens'");
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| get_issue().succeeds().lacks("Refreshes: 1."))));

    ["access", "refresh"].iter().for_each(|kind| _ = tracker.get(&format!("/revoke-tokens/{kind}")));
    get_issue().fails("`plugin login tracker`");
    workspace.sh("doctor").prints("wants a sign-in");
    sign_in(&workspace, &["plugin", "login", "tracker"]);

    workspace.install("puppet", "executor", "{}", "{}");
    let note = json!({"notebook": "issues", "type": "Issue", "title": "Night", "description": "Jobs fail.", "body": "Jobs fail at night."});
    let look_up = json!(["call", "mcp__tracker__get_issue", {"number": 7}]);
    workspace.puppet(&[json!([look_up, look_up, ["call", "notebook_write", note]])]).lacks("err:");
    assert!(workspace.read("okf/issues/night.md").contains("outside: [\"plugin:tracker\"]"));
    workspace
        .puppet(&[json!([["call", "mcp__tracker__comment", {"number": 7, "text": "a"}]])])
        .prints("needs an approval");

    workspace.sh("plugin remove tracker").succeeds();
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    assert!(!database.prepare("SELECT 1 FROM sign_ins").unwrap().exists([]).unwrap());
}

offline_test! {
    fn the_python_sdk() {
        sign_in_call_and_refresh("tracker.py");
    }
}

offline_test! {
    fn the_typescript_sdk() {
        sign_in_call_and_refresh("tracker.mjs");
    }
}
