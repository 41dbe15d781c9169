//! Outside MCP servers that other people's code runs.

mod agentdojo;
mod conformance;
mod sdks;

use std::process::Command;

use crate::support::{Chat, Workspace, repository};

/// A server that a script in this folder runs. Dropping it stops the server.
struct ScriptServer {
    _process: Chat,
    origin: String,
}

impl ScriptServer {
    fn start(workspace: &Workspace, script: &str, arguments: &[&str]) -> Self {
        let mut command = program(workspace, if script.ends_with(".py") { "python3" } else { "node" });
        command.arg(repository().join("tests/peers/servers").join(script)).args(arguments);
        let mut process = Chat::start(command);
        let origin = process.until("listening at ").rsplit(' ').next().unwrap().trim().into();
        Self { _process: process, origin }
    }

    fn get(&self, path: &str) -> String {
        browse(&format!("{}{path}", self.origin))
    }
}

fn program(workspace: &Workspace, name: &str) -> Command {
    let mut command = Command::new(name);
    let kept = ["PATH", "OPENSTATION_TEST_MODULES"].map(|name| (name, std::env::var_os(name).unwrap()));
    command.env_clear().envs(kept).env("HOME", &workspace.home).current_dir(&workspace.home);
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Opens an address and follows its redirects, as a browser would.
fn browse(url: &str) -> String {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { client.get(url).send().await?.error_for_status()?.text().await }).unwrap()
}
