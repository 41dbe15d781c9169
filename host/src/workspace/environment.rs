//! The host's environment, over the workspace's `.env`. No guest is ever given it.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs, io};

use super::ConfigError;

#[derive(Default)]
pub struct Environment(HashMap<String, String>);

impl Environment {
    pub fn load(root: &Path) -> Result<Self, ConfigError> {
        let text = match fs::read_to_string(root.join(".env")) {
            // A folder of this name is a Python virtual environment.
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::IsADirectory) => {
                String::new()
            }
            text => text.map_err(|cause| ConfigError::in_file(".env", cause))?,
        };
        let mut variables = HashMap::new();
        for (number, entry) in (1..).zip(dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes())) {
            // The parser's own message quotes the line, secret and all.
            let problem = |_| format!("entry {number} is not NAME=value; put quotes around a value with spaces");
            let (name, value) = entry.map_err(problem).map_err(|problem| ConfigError::in_file(".env", problem))?;
            variables.insert(name, value);
        }
        let real =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        variables.extend(real.filter(|(_, value)| !value.is_empty()));
        Ok(Self(variables))
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
