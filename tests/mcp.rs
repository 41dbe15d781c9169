//! `mcp` and `init --tools-only`. `peers/` drives them with real clients.

use std::fs::File;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{SETTINGS, StdioClient, Workspace, run};

#[test]
fn calls_are_gated_committed_and_held_to_what_was_read() {
    let workspace = Workspace::new();
    workspace.write("okf/a", "1").commit_everything();
    let mut client = StdioClient::connect(&workspace);
    assert!(client.call("Read", json!({"file_path": "var/state.db"})).contains("the floor"));
    assert_eq!(client.request("tools/call", json!({"name": "Raed"}))["error"]["code"], -32602);

    let write = json!({"file_path": "okf/a", "content": "2"});
    assert!(client.call("Write", write.clone()).starts_with("error: okf/a already exists and hasn't been read"));
    client.call("Read", json!({"file_path": "okf/a"}));
    assert!(!client.call("Write", write).starts_with("error"));
    assert!(
        workspace.git(&["log", "-1", "--format=%s %b"]).contains("Update okf/a Agent: agent:notes\nAsked-by: mcp:sam")
    );
    assert_eq!(client.chat.close(), Some(0));
}

#[test]
fn a_new_deny_bites_at_once_and_a_broken_gate_refuses_every_call() {
    let workspace = Workspace::new();
    let mut client = StdioClient::connect(&workspace);
    workspace.gate(&["Read"], &["Read(tools/**)"]);
    for reason in ["deny rule", "until the configuration is mended"] {
        assert!(client.call("Read", json!({"file_path": "tools/stats.py"})).contains(reason));
        assert!(!client.request("tools/list", json!({})).to_string().contains(r#""name":"Write""#));
        workspace.write(SETTINGS, "{");
    }
}

#[test]
fn a_cancelled_call_writes_nothing_and_blocks_no_other() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(&workspace);
    let params = json!({"name": "mcp__probe__run", "arguments": {"steps": [["write", "okf/a", "a"], ["sleep"]]}});
    client
        .chat
        .send(json!({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": params}))
        .until("call mcp__probe");
    assert!(client.call("Glob", json!({"pattern": "okf/*"})).contains("okf/index.md"));
    client.chat.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}}));
    assert_eq!((client.chat.close(), workspace.has("okf/a")), (Some(0), false));
}

#[test]
fn the_tool_list_is_the_same_with_a_cold_cache_and_alone_on_stdout() {
    let workspace = Workspace::new();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}});
    let list =
        || run(workspace.command(&["mcp"]).env_remove("XDG_CACHE_HOME"), &format!("{request}\n")).succeeds().json();
    let cold = list();
    assert_eq!((cold["result"]["tools"].as_array().unwrap().len(), &cold), (30, &list()));
}

#[test]
fn tools_only_adds_a_gate_to_a_repository_and_nothing_else() {
    let workspace = Workspace::absent();
    workspace.write("src/count.py", "print(len(open('src/count.py').read()) > 0)").write(".gitignore", "mine\n");
    let theirs = json!({"permissions": {"deny": ["Read(private/**)", "WebFetch", "CronCreate"]}});
    workspace.write("private/a", "CANARY").write(".env", "APP_NAME=My App");
    workspace.write(".claude/settings.json", theirs.to_string()).write("sub/.env", "CANARY").git(&["init", "-q"]);
    workspace.commit_everything().run(&["init", "--tools-only"]).succeeds().says("mcp");

    let mut client = StdioClient::connect(&workspace);
    assert_eq!(client.call("Bash", json!({"command": "python3 src/count.py"})), "True\n");
    assert!(!client.call("Grep", json!({"pattern": "CANARY"})).contains(['/', ':']));
    assert!(client.call("Write", json!({"file_path": "src/new", "content": ""})).contains("nothing outside okf/"));
    client.call("Write", json!({"file_path": "okf/report.txt", "content": "x"}));

    let status = workspace.git(&["status", "--porcelain"]);
    assert_eq!(
        status,
        " M .gitignore\n?? .claude/agents/\n?? .claude/settings.sandbox.json\n?? .openstation/\n?? okf/"
    );
    assert_eq!(workspace.git(&["rev-list", "--count", "HEAD"]), "1");
}

#[test]
fn init_refuses_a_var_that_is_the_users() {
    let workspace = Workspace::absent();
    let before = workspace.write("var/app.log", "mine").snapshot();
    for arguments in [&["init", "--tools-only"][..], &["init"], &["dev", "--init"]] {
        workspace.run(arguments).fails("var is already there");
    }
    assert_eq!((before, workspace.has("var/.gitignore")), (workspace.snapshot(), false));
}

