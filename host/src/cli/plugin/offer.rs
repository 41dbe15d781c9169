//! What `add` would grant: the plugin's requests or the operator's flags, on top of what it holds already.

use anyhow::{Context, Result, bail, ensure};
use base::suggest::did_you_mean;
use config::{Capabilities, Config, PluginEntry, PluginKind, SecretEntry, Settings, Slot};
use indexmap::IndexSet;
use serde_json::Value;

use super::secret_flags;
use crate::plugins::Artifact;

#[derive(clap::Args)]
pub struct Flags {
    /// Give one of its settings a value
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// Let a bare .wasm read these paths
    #[arg(long, value_name = "PATTERN")]
    read: Vec<String>,
    /// Let a bare .wasm write these paths, under okf/
    #[arg(long, value_name = "PATTERN")]
    write: Vec<String>,
    /// Let a bare .wasm reach this host
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<String>,
    /// The variable for a secret that it asks for, as VARIABLE[,HOST]. For a bare .wasm: VARIABLE[,HOST[,SLOT]]
    #[arg(long = "secret", value_name = "VARIABLE")]
    secrets: Vec<String>,
}

pub struct Offer {
    /// Those to write in the manifest.
    pub settings: Settings,
    /// With the plugin's defaults.
    pub all_settings: Settings,
    pub grant: Capabilities,
    /// The part that the operator hasn't seen before.
    pub more: Capabilities,
}

impl Offer {
    /// `declined` is what an earlier version asked for. What of it the operator has since taken away stays away.
    pub fn new(
        name: &str,
        artifact: &Artifact,
        flags: &Flags,
        old: PluginEntry,
        declined: &Capabilities,
        config: &Config,
    ) -> Result<Self> {
        let (own, mut settings) = (artifact.summary.manifest.as_ref(), old.settings);
        for assignment in &flags.settings {
            let (key, text) = assignment.split_once('=').context("--set takes KEY=VALUE")?;
            let default = own.map(|own| {
                let advice = did_you_mean(key, own.settings.keys().map(String::as_str));
                own.settings.get(key).with_context(|| format!("--set: {name} has no setting `{key}`{advice}"))
            });
            let is_text = default.transpose()?.is_none_or(Value::is_string);
            settings.insert(key.into(), serde_json::from_str(text).ok().filter(|_| !is_text).unwrap_or(text.into()));
        }
        let mut all_settings = own.map(|own| own.settings.clone()).unwrap_or_default();
        settings.retain(|key, _| own.is_none() || all_settings.contains_key(key));
        all_settings.extend(settings.clone());

        let mut grant = old.grant.unwrap_or_default();
        let held_secrets = grant.secrets.clone();
        grant.drop_those_without_a_setting(&all_settings);
        let more = match own {
            Some(own) => {
                let is_widened = [&flags.read, &flags.write, &flags.hosts].iter().any(|flag| !flag.is_empty());
                ensure!(
                    !is_widened,
                    "--read, --write and --host are for a bare .wasm, and {name} says what it needs; to narrow that, edit its `grant` afterwards"
                );
                let variables =
                    secret_flags::assign(&flags.secrets, &own.requests.secrets, &held_secrets, &all_settings)?;
                grant.secrets.retain(|held| own.requests.secrets.iter().any(|asked| asked.has_same_place(held)));
                let (mut wanted, mut spare) = (own.requests.clone(), spare_variables(name, config));
                let mut chosen = Capabilities::default();
                for (secret, variable) in wanted.secrets.iter_mut().zip(variables) {
                    // Never the plugin's own choice, which could be any of the operator's keys.
                    secret.env = variable.clone().or_else(|| spare.next());
                    chosen.secrets.extend(variable.map(|_| secret.clone()));
                }
                let mut more = wanted.without(declined).without(&grant).without(&chosen);
                more.secrets.extend(chosen.secrets.into_iter().filter(|secret| !grant.secrets.contains(secret)));
                more
            }
            None => {
                let wanted = flags.for_bare(artifact.summary.kind)?;
                let secrets = wanted.secrets.iter().filter(|secret| !grant.secrets.contains(secret)).cloned().collect();
                Capabilities { secrets, ..wanted.without(&grant) }
            }
        };
        let is_variable = |text: &String| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        // Not quoted, as it is probably the secret itself.
        ensure!(
            more.secrets.iter().flat_map(|it| &it.env).all(is_variable),
            "--secret takes a variable's name, such as TRACKER_TOKEN"
        );
        grant = grant.without(&more);
        grant.add(more.clone());

        // Or a later version could move a granted host, and its secret, by changing a default.
        let addresses = grant.settings_used().filter_map(|key| all_settings.get_key_value(key));
        settings.extend(addresses.map(|(key, value)| (key.clone(), value.clone())));
        Ok(Self { settings, all_settings, grant, more })
    }
}

impl Flags {
    fn for_bare(&self, kind: PluginKind) -> Result<Capabilities> {
        let has_files = matches!(kind, PluginKind::Tool | PluginKind::Command);
        ensure!(
            has_files || self.read.len() + self.write.len() == 0,
            "no {kind} gets files, so leave out --read and --write"
        );
        ensure!(
            kind != PluginKind::Command || self.hosts.len() + self.secrets.len() == 0,
            "no command gets the network, so leave out --host and --secret"
        );
        let secret = |text: &String| {
            let mut parts = text.splitn(3, ',').map(String::from);
            let (env, origin) = match (parts.next(), parts.next(), &self.hosts[..]) {
                (env, Some(origin), _) => (env, origin),
                (env, None, [only]) => (env, only.clone()),
                _ => bail!("--secret needs exactly one --host, or the form VARIABLE,HOST"),
            };
            let slot = parts.next().map_or(Ok(Slot::Bearer), Slot::try_from).map_err(anyhow::Error::msg)?;
            Ok(SecretEntry { env, origin, path: None, slot })
        };
        let secrets: Vec<_> = self.secrets.iter().map(secret).collect::<Result<_>>()?;
        let hosts: IndexSet<_> =
            self.hosts.iter().chain(secrets.iter().map(|secret| &secret.origin)).cloned().collect();
        Ok(Capabilities {
            read: self.read.clone(),
            write: self.write.clone(),
            uses: Vec::new(),
            hosts: hosts.into_iter().collect(),
            secrets,
        })
    }
}

/// Those that no grant has, so that no token in use is sent somewhere new. For an upgrade they must be unset too, since
/// one that is set may be left from an earlier version's origin.
fn spare_variables(name: &str, config: &Config) -> impl Iterator<Item = String> {
    let stem = format!("PLUGIN_{}_SECRET", name.to_uppercase().replace('-', "_"));
    let grants = config.manifest.plugins.values().flat_map(|entry| &entry.grant);
    let taken: Vec<_> = grants.flat_map(|grant| &grant.secrets).flat_map(|secret| &secret.env).collect();
    let variables = [stem.clone()].into_iter().chain((2..).map(move |number| format!("{stem}_{number}")));
    let is_upgrade = config.manifest.plugins.contains_key(name);
    let is_left_over = move |variable: &str| is_upgrade && config.env.get(variable).is_some();
    variables.filter(move |variable| !taken.contains(&variable) && !is_left_over(variable))
}
