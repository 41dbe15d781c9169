//! Checks each outside MCP server against its pinned tools.

use agent::LiveConfig;
use agent::plugins::{OutsideServer, ToolChanges};
use anyhow::Result;
use base::text::count;
use futures_util::future::join_all;

use super::{Findings, Level};

pub async fn check(live_config: &LiveConfig, findings: &mut Findings) {
    let (backend, config) = (&live_config.backend, &live_config.setup().config);
    // The configuration's own warnings name any server that is left out.
    let servers =
        config.manifest.servers().flat_map(|(name, entry)| OutsideServer::new(&backend.state, config, name, entry));
    let servers = Vec::from_iter(servers.filter(|server| server.pinned.is_some()));
    for (server, checked) in servers.iter().zip(join_all(servers.iter().map(check_one)).await) {
        let (level, message) = checked.unwrap_or_else(|problem| (Level::Warning, format!("{problem:#}")));
        findings.add(level, format!("MCP server {}: {message}", server.name));
    }
    if backend.workspace.root().join(".mcp.json").exists() {
        let advice = "agents get a server's tools only from `plugin add --mcp URL --name NAME`";
        findings.add(Level::Ok, format!(".mcp.json is for other programs, and isn't used here; {advice}"));
    }
}

async fn check_one(server: &OutsideServer) -> Result<(Level, String)> {
    let ToolChanges { current, added, changed, removed, .. } =
        server.compare_tools().await?.map_err(|error| server.explain(error))?;
    let differences = [("new", added), ("changed", changed), ("gone", removed)].into_iter();
    let listed =
        differences.filter(|(_, tools)| !tools.is_empty()).map(|(how, tools)| format!("{how}: {}", tools.join(", ")));
    Ok(match Vec::from_iter(listed).join("; ") {
        none if none.is_empty() => {
            (Level::Ok, format!("{} has the {} pinned", server.origin, count(current.len(), "tool")))
        }
        listed => {
            (Level::Warning, format!("some tools are withheld ({listed:.500}); run {}", server.command_to_accept()))
        }
    })
}
