//! `ask`, with a person at a real terminal.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{SETTINGS, Terminal, Workspace};

const QUESTION: &str = "[y/N] ";
const PROMPT: &str = "you> ";

fn asking(ask: &[&str]) -> Workspace {
    let workspace = Workspace::wide_open();
    let permissions =
        json!({"allow": ["Read", "Edit", "Bash", "Skill", "mcp__probe"], "ask": ask, "deny": ["Read(**/denied)"]});
    workspace.write(SETTINGS, json!({"permissions": permissions}).to_string());
    workspace
}

fn open(workspace: &Workspace) -> Terminal {
    let mut terminal = Terminal::start(workspace.command(&["dev", "--executor", "puppet"]));
    terminal.until(PROMPT);
    terminal
}

/// What is shown up to the question, without the echo of what was typed.
fn start(terminal: &mut Terminal, tool: &str, arguments: Value) -> String {
    terminal.enter(json!([["call", tool, arguments]])).until("  call ");
    terminal.until(QUESTION)
}

/// What is shown up to the next prompt, which must come with no further question.
#[track_caller]
fn answer(terminal: &mut Terminal, line: &str) -> String {
    terminal.enter(line).until(PROMPT)
}

#[test]
fn writes_are_approved_as_one_diff_and_the_approval_is_spent() {
    let workspace = asking(&["Edit(okf/asked/**)"]);
    let script = "open('okf/asked/a.txt', 'a').write('two\\x1b[2J\\n'); open('okf/free.txt', 'a').write('x')";
    workspace.write("okf/asked/a.txt", "one\n").write("tools/s.py", script);
    let (mut terminal, call) = (open(&workspace), json!({"command": "python3 tools/s.py"}));

    let shown = start(&mut terminal, "Bash", call.clone());
    for text in [&*format!("Bash {call}"), "+two\\u001b[2J", "+++ okf/free.txt", "ask rule Edit(okf/asked/**)"] {
        assert!(shown.contains(text), "{text} is not in {shown}");
    }
    assert!(answer(&mut terminal, "").contains("declined") && !workspace.has("okf/free.txt"));
    start(&mut terminal, "Bash", call.clone());
    assert!(answer(&mut terminal, "y").contains("committed"));
    start(&mut terminal, "Bash", call);
    answer(&mut terminal, "yes please don't");
    assert_eq!(workspace.read("okf/free.txt"), "x");
    assert_eq!(
        Vec::from_iter(workspace.events("approval").iter().map(|it| it["approved"].clone())),
        [false, true, false]
    );
}

#[test]
fn a_read_ends_the_call_and_is_approved_path_by_path() {
    let workspace = asking(&["Read(docs/**)"]);
    workspace.write("docs/a", "FIRST").write("docs/b", "SECOND").write("docs/denied", "THIRD");
    workspace.write(
        "tools/s.py",
        "for name in 'ab':\n    try: print(open('docs/' + name).read())\n    except OSError: print('WENT ON')",
    );
    let mut terminal = open(&workspace);
    assert!(start(&mut terminal, "Bash", json!({"command": "python3 tools/s.py"})).contains("to read docs/a,"));
    assert!(terminal.enter("y").until(QUESTION).contains("to read docs/b,"));
    let shown = answer(&mut terminal, "n");
    assert!(!["FIRST", "SECOND", "WENT ON"].iter().any(|text| shown.contains(text)), "{shown}");

    start(&mut terminal, "Grep", json!({"pattern": ".", "path": "docs", "output_mode": "content"}));
    let shown = answer(&mut terminal, "y");
    assert!(shown.contains("SECOND") && !shown.contains("THIRD"), "{shown}");
}

#[test]
fn a_write_under_a_read_ask_shows_the_tool_nothing_first() {
    let workspace = asking(&["Read(okf/asked/**)"]);
    workspace
        .write("okf/asked/a", "CANARY")
        .python("print(open('okf/asked/a', 'r+').read()); exit(1)")
        .fails("nobody")
        .lacks("CANARY");
}

#[test]
fn a_tool_a_command_and_a_skill_are_each_asked_about_once() {
    let workspace = asking(&["Write", "Bash(python3 tools/s.py *)", "Skill(note)", "mcp__probe"]);
    workspace.write("tools/s.py", "print('IT RAN')");
    let mut terminal = open(&workspace);
    for (tool, arguments, result) in [
        ("Write", json!({"content": "a", "file_path": "okf/a.txt"}), "committed"),
        ("Write", json!({"content": "a", "file_path": "okf/denied"}), "deny rule"),
        ("Bash", json!({"command": "python3 tools/s.py now"}), "IT RAN"),
        ("Skill", json!({"skill": "note"}), "notebook_write"),
        ("mcp__probe__run", json!({"steps": []}), "outcomes"),
    ] {
        assert!(
            start(&mut terminal, tool, arguments.clone()).contains(&format!("Approval needed for: {tool} {arguments}"))
        );
        let shown = answer(&mut terminal, "Y");
        assert!(shown.contains(result), "{shown}");
    }
}

