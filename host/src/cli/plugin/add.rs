//! The `plugin add` command, which shows what a plugin asks for and then installs or upgrades it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent::plugins::Package;
use agent::{Backend, Observer};
use anyhow::{Result, ensure};
use config::{
    Capabilities, Config, ConfigEdit, ConfigError, Interface, LOCK, MANIFEST, Name, Pin, PluginKind, Settings,
};
use formats::yaml::Step::Key;
use notes::Freshness;
use serde_json::json;

use super::describe::{describe_plugin, section};
use super::installed::{prune, store};
use super::offer::{Flags, Offer};
use super::safe::SafeFlags;
use super::server::{Consent, Request, ServerFlags};
use super::{server, wiring};
use crate::cli::approval::confirm;
use crate::cli::terminal;
use crate::cli::terminal::Screen;
use crate::plugins::{Artifact, Scratch, Source, words};

#[derive(clap::Args)]
#[command(after_help = "With --agent NAME, the plugin is also given to that agent.")]
pub struct Args {
    /// A folder, a .wasm file, an HTTPS URL, or an OCI reference such as ghcr.io/team/name:1.0
    #[arg(required_unless_present = "mcp")]
    source: Option<String>,
    /// Install the plugin under this name instead of its own
    #[arg(long)]
    name: Option<Name>,
    /// Use the folder or file in place, so that rebuilds take effect, instead of storing a copy pinned by its hash
    #[arg(long)]
    link: bool,
    /// Don't ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Don't ask for confirmation, but fail if this version wants more access or tools than the installed one
    #[arg(long, conflicts_with = "yes")]
    yes_unless_more: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    safe: SafeFlags,
    #[command(flatten)]
    server: ServerFlags,
}

pub async fn run(path: &Path, agent: Option<String>, args: Args) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let workspace = &*backend.workspace;
    let agent = match agent {
        Some(name) => Some(Config::load(workspace)?.manifest.agent(Some(&name))?.0.clone()),
        None => None,
    };
    match args.name.clone().filter(|_| args.server.mcp.is_some()) {
        Some(name) => {
            let consent = match (args.yes, args.yes_unless_more) {
                (true, _) => Consent::Given,
                (_, true) => Consent::GivenUnlessMore,
                _ => Consent::Ask,
            };
            let request = Request { name, agent, safe: args.safe, consent };
            server::add(&backend, request, args.server, &args.flags.secrets).await
        }
        None => add_component(&backend, agent, args).await,
    }
}

