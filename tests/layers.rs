//! The rules about the code's layout that the compiler doesn't hold it to.

use std::fs;
use std::process::Command;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::{Workspace, repository};

/// Where a tool's name may be written in the host's code.
const PLACES_FOR_NAMES: [&str; 4] = [
    // Claude Code's rule syntax is parsed here.
    "host/gate/src/syntax/",
    // The notebook tools are declared here. The other built-ins declare themselves, in `plugins/`.
    "host/notes/src/tools.rs",
    // One of their names is declared here, since a refusal from this lower crate points to the tool.
    "host/record/src/growth.rs",
    // These are command lines for people to copy.
    "host/src/cli/examples.rs",
];

#[test]
fn the_host_names_a_tool_only_where_it_is_declared_or_in_rule_syntax() {
    let tools = Workspace::wide_open().sh("tool list --json").succeeds().json();
    let names = Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()));
    assert!(names.len() > 20, "{names:?}");
    // A name such as `Read` is also an ordinary word, so it counts only as a whole string or as the start of a rule.
    let is_word = |name: &&str| ["Read", "Write", "Edit", "Skill"].contains(name);
    let (words, unusual): (Vec<_>, Vec<_>) = names.into_iter().partition(is_word);
    let spelled =
        Regex::new(&format!(r#""({})["(]|"[^"]*\b({}|python3)\b"#, words.join("|"), unusual.join("|"))).unwrap();

    let mut found = Vec::new();
    for entry in WalkDir::new(repository().join("host")).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(repository()).unwrap().to_string_lossy();
        let is_code = path.ends_with(".rs") && !path.ends_with("/tests.rs") && !path.contains("/tests/");
        if is_code && !PLACES_FOR_NAMES.iter().any(|place| path.starts_with(place)) {
            let text = fs::read_to_string(entry.path()).unwrap();
            let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = before_tests.lines().filter(|line| !line.trim_start().starts_with("//"));
            found.extend(code.filter(|line| spelled.is_match(line)).map(|line| format!("{path}: {}", line.trim())));
        }
    }
    assert!(found.is_empty(), "have the tool declare what the host needs to know:\n{}", found.join("\n"));
}

#[test]
fn the_lower_crates_build_without_wasmtime_and_the_sandbox_without_notes() {
    let needs = |package: &str, other: &str| {
        let mut tree = Command::new(env!("CARGO"));
        tree.current_dir(repository()).args(["tree", "--offline", "--prefix", "none", "--package", package]);
        let output = tree.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).lines().any(|line| line.split(' ').next() == Some(other))
    };
    assert!(needs("openstation-sandbox", "wasmtime"));
    assert!(!needs("openstation-gate", "wasmtime"));
    assert!(!needs("openstation-notes", "wasmtime"));
    assert!(!needs("openstation-sandbox", "openstation-notes"));
}
