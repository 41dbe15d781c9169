//! The review pages in real Chromium. With `OPENSTATION_TEST_SCREENSHOTS` set to a folder, each page is pictured there.

use std::process::Command;

use serde_json::json;

use crate::support::{Workspace, anthropic, repository, run, shared};

/// Runs one part of `review.mjs`, with an outside agent at hand.
fn browse(workspace: &Workspace, part: &str) {
    let (served, review) = (workspace.serve(""), workspace.review());
    let mut node = Command::new("node");
    node.env_clear().env("HOME", &workspace.home).current_dir(&workspace.home);
    node.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("OPENSTATION_TEST_")));
    let (link, mcp) = (format!("http://{}{}", review.address, review.link), format!("http://{}/mcp", served.address));
    node.arg(repository().join("tests/peers/review.mjs")).args([part, &link, &mcp, &workspace.token("opencode")]);
    run(&mut node, "").succeeds().prints("done");
}

offline_test! {
    fn an_agent_and_a_person_go_round_the_whole_loop_by_keyboard() {
        let workspace = Workspace::new();
        browse(&workspace, "loop");
        let subjects = workspace.git(&["log", "--reverse", "--format=%s"]);
        assert_eq!(Vec::from_iter(subjects.lines().map(|it| it.split(' ').next().unwrap())), ["Add", "Update", "Verify", "Update", "Revert"]);
        let note = workspace.call("notebook_read", json!({"notebook": "issues", "id": "/retry-policy"})).json();
        assert!(note["verification"] == "verified" && note["body"].as_str().unwrap().contains("five times"));
    }
}

offline_test! {
    fn every_empty_page_is_accessible() {
        browse(&Workspace::new(), "empty");
    }
}

offline_test! {
    fn every_full_page_is_accessible() {
        let mut workspace = Workspace::team();
        for bundle in ["knowledge-catalog/acme_retail", "knowledge-catalog/ga4", "okf-studio/docs"] {
            shared("bundles").into_iter().for_each(|it| _ = workspace.run(&["notebook", "adopt", it.join(bundle).to_str().unwrap()]).succeeds());
        }
        workspace.install("probe", "tool", "{read: [okf/**], hosts: [example.com]}", "{read: [okf/**], hosts: [example.com]}");
        let _model = anthropic::serve(&mut workspace, anthropic::notes_model);
        workspace.dev(&crate::support::PROMPTS[..2]).succeeds();
        workspace.get(".env").exits(1);
        browse(&workspace, "full");
    }
}
