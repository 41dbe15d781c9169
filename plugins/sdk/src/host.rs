//! The host's interfaces, with Rust's types. `wit/` has each one's full contract.

use serde::de::DeserializeOwned;

use crate::bindings::imports;
use crate::{Error, Result};

/// What the operator configured for this plugin.
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    let json: serde_json::Value = serde_json::from_str(&imports::settings::get())?;
    serde_path_to_error::deserialize(json)
        .map_err(|error| Error::invalid(format!("the plugin's settings are wrong: {error}")))
}

/// Shows a short status line to whoever is waiting for the call to finish.
pub fn progress(message: &str) {
    imports::progress::report(message);
}

/// A key-value store that persists between calls. It is private to this plugin and the caller's gate.
pub mod state {
    use super::{Error, Result, imports};

    /// The value stored under `key`.
    pub fn get(key: &str) -> Result<Option<Vec<u8>>> {
        imports::state::get(key).map_err(Error::from_failure)
    }

    /// Stores a value immediately. The value is kept even if the call later fails.
    pub fn set(key: &str, value: &[u8]) -> Result<()> {
        imports::state::set(key, value).map_err(Error::from_failure)
    }

    /// Removes a key, if it is there.
    pub fn delete(key: &str) -> Result<()> {
        imports::state::delete(key).map_err(Error::from_failure)
    }

    /// Every key, in order.
    pub fn keys() -> Result<Vec<String>> {
        imports::state::keys().map_err(Error::from_failure)
    }
}

/// The notebooks, for tools. Arguments and results are those of the `notebook_*` tools.
pub mod notebooks {
    use serde::Serialize;

    use super::{Error, Result, imports};
    use crate::RawJson;

    /// Calls a notebook tool, such as `notebook_search`. Changes to notes count as writes of the current tool call.
    pub fn call(tool: &str, arguments: &impl Serialize) -> Result<RawJson> {
        imports::notebooks::call(tool, &serde_json::to_string(arguments)?).map(RawJson).map_err(Error::from_failure)
    }
}

/// The workspace's skills, for tools.
pub mod skills {
    use super::{Error, Result, imports};

    /// A loaded skill.
    #[non_exhaustive]
    pub struct Skill {
        /// The skill's folder, relative to the workspace root.
        pub folder: String,
        /// Its instructions.
        pub body: String,
    }

    /// Loads a skill that the caller may use.
    pub fn load(name: &str) -> Result<Skill> {
        let skill = imports::skills::load(name).map_err(Error::from_failure)?;
        Ok(Skill { folder: skill.folder, body: skill.body })
    }
}

/// The reply of the turn that called the tool. The plugin's grant must list `reply` under `uses`.
pub mod reply {
    use crate::bindings::imports::reply as host;
    use crate::{Error, Result};

    /// Sends a file with the reply, as it is now, if this call succeeds. The plugin must be able to read the file.
    pub fn attach(path: &str) -> Result<()> {
        host::attach(path).map_err(Error::from_failure)
    }
}
