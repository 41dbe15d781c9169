//! The `plugin inspect` command, which describes a plugin without installing it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use agent::Observer;
use agent::plugins::is_builtin;
use anyhow::Result;
use config::{Capabilities, Config, Name, PLUGIN_PACKAGES, PluginEntry, is_workspace};
use sandbox::Outline;
use sandbox::sections::Sections;
use serde_json::json;

use super::describe::{describe_plugin, describe_settings, section};
use crate::cli::terminal;
use crate::cli::terminal::Screen;
use crate::plugins::{Scratch, Source, folder, words};

#[derive(clap::Args)]
pub struct Args {
    /// A folder, a .wasm file, an HTTPS URL, an OCI reference, or an installed plugin's name
    #[arg(default_value = ".")]
    source: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(workspace: &Path, args: Args) -> Result<()> {
    let may_be_installed = args.source.parse::<Name>().is_ok() && is_workspace(workspace);
    let config = if may_be_installed { Some(Config::load(&agent::open_workspace(workspace)?)?) } else { None };
    if let Some(config) = &config
        && let Some(pinned) = config.pinned_tools.get(&*args.source)
    {
        return super::server::inspect(&args.source, pinned, &config.manifest.plugin(&args.source).safe, args.json);
    }
    let installed = config.and_then(|config| installed_as(&config, &args.source));
    let (name, source) = match &installed {
        Some((place, _)) => (Some(args.source), Source::parse(place, workspace)?),
        None => (None, Source::parse(&args.source, Path::new(""))?),
    };
    if let (Source::Path(path), None) = (&source, &installed) {
        folder::check_up_to_date(path, false)?;
    }
    let artifact = source.fetch(None).await?;
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let own_name = || artifact.name(&source).ok().filter(|name| !is_builtin(name)).map(|name| name.to_string());
    let name = name.or_else(own_name).unwrap_or("plugin".into());
    let scratch = Scratch::load_artifact(&artifact, &name, &observer).await?;
    let (manifest, outline) = (artifact.manifest(), Outline::read(&artifact.wasm).map_err(anyhow::Error::msg)?);
    let mut requests = manifest.requests.clone();
    requests.secrets.iter_mut().for_each(|secret| secret.env = None);
    let entry = installed.map(|(_, entry)| entry);
    let settings = manifest.settings.filled_in(&entry.as_ref().map(|it| it.settings.clone()).unwrap_or_default());
    let grant = entry.map(|entry| entry.grant.unwrap_or_default());
    if args.json {
        scratch.tool_warnings().iter().for_each(terminal::warn);
        return Ok(terminal::print(json!({
            "name": name, "kind": manifest.kind, "description": manifest.description, "version": manifest.version,
            "authors": manifest.authors, "license": manifest.license, "homepage": manifest.homepage,
            "sha256": artifact.summary.digest, "signer": artifact.signer,
            "tools": scratch.tools(), "imports": outline.imports, "exports": outline.exports,
            "settings": settings, "declaredSettings": BTreeMap::from_iter(manifest.settings.iter()),
            "requests": requests, "grant": grant,
        }))?);
    }
    let mut lines = describe_plugin(&artifact, &scratch);
    lines.extend(section("It exports", outline.exports));
    let imports = Some(Vec::from_iter(words::imports(&outline.imports)).join(", ")).filter(|it| !it.is_empty());
    lines.extend(section("Its code imports, which grants nothing", Vec::from_iter(imports)));
    if let Ok(files) = Sections::read(&artifact.wasm).and_then(|sections| sections.python_files()) {
        let own = files.keys().filter(|path| !path.starts_with(PLUGIN_PACKAGES));
        lines.extend(section("Its Python files", own.map(ToString::to_string).collect()));
        let packages = files.keys().filter_map(|path| path.strip_prefix(PLUGIN_PACKAGES)?.split('/').nth(1));
        let packages = Vec::from_iter(BTreeSet::from_iter(packages)).join(", ");
        lines.extend(section(
            "Its packages' files and folders",
            Vec::from_iter((!packages.is_empty()).then_some(packages)),
        ));
    }
    lines.extend(describe_settings(&manifest, &settings));
    let mut list = |heading, capabilities: &Capabilities, none: &str| {
        let listed = section(heading, words::capabilities(capabilities, &settings));
        lines.extend(if listed.is_empty() { vec![format!("{none} no files, network or secrets.")] } else { listed });
    };
    list("It asks to", &requests, "It asks for");
    if let Some(grant) = &grant {
        list("Here it is granted the right to", grant, "Here it is granted");
    }
    for line in &lines {
        terminal::print(line)?;
    }
    Ok(())
}

/// Returns the path and the manifest entry of the installed plugin called `name`, if there is one. To inspect a folder
/// with the same name, the user writes `./NAME`.
fn installed_as(config: &Config, name: &str) -> Option<(String, PluginEntry)> {
    let entry = config.manifest.plugins.get(name).cloned();
    let linked = entry.as_ref().and_then(|entry| entry.path.as_ref()).map(|path| path.display().to_string());
    linked.or(config.lock.plugins.get(name).map(|pin| pin.file(name))).zip(entry)
}
