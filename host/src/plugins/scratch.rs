//! A throwaway workspace with one plugin in it, for trying that plugin in the real sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use agent::plugins::{Package, check_plugin_name};
use agent::{Agent, Backend, Caller, LiveConfig, Observer, Sender};
use anyhow::{Context, Result, anyhow, bail, ensure};
use config::{CLI, ConfigError, MANIFEST, PluginEntry, STORE, Settings, Space};
use gate::{WsPath, fold, rule_text};
use mcp::ToolInfo;
use notes::Freshness;
use serde_json::json;
use tempfile::TempDir;

use super::Artifact;

/// The value of every secret in a scratch workspace. No real secret is ever read.
const SECRET: &str = "dummy-secret";

pub struct Scratch {
    pub live_config: Arc<LiveConfig>,
    pub name: String,
    _folder: TempDir,
}

impl Scratch {
    /// Creates the workspace. The plugin is granted all that it requests, under a gate that allows everything except
    /// the rules in `deny`.
    pub async fn open(
        artifact: &Artifact,
        name: &str,
        settings: &Settings,
        deny: &[String],
        files: &BTreeMap<String, String>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self> {
        check_plugin_name(name, artifact.summary.kind).map_err(|problem| anyhow!("{name}: {problem}"))?;
        let folder = tempfile::tempdir()?;
        let component = format!("{STORE}/{name}.wasm");
        let mut grant = artifact.manifest().requests;
        let variable = format!("TEST_{}", base::random::hex(8));
        grant.secrets.iter_mut().for_each(|secret| secret.env = Some(variable.clone()));
        let plugin = json!({"path": component, "settings": settings, "grant": grant});
        let manifest = json!({"autoCommit": false, "agents": {"test": {}}, "plugins": {name: plugin}});
        let mut allow = Vec::from(rule_text::ALLOW_BUILT_INS.map(String::from));
        allow.push(rule_text::for_plugin(name));
        let own = [
            (MANIFEST, manifest.to_string()),
            (".claude/settings.test.json", json!({"permissions": {"allow": allow, "deny": deny}}).to_string()),
            (".claude/agents/test.md", "You are being tested.".into()),
            (".openstation/profiles/member.md", "Be brief.".into()),
            ("okf/index.md", "# Notes\n".into()),
            (".env", format!("{variable}={SECRET}")),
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
        Self::open(artifact, name, &Settings::new(), &[], &BTreeMap::new(), observer).await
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
        let (setup, prefix) = (self.live_config.setup(), format!("mcp__{}__", self.name));
        let own = setup.tools.names().filter(|name| name.starts_with(&prefix));
        own.filter_map(|name| setup.tools.get(name)).map(|tool| tool.info.clone()).collect()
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

fn write(folder: &TempDir, path: &str, bytes: &[u8]) -> Result<()> {
    let file = folder.path().join(path);
    file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, bytes)).context(path.to_owned())
}
