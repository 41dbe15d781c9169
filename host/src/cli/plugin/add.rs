//! The `plugin add` command, which fetches a plugin and has `installation` show it and install it.

use std::path::Path;

use agent::Backend;
use anyhow::{Result, ensure};
use config::{Config, ConfigError, Name};
use notes::Freshness;

use super::installation::{Installation, Purpose};
use super::offer::Flags;
use super::safe::SafeFlags;
use super::server::{self, Consent, Request, ServerFlags};
use crate::plugins::signature::ExpectedSigner;
use crate::plugins::{Source, folder, tags};

#[derive(clap::Args)]
#[command(after_help = "With --agent NAME, the plugin is also given to that agent.")]
pub struct Args {
    /// A folder, a .wasm file, an HTTPS URL, or an OCI reference such as ghcr.io/team/name:1.0
    #[arg(required_unless_present = "mcp")]
    source: Option<String>,
    /// Install the plugin under this name instead of its own
    #[arg(long)]
    name: Option<Name>,
    /// Use the folder or file in place, so that edits and rebuilds take effect, instead of storing a copy pinned by its
    /// hash
    #[arg(long)]
    link: bool,
    /// Refuse the plugin unless its file has this SHA-256
    #[arg(long, visible_alias = "digest", value_name = "DIGEST", value_parser = parse_digest, conflicts_with_all = ["link", "mcp"])]
    sha256: Option<String>,
    /// Refuse the plugin unless this key signed it: a fingerprint, a public key, or a file of public keys. `none` stops
    /// requiring the key that is pinned
    #[arg(long, value_name = "KEY", conflicts_with = "mcp")]
    signer: Option<ExpectedSigner>,
    #[command(flatten)]
    consent: ConsentFlags,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    safe: SafeFlags,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(clap::Args)]
pub struct ConsentFlags {
    /// Don't ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Don't ask for confirmation, but fail if this version wants more access or tools than the installed one
    #[arg(long, conflicts_with = "yes")]
    yes_unless_more: bool,
}

impl ConsentFlags {
    pub fn consent(&self) -> Consent {
        match (self.yes, self.yes_unless_more) {
            (true, _) => Consent::Given,
            (_, true) => Consent::GivenUnlessMore,
            _ => Consent::Ask,
        }
    }
}

fn parse_digest(text: &str) -> Result<String, &'static str> {
    let digest = text.to_lowercase().trim().trim_start_matches("sha256:").trim().to_owned();
    let is_whole = hex::decode(&digest).is_ok_and(|bytes| bytes.len() == 32);
    is_whole.then_some(digest).ok_or("write all 64 hexadecimal digits, as `sha256sum` prints them")
}

/// Returns the agent that `--agent` names, as the manifest spells it.
pub fn find_agent(backend: &Backend, agent: Option<String>) -> Result<Option<Name>> {
    let Some(name) = agent else { return Ok(None) };
    Ok(Some(Config::load(&backend.workspace)?.manifest.agent(Some(&name))?.0.clone()))
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let (agent, consent) = (find_agent(&backend, agent)?, args.consent.consent());
    if let Some(name) = args.name.clone().filter(|_| args.server.mcp.is_some()) {
        let request = Request { name, agent, safe: args.safe, consent };
        return server::add(&backend, request, args.server, &args.flags.secrets).await;
    }

    let source = match Source::parse(args.source.as_deref().unwrap_or_default(), Path::new(""))? {
        Source::Registry(reference) if !args.link => Source::Registry(tags::or_highest_version(reference).await),
        source => source,
    };
    match &source {
        Source::Path(path) if !args.link => folder::check_up_to_date(path, false)?,
        Source::Path(_) => {}
        _ => ensure!(!args.link, ConfigError::new("--link takes a folder or a file")),
    }
    let artifact = source.fetch(None).await.map_err(|error| match &args.source {
        Some(address) if address.trim_end_matches('/').ends_with("/mcp") => {
            error.context("to add an MCP server, pass --mcp URL")
        }
        _ => error,
    })?;
    if let Some(expected) = &args.sha256 {
        let found = &artifact.summary.digest;
        ensure!(found == expected, "nothing was added, as {source} has the SHA-256 {found}, not {expected}");
    }
    let installation = Installation {
        name: args.name.clone().map_or_else(|| artifact.name(&source), Ok)?,
        purpose: Purpose::Add { is_named: args.name.is_some() },
        artifact,
        source: Some(source),
        is_link: args.link,
        signer: args.signer,
        agent,
        flags: &args.flags,
        safe: &args.safe,
        consent,
    };
    installation.run(&backend).await
}