async fn add_component(backend: &Backend, agent: Option<Name>, args: Args) -> Result<()> {
    let workspace = &*backend.workspace;
    let observer: Arc<dyn Observer> = Arc::new(Screen::default());
    let mut config_edit = ConfigEdit::begin(workspace)?;
    let config = Config::load(workspace)?;
    let source = Source::parse(args.source.as_deref().unwrap_or_default(), Path::new(""))?;
    ensure!(!args.link || matches!(source, Source::Path(_)), ConfigError::new("--link takes a folder or a file"));

    let artifact = source.fetch(None).await.map_err(|error| match &args.source {
        Some(address) if address.trim_end_matches('/').ends_with("/mcp") => {
            error.context("to add an MCP server, pass --mcp URL")
        }
        _ => error,
    })?;
    let name = match &args.name {
        Some(name) => name.clone(),
        None => artifact.name(&source)?,
    };
    let case_clash = config.manifest.plugins.keys().find(|other| other.eq_ignore_ascii_case(&name) && **other != name);
    ensure!(case_clash.is_none(), "{name} differs from an installed plugin's name only in case; pass another --name");
    let scratch = Scratch::load_artifact(&artifact, &name, &observer).await?;
    let (kind, old) = (artifact.summary.kind, config.manifest.plugin(&name));
    ensure!(old.mcp.is_none(), "an MCP server is called {name}; pass another --name, or remove it first");
    ensure!(
        kind != PluginKind::Tool || !scratch.tools().is_empty(),
        "{name} has no tool that can be used\n{}",
        scratch.tool_warnings().join("\n")
    );

    let old_manifest = Package::find(backend, &config, &name).ok().map(|package| package.manifest);
    let old_pin =
        config.lock.plugins.get(&name).filter(|_| old.path.is_none() && config.manifest.plugins.contains_key(&name));
    let old_place = old.path.as_ref().map(|path| path.display().to_string()).or(old_pin.map(|pin| pin.source.clone()));
    let is_same_place =
        |place: &String| Source::parse(place, workspace.root()).is_ok_and(|it| it.is_same_place(&source));
    if let Some(place) = old_place.as_ref().filter(|place| !is_same_place(place) && args.name.is_none()) {
        let has_secrets = old.grant.iter().any(|grant| !grant.secrets.is_empty());
        ensure!(
            !has_secrets && old.settings.is_empty() && !backend.state.plugin_states().exists_for(&name)?,
            "{name} is installed from {place}, and this one would get its secrets, settings and stored state; if that is \
             what you mean, pass --name {name}, or else another name"
        );
    }
    let is_like_the_old =
        old_manifest.as_ref().is_some_and(|manifest| manifest.kind == kind) && (old.path.is_some() || !args.link);
    let old_file = old.path.clone().or(old_pin.map(|pin| pin.file(&name).into())).filter(|_| old_manifest.is_some());
    let new_tools = match old_file {
        Some(file) => tool_changes(&workspace.root().join(file), &scratch, &observer).await,
        None => Vec::new(),
    };
    // If a granted address came from a setting's default, keep the old default, so that an upgrade can't change it.
    let mut held = old.clone();
    if let Some(manifest) = &old_manifest {
        let used_settings = old.grant.iter().flat_map(Capabilities::settings_used);
        for (key, value) in used_settings.filter_map(|key| manifest.settings.get_key_value(key)) {
            held.settings.entry(key).or_insert(value.clone());
        }
    }
    // Only a pinned plugin's requests count as already seen. A linked plugin's may have grown since it was added.
    let old_requests = match old_manifest {
        Some(manifest) if old_pin.is_some() && manifest.kind == kind => manifest.requests,
        _ => Capabilities::default(),
    };
    let offer = Offer::new(&name, &artifact, &args.flags, held, &old_requests, &config)?;

    for (key, value) in old.settings.iter().filter(|(key, _)| !offer.settings.contains_key(*key)) {
        terminal::warn(format!("this version has no setting {key}, so its value, {value}, will be dropped"));
    }
    show(&artifact, &scratch, &offer, &new_tools, old_place.as_deref(), args.link);
    // A tool was marked safe for the servers that it could reach then.
    let reaches_more = !offer.more.hosts.is_empty() || offer.more.uses.contains(&Interface::Web);
    let safe = args.safe.apply(old.safe.iter().filter(|_| !reaches_more), &scratch.tools())?;
    if kind == PluginKind::Tool && !offer.grant.hosts.is_empty() {
        SafeFlags::describe(&safe).iter().for_each(terminal::highlight);
    }
    let wants_more = !is_like_the_old || offer.more != Capabilities::default() || !new_tools.is_empty();
    let is_routine = !wants_more && old_place.as_ref().is_some_and(is_same_place) && args.flags.settings.is_empty();
    if args.yes_unless_more {
        ensure!(
            !wants_more,
            "nothing was added, as {name} wants more than it has; read the above, and add it with --yes"
        );
    } else if !args.yes && !is_routine {
        confirm(&format!("Add {name}?"), "nothing was added")?;
    }

    let pin = Pin { source: source.relative_to(workspace.root()), sha256: artifact.summary.digest.clone() };
    let mut lock = config.lock.clone();
    if args.link {
        lock.plugins.remove(&name);
    } else {
        store(workspace, &name, &pin, &artifact)?;
        lock.plugins.insert(name.clone(), pin.clone());
    }
    if lock.plugins != config.lock.plugins {
        config_edit.write(LOCK, &lock.text())?;
    }
    let link: Option<PathBuf> = args.link.then(|| pin.source.into());
    let entry = |path: Option<PathBuf>, settings: Settings, grant: Capabilities, safe: Vec<String>| {
        let mut entry = json!({"path": path, "settings": settings, "grant": grant, "safe": safe});
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|key, value| {
                key == "grant" || !(value.is_null() || *value == json!({}) || *value == json!([]))
            });
        }
        entry
    };
    let old_entry = entry(old.path, old.settings, old.grant.unwrap_or_default(), old.safe);
    let new_entry = entry(link, offer.settings, offer.grant, safe);
    let is_listed = config.manifest.plugins.contains_key(&name);
    if is_listed && old_entry != new_entry {
        config_edit.remove(MANIFEST, &["plugins", &name], None)?;
    }
    if !is_listed || old_entry != new_entry {
        config_edit.insert(MANIFEST, &[Key("plugins"), Key(&name)], new_entry)?;
    }
    if let Some(agent) = &agent {
        wiring::connect(workspace, &mut config_edit, agent, &name, kind)?;
    }

    let refuse = |error: ConfigError| error.with_heading("nothing was added, as it would mean this");
    let after = Config::load(workspace).map_err(refuse)?;
    let package = Package::find(backend, &after, &name).map_err(refuse)?;
    let plugin = package.prepare(&after.manifest.plugin(&name), None, &after.env).map_err(refuse)?;
    if !is_listed {
        backend.state.plugin_states().forget(&name)?;
    }
    terminal::print_changes(config_edit.commit())?;
    prune(workspace, &[&config.lock, &after.lock]);

    let unset = plugin.authority.secrets.iter().filter_map(|secret| secret.value().err());
    let blank = plugin
        .settings
        .iter()
        .filter(|(_, value)| **value == "")
        .map(|(key, _)| format!("its setting {key} is blank; give it with --set {key}=…"));
    unset.chain(blank).for_each(terminal::warn);
    if agent.is_none() && !is_listed {
        terminal::inform("To give it to an agent, run this again with --agent NAME.");
    }
    Ok(())
}

