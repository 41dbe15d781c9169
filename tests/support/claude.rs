//! The real Claude Code, for the peer suite and the benchmark, kept off the network.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::Workspace;
use super::anthropic::KEY;
use super::server::{Response, Server};

const MARK: &str = "OPENSTATION_TEST_IS_OFFLINE";

pub fn program() -> Option<PathBuf> {
    std::env::var_os("OPENSTATION_TEST_CLAUDE").map(PathBuf::from)
}

/// Runs this executable again, with `arguments`, where there is only loopback. False if already there.
pub fn reran_offline(arguments: &[&str]) -> bool {
    if std::env::var_os(MARK).is_some() {
        return false;
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(std::env::current_exe().unwrap());
    assert!(
        unshare.args(arguments).env(MARK, "1").status().unwrap().success(),
        "it failed in its own network namespace"
    );
    true
}

/// Puts `claude` on the workspace's PATH, with a dummy key for `model`, and makes it the executor.
pub fn serve(workspace: &mut Workspace, mut model: impl FnMut(&Value) -> Response + Send + 'static) -> Server {
    assert!(std::env::var_os(MARK).is_some());
    let server = Server::start(move |request| match request.url.split('?').next() {
        Some("/v1/messages") => model(&request.body),
        _ => Response::new(404, "{}"),
    });
    workspace.symlink("../../bin/claude", program().expect("set OPENSTATION_TEST_CLAUDE to Claude Code's binary"));
    let (bin, scratch) = (workspace.home.join("bin"), workspace.home.display().to_string());
    workspace.set_env("PATH", &format!("{}:/usr/bin:/bin", bin.display())).set_env("TMPDIR", &scratch);
    workspace.set_env("ANTHROPIC_BASE_URL", &server.url).set_env("ANTHROPIC_API_KEY", KEY);
    workspace.configure("agents.notes.executor", "claude-cli");
    server
}

/// `claude -p` in the workspace, with the example's settings and no OpenStation.
pub fn plain(workspace: &Workspace, prompt: &str) -> Command {
    let mut claude = Command::new(program().unwrap());
    claude.env_clear().env("HOME", &workspace.home).envs(workspace.env.clone()).current_dir(&workspace.root);
    claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").args(["-p", prompt, "--settings", super::SETTINGS]);
    claude
}
