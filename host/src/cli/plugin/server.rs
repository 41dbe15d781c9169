//! The commands for outside MCP servers: `plugin add --mcp`, `plugin accept` and `plugin login`.

use std::path::Path;
use std::time::Duration;

use agent::Backend;
use agent::plugins::{OutsideServer, ToolChanges};
use anyhow::{Context, Result, anyhow, bail, ensure};
use base::addresses::is_public;
use base::secrets;
use base::suggest::did_you_mean;
use config::{Config, ConfigEdit, ConfigError, MANIFEST, McpServer, Name, Origin, PinnedTools, PluginKind, Slot};
use formats::yaml::Step::Key;
use mcp::ToolInfo;
use mcp::client::ClientError;
use notes::Freshness;
use serde_json::json;
use url::Url;

use super::describe::{describe_tool, section};
use super::safe::SafeFlags;
use super::wiring;
use crate::cli::approval::confirm;
use crate::cli::terminal;

const SIGN_IN_TIME: Duration = Duration::from_secs(600);
/// A server may ask again, for more rights or at another issuer.
const MAX_SIGN_INS: usize = 2;
const NO_STDIO: &str = "A server that speaks over standard input is a native program outside the sandbox, so OpenStation \
    doesn't start one. Put it behind HTTP yourself, and add http://127.0.0.1:8000/mcp:\n  \
    uvx mcp-proxy --port 8000 -- COMMAND ARGUMENTS";

#[derive(clap::Args)]
pub struct ServerFlags {
    /// Add the MCP server at this streamable HTTP address, in place of a component. It needs --name
    #[arg(long, value_name = "URL", requires = "name", conflicts_with_all = ["source", "link", "settings", "read", "write", "hosts"])]
    pub mcp: Option<String>,
    /// Sign in to the MCP server as this OAuth client, if it registers none itself
    #[arg(long, value_name = "ID", requires = "mcp", conflicts_with = "secrets")]
    client_id: Option<String>,
    /// The environment variable that holds that client's secret
    #[arg(long, value_name = "VARIABLE", requires = "client_id")]
    client_secret: Option<String>,
    /// Have a sign-in return to http://127.0.0.1:PORT/callback, and not to any free port
    #[arg(long, value_name = "PORT", requires = "mcp")]
    callback_port: Option<u16>,
}

#[derive(clap::Args)]
pub struct Accept {
    /// The server's name, from `plugin list`
    name: Name,
    /// Don't ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    safe: SafeFlags,
}

/// What the operator has asked for.
pub struct Request {
    pub name: Name,
    pub agent: Option<Name>,
    pub safe: SafeFlags,
    pub consent: Consent,
}

#[derive(PartialEq)]
pub enum Consent {
    Ask,
    Given,
    GivenUnlessMore,
}

pub async fn add(backend: &Backend, request: Request, flags: ServerFlags, secrets: &[String]) -> Result<()> {
    let (config, name) = (Config::load(&backend.workspace)?, &request.name);
    let url = flags.mcp.unwrap_or_default().trim().to_owned();
    check_address(&url)?;
    let taken = config.manifest.plugins.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
    ensure!(
        taken.is_none_or(|(other, entry)| other == name && entry.mcp.is_some()),
        "another plugin is called {name}; pass another --name, or remove it first"
    );
    let (token_env, token_slot) = match secrets.first().map(|flag| flag.split_once(',').unwrap_or((flag, "bearer"))) {
        Some((variable, slot)) => {
            (Some(variable.to_owned()), Some(Slot::try_from(slot.to_owned()).map_err(ConfigError::new)?))
        }
        None => (None, None),
    };
    // People paste the secret itself here, and it would be written to a file that is committed.
    let is_variable = |text: &String| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && secrets::find(text.as_bytes()).is_empty()
    };
    ensure!(
        secrets.len() <= 1 && token_env.iter().chain(&flags.client_secret).all(is_variable),
        ConfigError::new("give the name of one environment variable that holds the secret, such as TRACKER_TOKEN")
    );

    // Credentials stay with the address that they were given for.
    let old = config.manifest.plugin(name).mcp.filter(|old| old.url == url).unwrap_or_default();
    let entry = McpServer {
        token_env: token_env.or(old.token_env.filter(|_| flags.client_id.is_none())),
        token_slot: token_slot.or(old.token_slot).filter(|slot| *slot != Slot::Bearer),
        client_id: flags.client_id.or(old.client_id),
        client_secret_env: flags.client_secret.or(old.client_secret_env),
        callback_port: flags.callback_port.or(old.callback_port),
        url,
    };
    let outcome = pin_tools(backend, &config, &request, entry).await;
    // Whether or not it was added, a sign-in to any address but the one in use must not be left behind.
    let in_use = Config::load(&backend.workspace)?.manifest.plugin(name).mcp.map(|entry| entry.url);
    backend.state.sign_ins().forget(name, in_use.as_deref())?;
    if outcome.is_ok() && request.agent.is_none() && taken.is_none() {
        terminal::inform("To give it to an agent, run this again with --agent NAME.");
    }
    outcome
}

