//! `fixtures/v1/` is never rebuilt. If one of these fails, the change would break plugins that people have.

use serde_json::json;

use crate::support::server::{Response, Server};
use crate::support::{Workspace, fixture};

#[test]
fn every_import_and_export_of_the_first_wit_still_links() {
    let workspace = Workspace::absent();
    for kind in ["executor", "connector"] {
        workspace.project(kind, &format!("v1/whole-{kind}"), &format!("kind: {kind}"));
        workspace.sh(&format!("plugin inspect ./{kind}")).succeeds();
    }
    // Its functions only trap, so getting as far as calling one shows that it has linked.
    workspace.project("tool", "v1/whole-tool", "kind: tool").sh("plugin inspect ./tool").fails("unreachable");
}

#[test]
fn the_first_plugins_of_each_kind_still_work() {
    let (workspace, server) = (Workspace::new(), Server::start(|_| Response::new(200, r#"["wait"]"#)));
    for name in ["probe", "puppet", "scribe"] {
        workspace.write(&format!("../../{name}.wasm"), fixture(&format!("v1/{name}")));
        let grant = if name == "puppet" { "" } else { " --read okf/**" };
        workspace.sh(&format!("plugin add {name}.wasm --yes --agent notes{grant}")).succeeds();
    }
    let script = json!([["call", "mcp__probe__run", {"steps": [["read", "okf/index.md"]]}], ["call", "Bash", {"command": "scribe okf/index.md"}]]);
    assert_eq!(workspace.dev(&[&script.to_string()]).succeeds().stdout.matches("okf_version").count(), 2);

    workspace.write("../../courier.wasm", fixture("v1/courier"));
    workspace.sh(&format!("plugin add courier.wasm --yes --set colour={0} --host {0}", server.url)).succeeds();
    workspace.sh("doctor").prints("connector courier: ok:");
}
