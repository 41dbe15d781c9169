use std::fmt;

/// Something that the boundary didn't allow, and every reason why.
#[derive(Clone, PartialEq, Debug, serde::Serialize)]
pub struct Refusal {
    /// What was tried, such as `read var/state.db`.
    pub action: String,
    pub reasons: Vec<String>,
}

impl Refusal {
    pub fn new(action: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self { action: action.to_string(), reasons: vec![reason.to_string()] }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "refused to {}: {}", self.action, self.reasons.join("; "))
    }
}

impl std::error::Error for Refusal {}
