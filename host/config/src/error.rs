//! The error for mistakes in the configuration.

use std::fmt;

/// Mistakes in a workspace's set-up. Each line names the file, the cause and the fix.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ConfigError(pub Vec<String>);

impl ConfigError {
    pub fn new(problem: impl fmt::Display) -> Self {
        Self(vec![problem.to_string()])
    }

    /// Adds a line of context above the problems.
    pub fn with_heading(self, heading: &str) -> Self {
        Self([format!("{heading}:")].into_iter().chain(self.0).collect())
    }

    pub fn in_file(file: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self::new(format!("{file}: {problem}"))
    }
}
