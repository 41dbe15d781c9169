use std::{fmt, io};

use serde_json::Value;

use crate::bindings::imports::types::Failure;

/// A result whose error reaches the model or the person.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tool, a turn or a call to the host didn't work.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Error {
    /// A code for programs to match on, such as `not_found` or `forbidden`.
    pub code: String,
    /// The cause and the fix.
    pub message: String,
    /// Further information, as a JSON object.
    pub details: Option<Value>,
}

impl Error {
    /// An error with any code.
    pub fn new(code: &str, message: impl fmt::Display) -> Self {
        Self { code: code.into(), message: message.to_string(), details: None }
    }

    /// The caller's input is wrong.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new("invalid", message)
    }

    /// The work itself went wrong.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new("failed", message)
    }

    /// Converts the error of a file operation. Unlike `?`, this names the file in the message.
    pub fn at_path(path: impl fmt::Display, error: io::Error) -> Self {
        let Self { code, message, .. } = error.into();
        Self::new(&code, format!("{path}: {message}"))
    }

    /// Records that the service asked the connector to wait this many seconds before trying again.
    pub fn retry_after(self, seconds: u64) -> Self {
        Self { details: Some(serde_json::json!({"retryAfter": seconds})), ..self }
    }

    pub(crate) fn from_failure(failure: Failure) -> Self {
        let details = failure.details.and_then(|details| serde_json::from_str(&details).ok());
        Self { code: failure.code, message: failure.message, details }
    }

    pub(crate) fn into_failure(self) -> Failure {
        let details = self.details.map(|details| details.to_string());
        Failure { code: self.code, message: self.message, details }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::new("not_found", "no such file or folder"),
            io::ErrorKind::PermissionDenied => Self::new("forbidden", "permission denied"),
            _ => Self::failed(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::invalid(error)
    }
}
