//! The error for an action that isn't allowed.

use std::fmt;

use crate::WsPath;

/// An action that wasn't allowed, with every reason why.
#[derive(Clone, PartialEq, Debug)]
pub struct Refusal {
    /// What was tried, such as `read var/state.db`.
    pub action: String,
    pub reasons: Vec<String>,
    pub kind: RefusalKind,
}

/// The kind of a refusal, which decides what can override it.
#[derive(Clone, PartialEq, Debug)]
pub enum RefusalKind {
    /// Nothing can override the refusal.
    Forbidden,
    /// No rule matches the action.
    NoMatchingRule,
    NeedsApproval(Subject),
}

/// What an approval would be for.
#[derive(Clone, PartialEq, Debug)]
pub enum Subject {
    Call,
    /// A call for which only one of the gate's limits has an ask rule. Approving it doesn't replace an allow rule.
    LimitedCall,
    /// One command line, skill or host.
    Action,
    /// A file, or a folder and what it holds.
    Reading(WsPath),
    Writing,
    /// Sending what a model chose after it had read text from outside. No rule or hook can stand in for this approval.
    Sending,
}

impl Refusal {
    pub fn new(action: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self { action: action.to_string(), reasons: vec![reason.to_string()], kind: RefusalKind::Forbidden }
    }

    pub fn with_kind(self, kind: RefusalKind) -> Self {
        Self { kind, ..self }
    }

    pub fn is_about_sending(&self) -> bool {
        self.kind == RefusalKind::NeedsApproval(Subject::Sending)
    }

    pub fn needs_approval(&self) -> bool {
        matches!(self.kind, RefusalKind::NeedsApproval(_))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "refused to {}: {}", self.action, self.reasons.join("; "))
    }
}

impl std::error::Error for Refusal {}
