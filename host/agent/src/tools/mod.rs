//! Every tool that agents can be offered, and the providers that they come from.
//!
//! To add a source of tools, implement [`Provider`] and add it to the list in `Setup::load`. Hooks, the gate, approvals,
//! the log and the commit then apply to its tools as to any other.

mod changes;
pub(crate) mod loose_arguments;
mod model_schema;
pub(crate) mod notebooks;
mod plugin;
mod provider;
mod schedules;
mod server;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use access::Need;
use base::suggest::did_you_mean;
pub(crate) use changes::{CallChanges, GatheredChanges};
use config::{Behaviour, Interface, Manifest};
use errors::Failure;
use gate::Gate;
use indexmap::IndexMap;
use mcp::ToolInfo;
pub(crate) use notebooks::NotebookProvider;
pub(crate) use plugin::PluginProvider;
pub use provider::{CallContext, Declaration, Provider};
use sandbox::Schema;
pub(crate) use schedules::ScheduleProvider;
use serde_json::Value;
pub(crate) use server::ServerProvider;

/// The longest tool name that every model API accepts.
const MAX_NAME_CHARS: usize = 64;

pub struct Tool {
    /// The tool's description, with the name that agents use.
    pub info: ToolInfo,
    pub for_gate: gate::Tool,
    /// The notebook right that a caller must have to call the tool at all.
    pub(crate) need: Option<Need>,
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) name_in_provider: String,
    pub behaviours: Vec<Behaviour>,
    /// Whether the operator lets it send without an approval.
    pub is_safe: bool,
    /// The input schema as it was declared, unless the tool checks its own arguments.
    schema_to_check: Option<Value>,
    compiled_schema: OnceLock<Result<Schema, String>>,
}

impl Tool {
    fn new(provider: &Arc<dyn Provider>, declaration: Declaration, is_safe: bool) -> Self {
        let Declaration { mut info, for_gate, need, behaviours, .. } = declaration;
        let schema_to_check = (!behaviours.contains(&Behaviour::ChecksArguments)).then(|| info.input_schema.clone());
        model_schema::add_properties(&mut info.input_schema);
        Self {
            name_in_provider: std::mem::replace(&mut info.name, for_gate.name.clone()),
            provider: provider.clone(),
            compiled_schema: OnceLock::new(),
            info,
            for_gate,
            need,
            behaviours,
            is_safe,
            schema_to_check,
        }
    }

    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The name of the plugin that it comes from.
    pub fn plugin(&self) -> &str {
        self.provider.name()
    }

    /// The notebook right without which the tool is of no use.
    pub(crate) fn right_needed(&self) -> Need {
        self.need.unwrap_or(if self.for_gate.writes() { Need::Write } else { Need::Read })
    }

    /// Whether a conversation that has read text from outside may need an approval to use it.
    pub fn is_guarded(&self) -> bool {
        let can_send = !self.provider.destinations().is_empty() || self.provider.authority().may_use(Interface::Web);
        can_send && !self.is_safe
    }

    pub fn is_shell(&self) -> bool {
        self.for_gate.is_shell()
    }

    pub fn declares(&self, behaviour: Behaviour) -> bool {
        self.behaviours.contains(&behaviour)
    }

    pub(crate) fn check_arguments(&self, arguments: &Value) -> Result<(), Failure> {
        let Some(schema) = &self.schema_to_check else { return Ok(()) };
        let checked = tokio::task::block_in_place(|| {
            // The plugin's total of regular expressions was checked when its tools were listed.
            let mut patterns = 0;
            let compiled = self.compiled_schema.get_or_init(|| Schema::compile(schema, &mut patterns));
            compiled.as_ref()?.check(arguments)
        });
        checked.map_err(|problem| Failure::invalid(format!("bad arguments for {}: {problem}", self.name())))
    }

