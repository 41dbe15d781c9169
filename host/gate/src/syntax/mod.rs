//! Claude Code's syntax for rules and hooks.
//!
//! Tool names such as `Read` and `Bash` are part of that syntax, so the host spells them out only in this module.

mod hook;
mod names;
mod rule;
pub mod rule_text;

pub use hook::{Hook, WrittenHook};
pub use names::{BASH, PYTHON, RuleContext};
pub(crate) use names::{READ, SEND_FILE, SKILL, WEB_FETCH, readers};
pub use rule::{Effect, WrittenRule, check_rule, has_effect};
pub(crate) use rule::{Rule, RuleProblem, Scope};
