//! The `plugin list`, `install` and `remove` commands, and the folder in which pinned components are stored.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use agent::Backend;
use agent::plugins::{Package, is_builtin};
use anyhow::{Result, bail, ensure};
use base::suggest::did_you_mean;
use config::{Config, ConfigEdit, LOCK, Lock, MANIFEST, Name, Pin, PinnedTools, STORE, Workspace, read_component};
use notes::Freshness;
use record::version_of;
use serde_json::json;

use super::wiring;
use crate::cli::{exit_code, terminal};
use crate::plugins::build::replace;
use crate::plugins::{Artifact, Source, words};

pub fn list(path: &Path, as_json: bool) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let config = Config::load(&backend.workspace)?;
    let mut plugins = Vec::new();
    for (name, entry) in config.manifest.plugins.iter().filter(|(name, _)| !is_builtin(name)) {
        if let Some(server) = &entry.mcp {
            let count = config.pinned_tools.get(name).filter(|it| it.url == server.url).map_or(0, |it| it.tools.len());
            let source = server.origin().map_err(anyhow::Error::msg)?.to_string();
            plugins.push(json!({"name": name, "kind": "mcp", "source": source, "version": null, "sha256": null, "signer": null, "grant": {}, "safe": entry.safe, "problem": null}));
            if !as_json {
                terminal::print(format!(
                    "{name}: MCP server, at {source}, {} pinned",
                    base::text::count(count, "tool")
                ))?;
                words::safe_tools(&entry.safe)
                    .into_iter()
                    .try_for_each(|line| terminal::print(format!("  may {line}")))?;
            }
            continue;
        }
        let package = Package::find(&backend, &config, name);
        let pin = config.lock.plugins.get(name).filter(|_| entry.path.is_none());
        let source = entry.path.as_ref().map(|path| path.display().to_string()).or(pin.map(|pin| pin.source.clone()));
        let manifest = package.as_ref().ok().map(|package| &package.manifest);
        let grant = entry.grant.clone().unwrap_or_default();
        let kind = manifest.map(|manifest| manifest.kind);
        let (version, signer) = (manifest.and_then(|it| it.version.as_ref()), pin.and_then(|pin| pin.signer.as_ref()));
        let problem = package.as_ref().err().map(ToString::to_string);
        plugins.push(json!({"name": name, "kind": kind, "source": source, "version": version, "sha256": pin.map(|pin| &pin.sha256), "signer": signer, "grant": grant, "safe": entry.safe, "problem": problem}));
        if !as_json {
            let state = pin.map_or("linked".into(), |pin| format!("pinned at {:.12}", pin.sha256));
            let kind = kind.map_or("unusable".into(), |kind| kind.to_string());
            let version = version.map(|version| format!(", version {version}")).unwrap_or_default();
            let signer = signer.map(|signer| format!(", signed by {signer}")).unwrap_or_default();
            let source = source.unwrap_or("nowhere".into());
            terminal::print(format!("{name}: {kind}{version}, from {source}, {state}{signer}"))?;
            let settings = manifest.map_or(entry.settings.clone(), |it| it.settings.filled_in(&entry.settings));
            let lines = words::capabilities(&grant, &settings)
                .into_iter()
                .chain(words::safe_tools(&entry.safe))
                .map(|line| format!("may {line}"))
                .chain(problem);
            for line in lines {
                terminal::print(format!("  {}", line.replace('\n', " ")))?;
            }
        }
    }
    match (as_json, plugins.is_empty()) {
        (true, _) => terminal::print(json!(plugins))?,
        (_, true) => terminal::inform("There are only the built-in plugins. `plugin add` installs another."),
        _ => {}
    }
    Ok(())
}

/// Fetches each pinned plugin that is missing or altered. If one fails, the others are still fetched.
pub async fn install(path: &Path) -> Result<ExitCode> {
    let workspace = agent::open_workspace(path)?;
    let _config_lock = ConfigEdit::begin(&workspace)?;
    let lock = Lock::load(&workspace)?;
    let mut all_installed = true;
    for (name, pin) in &lock.plugins {
        match restore(&workspace, name, pin).await {
            Ok(done) => terminal::print(format!("{done} {name}"))?,
            Err(error) => {
                terminal::error(format!("{name}: {error:#}"));
                all_installed = false;
            }
        }
    }
    if lock.plugins.is_empty() {
        terminal::inform(format!("Nothing is pinned in {LOCK}."));
    }
    Ok(exit_code(all_installed))
}