pub async fn accept(path: &Path, Accept { name, yes, safe }: Accept) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let config = Config::load(&backend.workspace)?;
    let (entry, consent) = (entry_of(&config, &name)?, if yes { Consent::Given } else { Consent::Ask });
    pin_tools(&backend, &config, &Request { name, agent: None, safe, consent }, entry).await
}

pub async fn login(backend: &Backend, config: &Config, name: &Name) -> Result<()> {
    let server = OutsideServer::new(&backend.state, config, name, &entry_of(config, name)?)?;
    // A refusal says where to sign in. There may be none, as when only some tools need more rights.
    if let Err(error @ ClientError::Unreachable(_)) = server.compare_tools().await? {
        bail!(server.explain(error));
    }
    sign_in(&server).await?;
    Ok(terminal::print(format!("signed in to {name}"))?)
}

fn entry_of(config: &Config, name: &Name) -> Result<McpServer> {
    let names = config.manifest.servers().map(|(name, _)| &**name);
    config
        .manifest
        .plugin(name)
        .mcp
        .ok_or_else(|| anyhow!("there is no MCP server `{name}`{}", did_you_mean(name, names)))
}

fn check_address(text: &str) -> Result<(), ConfigError> {
    let refuse = |problem: &str| Err(ConfigError::new(format!("--mcp: {problem}")));
    let url = match Url::parse(text).ok().filter(|_| Origin::parse_url(text).is_ok()) {
        Some(url) => url,
        None if text.contains(' ') || !text.contains([':', '.']) => {
            return refuse(&format!("it takes an address. {NO_STDIO}"));
        }
        None => return refuse("give an address that starts with https:// or http://, with no user or password in it"),
    };
    // A short value, as in `projectKey=OPS`, is a name.
    let is_secret = |key: &str, value: &str| {
        value.len() >= 12 && ["key", "token", "secret", "password"].iter().any(|it| key.to_lowercase().ends_with(it))
    };
    if let Some((key, _)) = url.query_pairs().find(|(key, value)| is_secret(key, value)) {
        return refuse(&format!(
            "the address is committed, and agents can read it; leave `{key}` out, and pass --secret VARIABLE,query:{key}"
        ));
    }
    let is_on_internet = || url.socket_addrs(|| None).is_ok_and(|all| all.iter().any(|it| is_public(it.ip())));
    if url.scheme() == "http" && is_on_internet() {
        return refuse("calls and tokens would cross the internet unencrypted; use its https:// address");
    }
    Ok(())
}

async fn sign_in(server: &OutsideServer) -> Result<()> {
    let attempt = async {
        let pending = server.begin_sign_in().await?;
        terminal::inform(format!(
            "{} wants a sign-in. Agents will act there as you. Open this in a browser:",
            server.origin
        ));
        terminal::print(&pending.link)?;
        terminal::inform(
            "If the browser is on another machine, its last page won't load. Fetch that address here with curl.",
        );
        tokio::time::timeout(SIGN_IN_TIME, pending.finish()).await.context("the browser didn't come back in time")?
    };
    attempt.await.with_context(|| {
        format!("can't sign in to {} (if it takes a token, add it with --secret VARIABLE)", server.origin)
    })
}

