use std::fmt;

use crate::WsPath;

/// Something that the boundary didn't allow, and every reason why.
#[derive(Clone, PartialEq, Debug)]
pub struct Refusal {
    /// What was tried, such as `read var/state.db`.
    pub action: String,
    pub reasons: Vec<String>,
    pub ground: Ground,
}

/// What it would take to lift a refusal.
#[derive(Clone, PartialEq, Debug)]
pub enum Ground {
    /// Nothing lifts it.
    Barred,
    /// No rule speaks of it.
    Unlisted,
    NeedsApproval(Subject),
}

/// What an approval would be for.
#[derive(Clone, PartialEq, Debug)]
pub enum Subject {
    Call,
    /// A call that only a limit on the gate asks about. Its approval doesn't stand in for an allow rule.
    LimitedCall,
    /// One command line or skill.
    Action,
    /// A file, or a folder and what it holds.
    Reading(WsPath),
    Writing,
}

impl Refusal {
    pub fn new(action: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Self { action: action.to_string(), reasons: vec![reason.to_string()], ground: Ground::Barred }
    }

    pub fn on(self, ground: Ground) -> Self {
        Self { ground, ..self }
    }

    pub fn needs_approval(&self) -> bool {
        matches!(self.ground, Ground::NeedsApproval(_))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "refused to {}: {}", self.action, self.reasons.join("; "))
    }
}

impl std::error::Error for Refusal {}
