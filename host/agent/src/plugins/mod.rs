//! The plugins that a configuration names, and which of them an agent uses.

mod connectors;
pub(crate) mod executors;
mod package;
mod servers;

use std::sync::Arc;

use config::{CLI, Config, Manifest, PluginKind, SCHEDULE};
pub use connectors::enabled_connectors;
use indexmap::IndexSet;
pub use package::{Package, is_python_project};
use sandbox::Plugin;
pub use servers::{OutsideServer, ToolChanges};

use crate::Backend;
use crate::tools::notebooks;

/// Returns the name of every plugin that runs here, with the built-in plugins first.
pub fn plugin_names(manifest: &Manifest) -> IndexSet<&str> {
    builtin_names()
        .chain(manifest.plugins.iter().filter(|(_, entry)| entry.mcp.is_none()).map(|(name, _)| &**name))
        .collect()
}

fn builtin_names<'a>() -> impl Iterator<Item = &'a str> {
    builtin::PLUGINS.iter().map(|builtin| builtin.name).chain([notebooks::NAME])
}

pub fn is_builtin(name: &str) -> bool {
    builtin_names().any(|builtin| builtin == name)
}

/// Checks that the name of a third party's plugin can't be confused with another plugin's, or with a name that the host
/// uses.
pub fn check_plugin_name(name: &str, kind: PluginKind) -> Result<(), String> {
    let is_reserved = |taken: &str| taken.eq_ignore_ascii_case(name);
    let problem = if builtin_names().chain([CLI, SCHEDULE, "auto", gate::PYTHON]).any(is_reserved) {
        "that name is built in"
    } else if name.contains("__") || name.ends_with('_') {
        // Otherwise a name such as `mcp__a__b__c` could be split into plugin and tool in two ways.
        "a plugin's name can't hold `__` or end in `_`"
    } else if kind == PluginKind::Connector && name != name.to_lowercase() {
        "a connector's name must be in lower case, as contacts are"
    } else {
        return Ok(());
    };
    Err(format!("{problem}; choose another"))
}

/// Prepares every component, so that a mistake is found before the plugin is first used. A third party's plugin that
/// can't be read causes only a warning, and the other plugins keep working.
pub(crate) fn prepare_all(
    backend: &Backend,
    config: &Config,
    problems: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Vec<Arc<Plugin>> {
    let mut plugins = Vec::new();
    for name in plugin_names(&config.manifest).into_iter().filter(|name| *name != notebooks::NAME) {
        let entry = config.manifest.plugin(name);
        let is_added = entry.path.is_some() || config.lock.plugins.contains_key(name);
        // An executor's settings may be given by the agent that uses it, so they are checked then.
        let is_set_up = |package: Package| match package.manifest.kind {
            PluginKind::Executor => Ok(package),
            _ => package.check_required_settings(&entry).map(|()| package),
        };
        match Package::find(backend, config, name).and_then(is_set_up) {
            Err(problem) if is_added => warnings.push(format!("the plugin {name} is left out: {problem}")),
            package => match package.and_then(|package| package.prepare(&entry, None, &config.env)) {
                Ok(plugin) => plugins.push(Arc::new(plugin)),
                Err(error) => problems.extend(error.0),
            },
        }
    }
    plugins
}
