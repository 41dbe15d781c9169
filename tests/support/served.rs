//! `serve` on a port of its own, and an MCP client that speaks to it over real HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Chat, SHARING, Workspace};

pub struct Served {
    pub process: Chat,
    pub address: String,
}

impl Workspace {
    /// `settings` is `notebooks.yaml`. Unless it has a `server`, the rate limit is out of the way.
    pub fn serve(&self, settings: &str) -> Served {
        let server = if settings.contains("server:") { "" } else { "server: {rate_limit_per_token: 99999/sec}" };
        self.write(SHARING, format!("{settings}\n{server}\n"));
        let mut process = self.start_serving();
        let address = process.until("listening on http://").rsplit("http://").next().unwrap().trim().into();
        Served { process, address }
    }

    pub fn start_serving(&self) -> Chat {
        Chat::start(self.command(&["serve", "--listen", "127.0.0.1:0"]))
    }

    pub fn token(&self, actor: &str) -> String {
        let created = self.sh(&format!("token create --actor {actor} --label laptop")).succeeds();
        created.stdout.lines().find_map(|line| line.strip_prefix("token: ")).unwrap().into()
    }

    pub fn connect(&self, served: &Served, actor: &str) -> Client {
        let mut client = Client::new(&served.address, &self.token(actor));
        client.initialize("1.2.3");
        client
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

/// One connection, kept open.
pub struct Client {
    stream: BufReader<TcpStream>,
    headers: indexmap::IndexMap<String, String>,
}

impl Client {
    pub fn new(address: &str, token: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut client = Self { stream: BufReader::new(stream), headers: Default::default() };
        client.set("host", address).set("authorization", &format!("Bearer {token}"));
        client.set("accept", "application/json, text/event-stream").set("content-type", "application/json");
        client
    }

    pub fn set(&mut self, header: &str, value: &str) -> &mut Self {
        self.headers.insert(header.into(), value.into());
        self
    }

    pub fn unset(&mut self, header: &str) -> &mut Self {
        self.headers.shift_remove(header);
        self
    }

    pub fn initialize(&mut self, version: &str) -> &mut Self {
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "human", "version": version}});
        let answer = self.post("initialize", hello);
        self.set("mcp-session-id", answer.header("mcp-session-id").unwrap()).set("mcp-protocol-version", "2025-11-25");
        self.http("POST /mcp", &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string());
        self
    }

    pub fn http(&mut self, line: &str, body: &str) -> Answer {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let request = format!("{line} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len());
        self.stream.get_mut().write_all(request.as_bytes()).unwrap();

        let status = self.line().split(' ').nth(1).unwrap().parse().unwrap();
        let headers =
            std::iter::from_fn(|| self.line().split_once(": ").map(|(name, value)| (name.into(), value.into())));
        let mut answer = Answer { status, headers: headers.collect(), body: String::new() };
        match answer.header("content-length").map(|length| length.parse().unwrap()) {
            Some(length) => self.take(length, &mut answer.body),
            None => loop {
                let length = u64::from_str_radix(&self.line(), 16).unwrap();
                self.take(length, &mut answer.body);
                if self.line().is_empty() && length == 0 {
                    break;
                }
            },
        }
        answer
    }

    pub fn post(&mut self, method: &str, params: Value) -> Answer {
        self.http("POST /mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string())
    }

    /// The whole JSON-RPC response, whether it came bare or as an event.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let body = self.post(method, params).body;
        let last_event = body.lines().filter_map(|line| line.strip_prefix("data: ")).next_back();
        serde_json::from_str(last_event.unwrap_or(&body)).unwrap_or_else(|_| panic!("{body}"))
    }

    pub fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}))["result"]["tools"].take();
        listed.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// The structured result or error, or failing that the text.
    #[track_caller]
    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Result<Value, Value> {
        let response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let result = response.get("result").unwrap_or_else(|| panic!("{response}"));
        let value = result.get("structuredContent").unwrap_or(&result["content"][0]["text"]).clone();
        if result["isError"] == true { Err(value) } else { Ok(value) }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.attempt(tool, arguments).unwrap_or_else(|error| panic!("{tool}: {error}"))
    }

    #[track_caller]
    pub fn refused(&mut self, tool: &str, arguments: Value, code: &str) -> Value {
        let error = self.attempt(tool, arguments).expect_err(tool);
        assert_eq!(error["code"], code, "{error}");
        error
    }

    #[track_caller]
    pub fn write(&mut self, notebook: &str, title: &str, body: &str) -> Value {
        self.call(
            "notebook_write",
            json!({"notebook": notebook, "type": "Decision", "title": title, "description": "A test.", "body": body}),
        )
    }

    #[track_caller]
    pub fn read(&mut self, notebook: &str, id: &str) -> Value {
        self.call("notebook_read", json!({"notebook": notebook, "id": id}))
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    fn take(&mut self, length: u64, into: &mut String) {
        (&mut self.stream).take(length).read_to_string(into).unwrap();
    }
}

/// The text between a pair of markers, which must be there.
#[track_caller]
pub fn unmarked(value: &Value) -> &str {
    let (nonce, rest) = value.as_str().unwrap().strip_prefix("<note-").unwrap().split_once('>').unwrap();
    assert_eq!(nonce.len(), 16);
    rest.strip_suffix(&format!("</note-{nonce}>")).unwrap().trim_matches('\n')
}
