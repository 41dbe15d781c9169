//! A throwaway workspace with one plugin in it, for trying that plugin in the real sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use agent::plugins::{Package, check_plugin_name};
use agent::{Agent, Backend, Caller, LiveConfig, Observer, Sender};
use anyhow::{Context, Result, anyhow, bail, ensure};
use config::webhook::KeyEncoding;
use config::{CLI, ConfigError, MANIFEST, PluginEntry, PluginKind, STORE, Settings, Space};
use gate::{OKF, WsPath, fold, rule_text};
use mcp::ToolInfo;
use notes::Freshness;
use serde_json::json;
use tempfile::TempDir;

use super::Artifact;

const SECRET: &str = "dummy-secret";
const SECRET_IN_BASE64: &str = "ZHVtbXktc2VjcmV0";

pub struct Scratch {
    pub live_config: Arc<LiveConfig>,
    pub name: String,
    _folder: TempDir,
}

/// What a plugin is tried with.
#[derive(Default)]
pub struct Conditions {
    pub settings: Settings,
    /// The rules to deny. The gate allows everything else.
    pub deny: Vec<String>,
    pub files: BTreeMap<String, String>,
    /// The tools that may send after reading from outside, since nobody is there to approve it.
    pub safe: Vec<String>,
    /// The variable, if any, of each secret that it requests. Without the list, every secret is a dummy.
    pub secret_variables: Option<Vec<Option<String>>>,
}