/// Shows the server's tools, or what has changed in them, and pins them once the operator agrees.
async fn pin_tools(backend: &Backend, config: &Config, request: &Request, entry: McpServer) -> Result<()> {
    let (workspace, Request { name, agent, consent, .. }) = (&*backend.workspace, request);
    let server = OutsideServer::new(&backend.state, config, name, &entry)?;
    let mut compared = server.compare_tools().await?;
    for _ in 0..MAX_SIGN_INS {
        let Err(ClientError::NeedsSignIn) = compared else { break };
        sign_in(&server).await?;
        compared = server.compare_tools().await?;
    }
    let changes = compared.map_err(|error| match error {
        ClientError::NeedsSignIn => anyhow!("{} refused the sign-in that it had asked for", server.origin),
        error => server.explain(error).into(),
    })?;
    changes.unusable.iter().for_each(terminal::warn);
    ensure!(!changes.current.is_empty(), "{} has no tool that can be used", server.origin);

    let old = config.manifest.plugin(name);
    let old_safe = if server.pinned.is_some() { &old.safe[..] } else { &[] };
    let is_new = |tool: &&ToolInfo| changes.added.contains(&tool.name) || changes.changed.contains(&tool.name);
    // The operator's trust was in the tool as it was, so one that has changed is judged afresh.
    let is_proposed = |tool: &&ToolInfo| match is_new(tool) {
        true => tool.annotations.read_only_hint && !tool.annotations.open_world_hint,
        false => old_safe.contains(&tool.name),
    };
    let safe =
        request.safe.apply(changes.current.iter().filter(is_proposed).map(|tool| &tool.name), &changes.current)?;
    show(&server, &changes, Vec::from_iter(changes.current.iter().filter(is_new)), &safe);

    let wants_more = changes.current.iter().any(|tool| is_new(&tool)) || safe.iter().any(|it| !old_safe.contains(it));
    match consent {
        Consent::GivenUnlessMore if wants_more => {
            bail!("nothing was changed, as {name} has more than it had; read the above, and accept it with --yes")
        }
        Consent::Ask if wants_more => confirm(&format!("Accept these tools of {name}?"), "nothing was changed")?,
        _ => {}
    }

    let mut config_edit = ConfigEdit::begin(workspace)?;
    let tools = changes.current.iter().map(|tool| json!(tool)).collect();
    config_edit.write(&PinnedTools::file(name), &PinnedTools { url: entry.url.clone(), tools }.text())?;
    if (old.mcp.as_ref(), &old.safe) != (Some(&entry), &safe) {
        if old.mcp.is_some() {
            config_edit.remove(MANIFEST, &["plugins", name], None)?;
        }
        config_edit.insert(MANIFEST, &[Key("plugins"), Key(name)], json!({"mcp": entry, "safe": safe}))?;
    }
    if let Some(agent) = agent {
        wiring::connect(workspace, &mut config_edit, agent, name, PluginKind::Tool)?;
    }
    let after =
        Config::load(workspace).map_err(|error| error.with_heading("nothing was added, as it would mean this"))?;
    ensure!(after.pinned_tools.contains_key(name), "nothing was added: {}", after.warnings.join("; "));
    Ok(terminal::print_changes(config_edit.commit())?)
}

fn show(server: &OutsideServer, changes: &ToolChanges, to_show: Vec<&ToolInfo>, safe: &[String]) {
    let mut lines = vec![
        format!("{}, an MCP server at {}.", server.name, server.origin),
        "It gets the arguments of its calls, and what it returns is read by the model.".into(),
        match (&server.pinned, to_show.is_empty()) {
            (None, _) => "Tools:".into(),
            (Some(_), false) => "Tools that are new or have changed:".into(),
            (Some(_), true) => "No tool is new or has changed.".into(),
        },
    ];
    for tool in to_show {
        let marks =
            [(changes.changed.contains(&tool.name), "changed"), (tool.annotations.read_only_hint, "it says read-only")];
        lines.extend(describe_tool(tool, marks.into_iter().filter(|(applies, _)| *applies).map(|(_, word)| word)));
        if let Some(old) = server.pinned.iter().flatten().find(|old| old.name == tool.name) {
            lines.extend(describe_tool(old, ["as it was"].into_iter()).iter().map(|line| format!("    {line}")));
        }
    }
    lines.extend(section("It no longer has", changes.removed.clone()));
    lines.extend(SafeFlags::describe(safe));
    lines.iter().for_each(terminal::highlight);
}

/// Prints a server's pinned tools.
pub fn inspect(name: &str, pinned: &PinnedTools, safe: &[String], as_json: bool) -> Result<()> {
    if as_json {
        return Ok(terminal::print(json!({"name": name, "kind": "mcp", "tools": pinned.tools, "safe": safe}))?);
    }
    let tools: Vec<ToolInfo> = serde_json::from_value(json!(pinned.tools))?;
    let mut lines = vec![format!("{name}, an MCP server. Its pinned tools:")];
    lines.extend(tools.iter().flat_map(|tool| describe_tool(tool, std::iter::empty())));
    lines.extend(SafeFlags::describe(safe));
    Ok(lines.iter().try_for_each(terminal::print)?)
}