#[test]
fn files_that_the_user_later_keeps_in_var_stay_in_gits_sight() {
    let workspace = Workspace::new();
    workspace.write(".gitignore", "").commit_everything().write("var/app.log", "mine");
    workspace.dev(&["a note", "what note?"]).succeeds();
    assert_eq!(workspace.git(&["status", "--porcelain", "-uall"]), "?? var/app.log");
}

#[test]
fn an_edit_to_a_configuration_that_had_long_been_still_bites_at_once() {
    let edits: [fn(&Workspace); 3] = [
        |workspace| _ = workspace.gate(&["Read"], &["Read(tools/**)"]),
        |workspace| _ = workspace.write(".claude/agents/notes.md", "---\ntools: [Glob]\n---\nHelps."),
        |workspace| _ = workspace.write("tools/hook.py", "raise SystemExit(2)"),
    ];
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "python3 tools/hook.py"}]}]});
    let workspaces = edits.map(|_| Workspace::new());
    for workspace in &workspaces {
        workspace.write(SETTINGS, json!({"permissions": {"allow": ["Read"]}, "hooks": hooks}).to_string());
        workspace.write("tools/hook.py", "pass");
    }
    // Files that changed just now are read each time anyway.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    for (workspace, edit) in workspaces.iter().zip(edits) {
        let mut client = StdioClient::connect(workspace);
        assert!(!client.call("Read", json!({"file_path": "tools/stats.py"})).starts_with("error"));
        edit(workspace);
        let refusal =
            client.request("tools/call", json!({"name": "Read", "arguments": {"file_path": "tools/stats.py"}}));
        assert!(refusal["result"]["isError"] == true || refusal["error"].is_object(), "{refusal}");
        assert!(!refusal.to_string().contains("has changed since"), "{refusal}");
    }
}

#[test]
fn it_serves_over_a_socket_as_node_starts_it_and_from_a_file() {
    let workspace = Workspace::new();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let request =
        format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}}));
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(request.as_bytes()).and_then(|()| ours.shutdown(Shutdown::Write)).unwrap();
    let file = File::open(workspace.write("../request", request).path("../request")).unwrap();
    for input in [OwnedFd::from(theirs), file.into()] {
        let output = workspace.command(&["mcp"]).stdin(input.try_clone().unwrap()).output().unwrap();
        assert!(!fcntl_getfl(input).unwrap().contains(OFlags::NONBLOCK));
        assert!(String::from_utf8_lossy(&output.stdout).contains(r#""name":"Read""#), "{output:?}");
    }
}

#[test]
fn a_signal_stops_it_and_leaves_its_input_as_it_was() {
    let workspace = Workspace::new();
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let (input, mut requests) = std::io::pipe().unwrap();
        let is_borrowed = || fcntl_getfl(&input).unwrap().contains(OFlags::NONBLOCK);
        let mut mcp = workspace.command(&["mcp"]);
        let mut server =
            mcp.stdin(input.try_clone().unwrap()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Any answer shows that it is listening.
        writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "ping"})).unwrap();
        server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        kill_process(Pid::from_child(&server), signal).unwrap();
        let output = server.wait_with_output().unwrap();
        assert!(output.status.success() && !is_borrowed(), "{output:?}");
    }
}

#[test]
fn input_that_cannot_be_read_is_an_error() {
    let workspace = Workspace::new();
    let output = workspace.command(&["mcp"]).stdin(File::open(&workspace.root).unwrap()).output().unwrap();
    let is_reported = String::from_utf8_lossy(&output.stderr).contains("can't read standard input");
    assert!(!output.status.success() && is_reported, "{output:?}");
}

#[test]
fn a_client_that_closes_its_input_gets_every_answer_that_it_did_not_cancel() {
    use crate::support::server::{Response, Server};
    // The MCP library itself gives up after five seconds.
    let slow = Server::start(|_| (std::thread::sleep(std::time::Duration::from_secs(6)), Response::new(200, "late")).1);
    let (workspace, hosts) = (Workspace::wide_open(), format!("{{hosts: ['{}']}}", slow.url));
    workspace.install("probe", "tool", &hosts, &hosts).configure("limits.toolSeconds", "9999");
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let call = |id: u32, step| {
        let params = json!({"name": "mcp__probe__run", "arguments": {"steps": [step]}, "_meta": meta});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}});
    let (first, second) = (call(1, json!(["http", slow.url])), call(2, json!(["sleep"])));
    // The last request has no line break after it.
    let mcp = crate::support::run(&mut workspace.command(&["mcp"]), &format!("{second}\n{cancel}\n{first}"));
    assert!(mcp.succeeds().json()["result"].to_string().contains("late"));
}
