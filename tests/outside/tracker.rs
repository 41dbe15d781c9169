//! An imitation of an MCP server, which a test can change or break. `tests/peers/` has the real ones.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::server::{Request, Response, Server};
use crate::support::{Run, Workspace};

type Fault = Box<dyn Fn(&Request) -> Option<Response> + Send>;

pub struct Tracker {
    pub server: Server,
    pub tools: Arc<Mutex<Vec<Value>>>,
    fault: Arc<Mutex<Fault>>,
}

pub fn tool(name: &str, annotations: Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string", "format": "path"}}, "required": ["text"]});
    json!({"name": name, "description": format!("Does {name}."), "inputSchema": schema, "annotations": annotations})
}

pub fn result(request: &Request, result: Value) -> Response {
    let message = json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result});
    Response::new(200, message).with("content-type", "application/json")
}

impl Tracker {
    pub fn start() -> Self {
        let tools = Arc::new(Mutex::new(vec![
            tool("get_issue", json!({"readOnlyHint": true, "openWorldHint": false})),
            tool("search.web", json!({"readOnlyHint": true})),
            tool("comment", json!({"openWorldHint": false})),
        ]));
        let fault = Arc::new(Mutex::new(Box::new(|_: &Request| None) as Fault));
        let (listed, broken) = (tools.clone(), fault.clone());
        let server = Server::start(move |request| {
            let (params, fault) = (&request.body["params"], broken.lock()(request));
            fault.unwrap_or_else(|| match request.body["method"].as_str().unwrap_or_default() {
                "initialize" => {
                    let info = json!({"name": "tracker", "version": "1"});
                    let hello =
                        json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info});
                    result(request, hello).with("mcp-session-id", "one")
                }
                "tools/list" => result(request, json!({"tools": *listed.lock()})),
                "tools/call" => {
                    let text = format!(
                        "{} of {}, for {:?}",
                        params["name"],
                        params["arguments"]["text"],
                        request.header("authorization")
                    );
                    result(request, json!({"content": [{"type": "text", "text": text}]}))
                }
                "notifications/initialized" | "notifications/cancelled" => Response::new(202, ""),
                "" => Response::new(405, ""),
                _ => Response::new(400, "no session"),
            })
        });
        Self { server, tools, fault }
    }

    pub fn add_to(&self, workspace: &Workspace, flags: &str) -> Run {
        workspace
            .sh(format!("plugin add --mcp {}/mcp --name tracker --agent notes --yes {flags}", self.server.url).trim())
    }

    /// From now on, `fault` answers each request for `method` in the server's place.
    pub fn break_on(&self, method: &'static str, fault: impl Fn(&Request) -> Response + Send + 'static) {
        *self.fault.lock() = Box::new(move |request| (request.body["method"] == method).then(|| fault(request)));
    }

    pub fn count(&self, method: &str) -> usize {
        self.server.requests().iter().filter(|request| request.body["method"] == method).count()
    }
}
