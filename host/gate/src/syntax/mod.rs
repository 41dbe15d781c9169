//! Claude Code's syntax for rules and hooks. Its tools' names are words of that syntax, so they are spelled here and
//! nowhere else in the host.

mod hook;
mod names;
mod rule;
pub mod rule_text;

pub use hook::{Hook, WrittenHook};
pub(crate) use names::{BASH, SKILL, readers};
pub use names::{PYTHON, RuleContext};
pub use rule::{Effect, Written, check_rule, has_effect};
pub(crate) use rule::{Flaw, Rule, Scope};
