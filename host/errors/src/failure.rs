//! The error that a tool's caller sees.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::with_fix;

const MAX_CODE_BYTES: usize = 64;
const MAX_MESSAGE_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// One of the codes below, or a plugin's own.
    pub code: String,
    /// The cause and the fix.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
}

impl Failure {
    fn new(code: &str, message: impl fmt::Display) -> Self {
        Self { code: code.into(), message: format!("{message:#}"), details: None }
    }

    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new("invalid", message)
    }

    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new("not_found", message)
    }

    pub fn forbidden(message: impl fmt::Display) -> Self {
        Self::new("forbidden", message)
    }

    /// The failure that every call gets while the configuration has a mistake.
    pub fn invalid_config(mistake: impl fmt::Display) -> Self {
        Self::forbidden(format!("nothing is allowed until the configuration is mended: {mistake}"))
    }

    pub fn conflict(message: impl fmt::Display) -> Self {
        Self::new("conflict", message)
    }

    pub fn similar_exists(message: impl fmt::Display) -> Self {
        Self::new("similar_exists", message)
    }

    pub fn limit_exceeded(message: impl fmt::Display) -> Self {
        Self::new("limit_exceeded", message)
    }

    /// A budget is used up. The message is safe to show to the person who asked.
    pub fn over_budget(message: impl fmt::Display) -> Self {
        Self::new("over_budget", message)
    }

    /// Cuts the code and the message to their limits. Either may repeat untrusted input, and both go to the log and
    /// to a model.
    pub fn truncated(mut self) -> Self {
        self.code.truncate(self.code.floor_char_boundary(MAX_CODE_BYTES));
        self.message.truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        self
    }

    /// Whether a failure with this code means that the host wouldn't do what was asked.
    pub fn is_refusal_code(code: &str) -> bool {
        ["forbidden", "limit_exceeded", "over_budget"].contains(&code)
    }

    /// The first rule for notes that the call broke, if it failed for that reason.
    pub fn broken_rule(&self) -> Option<&str> {
        self.details.as_ref()?["violations"][0]["rule"].as_str()
    }

    pub fn is_limit_exceeded(&self) -> bool {
        self.code == "limit_exceeded"
    }

    pub fn is_over_budget(&self) -> bool {
        self.code == "over_budget"
    }

    pub fn failed(message: impl fmt::Display) -> Self {
        Self::new("failed", message)
    }

    /// A service refused a credential.
    pub fn unauthorized(message: impl fmt::Display) -> Self {
        Self::new("unauthorized", message)
    }

    /// A service rejected the request, and retrying won't help.
    pub fn rejected(message: impl fmt::Display) -> Self {
        Self::new("rejected", message)
    }

    pub fn unsupported(message: impl fmt::Display) -> Self {
        Self::new("unsupported", message)
    }

    pub fn unknown_tool(message: impl fmt::Display) -> Self {
        Self::not_found(message).with_details(serde_json::json!({"missing": "tool"}))
    }

    pub fn is_unknown_tool(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details["missing"] == "tool")
    }

    pub fn with_details(self, details: Value) -> Self {
        Self { details: Some(details), ..self }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::failed(with_fix(&error)))
    }
}
