//! Works out how a plugin differs from the installed one: in its version, its tools, its requests and its settings.

use std::sync::Arc;

use agent::plugins::Package;
use agent::{Backend, Observer};
use config::{Capabilities, Config, Name, Pin, PluginEntry, PluginManifest, SecretEntry, Settings, WEBHOOK, Workspace};
use serde_json::Value;

use super::describe::{claims, describe_plugin_tool, show_setting};
use super::offer::Offer;
use crate::plugins::{Artifact, Scratch, words};

/// What the workspace has under a plugin's name. It may be nothing.
pub struct Installed {
    name: Name,
    pub entry: PluginEntry,
    /// `None` if it is missing or can't be read.
    pub manifest: Option<PluginManifest>,
    pub pin: Option<Pin>,
    /// Its path, or the source that it is pinned from.
    pub place: Option<String>,
}

impl Installed {
    pub fn find(backend: &Backend, config: &Config, name: &Name) -> Self {
        let entry = config.manifest.plugin(name);
        let pin = config.lock.plugins.get(name).filter(|_| entry.path.is_none()).cloned();
        let is_listed = config.manifest.plugins.contains_key(name);
        let linked = entry.path.as_ref().map(|path| path.display().to_string());
        Self {
            name: name.clone(),
            manifest: Package::find(backend, config, name).ok().filter(|_| is_listed).map(|package| package.manifest),
            place: linked.or(pin.as_ref().filter(|_| is_listed).map(|pin| pin.source.clone())),
            pin,
            entry,
        }
    }

    /// The settings that it runs with.
    pub fn settings(&self) -> Settings {
        let given = &self.entry.settings;
        self.manifest.as_ref().map_or(given.clone(), |manifest| manifest.settings.filled_in(given))
    }

    pub async fn read(&self, workspace: &Workspace) -> anyhow::Result<Artifact> {
        let file = self.entry.path.clone().or(self.pin.as_ref().map(|pin| pin.file(&self.name).into()));
        Artifact::read(&workspace.root().join(file.unwrap_or_default())).await
    }
}

#[derive(Default)]
pub struct Changes {
    /// A phrase for each difference that gives the plugin nothing more.
    pub summary: Vec<String>,
    /// What its tools can do that the old ones can't. The operator must see this, because an allow rule for the whole
    /// plugin covers new tools too.
    pub new_powers: Vec<String>,
    /// The lines that describe each new or changed tool.
    pub tool_text: Vec<String>,
    pub is_downgrade: bool,
    /// Whether a granted host, and so any secret for it, is now another server.
    pub moves_an_address: bool,
    pub loses_part_of_grant: bool,
}

