//! Tokens, and what a request must pass.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Client, SHARING, Workspace};

fn status(client: &mut Client) -> u16 {
    client.post("ping", json!({})).status
}

#[test]
fn a_token_is_shown_once_stored_as_a_digest_and_revoked_at_once() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let (token, other) = (workspace.token("Claude-Code"), workspace.token("opencode"));
    let mut client = Client::new(&served.address, &token);
    client.initialize("1").write("issues", "A", "text");

    let listed = workspace.sh("token list --json").lacks(&token).json();
    let id = listed[0]["id"].as_str().unwrap();
    assert!(id.len() == 10 && listed[0]["actor"] == "claude-code" && listed[0]["last_used"].is_string(), "{listed}");
    let leak = json!({"notebook": "issues", "id": "/a", "append": format!("mine is {token}")});
    assert_eq!(client.refused("notebook_update", leak, "invalid")["violations"][0]["rule"], "secret");
    let stored: String = std::fs::read_dir(workspace.path("var"))
        .unwrap()
        .flat_map(|file| std::fs::read(file.unwrap().path()))
        .flatten()
        .map(char::from)
        .collect();
    let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&token));
    assert!(!stored.contains(&token) && stored.contains(&digest));

    workspace.sh(&format!("token revoke {id}")).succeeds();
    assert_eq!((status(&mut client), status(&mut Client::new(&served.address, &other))), (401, 200));
    workspace.sh(&format!("token revoke {other}")).fails("no token with that id").lacks(&other);
    workspace.sh("token create --actor Human --label a").exits(2).says("can't be an actor");
}

#[test]
fn host_origin_token_and_size_are_each_checked() {
    let workspace = Workspace::new();
    let served = workspace.serve(
        "server: {max_body_bytes: 2000, allowed_hosts: [notes.example], allowed_origins: ['https://app.example']}",
    );
    let token = workspace.token("opencode");
    for (header, value, expected) in [
        ("host", "localhost:1", 200),
        ("host", "NOTES.example:8765", 200),
        ("host", "evil.example", 421),
        ("host", "localhost.evil.example", 421),
        ("host", "192.0.2.1", 421),
        ("origin", "http://127.0.0.1:3000", 200),
        ("origin", "https://app.example", 200),
        ("origin", "http://app.example", 403),
        ("origin", "null", 403),
        ("authorization", &format!("bearer {token}"), 200),
        ("authorization", &token, 401),
        ("authorization", "Bearer ", 401),
    ] {
        assert_eq!(status(Client::new(&served.address, &token).set(header, value)), expected, "{header}: {value}");
    }
    let mut stranger = Client::new(&served.address, "wrong");
    assert_eq!(stranger.http("GET /healthz", "").status, 200);
    assert_eq!(stranger.post("ping", json!({})).header("www-authenticate"), Some("Bearer"));
    assert_eq!(Client::new(&served.address, &token).post("ping", json!({"a": "x".repeat(2000)})).status, 413);
}

#[test]
fn each_token_has_its_own_rate() {
    let workspace = Workspace::new();
    let served = workspace.serve("server: {rate_limit_per_token: 3/hour}");
    let [mut first, mut second] = [(); 2].map(|()| Client::new(&served.address, &workspace.token("opencode")));
    assert_eq!([(); 3].map(|()| status(&mut first)), [200; 3]);
    let refused = first.post("ping", json!({}));
    assert!(refused.status == 429 && refused.header("retry-after").unwrap().parse::<u32>().unwrap() > 3000);
    assert_eq!(status(&mut second), 200);
}

