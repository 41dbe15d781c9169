//! The review pages in real Chromium and Firefox. Each script here is a suite, and `session.mjs` says what it is given.
//! With `OPENSTATION_TEST_SCREENSHOTS` set to a folder, `accessibility.mjs` saves a picture of each page there.
//! `OPENSTATION_TEST_PATIENCE_MS` shortens the wait for something that never appears.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::json;

use crate::support::telegram::{GROUP, Telegram};
use crate::support::{PEOPLE, PROMPTS, Workspace, anthropic, eventually, repository, run, shared};

fn browse(browser: &str, suite: &str, workspace: &Workspace) {
    let (token, binary) = (workspace.token("opencode"), workspace.binary());
    let env =
        BTreeMap::from_iter(binary.get_envs().map(|(name, value)| (name.to_str().unwrap(), value.unwrap().to_str())));
    let setup = json!({"browser": browser, "binary": binary.get_program().to_str(), "env": env, "root": workspace.root, "token": token});
    let mut node = Command::new("node");
    node.env_clear().env("HOME", &workspace.home).current_dir(&workspace.home);
    node.envs(std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("OPENSTATION_TEST_")));
    node.arg("--test-reporter=spec").arg(repository().join(format!("tests/peers/review/{suite}.mjs")));
    run(node.arg(setup.to_string()), "").succeeds().prints("✔").prints("fail 0");
}

/// The team example, after a model has spent tokens on two days and an admin has approved a write from Telegram.
fn after_a_chat() -> Workspace {
    const ADMIN: i64 = 1_000_000_001;
    const MEMBER: i64 = 1_000_000_002;
    let mut workspace = Workspace::team();
    for bundle in ["knowledge-catalog/acme_retail", "knowledge-catalog/ga4", "okf-studio/docs"] {
        if let Some(bundles) = shared("bundles") {
            workspace.run(&["notebook", "adopt", bundles.join(bundle).to_str().unwrap()]).succeeds();
        }
    }
    let reach = "{read: [okf/**], hosts: [example.com]}";
    workspace.install("probe", "tool", reach, reach).configure("timezone", "UTC");
    workspace.configure("budgets", "[{per: day, tokens: 1000}, {per: month, usd: 5, agent: notes}]");
    workspace.configure("agents.notes.model", "m").configure("prices", "{m: {input: 300, output: 1500}}");
    workspace.replace(PEOPLE, "email: admin@example.com", &format!("telegram: {ADMIN}"));
    let change_policy =
        anthropic::one_call("Write", json!({"file_path": "okf/policies/tone.md", "content": "Be kind."}));
    let _model = anthropic::serve(&mut workspace, move |request| {
        if anthropic::prompt(request).contains("tone") {
            change_policy(request)
        } else {
            anthropic::notes_model(request)
        }
    });
    workspace.dev(&PROMPTS[..2]).succeeds();
    for table in ["events", "spending", "daily_spending"] {
        workspace.sql(&format!("UPDATE {table} SET at = at - 2 * 86400000"));
    }
    workspace.get(".env").exits(1);

    let environment = workspace.env.clone();
    let telegram = Telegram::join(&mut workspace);
    let mut serve = workspace.start_serving();
    telegram.mention(MEMBER, GROUP, "Set our tone");
    telegram.press(ADMIN, &telegram.posts(1)[0], 0);
    eventually("the reply", || workspace.events("replied").get(2).cloned());
    serve.terminate();
    workspace.env = environment;
    workspace
}

macro_rules! in_both_browsers {
    ($($suite:ident: $workspace:expr,)*) => {$(
        mod $suite {
            use super::*;

            offline_test! { fn in_chromium() { browse("chromium", stringify!($suite), &$workspace) } }
            offline_test! { fn in_firefox() { browse("firefox-esr", stringify!($suite), &$workspace) } }
        }
    )*};
}

in_both_browsers! {
    accessibility: after_a_chat(),
    access: Workspace::new(),
    acting: Workspace::new(),
    activity: after_a_chat(),
    editing: Workspace::new(),
    reading: Workspace::new(),
    truth: Workspace::new(),
    typing: Workspace::new(),
}
