//! The MCP conformance suite's client scenarios, run through the command line.

use std::path::PathBuf;

use super::program;
use crate::support::{Run, Workspace, repository, run};

fn suite(workspace: &Workspace, year: &str, arguments: &[&str]) -> Run {
    let modules = PathBuf::from(std::env::var_os("OPENSTATION_TEST_CONFORMANCE").unwrap());
    run(program(workspace, "node").arg(modules.join(format!("conformance-{year}/dist/index.js"))).args(arguments), "")
}

/// Runs every scenario that the suite lists for one of `revisions`, and returns how many there were.
fn pass_all(year: &str, revisions: &[&str]) -> usize {
    let workspace = Workspace::absent();
    let script = repository().join("tests/peers/servers/conformance_client.mjs");
    let client = format!("node {} {}", script.display(), env!("CARGO_BIN_EXE_openstation"));
    let listed = suite(&workspace, year, &["list", "--client"]).succeeds().stdout;
    let mut scenarios = Vec::from_iter(listed.lines().filter_map(|line| line.strip_prefix("  - ")?.split_once(' ')));
    scenarios.retain(|(name, listed_for)| {
        revisions.iter().any(|revision| listed_for.contains(revision)) && !NOT_OFFERED.contains(name)
    });
    let mut failures = Vec::new();
    for (scenario, _) in &scenarios {
        let mut arguments = vec!["client", "--command", &client, "--scenario", scenario, "--timeout", "120000"];
        arguments.extend((year == "2026").then_some(["--spec-version", revisions[0]]).into_iter().flatten());
        let result = suite(&workspace, year, &arguments);
        if result.code != Some(0) || !result.stderr.contains(" 0 failed, 0 warnings") {
            failures.push(format!("{scenario}:\n{}{}", result.stdout, result.stderr));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    scenarios.len()
}

/// These need a client that puts a server's questions to a person.
const NOT_OFFERED: [&str; 1] = ["elicitation-sep1034-client-defaults"];

offline_test! {
    fn the_2025_scenarios_pass() {
        assert_eq!(pass_all("2025", &["2025-", "draft"]), 22);
    }
}

offline_test! {
    fn the_2026_scenarios_pass() {
        assert_eq!(pass_all("2026", &["2026-07-28"]), 32);
    }
}