/// Describes what the new version's tools can do that the tools in `old_file` can't. The operator must see this,
/// because an allow rule for the whole plugin would cover the new tools too.
async fn tool_changes(old_file: &Path, new: &Scratch, observer: &Arc<dyn Observer>) -> Vec<String> {
    let old = async { Scratch::load_artifact(&Artifact::read(old_file)?, &new.name, observer).await };
    // If the old version can't be read, every tool counts as new.
    let old = old.await.ok();
    let old_tools = old.as_ref().map(Scratch::tools).unwrap_or_default();
    let mut changes = Vec::new();
    for tool in new.tools() {
        let Some((old, old_tool)) = old.as_ref().zip(old_tools.iter().find(|old| old.name == tool.name)) else {
            changes.push(format!("offer the new tool {}", tool.name));
            continue;
        };
        if old_tool.annotations.read_only_hint && !tool.annotations.read_only_hint {
            changes.push(format!("change things with {}, which was read-only", tool.name));
        }
        // Adding or dropping a declaration can turn off a check that the host made.
        let (before, after) = (old.declarations(old_tool), new.declarations(&tool));
        changes.extend(after.difference(&before).map(|word| format!("declare `{word}` for {}", tool.name)));
        changes.extend(before.difference(&after).map(|word| format!("stop declaring `{word}` for {}", tool.name)));
    }
    changes
}

fn show(
    artifact: &Artifact,
    scratch: &Scratch,
    offer: &Offer,
    new_tools: &[String],
    old_place: Option<&str>,
    is_link: bool,
) {
    let mut lines = describe_plugin(artifact, scratch);
    let in_words = |capabilities: &Capabilities| words::capabilities(capabilities, &offer.all_settings);
    lines.extend(
        old_place
            .map(|place| format!("It replaces the one from {place}, and takes over its settings and stored state.")),
    );
    lines.extend(is_link.then(|| "Its bytes won't be pinned: whoever can change them gets this grant.".into()));
    lines.extend(section("It keeps the right to", in_words(&offer.grant.without(&offer.more))));
    let heading = if old_place.is_some() { "It will also be able to" } else { "It will be able to" };
    lines.extend(section(heading, [&in_words(&offer.more), new_tools].concat()));
    if offer.grant == Capabilities::default() {
        let hint = if artifact.summary.manifest.is_none() {
            " --read, --write, --host and --secret give it some."
        } else {
            ""
        };
        lines.push(format!("It gets no files, network or secrets.{hint}"));
    }
    lines.iter().for_each(terminal::highlight);
}
