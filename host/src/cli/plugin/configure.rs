//! The `plugin configure` command, which shows or changes an installed plugin's settings and fetches nothing.

use std::path::Path;

use agent::Backend;
use agent::plugins::{Package, is_builtin};
use anyhow::{Result, ensure};
use config::{Config, ConfigEdit, MANIFEST, Name, PluginManifest};
use notes::Freshness;

use super::add::find_agent;
use super::changes::{Installed, setting_changes};
use super::describe::{describe_settings, section};
use super::entry;
use super::installation::{Installation, Purpose};
use super::installed::ensure_listed;
use super::offer::Flags;
use super::safe::SafeFlags;
use super::server::Consent;
use crate::cli::approval::confirm;
use crate::cli::terminal;

#[derive(clap::Args)]
#[command(after_help = "With no flags, it shows the settings. With --agent NAME, the plugin is given to that agent.")]
pub struct Args {
    /// The plugin's name, from `plugin list`, or that of a built-in one
    name: Name,
    /// Don't ask for confirmation
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    safe: SafeFlags,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let (name, agent, config) = (&args.name, find_agent(&backend, agent)?, Config::load(&backend.workspace)?);
    if !is_builtin(name) {
        ensure_listed(&config, name)?;
    }
    let old = Installed::find(&backend, &config, name);
    ensure!(old.entry.mcp.is_none(), "{name} is an MCP server; change it with `plugin add --mcp URL --name {name}`");
    let manifest = Package::find(&backend, &config, name)?.manifest;

    let changes_access = args.flags.grants_anything() || args.safe != SafeFlags::default() || agent.is_some();
    if !changes_access && args.flags.settings.is_empty() && args.flags.unset.is_empty() {
        let lines = describe_settings(&manifest, &manifest.settings.filled_in(&old.entry.settings));
        if lines.is_empty() {
            terminal::print(format!("{name} has no settings"))?;
        }
        return Ok(lines.iter().try_for_each(terminal::print)?);
    } else if is_builtin(name) {
        ensure!(!changes_access, "{name} is built in, so it takes only --set and --unset; the rest is in {MANIFEST}");
        return configure_built_in(&backend, &manifest, &args);
    }
    let installation = Installation {
        name: name.clone(),
        purpose: Purpose::Configure,
        artifact: old.read(&backend.workspace).await?,
        source: None,
        is_link: old.entry.path.is_some(),
        signer: None,
        agent,
        flags: &args.flags,
        safe: &args.safe,
        consent: if args.yes { Consent::Given } else { Consent::Ask },
    };
    installation.run(&backend).await
}

fn configure_built_in(
    backend: &Backend,
    manifest: &PluginManifest,
    Args { name, yes, flags, .. }: &Args,
) -> Result<()> {
    let mut edit = ConfigEdit::begin(&backend.workspace)?;
    let config = Config::load(&backend.workspace)?;
    let mut entry = config.manifest.plugin(name);
    let before = manifest.settings.filled_in(&entry.settings);
    flags.change_settings(name, Some(&manifest.settings), &mut entry.settings)?;
    let after = manifest.settings.filled_in(&entry.settings);
    section(&format!("What changes in {name}"), setting_changes(&before, &after)).iter().for_each(terminal::highlight);
    if !yes && manifest.requests.settings_used().any(|key| before.get(key) != after.get(key)) {
        confirm(&format!("Have {name} send its data and its secrets there?"), "nothing was changed")?;
    }
    entry::write(&mut edit, &config, name, &entry)?;
    entry::load_edited(backend, name, "nothing was changed")?;
    Ok(terminal::print_changes(edit.commit())?)
}
