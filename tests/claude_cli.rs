//! How the host starts, checks and ends the Claude Code CLI, with a script in its place.
//! `peers/claude_code.rs` runs the real one.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Chat, Workspace};

const KEY: &str = "dummy-key-CANARY";
const RESULT: &str =
    r#"echo '{"type":"assistant","message":{"content":[{"text":"hello"}]}}'; echo '{"type":"result"}'"#;
/// Says that it has started, and then waits in a child process of its own.
const HANG: &str = r#"sleep 600 & echo "$$ $!" > "$HOME/pids"
    printf '%s\n' '{"type":"stream_event","event":{"delta":{"text":"thinking\n"}}}'; wait"#;

fn init() -> Value {
    let servers = json!([{"name": "host", "status": "connected"}]);
    json!({"type": "system", "subtype": "init", "claude_code_version": "2.1.358", "tools": ["mcp__host__Skill"], "mcp_servers": servers})
}

/// Asked how it is logged in, the script prints the file `login`. Otherwise it records what it was given, prints
/// `first`, and goes on with `rest`.
fn with_script(first: &Value, rest: &str) -> Workspace {
    let mut workspace = Workspace::new();
    let record =
        r#"printf '%s\n' "$@" > "$HOME/arguments"; env > "$HOME/env"; cat > "$HOME/input"; ls -A > "$HOME/folder""#;
    let status = r#"[ "$*" = "--setting-sources  auth status" ] && env > "$HOME/env" && exec cat "$HOME/login""#;
    workspace.write(
        "../../bin/claude",
        format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{status}\n{record}\necho '{first}'\n{rest}\n"),
    );
    std::fs::set_permissions(workspace.home.join("bin/claude"), PermissionsExt::from_mode(0o755)).unwrap();
    let home = workspace.home.display().to_string();
    workspace.set_env("PATH", &format!("{home}/bin")).set_env("TMPDIR", &home).set_env("ANTHROPIC_API_KEY", KEY);
    workspace.gate(&["Skill"], &[]).configure("agents.notes.executor", "claude-cli");
    workspace
}

fn given(workspace: &Workspace, what: &str) -> String {
    workspace.read(&format!("../../{what}"))
}

fn after<'a>(arguments: &'a str, flag: &str) -> &'a str {
    arguments.lines().skip_while(|line| *line != flag).nth(1).unwrap_or_else(|| panic!("no {flag} in {arguments}"))
}

/// The process itself, and then its child.
fn await_end(workspace: &Workspace, count: usize) {
    for id in given(workspace, "pids").split_whitespace().take(count) {
        let is_gone = || {
            let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
            state.is_empty() || state.starts_with(b"Z")
        };
        let pause = || std::thread::sleep(std::time::Duration::from_millis(50));
        assert!((0..600).any(|_| is_gone() || (pause(), false).1), "process {id} was left behind");
    }
}

