//! Every tool that the workspace's plugins provide, under the names that agents use.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::{Observer, Onlooker, Station};
use crate::gate::Gate;
use crate::mcp::ToolInfo;
use crate::sandbox::{Call, Package, Plugin, builtin_names};
use crate::workspace::{Ceiling, ConfigError, Environment, Manifest, PluginKind};

/// The strictest limit among model APIs.
const MAX_NAME_CHARS: usize = 64;

pub struct Tool {
    /// Under the name that agents use.
    pub info: ToolInfo,
    pub name_in_plugin: String,
    pub plugin: Arc<Plugin>,
}

pub struct Toolbox(IndexMap<String, Tool>);

impl Toolbox {
    /// A third party's plugin that won't load is a warning, and the others keep working.
    pub async fn load(
        station: &Station,
        manifest: &Manifest,
        env: &Environment,
        observer: &Arc<dyn Observer>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, ConfigError> {
        let mut tools = IndexMap::new();
        let mut names: IndexSet<&str> = builtin_names().collect();
        names.extend(manifest.plugins.keys().map(|name| &**name));
        for name in names {
            let entry = manifest.plugin(name);
            let package = match Package::find(&station.workspace, name, &entry) {
                Err(problem) if entry.path.is_some() => {
                    warnings.push(format!("the plugin {name} is left out: {problem}"));
                    continue;
                }
                package => package?,
            };
            // Executors are installed too, so that a mistake shows before the day that one is chosen.
            let kind = package.manifest.kind;
            let plugin = Arc::new(package.install(&entry, None, env)?);
            if kind != PluginKind::Tool {
                continue;
            }
            let call = Call::new(plugin.clone(), name, "", manifest.limits, Arc::new(Onlooker(observer.clone())));
            let listed = station.sandbox.list_tools(&call).await.unwrap_or_else(|problem| {
                warnings.push(format!("the plugin {name} is left out: {problem:#}"));
                Vec::new()
            });
            for mut info in listed {
                let name_in_plugin = info.name.clone();
                if !plugin.is_builtin {
                    info.name = format!("mcp__{name}__{name_in_plugin}");
                }
                match flaw(&info).or(tools.contains_key(&info.name).then_some("another tool has that name")) {
                    Some(flaw) => {
                        warnings.push(format!("the tool {name_in_plugin:?} of the plugin {name} is left out: {flaw}"))
                    }
                    None => _ = tools.insert(info.name.clone(), Tool { info, name_in_plugin, plugin: plugin.clone() }),
                }
            }
        }
        Ok(Self(tools))
    }

    pub fn narrow(&mut self, ceiling: &Ceiling) {
        self.0.retain(|name, _| ceiling.admits(name));
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.0.get(name)
    }

    pub fn offered<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = &'a Tool> {
        self.0.values().filter(|tool| gate.offers(&tool.info.name))
    }
}

/// One tool that a model API rejects would fail every request.
fn flaw(info: &ToolInfo) -> Option<&'static str> {
    let is_plain = info.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if !is_plain || info.name.len() > MAX_NAME_CHARS {
        Some("with its prefix, a name must be at most 64 letters, digits, `_` and `-`")
    } else if info.output_schema.iter().chain([&info.input_schema]).any(|schema| schema["type"] != "object") {
        Some("its schemas must be JSON with `\"type\": \"object\"`")
    } else {
        None
    }
}
