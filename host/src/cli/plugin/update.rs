//! The `plugin update` command, which fetches pinned plugins again from where they came.

use std::path::Path;
use std::process::ExitCode;

use agent::Backend;
use agent::plugins::is_builtin;
use anyhow::{Context, Result, bail, ensure};
use config::{Config, LOCK, Name};
use notes::Freshness;

use super::add::ConsentFlags;
use super::changes::Installed;
use super::installation::{Installation, Purpose};
use super::installed::{ensure_listed, restore};
use super::offer::Flags;
use super::safe::SafeFlags;
use crate::cli::{exit_code, terminal};
use crate::plugins::signature::ExpectedSigner;
use crate::plugins::{Source, folder, tags};

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, from `plugin list`. Without it, every pinned plugin is updated
    name: Option<Name>,
    /// Show what would change, and leave the plugins as they are
    #[arg(long)]
    dry_run: bool,
    /// Set a setting that the new version needs. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", requires = "name")]
    settings: Vec<String>,
    /// The environment variable that holds a secret which the new version needs, as VARIABLE[,HOST]
    #[arg(long = "secret", value_name = "VARIABLE", requires = "name")]
    secrets: Vec<String>,
    /// Require this key in place of the pinned one: a fingerprint, a public key, a file of public keys, or `none`
    #[arg(long, value_name = "KEY", requires = "name")]
    signer: Option<ExpectedSigner>,
    #[command(flatten)]
    consent: ConsentFlags,
}

/// If one plugin fails, the others are still updated.
pub async fn run(path: &Path, args: Args) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    if let Some(name) = &args.name {
        return update(&backend, name, &args).await.map(|()| ExitCode::SUCCESS);
    }
    let config = Config::load(&backend.workspace)?;
    let is_pinned = |name: &&Name| config.manifest.plugins.get(*name).is_some_and(|entry| entry.path.is_none());
    let (names, mut all_updated) = (Vec::from_iter(config.lock.plugins.keys().filter(is_pinned)), true);
    for name in &names {
        if let Err(error) = update(&backend, name, &args).await {
            terminal::error(format!("{name}: {error:#}"));
            all_updated = false;
        }
    }
    if names.is_empty() {
        terminal::inform(format!("Nothing is pinned in {LOCK}."));
    }
    Ok(exit_code(all_updated))
}

async fn update(backend: &Backend, name: &Name, args: &Args) -> Result<()> {
    let config = Config::load(&backend.workspace)?;
    ensure!(!is_builtin(name), "{name} is built in, so it is updated with OpenStation");
    ensure_listed(&config, name)?;
    // Without the installed version, as in a new clone, nothing could be compared with it.
    if let Some(pin) = config.lock.plugins.get(name).filter(|_| config.manifest.plugin(name).path.is_none()) {
        let restored = restore(&backend.workspace, name, pin).await;
        restored.context("the installed version isn't here to compare with")?;
    }
    let old = Installed::find(backend, &config, name);
    ensure!(old.entry.mcp.is_none(), "{name} is an MCP server; `plugin accept {name}` takes up its changes");
    let Some(pin) = &old.pin else {
        bail!("{name} is linked, so its code is always the latest; to grant new requests, `plugin add` it again")
    };

    let source = match Source::parse(&pin.source, backend.workspace.root())? {
        Source::Registry(reference) => Source::Registry(tags::newest_version(reference).await?),
        Source::Path(path) => folder::check_up_to_date(&path, false).map(|()| Source::Path(path))?,
        source => source,
    };
    let artifact = source.fetch(None).await?;
    let version = artifact.manifest().version;
    let has_flags = !args.settings.is_empty() || !args.secrets.is_empty() || args.signer.is_some();
    if artifact.summary.digest == pin.sha256 && !has_flags {
        let version = version.map(|version| format!(", at {version}")).unwrap_or_default();
        return Ok(terminal::print(format!("{name} is up to date{version}"))?);
    }
    // Whoever controls the source could otherwise bring back an old, faulty version that the author once signed.
    if let Some(installed) = old.manifest.filter(|installed| artifact.manifest().may_be_older_than(installed)) {
        let [installed, found] = [installed.version, version].map(|it| it.map_or("none".into(), String::from));
        bail!("the version at {source} is {found}, and the installed one is {installed}; to go back, use `plugin add`");
    }
    let installation = Installation {
        name: name.clone(),
        purpose: Purpose::Update { is_dry_run: args.dry_run },
        artifact,
        source: Some(source),
        is_link: false,
        signer: args.signer.clone(),
        agent: None,
        flags: &Flags { settings: args.settings.clone(), secrets: args.secrets.clone(), ..Flags::default() },
        safe: &SafeFlags::default(),
        consent: args.consent.consent(),
    };
    installation.run(backend).await
}
