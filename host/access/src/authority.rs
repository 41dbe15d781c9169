//! A plugin's authority: what its `plugin.yaml` requests, cut down to what the workspace grants.

use config::{
    Capabilities, ClaudeInstall, Environment, Interface, Origin, Secret, SecretEntry, Settings, WEBHOOK, address,
};
use gate::{Access, Kind, PathGrant, WsPath, fold};
use url::Url;

/// This folder holds every plugin's settings, so a pattern covers it only if the pattern starts with the folder's name.
/// `**` doesn't cover it.
const CONFIG_FOLDER: &str = ".openstation";

/// What one side, the plugin or the workspace, agrees to.
struct Side {
    read: PathGrant,
    write: PathGrant,
    read_config: PathGrant,
    hosts: Vec<Origin>,
    reads_everything: bool,
    writes_everything: bool,
}

impl Side {
    fn new(capabilities: &Capabilities, settings: &Settings) -> Result<Self, String> {
        let Capabilities { read, write, hosts, .. } = capabilities;
        Ok(Self {
            read_config: PathGrant::new(&Vec::from_iter(
                read.iter().filter(|it| it.starts_with(CONFIG_FOLDER)).cloned(),
            ))?,
            reads_everything: read.iter().any(|pattern| pattern == "**"),
            writes_everything: write.iter().any(|pattern| pattern == "**" || pattern == "okf/**"),
            read: PathGrant::new(read)?,
            write: PathGrant::new(write)?,
            hosts: hosts.iter().filter_map(|host| origin(host, settings).transpose()).collect::<Result<_, _>>()?,
        })
    }
}

pub struct Authority {
    /// What the plugin requests, then what the workspace grants. An action needs both.
    sides: [Side; 2],
    uses: Vec<Interface>,
    pub secrets: Vec<Secret>,
    /// Present if the plugin holds `claude-code`.
    pub claude: Option<ClaudeInstall>,
}

impl Authority {
    pub fn new(
        requested: &Capabilities,
        granted: &Capabilities,
        settings: &Settings,
        env: &Environment,
    ) -> Result<Self, String> {
        let side = |capabilities| Side::new(capabilities, settings);
        let mut secrets = Vec::new();
        for entry in &granted.secrets {
            let webhook = entry.webhook_check()?;
            let target_of =
                |secret: &SecretEntry| if webhook.is_some() { Ok(None) } else { origin(&secret.origin, settings) };
            let target = target_of(entry)?;
            let variable = entry.env.clone().ok_or("a granted secret needs `env`, the variable that holds it")?;
            if target.as_ref().is_some_and(|target| !target.is_one_server()) {
                return Err(format!("the secret {variable} needs one exact origin, not {}", entry.origin));
            }
            let is_same = |asked: &SecretEntry| asked.has_same_use(entry) && target_of(asked).as_ref() == Ok(&target);
            // A check narrows a webhook, so one that the plugin stops asking for still holds beside those that it keeps.
            let is_beside_a_kept_check = |asked: &SecretEntry| {
                let method = |entry: &SecretEntry| entry.method.unwrap_or_default();
                asked.origin == WEBHOOK
                    && method(asked) == method(entry)
                    && granted.secrets.iter().any(|it| it.has_same_place(asked))
            };
            if requested
                .secrets
                .iter()
                .any(|asked| is_same(asked) || (webhook.is_some() && is_beside_a_kept_check(asked)))
            {
                let url = Origin::url(&address(&entry.origin, settings)?);
                secrets.push(Secret {
                    value: env.get(&variable).map(str::to_owned),
                    base_path: url.map(|url| url.path().trim_end_matches('/').into()).unwrap_or_default(),
                    origin: target,
                    webhook,
                    path: entry.path.clone(),
                    slot: entry.slot.clone(),
                    variable,
                });
            }
        }
        let uses: Vec<_> =
            requested.uses.iter().copied().filter(|interface| granted.uses.contains(interface)).collect();
        let claude = uses.contains(&Interface::ClaudeCode).then(|| ClaudeInstall::find(env));
        Ok(Self { sides: [side(requested)?, side(granted)?], uses, secrets, claude })
    }

    pub fn none() -> anyhow::Result<Self> {
        let none = Capabilities::default();
        Self::new(&none, &none, &Settings::new(), &Environment::default()).map_err(anyhow::Error::msg)
    }

    /// An authority to read any file and do nothing else. The gate still applies.
    pub fn read_only() -> anyhow::Result<Self> {
        let all = Capabilities { read: vec!["**".into(), CONFIG_FOLDER.into()], ..Capabilities::default() };
        Self::new(&all, &all, &Settings::new(), &Environment::default()).map_err(anyhow::Error::msg)
    }

    /// Whether both sides cover the path. A write grant includes reading.
    pub fn covers_path(&self, access: Access, path: &WsPath, kind: Kind) -> bool {
        let top = path.as_str().split('/').next().unwrap_or_default();
        if !top.starts_with(|c: char| c.is_ascii_alphanumeric()) && fold(top) == CONFIG_FOLDER {
            return self.sides.iter().all(|side| side.read_config.covers(path, kind));
        }
        let covers =
            |side: &Side| (access != Access::Write && side.read.covers(path, kind)) || side.write.covers(path, kind);
        self.sides.iter().all(covers)
    }

    /// Whether it reads the whole workspace and, for a write, also writes all of `okf/`.
    pub fn covers_everything(&self, access: Access) -> bool {
        self.sides.iter().all(|side| side.reads_everything && (access != Access::Write || side.writes_everything))
    }

    /// The secrets that requests to its webhook are checked against. With none, it has no webhook.
    pub fn webhook_secrets(&self) -> impl Iterator<Item = &Secret> {
        self.secrets.iter().filter(|secret| secret.webhook.is_some())
    }

    pub fn may_use(&self, interface: Interface) -> bool {
        self.uses.contains(&interface)
    }

    pub fn holds_any_host(&self) -> bool {
        self.sides.iter().all(|side| !side.hosts.is_empty())
    }

    /// The servers that it may send to, as the grant names them.
    pub fn granted_hosts(&self) -> &[Origin] {
        if self.holds_any_host() { &self.sides[1].hosts } else { &[] }
    }

    pub fn covers_url(&self, url: &Url) -> bool {
        self.sides.iter().all(|side| side.hosts.iter().any(|host| host.covers(url)))
    }

    /// Whether the grant names this host without a wildcard. If so, the operator chose it, and it may be a private
    /// address.
    pub fn names_host_exactly(&self, url: &Url) -> bool {
        let [_, granted] = &self.sides;
        granted.hosts.iter().any(|host| !host.is_wildcard() && host.covers(url))
    }
}

/// Resolves and parses an address. Returns `None` if it comes from a setting that is blank.
fn origin(text: &str, settings: &Settings) -> Result<Option<Origin>, String> {
    let address = address(text, settings)?;
    if address.is_empty() {
        return Ok(None);
    }
    Origin::parse(&address).map(Some).map_err(|cause| format!("`{text}`: {cause}"))
}
