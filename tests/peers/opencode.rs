//! The real opencode, with only loopback and an empty home.

use std::process::Command;

use serde_json::json;

use crate::support::{Workspace, run};

offline_test! {
    fn it_connects_with_a_token_and_not_without() {
        let workspace = Workspace::new();
        let (served, token) = (workspace.serve(""), workspace.token("opencode"));
        for (token, outcome) in [("wrong", "failed"), (&*token, "connected")] {
            let headers = json!({"Authorization": format!("Bearer {token}")});
            let server = json!({"type": "remote", "url": format!("http://{}/mcp", served.address), "oauth": false, "headers": headers});
            workspace.write("../project/opencode.json", json!({"mcp": {"openstation": server}}).to_string());
            let mut opencode = Command::new(std::env::var_os("OPENSTATION_TEST_OPENCODE").unwrap());
            opencode.env_clear().env("HOME", &workspace.home).env("PATH", "/usr/bin:/bin").current_dir(workspace.path("../project"));
            opencode.envs([("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_AUTOUPDATE", "1")]);
            let listed = run(opencode.args(["mcp", "list"]), "").succeeds();
            assert!(format!("{}{}", listed.stdout, listed.stderr).contains(outcome), "{listed:?}");
        }
        assert!(workspace.sh("token list --json").json()[0]["last_used"].is_string());
    }
}
