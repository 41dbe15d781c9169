//! Requests to `serve` and `mcp`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use serde_json::json;

use super::{KIB, assert_limit};
use crate::support::server::{Response, Server};
use crate::support::{Client, StdioClient, Workspace, eventually};

#[test]
fn a_requests_body() {
    for (settings, limit) in [("", 256 * KIB), ("server: {max_body_bytes: 1000}", 1000)] {
        let workspace = Workspace::new();
        let (served, token) = (workspace.serve(settings), workspace.token("opencode"));
        assert_limit(&workspace, limit, &format!("over {limit} bytes (server.max_body_bytes)"), |size| {
            let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}).to_string();
            let body = " ".repeat(size - ping.len()) + &ping;
            let answer = Client::new(&served.address, &token).http("POST /mcp", &body);
            if answer.status == 200 { Ok(()) } else { Err(answer.body) }
        });
    }
}

#[test]
fn calls_past_sixteen_at_once_wait() {
    let (barrier, arrived) = (Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let (shared, closed) = ((barrier.clone(), arrived.clone()), barrier.write());
    let server = Server::parallel(move |_| {
        shared.1.fetch_add(1, Ordering::SeqCst);
        drop(shared.0.read());
        Response::new(200, "RELEASED")
    });
    let workspace = Workspace::wide_open();
    let hosts = format!("{{hosts: ['{}']}}", server.url);
    workspace.install("probe", "tool", &hosts, &hosts).configure("limits.toolSeconds", "300");
    workspace.configure("plugins.probe.safe", "[run]");
    let mut client = StdioClient::connect(&workspace);
    for id in 0..17 {
        let params = json!({"name": "mcp__probe__run", "arguments": {"steps": [["http", server.url]]}});
        client.chat.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
    }
    eventually("sixteen calls", || (arrived.load(Ordering::SeqCst) >= 16).then_some(()));
    // A call is logged as it starts, so this would show a seventeenth that hasn't reached the server yet.
    assert_eq!((workspace.events("tool_call").len(), arrived.load(Ordering::SeqCst)), (16, 16));
    drop(closed);
    (0..17).for_each(|_| _ = client.chat.until("RELEASED"));
}
