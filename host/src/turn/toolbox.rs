//! Every tool that the workspace's plugins provide, under the names that agents use.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde_json::Value;

use super::{Observer, Onlooker, Station, model_schema};
use crate::failure::Failure;
use crate::gate::Gate;
use crate::mcp::ToolInfo;
use crate::sandbox::{Call, Listed, Package, Plugin, Schema, plugin_names};
use crate::workspace::{Config, Limits, PluginKind};

/// The strictest limit among model APIs.
const MAX_NAME_CHARS: usize = 64;

pub struct Tool {
    /// Under the name that agents use.
    pub info: ToolInfo,
    pub name_in_plugin: String,
    pub plugin: Arc<Plugin>,
    /// A third party's input schema as it wrote it. A built-in's is derived from the type that it parses its arguments
    /// into, so needs no checking against.
    declared: Option<Value>,
    schema: OnceLock<Result<Schema, String>>,
}

impl Tool {
    pub fn check_arguments(&self, arguments: &Value) -> Result<(), Failure> {
        let Some(declared) = &self.declared else { return Ok(()) };
        let check = || self.schema.get_or_init(|| Schema::compile(declared, &mut 0)).as_ref()?.check(arguments);
        let checked = tokio::task::block_in_place(check);
        checked.map_err(|problem| Failure::invalid(format!("bad arguments for {}: {problem}", self.info.name)))
    }

    /// As a model is shown it in every request. A third party's schema may mean something by a null, so it stays whole.
    pub fn for_model(&self) -> ToolInfo {
        let mut info = self.info.clone();
        if self.plugin.is_builtin() {
            model_schema::shorten(&mut info.input_schema);
        }
        info
    }

    /// The arguments that its schema marks as paths.
    pub fn paths_in<'a>(&self, arguments: &'a mut Value) -> impl Iterator<Item = &'a mut String> {
        arguments.as_object_mut().into_iter().flatten().filter_map(|(key, value)| match value {
            Value::String(path) if self.info.input_schema["properties"][key]["format"] == "path" => Some(path),
            _ => None,
        })
    }
}

pub struct Toolbox {
    tools: IndexMap<String, Arc<Tool>>,
    /// Whether every plugin managed to list its tools.
    pub is_complete: bool,
}

/// Every plugin, so that a mistake shows before the day that one is used. A third party's that can't be read is a
/// warning, and the others keep working.
pub fn install_plugins(
    station: &Station,
    config: &Config,
    problems: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Vec<Plugin> {
    let install = |name| {
        let entry = config.manifest.plugin(name);
        match Package::find(&station.sandbox, config, name) {
            Err(problem) if entry.path.is_some() || config.lock.plugins.contains_key(name) => {
                warnings.push(format!("the plugin {name} is left out: {problem}"));
                Ok(None)
            }
            package => package?.install(&entry, None, &config.env).map(Some),
        }
    };
    let installed = plugin_names(&config.manifest).into_iter().map(install);
    installed.filter_map(|plugin| plugin.map_err(|error| problems.extend(error.0)).ok()?).collect()
}

impl Toolbox {
    pub async fn load(
        station: &Station,
        plugins: &[Arc<Plugin>],
        limits: Limits,
        observer: &Arc<dyn Observer>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let (mut tools, mut is_complete) = (IndexMap::new(), true);
        for plugin in plugins.iter().filter(|plugin| plugin.kind == PluginKind::Tool) {
            let name = plugin.name();
            let listed =
                station.sandbox.list_tools(&outside_a_turn(plugin, limits, observer)).await.unwrap_or_else(|problem| {
                    warnings.push(format!("the plugin {name} is left out: {problem:#}"));
                    is_complete = false;
                    Vec::new()
                });
            for Listed { mut info, bad_schema } in listed {
                let name_in_plugin = info.name.clone();
                let declared = (!plugin.is_builtin()).then(|| info.input_schema.clone());
                model_schema::add_properties(&mut info.input_schema);
                if !plugin.is_builtin() {
                    info.name = format!("mcp__{name}__{name_in_plugin}");
                }
                let repeat = tools.contains_key(&info.name).then(|| "another tool has that name; rename one".into());
                match bad_name(&info.name).or(bad_schema.map(|cause| format!("mend its schema: {cause}"))).or(repeat) {
                    Some(flaw) => {
                        warnings.push(format!("the tool {name_in_plugin:?} of the plugin {name} is left out: {flaw}"))
                    }
                    None => {
                        let tool =
                            Tool { info, name_in_plugin, plugin: plugin.clone(), declared, schema: OnceLock::new() };
                        tools.insert(tool.info.name.clone(), Arc::new(tool));
                    }
                }
            }
        }
        Self { tools, is_complete }
    }

    pub fn narrowed(&self, keep: impl Fn(&str) -> bool) -> Self {
        let kept = self.tools.iter().filter(|(name, _)| keep(name)).map(|(name, tool)| (name.clone(), tool.clone()));
        Self { tools: kept.collect(), is_complete: self.is_complete }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.keys().map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name).map(Arc::as_ref)
    }

    pub fn offered<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = &'a Tool> {
        self.tools.values().map(Arc::as_ref).filter(|tool| gate.offers(&tool.info.name))
    }
}

pub fn outside_a_turn(plugin: &Arc<Plugin>, limits: Limits, observer: &Arc<dyn Observer>) -> Arc<Call> {
    Call::new(plugin.clone(), plugin.name(), "", limits, Arc::new(Onlooker(observer.clone())))
}

/// One tool that a model API rejects would fail every request.
fn bad_name(name: &str) -> Option<String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    (!is_plain || name.len() > MAX_NAME_CHARS)
        .then(|| format!("with its prefix, a name must be at most {MAX_NAME_CHARS} letters, digits, `_` and `-`"))
}