impl Changes {
    /// `signer` is the one that would be pinned.
    pub fn between(old: &Installed, artifact: &Artifact, signer: Option<&String>, offer: &Offer) -> Self {
        let (mut changes, new) = (Self::default(), artifact.manifest());
        let Some(manifest) = &old.manifest else { return changes };
        let facts = |manifest: &PluginManifest, pin: Option<(&String, Option<&String>)>| {
            let pinned = [
                ("sha256", pin.map(|(digest, _)| digest.clone())),
                ("signer", pin.and_then(|(_, signer)| signer.cloned())),
            ];
            claims(manifest).into_iter().chain(pinned)
        };
        let before = facts(manifest, old.pin.as_ref().map(|pin| (&pin.sha256, pin.signer.as_ref())));
        let after = facts(&new, old.pin.as_ref().map(|_| (&artifact.summary.digest, signer)));
        for ((what, before), (_, after)) in before.zip(after).filter(|(before, after)| before != after) {
            let [before, after] = [before, after].map(|value| value.unwrap_or("none".into()));
            changes.summary.push(format!("{what}: {before} → {after}"));
        }
        changes.is_downgrade = new.may_be_older_than(manifest);
        changes.summary.extend(changes.is_downgrade.then(|| "it may be older than the installed one".into()));

        let old_settings = old.settings();
        changes.summary.extend(setting_changes(&old_settings, &offer.all_settings));
        let address =
            |settings: &Settings, key: &str| settings.get(key).map(|it| it.as_str().unwrap_or_default().to_owned());
        let has_moved =
            |key: &str| address(&old_settings, key).is_some_and(|old| address(&offer.all_settings, key) != Some(old));
        changes.moves_an_address = offer.grant.settings_used().any(has_moved);
        let lost = old.entry.grant.clone().unwrap_or_default().without(&offer.grant);
        changes.loses_part_of_grant = lost != Capabilities::default();
        let lost_rights = words::capabilities(&lost, &old_settings);
        changes.summary.extend(lost_rights.iter().map(|right| format!("it loses the right to {right}")));
        // Losing a check lets more requests in, unlike losing any other part of a grant.
        let is_check = |secret: &&SecretEntry| secret.origin == WEBHOOK;
        if offer.grant.secrets.iter().any(|secret| is_check(&secret)) {
            let unchecked = lost.secrets.iter().filter(is_check);
            changes
                .new_powers
                .extend(unchecked.map(|it| format!("take requests without the old check of {}", it.slot)));
        }
        if artifact.summary.manifest.is_some() {
            let mut dropped = manifest.requests.without(&new.requests).without(&lost);
            dropped.secrets.iter_mut().for_each(|secret| secret.env = None);
            let dropped = words::capabilities(&dropped, &old_settings);
            changes.summary.extend(dropped.iter().map(|capability| format!("it no longer asks to {capability}")));
        }
        changes
    }

    pub async fn compare_tools(
        &mut self,
        old: &Installed,
        workspace: &Workspace,
        new: &Scratch,
        observer: &Arc<dyn Observer>,
    ) {
        if old.place.is_none() {
            return;
        }
        let load = async { Scratch::load_artifact(&old.read(workspace).await?, &new.name, observer).await };
        // If the old version can't be read, every tool counts as new.
        let old = if old.manifest.is_some() { load.await.ok() } else { None };
        let (old_tools, new_tools) = (old.as_ref().map(Scratch::tools).unwrap_or_default(), new.tools());
        for gone in old_tools.iter().filter(|old| !new_tools.iter().any(|tool| tool.name == old.name)) {
            self.summary.push(format!("the tool {} is gone", gone.name));
        }
        for tool in &new_tools {
            let Some((old, old_tool)) = old.as_ref().zip(old_tools.iter().find(|old| old.name == tool.name)) else {
                self.new_powers.push(format!("offer the new tool {}", tool.name));
                self.tool_text.extend(describe_plugin_tool(tool, new));
                continue;
            };
            if old_tool != tool {
                self.summary.push(format!("the tool {} is described differently", tool.name));
                self.tool_text.extend(describe_plugin_tool(tool, new));
            }
            if old_tool.annotations.read_only_hint && !tool.annotations.read_only_hint {
                self.new_powers.push(format!("change things with {}, which was read-only", tool.name));
            }
            // Adding or dropping a declaration can turn off a check that the host made.
            let (before, after, name) = (old.declarations(old_tool), new.declarations(tool), &tool.name);
            self.new_powers.extend(after.difference(&before).map(|word| format!("declare `{word}` for {name}")));
            self.new_powers.extend(before.difference(&after).map(|word| format!("stop declaring `{word}` for {name}")));
        }
    }
}

pub fn setting_changes(before: &Settings, after: &Settings) -> Vec<String> {
    let describe = |(key, value): (&String, &Value)| match before.get(key) {
        Some(old) if old == value => None,
        Some(old) => Some(format!("the setting {key}: {} → {}", show_setting(old), show_setting(value))),
        None => Some(format!("the new setting {key}: {}", show_setting(value))),
    };
    after.iter().filter_map(describe).collect()
}
