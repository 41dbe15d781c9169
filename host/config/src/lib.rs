//! A workspace's configuration files, parsed once into checked types.
//!
//! - [`Workspace`] opens the root, and [`Config`] is everything that is read from it.
//! - `load` reads the files and checks them against each other. It goes on past a mistake, to report them all.
//! - Each file has a module: `manifest` (`openstation.yaml`), `people`, `sharing` (`notebooks.yaml`), `gates` (settings
//!   files and roles), `plugin` (`plugin.yaml`, grants and the lock), `prompt` (charters and profiles), `environment`
//!   (`.env`), `python_lock`, `model_lock`, [`notebook`] (`.notebook.yaml`) and [`presets`].
//! - `space` routes a message to an agent, and `timing` says when a schedule runs.
//! - [`ConfigEdit`] edits the files, and [`Sources`] tells when they need reading again.

mod config;
mod edit;
mod environment;
mod error;
mod gates;
mod load;
mod manifest;
mod model_lock;
mod name;
pub mod notebook;
mod people;
mod plugin;
pub mod presets;
mod prompt;
mod python_lock;
#[cfg(test)]
mod schemas;
mod sharing;
mod sources;
mod space;
mod timing;
mod workspace;

pub use config::Config;
pub use edit::{ConfigEdit, FileEdit};
pub use environment::Environment;
pub use error::ConfigError;
pub use gates::hooks::{may_be_loaded_by, script_digest};
pub use gates::inherit::{PROJECT_SETTINGS, inherit_restrictions};
pub use gates::roles::{ROLES, Roles};
pub use gates::settings::{SettingsFile, settings_path};
pub use gates::{Drift, GateFile};
pub use manifest::budget::{Budget, Period};
pub use manifest::price::{Dollars, Prices};
pub use manifest::schedule::{SCHEDULE, Schedule};
pub use manifest::zone::Zone;
pub use manifest::{AgentEntry, Channel, Limits, MANIFEST, Manifest, PluginEntry, Settings};
pub use model_lock::{MODEL_LOCK, ModelLock};
pub use name::Name;
pub use people::{Contact, PEOPLE, People, Person, check_person_id};
pub use plugin::capabilities::{Capabilities, Interface, address};
pub use plugin::claude::ClaudeInstall;
pub use plugin::lock::{LOCK, Lock, Pin, STORE};
pub use plugin::mail_oauth::MailOAuth;
pub use plugin::origin::Origin;
pub use plugin::project_files::{GitIgnored, own_entries};
pub use plugin::python::{
    MAX_PYTHON_BYTES, MAX_PYTHON_FILES, PLUGIN_PACKAGES, PLUGIN_PY, read_python_files, too_much_python,
};
pub use plugin::secret::{Secret, SecretEntry, Slot};
pub use plugin::server::{McpServer, PinnedTools};
pub use plugin::settings::{DeclaredSettings, Setting};
pub use plugin::version::Version;
pub use plugin::webhook::{self, Hmac, WEBHOOK, WebhookCheck, WebhookMethod};
pub use plugin::{
    Behaviour, MAX_COMPONENT_BYTES, PLUGIN_YAML, PluginKind, PluginManifest, lookalike, read_component,
    read_project_file, read_text, too_large,
};
pub use prompt::PromptPart;
pub use python_lock::{PYTHON_LOCK, PackagePin, PythonLock, package_name};
pub use sharing::{
    Creation, HUMAN, MAX_READ_BYTES, Rate, Right, SHARING, Server, Sharing, check_actor_name, parse_span,
};
pub use sources::{Sources, UNACCEPTED};
pub use space::{CLI, Space, SpaceType};
pub use timing::{Days, Repeat, Timing, parse_time_of_day};
pub use workspace::{MAX_CONFIG_BYTES, Workspace, is_workspace, locate};