pub async fn restore(workspace: &Workspace, name: &Name, pin: &Pin) -> Result<&'static str> {
    if read_component(&workspace.root().join(pin.file(name))).is_ok_and(|wasm| version_of(&wasm) == pin.sha256) {
        return Ok("unchanged");
    }
    let artifact = Source::parse(&pin.source, workspace.root())?.fetch(Some(&pin.sha256)).await?;
    ensure!(
        artifact.summary.digest == pin.sha256,
        "{} now has the SHA-256 {}, not the {} in {LOCK}; if you trust the change, `plugin add` it again",
        pin.source,
        artifact.summary.digest,
        pin.sha256
    );
    if let Some(signer) = pin.signer.as_ref().filter(|signer| artifact.signer.as_ref() != Some(signer)) {
        bail!("{} isn't signed by {signer}, as {LOCK} requires; find out who changed the lock", pin.source);
    }
    store(workspace, name, pin, &artifact).map(|()| "installed")
}

pub fn remove(path: &Path, name: &Name) -> Result<()> {
    let backend = Backend::open(path, Freshness::Scan)?;
    let workspace = &*backend.workspace;
    let mut config_edit = ConfigEdit::begin(workspace)?;
    let config = Config::load(workspace)?;
    let (mut lock, is_listed) = (config.lock.clone(), config.manifest.plugins.contains_key(name));
    ensure!(!is_builtin(name), "{name} is built in; to narrow it, give it a `grant` in {MANIFEST}");
    if lock.plugins.remove(name).is_some() {
        config_edit.write(LOCK, &lock.text())?;
    } else {
        ensure_listed(&config, name)?;
    }
    let roles = wiring::disconnect(workspace, &mut config_edit, &config, name)?;
    if is_listed {
        config_edit.remove(MANIFEST, &["plugins", name], None)?;
    }
    config_edit.delete(&PinnedTools::file(name))?;
    Config::load(workspace)
        .map_err(|error| error.with_heading(&format!("{name} wasn't removed, as these still name it")))?;
    backend.state.plugin_states().forget(name)?;
    backend.state.sign_ins().forget(name, None)?;
    terminal::print_changes(config_edit.commit())?;
    prune(workspace, &[&lock]);
    for role in &roles {
        terminal::warn(format!("the role {role} still allows it; take that rule out, and run `gates write`"));
    }
    Ok(())
}

pub fn ensure_listed(config: &Config, name: &Name) -> Result<()> {
    let names = config.manifest.plugins.keys().map(|name| &**name);
    ensure!(config.manifest.plugins.contains_key(name), "there is no plugin `{name}`{}", did_you_mean(name, names));
    Ok(())
}

pub fn store(workspace: &Workspace, name: &Name, pin: &Pin, artifact: &Artifact) -> Result<()> {
    replace(&workspace.root().join(STORE).join(".gitignore"), b"*\n")?;
    replace(&workspace.root().join(pin.file(name)), &artifact.wasm)
}

/// Deletes the stored components that none of `locks` pins. Errors are ignored, since a leftover file is harmless.
pub fn prune(workspace: &Workspace, locks: &[&Lock]) {
    let kept: Vec<_> =
        locks.iter().flat_map(|lock| &lock.plugins).map(|(name, pin)| workspace.root().join(pin.file(name))).collect();
    let is_ours = |file: &Path| {
        let digest = file.to_str().and_then(|path| path.strip_suffix(".wasm")?.rsplit('-').next());
        digest.is_some_and(|digest| digest.len() == 16 && hex::decode(digest).is_ok())
    };
    let files = fs::read_dir(workspace.root().join(STORE)).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files {
        if is_ours(&file) && !kept.contains(&file) {
            let _ = fs::remove_file(file);
        }
    }
}
