//! A sandboxed call, beside spawning its native twin.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{compare, output, times};
use crate::support::Workspace;

pub fn run() {
    let workspace = Workspace::new();
    workspace.install("puppet", "executor", "{}", "{}").configure("limits.steps", "1000");
    for number in 0..20 {
        workspace.note(
            &format!("okf/issues/{number}.md"),
            "A note",
            &"A line of an ordinary note, of no great length.\n".repeat(42),
        );
    }

    let read = json!({"file_path": "okf/issues/0.md"});
    compare(
        "Read of 2 KB, against spawning cat",
        0.2,
        || sandboxed(&workspace, "Read", &read, 400),
        || native(&workspace, &program(&["sh", "-c", "command -v cat"]), "okf/issues/0.md", 100),
    );
    // The interpreter itself, not a version manager's launcher; or the system's, if that is faster.
    let pythons = [program(&["python3", "-c", "import sys; print(sys.executable)"]), "/usr/bin/python3".into()];
    let installed = pythons.into_iter().filter(|python| std::path::Path::new(python).exists());
    let python =
        installed.min_by_key(|python| native(&workspace, python, "tools/stats.py", 5).into_iter().min()).unwrap();
    compare(
        &format!("stats.py on 20 notes, against {python}"),
        0.5,
        || sandboxed(&workspace, "Bash", &json!({"command": "python3 tools/stats.py"}), 40),
        || native(&workspace, &python, "tools/stats.py", 20),
    );
}

/// Timed by an executor, so each sample has the gate, a fresh instance, the log and the line in the chat.
pub fn sandboxed(workspace: &Workspace, tool: &str, arguments: &Value, count: u32) -> Vec<Duration> {
    let output = workspace.puppet(&[json!([["time", tool, arguments, count]])]).succeeds().prints("ok:");
    let samples: Vec<u64> = serde_json::from_str(output.stdout.trim_start_matches("ok:")).unwrap();
    samples.into_iter().map(Duration::from_nanos).collect()
}

fn native(workspace: &Workspace, program: &str, argument: &str, count: usize) -> Vec<Duration> {
    times(count, || _ = output(Command::new(program).arg(workspace.path(argument)).env_clear()))
}

fn program(finder: &[&str]) -> String {
    output(Command::new(finder[0]).args(&finder[1..])).trim().into()
}