    /// Returns the descriptions that a model gets in every request. A schema is shortened only if the tool checks its
    /// own arguments; a schema that the host enforces is shown in full.
    pub(crate) fn for_model<'a>(tools: impl Iterator<Item = &'a Self>) -> Vec<ToolInfo> {
        let mut descriptions = HashSet::new();
        let describe = |tool: &Self| {
            let mut info = tool.info.clone();
            if tool.declares(Behaviour::ChecksArguments) {
                model_schema::shorten(&mut info.input_schema);
                model_schema::drop_repeated_descriptions(&mut info.input_schema, &mut descriptions);
            }
            info
        };
        tools.map(describe).collect()
    }

    pub(crate) fn takes_paths(&self) -> bool {
        self.info.input_schema["properties"].as_object().is_some_and(|all| all.keys().any(|key| self.is_path(key)))
    }

    fn is_path(&self, argument: &str) -> bool {
        self.provider.runs_here() && self.info.input_schema["properties"][argument]["format"] == "path"
    }

    /// Returns the arguments that the tool's schema marks as paths.
    pub(crate) fn paths_in<'a>(&self, arguments: &'a mut Value) -> impl Iterator<Item = &'a mut String> {
        arguments.as_object_mut().into_iter().flatten().filter_map(|(key, value)| match value {
            Value::String(path) if self.is_path(key) => Some(path),
            _ => None,
        })
    }
}

pub struct Toolbox {
    tools: IndexMap<String, Arc<Tool>>,
    /// Whether every provider managed to list its tools.
    pub is_complete: bool,
}

impl Toolbox {
    /// A faulty provider or tool is left out with a warning, and the rest keep working.
    pub async fn load(providers: &[Arc<dyn Provider>], manifest: &Manifest, warnings: &mut Vec<String>) -> Self {
        let mut toolbox = Self { tools: IndexMap::new(), is_complete: true };
        for provider in providers {
            let source = provider.name();
            let declarations = provider.list(warnings).await.unwrap_or_else(|problem| {
                warnings.push(format!("the plugin {source} is left out: {problem:#}"));
                toolbox.is_complete = false;
                Vec::new()
            });
            let safe = manifest.plugin(source).safe;
            let names = || declarations.iter().map(|it| it.info.name.as_str());
            for unknown in safe.iter().filter(|name| !declarations.is_empty() && !names().any(|it| it == *name)) {
                warnings.push(format!(
                    "plugins.{source}.safe: it has no tool `{unknown}`{}",
                    did_you_mean(unknown, names())
                ));
            }
            for declaration in declarations {
                if let Some(problem) = toolbox.find_problem(&declaration) {
                    warnings.push(format!(
                        "the tool {:?} of the plugin {source} is left out: {problem}",
                        declaration.info.name
                    ));
                } else {
                    let is_safe = safe.contains(&declaration.info.name);
                    let tool = Tool::new(provider, declaration, is_safe);
                    toolbox.tools.insert(tool.name().into(), Arc::new(tool));
                }
            }
        }
        toolbox
    }

    pub fn filtered(&self, keep: impl Fn(&Tool) -> bool) -> Self {
        let kept = self.tools.iter().filter(|(_, tool)| keep(tool)).map(|(name, tool)| (name.clone(), tool.clone()));
        Self { tools: kept.collect(), is_complete: self.is_complete }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.tools.values().map(Arc::as_ref)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(Tool::name)
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.get(name).map(Arc::as_ref)
    }

    pub fn offered<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = &'a Tool> {
        self.iter().filter(|tool| gate.offers(&tool.for_gate))
    }

    /// Returns the reason to leave a tool out, if there is one. A single tool that a model's API rejects would make
    /// every request fail.
    fn find_problem(&self, declaration: &Declaration) -> Option<String> {
        let name = &declaration.for_gate.name;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !is_plain || name.len() > MAX_NAME_CHARS {
            Some(format!("with its prefix, a name must be at most {MAX_NAME_CHARS} letters, digits, `_` and `-`"))
        } else if let Some(cause) = &declaration.bad_schema {
            Some(format!("mend its schema: {cause}"))
        } else {
            self.tools.contains_key(name).then(|| "another tool has that name; rename one".into())
        }
    }
}
