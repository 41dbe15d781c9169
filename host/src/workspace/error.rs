use std::fmt;

/// Mistakes in a workspace's set-up. Each line names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ConfigError(pub Vec<String>);

impl ConfigError {
    pub fn new(problem: impl fmt::Display) -> Self {
        Self(vec![problem.to_string()])
    }

    pub fn in_file(file: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self::new(format!("{file}: {problem}"))
    }
}