#[test]
fn it_gets_an_empty_folder_few_variables_and_the_message_as_text() {
    let mut workspace = with_script(&init(), RESULT);
    workspace.set_env("SLACK_BOT_TOKEN", "CANARY").write(".env", "TELEGRAM_BOT_TOKEN=CANARY\nNODE_OPTIONS=CANARY");
    workspace.dev(&["/context @/etc/hostname"]).succeeds().prints("hello");

    assert!(!given(&workspace, "env").replace(KEY, "").contains("CANARY"));
    assert_eq!((given(&workspace, "folder").as_str(), after(&given(&workspace, "arguments"), "--tools")), ("", ""));
    let input: Value = serde_json::from_str(&given(&workspace, "input")).unwrap();
    let text = input["message"]["content"][0]["text"].as_str().unwrap();
    assert!(text.starts_with(r#"<context>{"from":"sam""#) && text.ends_with("\n/context @/etc/hostname"), "{text}");
    assert_eq!(input["client_composed"], true);
}

#[test]
fn an_executor_cannot_add_a_flag_name_a_session_or_see_the_key() {
    let workspace = with_script(&init(), &format!(r#"echo '{{"type":"result","result":"bad key {KEY}"}}'"#));
    let flag = "--dangerously-skip-permissions";
    let launch = json!([["claude", {"model": flag, "session": flag, "system": flag, "prompt": flag}]]);
    let uses = "{uses: [claude-code]}";
    for (requests, grant) in [(uses, "{}"), ("{}", uses)] {
        workspace
            .install("puppet", "executor", requests, grant)
            .puppet(std::slice::from_ref(&launch))
            .prints("err:forbidden");
    }
    assert!(!workspace.has("../../arguments"));

    workspace
        .install("puppet", "executor", uses, uses)
        .puppet(std::slice::from_ref(&launch))
        .prints("bad key ****")
        .lacks(KEY);
    let arguments = given(&workspace, "arguments");
    assert!(!arguments.contains(flag), "{arguments}");
    workspace.puppet(&[json!("/new"), launch]).succeeds();
    assert_ne!(after(&arguments, "--resume"), after(&given(&workspace, "arguments"), "--resume"));
}

#[test]
fn the_turn_stops_unless_it_holds_our_tools_and_no_others() {
    for (key, value, message) in [
        ("tools", json!(["mcp__host__Skill", "Bash"]), "holds the tool Bash"),
        ("tools", json!([]), "didn't take OpenStation's tools"),
        ("tools", json!(null), "didn't list its tools"),
        ("mcp_servers", json!([{"name": "host", "status": "failed"}]), "didn't take OpenStation's tools"),
        ("type", json!("assistant"), "didn't list its tools"),
        (
            "claude_code_version",
            json!("2.1.99"),
            "too old to be confined (it takes 2.1.248 or later); run `claude update`",
        ),
    ] {
        let mut first = init();
        first[key] = value;
        with_script(&first, RESULT).dev(&["hi"]).fails(message).lacks("hello");
    }
}

#[test]
fn each_way_of_not_working_says_what_to_do() {
    let logged_out = r#"echo '{"type":"result","is_error":true,"result":"Not logged in · Please run /login"}'; exit 1"#;
    with_script(&init(), logged_out).dev(&["hi"]).fails("not logged in; run `claude auth login`");
    let old = r#"echo "error: unknown option '--restricted'" >&2; exit 1"#;
    with_script(&json!({"type": "system"}), old).dev(&["hi"]).fails("run `claude update`");
    with_script(&init(), "exit 3").dev(&["hi"]).fails("ended early (exit status: 3)");
    with_script(&init(), RESULT).set_env("PATH", "bin").dev(&["hi"]).exits(2).says("not installed").says("npm install");

    let mut workspace = with_script(&init(), RESULT);
    std::fs::rename(workspace.home.join("bin"), workspace.path("okf/bin")).unwrap();
    let inside = workspace.path("okf/bin").display().to_string();
    workspace.set_env("PATH", &inside).dev(&["hi"]).fails("isn't run from there");
}

#[test]
fn auto_asks_it_for_a_login_and_doctor_warns_about_a_subscription_and_the_address() {
    let mut workspace = with_script(&init(), RESULT);
    workspace
        .set_env("ANTHROPIC_API_KEY", "")
        .set_env("SLACK_APP_TOKEN", "CANARY")
        .configure("agents.notes.executor", "auto");
    workspace.sh("doctor").prints("executor offline");
    assert!(!given(&workspace, "env").contains("CANARY"));
    workspace.set_env("SLACK_APP_TOKEN", "");
    let doctor = |login: Value| workspace.write("../../login", format!("{login:#}")).sh("doctor").succeeds();
    let (personal, address) = ("A personal subscription", "email address");

    doctor(json!({"loggedIn": false})).prints("executor offline");
    let console = json!({"loggedIn": true, "authMethod": "api_key", "apiKeySource": "/login managed key"});
    doctor(console).prints("executor claude-cli").prints(address).lacks(personal);
    let plan = |plan| json!({"loggedIn": true, "authMethod": "claude.ai", "subscriptionType": plan});
    doctor(plan("max")).prints(address).prints(personal);
    doctor(plan("team")).lacks(personal);
    workspace.configure("agents.notes.executor", "claude-cli");
    doctor(json!({"loggedIn": false})).prints("not to be logged in");
    doctor(json!({"loggedIn": true, "authMethod": "api_key", "apiKeySource": "ANTHROPIC_API_KEY"})).lacks("warning");
}

#[test]
fn auto_does_not_ask_a_claude_that_an_agent_could_have_written() {
    let mut workspace = with_script(&init(), RESULT);
    std::fs::rename(workspace.home.join("bin"), workspace.path("okf/bin")).unwrap();
    let inside = workspace.path("okf/bin").display().to_string();
    workspace.set_env("PATH", &inside).set_env("ANTHROPIC_API_KEY", "").configure("agents.notes.executor", "auto");
    workspace.dev(&[]).succeeds().says("Executor: offline");
    assert!(!workspace.has("../../env"));
}

#[test]
fn the_host_counts_its_replies_and_ends_it_past_a_budget() {
    let reply = |id: u32| {
        let start = json!({"type": "message_start", "message": {"id": id, "usage": {"input_tokens": 60}}});
        let end = json!({"type": "message_delta", "usage": {"output_tokens": 5}});
        [start, end].map(|event| format!("echo '{}'\n", json!({"type": "stream_event", "event": event}))).concat()
    };
    let workspace = with_script(&init(), &format!("{}{RESULT}", String::from_iter((1..=9).map(reply))));
    workspace
        .configure("budgets", "[{per: month, tokens: 100}]")
        .dev(&["hi"])
        .fails("budget is used up")
        .lacks("hello");
    assert_eq!(workspace.sh("usage --json").json()[0]["tokens"], 65 + 65 + 60);

    std::fs::remove_file(workspace.home.join("arguments")).unwrap();
    workspace.dev(&["hi"]).fails("budget is used up");
    assert!(!workspace.has("../../arguments"));

    // Its result claims no tokens, and what the host saw stands.
    workspace.configure("budgets", "[]").dev(&["hi"]).succeeds();
    assert_eq!(workspace.sh("usage --json").json()[0]["tokens"], 190 + 9 * 65);
}

#[test]
fn no_process_outlives_a_cancellation_a_timeout_or_the_host() {
    let workspace = with_script(&init(), HANG);
    let mut chat = Chat::start(workspace.command(&["dev"]));
    chat.send("hi").until("thinking");
    chat.interrupt().until("cancelled");
    await_end(&workspace, 2);

    workspace.configure("limits.turnSeconds", "2").dev(&["hi"]).fails("limits.turnSeconds");
    await_end(&workspace, 2);

    let mut terminated = Chat::start(workspace.configure("limits.turnSeconds", "600").command(&["dev"]));
    terminated.send("hi").until("thinking");
    assert_eq!(terminated.terminate(), Some(1));
    await_end(&workspace, 2);

    // Killed outright, the host takes only the CLI itself with it.
    if cfg!(target_os = "linux") {
        chat.send("hi").until("thinking");
        drop(chat);
        await_end(&workspace, 1);
        let orphan = given(&workspace, "pids").split_whitespace().nth(1).unwrap().parse().unwrap();
        rustix::process::kill_process(rustix::process::Pid::from_raw(orphan).unwrap(), rustix::process::Signal::KILL)
            .unwrap();
    }
}

#[test]
fn turns_past_the_limit_queue_across_processes() {
    let workspace = with_script(&init(), HANG);
    let [mut first, mut second] =
        [(); 2].map(|()| Chat::start(workspace.configure("limits.claudeProcesses", "1").command(&["dev"])));
    first.send("hi").until("thinking");
    assert!(!second.send("hi").until("waiting for one of 1").contains("thinking"));
    first.interrupt().until("cancelled");
    second.until("thinking");
    second.interrupt().until("cancelled");
}

#[test]
fn the_endpoint_takes_only_this_turns_token() {
    let workspace = with_script(&init(), HANG);
    let mut chat = Chat::start(workspace.command(&["dev"]));
    chat.send("hi").until("thinking");
    let (arguments, env) = (given(&workspace, "arguments"), given(&workspace, "env"));
    let config: Value = serde_json::from_str(after(&arguments, "--mcp-config")).unwrap();
    let address = config["mcpServers"]["host"]["url"].as_str().unwrap().split('/').nth(2).unwrap().to_owned();
    let token = env.lines().find_map(|line| line.strip_prefix("OPENSTATION_MCP_TOKEN=")).unwrap();
    assert!(!arguments.contains(token));

    let call = |token: &str, tool: &str| {
        let params = json!({"name": tool, "arguments": {"file_path": "okf/index.md"}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
             accept: application/json, text/event-stream\r\ncontent-type: application/json\r\ncontent-length: {}",
            body.len()
        );
        let mut response = String::new();
        let _ = TcpStream::connect(&address).and_then(|mut stream| {
            write!(stream, "{head}\r\n\r\n{body}")?;
            stream.read_to_string(&mut response)
        });
        response
    };
    assert!(call("wrong", "Skill").starts_with("HTTP/1.1 401"));
    assert!(call(token, "Read").contains("no rule in .claude/settings.notes.json"));
    chat.interrupt().until("cancelled");
    chat.send("hi").until("thinking");
    assert!(!call(token, "Read").contains("no rule"));
    chat.interrupt().until("cancelled");
    assert_eq!(workspace.events("tool_call").len(), 1);
}

#[test]
fn the_next_session_hears_what_a_failed_turn_had_done() {
    let call = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Write", "input": {"a": "DONE"}}]}});
    let workspace = with_script(&init(), &format!("echo '{call}'; exit 1"));
    workspace.dev(&["file it", "continue"]).fails("ended early");
    let told = given(&workspace, "input");
    assert!(told.contains("DONE") && told.contains("Cut short"), "{told}");
}
