//! What `plugin add`, `update` and `configure` share: comparing a plugin with the installed one, asking, and writing
//! the configuration.

use std::path::PathBuf;
use std::sync::Arc;

use agent::{Backend, Observer};
use anyhow::{Result, bail, ensure};
use config::{
    Capabilities, Config, ConfigEdit, ConfigError, Interface, LOCK, Name, Pin, PluginEntry, PluginKind, PluginManifest,
    Settings,
};
use serde_json::Value;

use super::changes::{Changes, Installed};
use super::describe::{describe_plugin, describe_settings, section};
use super::installed::{prune, store};
use super::offer::{Flags, Offer};
use super::safe::SafeFlags;
use super::server::Consent;
use super::{entry, wiring};
use crate::cli::approval::confirm;
use crate::cli::terminal;
use crate::cli::terminal::Screen;
use crate::plugins::signature::{ExpectedSigner, signer_to_pin};
use crate::plugins::{Artifact, Scratch, Source, words};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// With a name from the operator, it may take over a plugin from another source.
    Add {
        is_named: bool,
    },
    Update {
        is_dry_run: bool,
    },
    Configure,
}

impl Purpose {
    fn verb(self) -> &'static str {
        match self {
            Self::Add { .. } => "Add",
            Self::Update { .. } => "Update",
            Self::Configure => "Change",
        }
    }

    fn nothing_done(self) -> &'static str {
        match self {
            Self::Add { .. } => "nothing was added",
            Self::Update { .. } => "it wasn't updated",
            Self::Configure => "nothing was changed",
        }
    }
}

pub struct Installation<'a> {
    pub name: Name,
    pub purpose: Purpose,
    pub artifact: Artifact,
    /// `None` if it is the installed plugin itself.
    pub source: Option<Source>,
    pub is_link: bool,
    pub signer: Option<ExpectedSigner>,
    pub agent: Option<Name>,
    pub flags: &'a Flags,
    pub safe: &'a SafeFlags,
    pub consent: Consent,
}