#[test]
fn the_token_fixes_the_actor_and_either_protocol_gives_the_version() {
    let workspace = Workspace::new();
    let (served, token) = (workspace.serve(""), workspace.token("opencode"));
    let [mut one, mut other, mut modern] = [(); 3].map(|()| Client::new(&served.address, &token));
    one.initialize("1.19.5");
    other.initialize("2 human:alice\n");
    assert_eq!(one.write("issues", "One", "text")["generated"]["by"], "opencode/1.19.5");
    assert_eq!(other.write("issues", "Two", "text")["generated"]["by"], "opencode/2");
    let commit = workspace.git(&["log", "-1", "--format=%an: %s"]);
    assert_eq!(commit, "opencode: Add okf/issues/two.md (opencode, laptop)");

    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "claude-code", "version": "3.0"},
    });
    modern.set("mcp-protocol-version", "2026-07-28").set("mcp-method", "tools/call").set("mcp-name", "notebook_update");
    let call =
        json!({"name": "notebook_update", "arguments": super::on("/one", json!({"append": "more"})), "_meta": meta});
    assert_eq!(modern.request("tools/call", call)["result"]["structuredContent"]["generated"]["by"], "opencode/3.0");
    assert_eq!(workspace.git(&["rev-list", "--count", "HEAD"]), "3");
}

#[test]
fn without_commit_per_write_nothing_is_committed() {
    let workspace = Workspace::new();
    let served = workspace.commit_everything().serve("git: {commit_per_write: false}");
    workspace.connect(&served, "opencode").write("issues", "A", "text");
    assert_eq!((workspace.has("okf/issues/a.md"), &*workspace.git(&["rev-list", "--count", "HEAD"])), (true, "1"));
}

#[test]
fn an_edit_applies_to_the_next_request_and_a_stop_finishes_what_is_in_hand() {
    let workspace = Workspace::wide_open();
    let mut served = workspace.serve("actors: {opencode: {claudeSettings: notes}}");
    let mut client = workspace.connect(&served, "opencode");
    assert!(client.tools().contains(&"Bash".into()));
    workspace.replace(SHARING, "notes}", "notes, allow: [comments]}");
    assert_eq!(client.tools().len(), 3);
    workspace.replace(SHARING, "[comments]", "[read, verify]");
    assert!(client.refused("comments_list", json!({}), "forbidden").to_string().contains("only a person can verify"));
    workspace.replace(SHARING, "verify", "write");

    let script = "import os, time\ntry: open('.env')\nexcept OSError: pass\nwhile not os.path.exists('go'): time.sleep(0.01)\nopen('okf/late.txt', 'w')";
    workspace.write("tools/slow.py", script);
    let call = std::thread::spawn(move || client.call("Bash", json!({"command": "python3 tools/slow.py"})));
    served.process.until("refused to read .env");
    served.process.signal(Signal::TERM);
    while std::net::TcpStream::connect(&served.address).is_ok() {}
    workspace.write("go", "");
    call.join().unwrap();
    assert_eq!((served.process.close(), &*workspace.git(&["ls-files", "*.txt"])), (Some(0), "okf/late.txt"));
}

#[test]
fn each_mistake_in_the_settings_names_its_key_and_fix() {
    for (settings, message) in [
        ("actors: {a: {allow: [verify]}}", "actors.a.allow[0]: only a person can verify"),
        ("actors: {a: {allow: [archive]}}", "only a person can archive"),
        ("actors: {a: {allow: [wirte]}}", "did you mean `write`?"),
        ("actors: {human: {}}", "can't be an actor"),
        ("actors: {a: {}, A: {}}", "duplicate entry"),
        ("actors: {a: {claudeSettings: gone}}", "settings.gone.json, is missing"),
        ("notebook_creation: {default: true}", "write proposal, direct or off"),
        ("server: {rate_limit_per_token: 120}", "N/sec, N/min or N/hour"),
        ("server: {max_body_bytes: 1MB}", "with no unit"),
        ("limits: {max_notebook: 3}", "did you mean `max_notebooks`?"),
        ("git: {sync: 5}", "like 30s, 5m or 1h"),
    ] {
        Workspace::without_git()
            .write(SHARING, settings)
            .sh("serve --listen 127.0.0.1:0")
            .exits(2)
            .says("notebooks.yaml:1")
            .says(message);
    }
}
