//! What one tool call may be given, write and hold.

use serde_json::{Value, json};

use super::{KIB, MIB, assert_cases, assert_limit, call, letters, result, words};
use crate::support::{SETTINGS, StdioClient, Terminal, Workspace};

/// Runs the Python in its argument.
fn with_python() -> Workspace {
    let workspace = Workspace::wide_open();
    workspace.configure("limits.toolSeconds", "300").write("tools/run.py", "import os, sys\nexec(sys.argv[1])");
    workspace
}

fn python(code: String) -> Value {
    json!({"command": format!("python3 tools/run.py \"{code}\"")})
}

fn write(path: String) -> Value {
    json!({"file_path": path, "content": "text"})
}

#[test]
fn paths_and_command_lines() {
    assert_cases(
        &with_python(),
        &[
            (255, "a name can't be over 255 bytes", "Write", |size| write(format!("okf/new/{}", letters(size)))),
            (64, "too long", "Write", |parts| write(format!("okf/{}a", "d/".repeat(parts - 2)))),
            (KIB, "too long", "Write", |size| {
                write(format!("okf/{}{}", format!("{}/", letters(199)).repeat(5), letters(size - 1004)))
            }),
            (MIB, "longer than 1048576 bytes", "Bash", |size| {
                let start = "python3 tools/run.py pass ";
                json!({"command": start.to_owned() + &letters(size - start.len())})
            }),
        ],
    );
}

#[test]
fn bytes_written() {
    let workspace = with_python();
    workspace.configure("autoCommit", "false");
    assert_cases(
        &workspace,
        &[
            // What is removed again still counts while it is there, and leaves the record nothing to judge.
            (32 * MIB, "wrote more than 33554432 bytes", "Bash", |size| {
                python(format!("open('okf/a', 'w').truncate({size}); os.remove('okf/a')"))
            }),
            (25 * MIB, "over the limit of 26214400", "Bash", |size| {
                python(format!("open('okf/a', 'w').truncate({size})"))
            }),
        ],
    );
    assert_eq!(workspace.read("okf/a").len(), 25 * MIB);
}

#[test]
fn a_persons_file_that_an_agent_changes() {
    let workspace = with_python();
    workspace.configure("autoCommit", "false");
    [25 * MIB, 25 * MIB + 1].iter().for_each(|&size| _ = workspace.write(&format!("okf/{size}"), vec![0; size]));
    let shrink = |size| python(format!("open('okf/{size}', 'r+').truncate(1)"));
    assert_cases(&workspace, &[(25 * MIB, "26214400", "Bash", shrink)]);
}

#[test]
fn paths_written() {
    let workspace = Workspace::wide_open();
    workspace.configure("autoCommit", "false").configure("limits.toolSeconds", "300");
    let folders = |count| json!({"steps": Vec::from_iter((0..count).map(|number| json!(["mkdir", format!("okf/issues/{number}")])))});
    workspace.write("okf/issues/a", "");
    assert_cases(&workspace, &[(1000, "more than 1000 paths", "mcp__probe__run", folders)]);
}

#[test]
fn bytes_printed() {
    assert_cases(
        &with_python(),
        &[
            (32 * MIB, "printed more than 33554432 bytes", "Bash", |size| {
                python(format!("sys.stdout.write('x' * {size})"))
            }),
            (32 * MIB, "printed more than 33554432 bytes", "Bash", |size| {
                python(format!("sys.stderr.write('x' * {size})"))
            }),
        ],
    );
}

#[test]
fn memory_by_default() {
    // Python's own takes up the difference.
    let workspace = with_python();
    let mut client = StdioClient::connect(&workspace);
    let mut allocate = |megabytes: usize| call(&mut client, "Bash", python(format!("bytes({})", megabytes * MIB)));
    assert!(allocate(256).unwrap_err().contains("more than 256 MB of memory (limits.memoryMb)"));
    allocate(200).unwrap();
}

#[test]
fn a_plugins_stored_state() {
    let fill_keys = |count| Vec::from_iter(words(count).iter().map(|key| json!(["set", key, "v"])));
    let fill_bytes = |size: usize| vec![json!(["set", "w0", "v"]), json!(["set", "k", letters(size - "w0vk".len())])];
    for steps in [fill_keys(1001), [fill_bytes(MIB), fill_bytes(MIB + 1)].concat()] {
        let workspace = Workspace::wide_open();
        workspace.configure("limits.toolSeconds", "300");
        let mut expected = vec!["ok:"; steps.len() - 1];
        expected.extend(["err:limit_exceeded", "ok:v"]);
        assert_eq!(workspace.probe([steps, vec![json!(["get", "w0"])]].concat().into()), expected);
    }
}

#[test]
fn a_plugins_arguments_to_a_notebook_tool() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(&workspace);
    assert_limit(&workspace, MIB, "limit_exceeded", |size| {
        let arguments = json!({"cursor": format!("okf/{}", letters(size - r#"{"cursor":"okf/"}"#.len()))});
        let steps = json!({"steps": [["notebooks", "notebook_list", arguments.to_string()]]});
        let outcome = result(&mut client, "mcp__probe__run", steps)["outcomes"][0].take();
        if outcome == "ok:" { Ok(()) } else { Err(outcome.to_string()) }
    });
}

#[test]
fn refusals_reported_for_one_call() {
    let workspace = Workspace::wide_open();
    let outcomes = workspace.probe((0..33).map(|number| json!(["read", format!("var/{number}")])).collect());
    assert_eq!(outcomes, ["err:PermissionDenied"; 33]);
    assert_eq!(workspace.events("refusal").len(), 32);
}

#[test]
fn approvals_for_one_call() {
    let workspace = Workspace::wide_open();
    workspace.write(
        SETTINGS,
        json!({"permissions": {"allow": ["Read", "mcp__probe"], "ask": ["Read(asked/*)"]}}).to_string(),
    );
    let paths = Vec::from_iter(words(17).iter().map(|word| format!("asked/{word}")));
    let reads = Vec::from_iter(paths.iter().map(|path| (workspace.write(path, ""), json!(["read", path])).1));
    let mut terminal = Terminal::start(workspace.command(&["dev", "--executor", "puppet"]));
    terminal.until("you> ");
    terminal.enter(json!([["call", "mcp__probe__run", {"steps": reads}]]));
    for _ in 0..16 {
        terminal.until("[y/N] ");
        terminal.enter("y");
    }
    terminal.until("the call has needed 16 approvals already");
}
