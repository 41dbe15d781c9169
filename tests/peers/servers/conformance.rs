//! The MCP conformance suite's client scenarios, run through the command line.

use std::path::PathBuf;

use super::program;
use crate::support::{Run, Workspace, repository, run};

fn suite(workspace: &Workspace, arguments: &[&str]) -> Run {
    let modules = PathBuf::from(std::env::var_os("OPENSTATION_TEST_CONFORMANCE").unwrap());
    run(program(workspace, "node").arg(modules.join("conformance-2026/dist/index.js")).args(arguments), "")
}

/// These need a client that puts a server's questions to a person.
const NOT_OFFERED: [&str; 2] = ["elicitation-sep1034-client-defaults", "sep-2322-client-request-state"];

/// Runs every scenario that the suite lists for `revision`, and returns how many there were.
fn pass_all(revision: &str) -> usize {
    let workspace = Workspace::absent();
    let script = repository().join("tests/peers/servers/conformance_client.mjs");
    let client = format!("node {} {}", script.display(), env!("CARGO_BIN_EXE_openstation"));
    let listed = suite(&workspace, &["list", "--client"]).succeeds().stdout;
    let mut scenarios = Vec::from_iter(listed.lines().filter_map(|line| line.strip_prefix("  - ")?.split_once(' ')));
    scenarios.retain(|(name, listed_for)| listed_for.contains(revision) && !NOT_OFFERED.contains(name));
    for (scenario, _) in &scenarios {
        let which = ["--scenario", scenario, "--spec-version", revision];
        let result =
            suite(&workspace, &[&["client", "--command", &client, "--timeout", "120000"], &which[..]].concat());
        result.succeeds().says(" 0 failed, 0 warnings");
    }
    scenarios.len()
}

offline_test! {
    fn the_scenarios_of_each_revision_pass() {
        assert_eq!(["2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"].map(pass_all), [2, 5, 18, 32]);
    }
}