impl Installation<'_> {
    pub async fn run(self, backend: &Backend) -> Result<()> {
        let (workspace, name, kind) = (&*backend.workspace, &self.name, self.artifact.summary.kind);
        let observer: Arc<dyn Observer> = Arc::new(Screen::default());
        let config_edit = ConfigEdit::begin(workspace)?;
        let config = Config::load(workspace)?;
        let old = Installed::find(backend, &config, name);
        let is_same_place = self.check_name(backend, &config, &old)?;
        let signer = self.signer_to_pin(&old)?;

        let scratch = Scratch::load_artifact(&self.artifact, name, &observer).await?;
        ensure!(
            kind != PluginKind::Tool || !scratch.tools().is_empty(),
            "{name} has no tool that can be used{}",
            words::why_no_tools(&self.artifact, &scratch)
        );
        let offer = self.offer(&old, &config)?;
        let mut changes = Changes::between(&old, &self.artifact, signer.as_ref(), &offer);
        if self.source.is_some() {
            changes.compare_tools(&old, workspace, &scratch, &observer).await;
        }
        // A tool was marked safe for the servers that it could reach then.
        let reaches_more = !offer.more.hosts.is_empty() || offer.more.uses.contains(&Interface::Web);
        let safe = self.safe.apply(old.entry.safe.iter().filter(|_| !reaches_more), &scratch.tools_without_prefix())?;
        self.show(&scratch, &offer, &changes, &old, &safe);
        if self.purpose == (Purpose::Update { is_dry_run: true }) {
            return Ok(());
        }
        let advice = |key: &str| format!("pass --set {key}=…");
        // An executor's settings may come from the agent that uses it.
        if kind != PluginKind::Executor {
            let checked = self.artifact.manifest().settings.check_required(&offer.settings, advice);
            checked.map_err(|problem| ConfigError::new(problem).with_heading(self.purpose.nothing_done()))?;
        }

        self.ask(&old, &offer, &changes, is_same_place)?;

        let place = self.source.as_ref().map(|source| source.relative_to(workspace.root())).or(old.place.clone());
        let pin = Pin { source: place.unwrap_or_default(), sha256: self.artifact.summary.digest.clone(), signer };
        let path = self.is_link.then(|| PathBuf::from(&pin.source));
        let entry = PluginEntry { path, settings: offer.settings, grant: Some(offer.grant), safe, mcp: None };
        self.write(backend, config_edit, &config, entry, pin)
    }

    /// Checks that the plugin may have its name. Returns whether it comes from where the installed one did.
    fn check_name(&self, backend: &Backend, config: &Config, old: &Installed) -> Result<bool> {
        let name = &self.name;
        let case_clash = config.manifest.plugins.keys().any(|other| other.eq_ignore_ascii_case(name) && other != name);
        ensure!(!case_clash, "{name} differs from an installed plugin's name only in case; pass another --name");
        ensure!(old.entry.mcp.is_none(), "an MCP server is called {name}; pass another --name, or remove it first");
        let (Some(place), Some(source)) = (&old.place, &self.source) else { return Ok(self.source.is_none()) };
        if Source::parse(place, backend.workspace.root()).is_ok_and(|it| it.is_same_place(source)) {
            return Ok(true);
        }
        let has_secrets = old.entry.grant.iter().any(|grant| !grant.secrets.is_empty());
        let has_nothing =
            !has_secrets && old.entry.settings.is_empty() && !backend.state.plugin_states().exists_for(name)?;
        ensure!(
            has_nothing || self.purpose == (Purpose::Add { is_named: true }),
            "{name} is installed from {place}, and this one would get its secrets, settings and stored state; if that is \
             what you mean, pass --name {name}, or else another name"
        );
        Ok(false)
    }

    fn signer_to_pin(&self, old: &Installed) -> Result<Option<String>> {
        let pinned = old.pin.as_ref().and_then(|pin| pin.signer.as_ref());
        if self.purpose == Purpose::Configure {
            return Ok(pinned.cloned());
        }
        let wants_signer = self.signer.as_ref().map_or(pinned.is_some(), |it| matches!(it, ExpectedSigner::OneOf(_)));
        ensure!(
            !(self.is_link && wants_signer),
            "nothing was changed, as a linked plugin's signature isn't checked; leave out --link, or pass --signer none"
        );
        signer_to_pin(&self.name, self.artifact.signer.as_ref(), pinned, self.signer.as_ref())
    }

    fn offer(&self, old: &Installed, config: &Config) -> Result<Offer> {
        // If a granted address came from a setting's default, keep the old default, so that an upgrade can't change it.
        let mut held = old.entry.clone();
        let (in_force, new_defaults) = (old.settings(), self.artifact.manifest().settings.filled_in(&Settings::new()));
        for key in old.entry.grant.iter().flat_map(Capabilities::settings_used) {
            match in_force.get(key) {
                // Null would mean the new default, and blank means no address.
                Some(Value::Null) if new_defaults.get(key).is_some_and(|default| !default.is_null()) => {
                    held.settings.insert(key.into(), "".into());
                }
                Some(value) => _ = held.settings.entry(key).or_insert(value.clone()),
                None => {}
            }
        }
        // Only a pinned plugin's requests count as already seen. A linked plugin's may have grown since it was added,
        // but it is for `add` to grant that.
        let is_seen = |manifest: &&PluginManifest| {
            manifest.kind == self.artifact.summary.kind && (old.pin.is_some() || self.purpose == Purpose::Configure)
        };
        let old_requests = old.manifest.as_ref().filter(is_seen).map(|it| it.requests.clone()).unwrap_or_default();
        let offer = Offer::new(&self.name, &self.artifact, self.flags, held, &old_requests, config)?;
        for (key, value) in old.entry.settings.iter().filter(|(key, _)| !offer.all_settings.contains_key(*key)) {
            terminal::warn(format!("this version has no setting {key}, so its value, {value}, will be dropped"));
        }
        Ok(offer)
    }

    fn show(&self, scratch: &Scratch, offer: &Offer, changes: &Changes, old: &Installed, safe: &[String]) {
        let in_words = |capabilities: &Capabilities| words::capabilities(capabilities, &offer.all_settings);
        let (mut lines, is_add) = (Vec::new(), matches!(self.purpose, Purpose::Add { .. }));
        if is_add {
            lines.extend(describe_plugin(&self.artifact, scratch));
            lines.extend(describe_settings(&self.artifact.manifest(), &offer.all_settings));
            let replaces =
                |place| format!("It replaces the one from {place}, and takes over its settings and stored state.");
            lines.extend(old.place.as_ref().map(replaces));
            lines.extend(
                self.is_link.then(|| "Its bytes won't be pinned: whoever can change them gets this grant.".into()),
            );
        }
        lines.extend(section(&format!("What changes in {}", self.name), changes.summary.clone()));
        if !is_add && !changes.tool_text.is_empty() {
            lines.push("What a model will read about its new and changed tools:".into());
            lines.extend(changes.tool_text.clone());
        }
        if is_add || changes.moves_an_address {
            let heading =
                if changes.moves_an_address { "With its new settings, it may" } else { "It keeps the right to" };
            lines.extend(section(heading, in_words(&offer.grant.without(&offer.more))));
        }
        let heading = if old.place.is_some() { "It will also be able to" } else { "It will be able to" };
        lines.extend(section(heading, [in_words(&offer.more), changes.new_powers.clone()].concat()));
        if is_add && offer.grant == Capabilities::default() {
            lines.push(words::no_access(&self.artifact));
        }
        if self.artifact.summary.kind == PluginKind::Tool
            && !offer.grant.hosts.is_empty()
            && (is_add || safe != old.entry.safe)
        {
            lines.extend(SafeFlags::describe(safe));
        }
        lines.iter().for_each(terminal::highlight);
    }

    fn ask(&self, old: &Installed, offer: &Offer, changes: &Changes, is_same_place: bool) -> Result<()> {
        let (name, nothing_done) = (&self.name, self.purpose.nothing_done());
        let is_like_the_old = old.manifest.as_ref().is_some_and(|it| it.kind == self.artifact.summary.kind)
            && (old.entry.path.is_some() || !self.is_link);
        let wants_more = !is_like_the_old || offer.more != Capabilities::default() || !changes.new_powers.is_empty();
        let is_unusual = match self.purpose {
            Purpose::Configure => changes.moves_an_address || changes.loses_part_of_grant,
            _ => !is_same_place || !self.flags.settings.is_empty() || changes.is_downgrade || changes.moves_an_address,
        };
        match self.consent {
            Consent::GivenUnlessMore if wants_more => {
                bail!("{nothing_done}, as {name} wants more than it has; read the above, and agree with --yes")
            }
            Consent::Ask if wants_more || is_unusual => {
                confirm(&format!("{} {name}?", self.purpose.verb()), nothing_done)
            }
            _ => Ok(()),
        }
    }

    fn write(
        &self,
        backend: &Backend,
        mut edit: ConfigEdit<'_>,
        config: &Config,
        entry: PluginEntry,
        pin: Pin,
    ) -> Result<()> {
        let (workspace, name) = (&*backend.workspace, &self.name);
        let mut lock = config.lock.clone();
        if self.is_link {
            lock.plugins.remove(name);
        } else {
            store(workspace, name, &pin, &self.artifact)?;
            lock.plugins.insert(name.clone(), pin);
        }
        if lock.plugins != config.lock.plugins {
            edit.write(LOCK, &lock.text())?;
        }
        let is_listed = config.manifest.plugins.contains_key(name);
        entry::write(&mut edit, config, name, &entry)?;
        if let Some(agent) = &self.agent {
            wiring::connect(workspace, &mut edit, agent, name, self.artifact.summary.kind)?;
        }

        let (after, plugin) = entry::load_edited(backend, name, self.purpose.nothing_done())?;
        if !is_listed {
            backend.state.plugin_states().forget(name)?;
        }
        terminal::print_changes(edit.commit())?;
        prune(workspace, &[&config.lock, &after.lock]);

        let unset = plugin.authority.secrets.iter().filter_map(|secret| secret.value().err());
        let advice = |key: &str| format!("give it with `plugin configure {name} --set {key}=…`");
        let missing = plugin.manifest.settings.check_required(&plugin.settings, advice).err();
        let blank =
            plugin.manifest.settings.iter().filter(|(key, it)| it.value_type.is_none() && plugin.settings[*key] == "");
        let blank = blank.map(|(key, _)| format!("its setting {key} is blank; {}", advice(key)));
        unset.chain(missing).chain(blank).for_each(terminal::warn);
        if self.agent.is_none() && !is_listed {
            terminal::inform(format!("To give it to an agent, run `plugin configure {name} --agent NAME`."));
        }
        Ok(())
    }
}
