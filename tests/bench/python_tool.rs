//! Writing a tool in Python: the first call in an empty home, an edit, and a warm call. There is no Python on the PATH.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{median, report, times};
use crate::support::{StdioClient, Workspace};

pub fn run() {
    let within = |work: &str, time: Duration, limit: Duration| {
        report(&format!("{work}: {time:.2?} against {limit:?}"), time.div_duration_f64(limit), 1.0);
    };
    let mut workspace = Workspace::new();
    workspace.set_env("PATH", "/nonexistent");
    // The other parts share a compile cache, and this one starts with none.
    let cache = workspace.home.join("cache");
    let command = |line: &str| {
        let mut command = workspace.command(&Vec::from_iter(line.split(' ')));
        command.env("XDG_CACHE_HOME", &cache);
        command
    };
    let sh = |line: &str| crate::support::run(&mut command(line), "").succeeds();

    let start = Instant::now();
    sh("plugin new words --lang python");
    sh(r#"plugin call words count {"path":"okf/index.md"}"#).prints("2 words");
    within("From `plugin new` to a call", start.elapsed(), Duration::from_secs(30));

    let edit_and_test = || {
        workspace.replace("../../words/plugin.py", "Counts", "Counts!");
        sh("plugin test words").prints("2 passed");
    };
    within("From an edit to a passing test", median(times(11, edit_and_test)), Duration::from_secs(2));

    sh("plugin add words --yes --agent notes");
    let mut client = StdioClient::start(command("mcp"));
    let call = || {
        let answer =
            client.request("tools/call", json!({"name": "mcp__words__count", "arguments": {"path": "okf/index.md"}}));
        assert!(answer.to_string().contains(" words"), "{answer}");
    };
    within("A warm call over MCP stdio", median(times(201, call)), Duration::from_millis(20));
}