#[test]
fn the_file_and_the_gate_are_checked_again_after_the_wait() {
    let workspace = asking(&["Edit(okf/**)"]);
    let (mut terminal, write) = (open(&workspace), |path| json!({"file_path": path, "content": "agent"}));
    start(&mut terminal, "Write", write("okf/a.txt"));
    workspace.write("okf/a.txt", "person");
    assert!(answer(&mut terminal, "y").contains("already exists") && workspace.read("okf/a.txt") == "person");

    start(&mut terminal, "Write", write("okf/b.txt"));
    workspace.replace(SETTINGS, "**/denied", "okf/b.txt");
    assert!(answer(&mut terminal, "y").contains("authority had changed") && !workspace.has("okf/b.txt"));

    start(&mut terminal, "Write", write("okf/c.txt"));
    workspace.replace(SETTINGS, "okf/b.txt)", "okf/c.txt");
    assert!(answer(&mut terminal, "y").contains("had a mistake") && !workspace.has("okf/c.txt"));
}

#[test]
fn the_wait_is_off_the_clock_and_ctrl_c_cancels_the_turn() {
    let workspace = asking(&["Edit(okf/**)"]);
    workspace.get("okf/index.md").succeeds();
    let mut terminal = open(workspace.configure("limits.turnSeconds", "3"));
    start(&mut terminal, "Write", json!({"file_path": "okf/a.txt", "content": "a"}));
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(answer(&mut terminal, "y").contains("committed"));

    start(&mut terminal, "Write", json!({"file_path": "okf/b.txt", "content": "b"}));
    assert!(answer(&mut terminal, "\x03").contains("cancelled") && !workspace.has("okf/b.txt"));
}

#[test]
fn ctrl_c_while_the_diff_scrolls_cancels_the_turn_and_asks_nothing() {
    let workspace = asking(&["Edit(okf/**)"]);
    workspace.write("tools/s.py", "open('okf/a.txt', 'w').write(('word ' * 20 + '\\n') * 2000)");
    let mut terminal = open(&workspace);
    terminal.enter(json!([["call", "Bash", {"command": "python3 tools/s.py"}]])).until("+word");
    terminal.signal(Signal::INT);
    // Nothing shows that the signal has been taken while the diff is held up.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let shown = terminal.until(PROMPT) + &terminal.enter(json!([["say", "next"]])).until("ok:next");
    assert!(shown.contains("cancelled") && !shown.contains(QUESTION) && !shown.contains("panicked"));
    assert!(!workspace.has("okf/a.txt"));
}

#[test]
fn being_told_to_stop_at_either_prompt_gives_the_terminal_back() {
    let workspace = asking(&["Edit(okf/**)"]);
    for is_asking in [false, true] {
        let mut terminal = open(&workspace);
        if is_asking {
            start(&mut terminal, "Write", json!({"file_path": "okf/a.txt", "content": "a"}));
        }
        assert!(!terminal.echoes());
        assert_eq!(terminal.signal(Signal::TERM).wait(), Some(1));
        assert!(terminal.echoes());
        terminal.until("\x1b[?2004l");
    }
}

#[test]
fn what_was_typed_before_the_question_does_not_answer_it() {
    let workspace = asking(&["Edit(okf/**)"]);
    workspace.write(
        "tools/s.py",
        "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\nopen('okf/a.txt', 'w')",
    );
    let mut terminal = open(&workspace);
    terminal.enter(json!([["call", "Bash", {"command": "python3 tools/s.py"}]])).until("  call ");
    terminal.enter("yes").until("yes");
    workspace.write("go", "");
    terminal.until(QUESTION);
    assert!(answer(&mut terminal, "n").contains("declined"));
}

#[test]
fn a_pipe_cannot_approve() {
    let workspace = asking(&["Edit(okf/**)"]);
    let write = json!([["call", "Write", {"file_path": "okf/a.txt", "content": "a"}]]);
    workspace.puppet(&[write, json!("y")]).says("nobody could be asked");
    assert!(!workspace.has("okf/a.txt"));
}
