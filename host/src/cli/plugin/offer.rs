//! Works out what `plugin add` would grant: the plugin's requests or the operator's flags, added to its current grant.

use anyhow::{Context, Result, anyhow, bail, ensure};
use config::{
    Capabilities, Config, ConfigError, DeclaredSettings, PluginEntry, PluginKind, SecretEntry, Settings, Slot, WEBHOOK,
};
use indexmap::IndexSet;

use super::secret_flags;
use crate::plugins::Artifact;

#[derive(clap::Args, Default)]
pub struct Flags {
    /// Set one of the plugin's settings. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
    /// Put a setting back to its default. Can be repeated
    #[arg(long, value_name = "KEY")]
    pub unset: Vec<String>,
    /// Let the plugin read these paths. Only for a .wasm file that has no plugin.yaml built in
    #[arg(long, value_name = "PATTERN")]
    pub read: Vec<String>,
    /// Let the plugin write these paths under okf/. Only for a .wasm file that has no plugin.yaml built in
    #[arg(long, value_name = "PATTERN")]
    pub write: Vec<String>,
    /// Let the plugin connect to this host. Only for a .wasm file that has no plugin.yaml built in, and not for a command
    #[arg(long = "host", value_name = "HOST")]
    pub hosts: Vec<String>,
    /// The environment variable that holds a secret for the plugin, as VARIABLE[,HOST]. A .wasm file that has no
    /// plugin.yaml built in also takes VARIABLE,HOST,SLOT, where SLOT says how to send the secret, such as bearer or
    /// header:NAME. With --mcp, it is the server's token, as VARIABLE[,SLOT]
    #[arg(long = "secret", value_name = "VARIABLE")]
    pub secrets: Vec<String>,
}

pub struct Offer {
    /// The settings to write in the workspace's manifest.
    pub settings: Settings,
    /// `settings`, plus the plugin's defaults for the rest.
    pub all_settings: Settings,
    pub grant: Capabilities,
    /// The part of `grant` that the operator hasn't seen before.
    pub more: Capabilities,
}

impl Offer {
    /// `old_requests` is what the installed version asked for. Anything in it that the operator has since removed from
    /// the grant is not granted again.
    pub fn new(
        name: &str,
        artifact: &Artifact,
        flags: &Flags,
        old: PluginEntry,
        old_requests: &Capabilities,
        config: &Config,
    ) -> Result<Self> {
        let manifest = artifact.summary.manifest.as_ref();
        let mut settings = old.settings;
        let declared = manifest.map(|manifest| &manifest.settings);
        settings.retain(|key, _| declared.is_none_or(|declared| declared.contains(key)));
        flags.change_settings(name, declared, &mut settings)?;
        let all_settings = declared.map_or(settings.clone(), |declared| declared.filled_in(&settings));

        let mut grant = old.grant.unwrap_or_default();
        let held_secrets = grant.secrets.clone();
        grant.remove_unresolved_addresses(&all_settings);
        let more = match manifest {
            Some(manifest) => {
                let is_widened = [&flags.read, &flags.write, &flags.hosts].iter().any(|flag| !flag.is_empty());
                ensure!(
                    !is_widened,
                    "--read, --write and --host are for a bare .wasm, and {name} says what it needs; to narrow that, edit its `grant` afterwards"
                );
                let variables =
                    secret_flags::assign(&flags.secrets, &manifest.requests.secrets, &held_secrets, &all_settings)?;
                grant.secrets.retain(|held| manifest.requests.secrets.iter().any(|asked| asked.has_same_place(held)));
                let (mut wanted, mut unused) = (manifest.requests.clone(), unused_variables(name, config));
                let mut chosen = Capabilities::default();
                for (secret, variable) in wanted.secrets.iter_mut().zip(variables) {
                    // The plugin never chooses the variable, because it could name any of the operator's keys.
                    secret.env = variable.clone().or_else(|| unused.next());
                    chosen.secrets.extend(variable.map(|_| secret.clone()));
                }
                let mut more = wanted.without(old_requests).without(&grant).without(&chosen);
                more.secrets.extend(chosen.secrets.into_iter().filter(|secret| !grant.secrets.contains(secret)));
                more
            }
            None => {
                let wanted = flags.capabilities_without_manifest(artifact.summary.kind)?;
                let secrets = wanted.secrets.iter().filter(|secret| !grant.secrets.contains(secret)).cloned().collect();
                Capabilities { secrets, ..wanted.without(&grant) }
            }
        };
        let is_variable = |text: &String| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        // The error doesn't repeat the value, which is probably the secret itself.
        ensure!(
            more.secrets.iter().flat_map(|it| &it.env).all(is_variable),
            "--secret takes a variable's name, such as TRACKER_TOKEN"
        );
        grant = grant.without(&more);
        grant.add(more.clone());

        // Save the settings that hold granted addresses. Otherwise a later version could redirect a granted host, and
        // its secret, by changing a default.
        let addresses = grant.settings_used().filter_map(|key| all_settings.get_key_value(key));
        settings
            .extend(addresses.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())));
        Ok(Self { settings, all_settings, grant, more })
    }
}

