//! An MCP client of a server that it starts, over standard input and output.

use std::process::Command;

use serde_json::{Value, json};

use super::{Chat, Workspace};

pub struct StdioClient {
    pub chat: Chat,
    last_id: u32,
}

impl StdioClient {
    pub fn connect(workspace: &Workspace) -> Self {
        Self::start(workspace.command(&["mcp"]))
    }

    pub fn start(server: Command) -> Self {
        let mut client = Self { chat: Chat::start(server), last_id: 0 };
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        client.request("initialize", hello);
        client.chat.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.chat.send(
            json!({"jsonrpc": "2.0", "id": format!("call-{}", self.last_id), "method": method, "params": params}),
        );
        let seen = self.chat.until(&format!(r#""id":"call-{}""#, self.last_id));
        serde_json::from_str(seen.lines().last().unwrap()).unwrap()
    }

    /// The result's text, after `error: ` if it is one.
    pub fn call(&mut self, name: &str, arguments: Value) -> String {
        let result = self.request("tools/call", json!({"name": name, "arguments": arguments}))["result"].take();
        let mark = if result["isError"] == true { "error: " } else { "" };
        format!("{mark}{}", result["content"][0]["text"].as_str().unwrap())
    }
}
