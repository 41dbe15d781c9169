//! Every tool that the workspace's plugins provide, under the names that agents use.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Observer, Onlooker, Station};
use crate::gate::Gate;
use crate::mcp::ToolInfo;
use crate::sandbox::{Call, Package, Plugin, plugin_names};
use crate::workspace::{Config, Limits, PluginKind};

/// The strictest limit among model APIs.
const MAX_NAME_CHARS: usize = 64;

pub struct Tool {
    /// Under the name that agents use.
    pub info: ToolInfo,
    pub name_in_plugin: String,
    pub plugin: Arc<Plugin>,
}

impl Tool {
    /// The arguments that its schema marks as paths.
    pub fn paths_in<'a>(&self, arguments: &'a mut Value) -> impl Iterator<Item = &'a mut String> {
        arguments.as_object_mut().into_iter().flatten().filter_map(|(key, value)| match value {
            Value::String(path) if self.info.input_schema["properties"][key]["format"] == "path" => Some(path),
            _ => None,
        })
    }
}

pub struct Toolbox(IndexMap<String, Arc<Tool>>);

/// The tool plugins. A third party's that isn't there is a warning, and the others keep working.
pub fn install_plugins(
    station: &Station,
    config: &Config,
    problems: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Vec<Plugin> {
    let install = |name| {
        let entry = config.manifest.plugin(name);
        let package = match Package::find(&station.workspace, name, &entry) {
            Err(problem) if entry.path.is_some() => {
                warnings.push(format!("the plugin {name} is left out: {problem}"));
                return Ok(None);
            }
            package => package?,
        };
        // Executors are installed too, so that a mistake shows before the day that one is chosen.
        let is_tool = package.manifest.kind == PluginKind::Tool;
        package.install(&entry, None, &config.env).map(|plugin| is_tool.then_some(plugin))
    };
    plugin_names(&config.manifest)
        .into_iter()
        .map(install)
        .filter_map(|plugin| plugin.map_err(|error| problems.extend(error.0)).ok()?)
        .collect()
}

impl Toolbox {
    pub async fn load(
        station: &Station,
        plugins: Vec<Plugin>,
        limits: Limits,
        observer: &Arc<dyn Observer>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut tools = IndexMap::new();
        for plugin in plugins.into_iter().map(Arc::new) {
            let name = plugin.name();
            let call = Call::new(plugin.clone(), name, "", limits, Arc::new(Onlooker(observer.clone())));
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
                    None => {
                        _ = tools
                            .insert(info.name.clone(), Arc::new(Tool { info, name_in_plugin, plugin: plugin.clone() }))
                    }
                }
            }
        }
        Self(tools)
    }

    pub fn narrowed(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(name, _)| keep(name)).map(|(name, tool)| (name.clone(), tool.clone())).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.0.get(name).map(Arc::as_ref)
    }

    pub fn offered<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = &'a Tool> {
        self.0.values().map(Arc::as_ref).filter(|tool| gate.offers(&tool.info.name))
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