impl Flags {
    pub fn grants_anything(&self) -> bool {
        [&self.read, &self.write, &self.hosts, &self.secrets].iter().any(|flag| !flag.is_empty())
    }

    /// Applies `--unset` and `--set`, and checks the result. A component that declares nothing takes any text.
    pub fn change_settings(
        &self,
        name: &str,
        declared: Option<&DeclaredSettings>,
        settings: &mut Settings,
    ) -> Result<()> {
        let find = |flag: &str, key: &str| {
            declared.map(|it| it.get(key)).transpose().map_err(|problem| anyhow!("{flag}: {name}: {problem}"))
        };
        for key in &self.unset {
            find("--unset", key)?;
            settings.shift_remove(key);
        }
        for assignment in &self.settings {
            let (key, text) = assignment.split_once('=').context("--set takes KEY=VALUE")?;
            settings.insert(key.into(), find("--set", key)?.map_or(text.into(), |setting| setting.parse(text)));
        }
        let checked = declared.map_or(Ok(()), |declared| declared.check(settings));
        Ok(checked.map_err(|problem| {
            ConfigError::in_file(name, format!("{problem}; pass --set with another value, or --unset"))
        })?)
    }

    /// Returns what the flags grant to a component that has no manifest.
    fn capabilities_without_manifest(&self, kind: PluginKind) -> Result<Capabilities> {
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
            Ok(SecretEntry { env, origin, path: None, slot, method: None, hmac: None })
        };
        let secrets: Vec<_> = self.secrets.iter().map(secret).collect::<Result<_>>()?;
        let hosts: IndexSet<_> =
            self.hosts.iter().chain(secrets.iter().map(|it| &it.origin).filter(|it| *it != WEBHOOK)).cloned().collect();
        Ok(Capabilities {
            read: self.read.clone(),
            write: self.write.clone(),
            uses: Vec::new(),
            hosts: hosts.into_iter().collect(),
            secrets,
        })
    }
}

/// Returns variable names that no grant uses, so that an existing token is never sent to a new server. For an upgrade
/// the variables must also be unset, because a value may be left over from an earlier version's server.
fn unused_variables(name: &str, config: &Config) -> impl Iterator<Item = String> {
    let stem = format!("PLUGIN_{}_SECRET", name.to_uppercase().replace('-', "_"));
    let grants = config.manifest.plugins.values().flat_map(|entry| &entry.grant);
    let taken: Vec<_> = grants.flat_map(|grant| &grant.secrets).flat_map(|secret| &secret.env).collect();
    let variables = [stem.clone()].into_iter().chain((2..).map(move |number| format!("{stem}_{number}")));
    let is_upgrade = config.manifest.plugins.contains_key(name);
    let is_left_over = move |variable: &str| is_upgrade && config.env.get(variable).is_some();
    variables.filter(move |variable| !taken.contains(&variable) && !is_left_over(variable))
}