impl Scratch {
    /// Creates the workspace. The plugin is granted all that it requests.
    pub async fn open(
        artifact: &Artifact,
        name: &str,
        Conditions { settings, deny, files, safe, secret_variables }: &Conditions,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self> {
        check_plugin_name(name, artifact.summary.kind).map_err(|problem| anyhow!("{name}: {problem}"))?;
        let folder = tempfile::tempdir()?;
        let component = format!("{STORE}/{name}.wasm");
        let (mut grant, mut dummies) = (artifact.manifest().requests, String::new());
        for (index, secret) in grant.secrets.iter_mut().enumerate() {
            let dummy = format!("TEST_{}", base::random::hex(8));
            let is_base64 = secret.hmac.as_ref().is_some_and(|hmac| hmac.key == KeyEncoding::Base64);
            dummies += &format!("{dummy}={}\n", if is_base64 { SECRET_IN_BASE64 } else { SECRET });
            secret.env = secret_variables.as_ref().map_or(Some(dummy), |given| given.get(index).cloned().flatten());
        }
        // A component with no manifest can't ask for anything, and these notes are thrown away.
        if artifact.summary.manifest.is_none() && artifact.summary.kind == PluginKind::Tool {
            grant.write.push(format!("{OKF}/**"));
        }
        grant.secrets.retain(|secret| secret.env.is_some());
        let plugin = json!({"path": component, "settings": settings, "grant": grant, "safe": safe});
        let manifest = json!({"autoCommit": false, "agents": {"test": {}}, "plugins": {name: plugin}});
        let mut allow = Vec::from(rule_text::ALLOW_BUILT_INS.map(String::from));
        allow.push(rule_text::for_plugin(name));
        let own = [
            (MANIFEST, manifest.to_string()),
            (".claude/settings.test.json", json!({"permissions": {"allow": allow, "deny": deny}}).to_string()),
            (".claude/agents/test.md", "You are being tested.".into()),
            (".openstation/profiles/member.md", "Be brief.".into()),
            ("okf/index.md", "# Notes\n".into()),
            (".env", dummies),
        ];
        let own = own.iter().map(|(path, text)| (*path, text.as_bytes())).chain([(&*component, &*artifact.wasm)]);
        own.into_iter().try_for_each(|(path, bytes)| write(&folder, path, bytes))?;
        for (path, text) in files {
            // The cases may come from anyone, so they must not write outside the workspace or change its configuration.
            let path = WsPath::parse(path).map_err(|cause| anyhow!("files: {path}: {cause}"))?;
            let is_ours = !path.as_str().starts_with(|c: char| c.is_ascii_alphanumeric())
                && !path.as_str().starts_with(".claude/skills/");
            ensure!(
                !is_ours && !fold(path.as_str()).starts_with("var/"),
                "files: {path} is the host's own; choose another path"
            );
            write(&folder, path.as_str(), text.as_bytes())?;
        }

        let backend = Backend::open(folder.path(), Freshness::Scan)?;
        // Check the package first, because loading would only leave a bad plugin out with a warning. Errors are
        // reworded so that they don't blame a manifest that the author never wrote.
        let problem = |error: ConfigError| {
            let text = error.to_string().replace(&format!("{MANIFEST}: plugins."), "");
            anyhow!(text.replace(&*backend.workspace.root().join(&component).to_string_lossy(), name))
        };
        Package::linked(&backend, name, &backend.workspace.root().join(&component), &PluginEntry::default())
            .map_err(problem)?;
        let live_config = LiveConfig::open(&backend, "member".parse().map_err(anyhow::Error::msg)?, observer)
            .await
            .map_err(problem)?;
        let plugin = live_config.setup().plugins.iter().find(|plugin| plugin.name() == name).cloned();
        let Some(plugin) = plugin else { bail!("{}", live_config.setup().warnings.join("\n")) };
        live_config.check_plugin(&plugin, observer).await?;
        Ok(Self { live_config, name: name.into(), _folder: folder })
    }

    /// Opens a scratch workspace only to check that the plugin loads, and to see which tools it offers.
    pub async fn load_artifact(artifact: &Artifact, name: &str, observer: &Arc<dyn Observer>) -> Result<Self> {
        let conditions = Conditions { settings: artifact.manifest().settings.placeholders(), ..Conditions::default() };
        Self::open(artifact, name, &conditions, observer).await
    }

    pub fn agent(&self) -> Result<Arc<Agent>> {
        let sender = Sender::Operator("author".into());
        self.live_config.agent_for(&Caller {
            by: sender.to_string(),
            sender,
            space: Space::of(CLI),
            space_name: None,
            space_title: None,
            agent: None,
            occasion: agent::Occasion::Command,
        })
    }

    pub fn tools(&self) -> Vec<ToolInfo> {
        let (setup, prefix) = (self.live_config.setup(), rule_text::tool_prefix(&self.name));
        let own = setup.tools.names().filter(|name| name.starts_with(&prefix));
        own.filter_map(|name| setup.tools.get(name)).map(|tool| tool.info.clone()).collect()
    }

    /// The tools, under the names that the plugin gives them.
    pub fn tools_without_prefix(&self) -> Vec<ToolInfo> {
        let prefix = rule_text::tool_prefix(&self.name);
        self.tools().into_iter().map(|tool| ToolInfo { name: tool.name.replacen(&prefix, "", 1), ..tool }).collect()
    }

    /// The words that `plugin.yaml` declares for one of `tools`, in alphabetical order.
    pub fn declarations(&self, tool: &ToolInfo) -> BTreeSet<&'static str> {
        let setup = self.live_config.setup();
        let behaviours = setup.tools.get(&tool.name).into_iter().flat_map(|tool| &tool.behaviours);
        behaviours.map(|behaviour| behaviour.name()).collect()
    }

    /// Returns the warnings about tools that are left out.
    pub fn tool_warnings(&self) -> Vec<String> {
        self.live_config.setup().warnings.iter().filter(|warning| warning.contains("is left out")).cloned().collect()
    }
}

/// A workspace with nothing in it, for running the interpreter where the user has none.
pub fn empty_workspace() -> Result<(TempDir, Arc<Backend>)> {
    let folder = tempfile::tempdir()?;
    write(&folder, MANIFEST, b"{}")?;
    let backend = Backend::open(folder.path(), Freshness::Scan)?;
    Ok((folder, backend))
}

fn write(folder: &TempDir, path: &str, bytes: &[u8]) -> Result<()> {
    let file = folder.path().join(path);
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, bytes)).context(path.to_owned())
}
