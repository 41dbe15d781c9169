//! Turns a set of rules and one action into a verdict. Nothing here does I/O.
//!
//! - [`Gate`] is the entry point. It judges a path, a tool, a command, a skill or a web address.
//! - `syntax` parses Claude Code's rules and hooks, and `pattern` compiles the path patterns in them.
//! - `rule_set` applies one file's rules in order: the floor, then deny, ask and allow.
//! - [`floor`] and [`credentials`] list the paths that are refused without any deny rule.
//! - [`command`] splits a command into words, and `command_rules` matches a [`Command`] against a rule.
//! - `domains` matches a web address's host against a rule.
//! - [`WsPath`] is a normalized workspace path, and [`Place`] is where an absolute path leads.
//! - [`Refusal`] says why something was refused, and [`Clearance`] holds the approvals that override refusals.

mod clearance;
pub mod command;
mod command_rules;
pub mod credentials;
mod domains;
mod explain;
pub mod floor;
mod path;
mod pattern;
mod place;
mod refusal;
mod rule_set;
mod syntax;
#[cfg(test)]
mod tests;
mod tool;

use std::sync::Arc;

pub use clearance::Clearance;
pub use command_rules::{Command, CommandUse};
pub use path::{BadPath, Kind, OKF, WsPath, fold};
pub use pattern::{Anchors, PathGrant};
pub use place::{ATTACHMENTS, Place, SCRATCH};
pub use refusal::{Refusal, RefusalKind, Subject};
use rule_set::RuleSet;
pub use rule_set::Rules;
pub use syntax::{
    BASH, Effect, Hook, PYTHON, RuleContext, WrittenHook, WrittenRule, check_rule, has_effect, rule_text,
};
pub use tool::{Tool, ToolKind, names_tool, restricts_tool};
use url::Url;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Access {
    Read,
    Write,
    /// Reading a script or skill that a `Bash` or `Skill` rule has allowed. It needs no allow rule for the path, but
    /// the floor and deny and ask rules still apply.
    Load,
}

impl std::fmt::Display for Access {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if *self == Self::Write { "write" } else { "read" })
    }
}

/// The result of a check. `Ok` holds the rule that allowed the action, or `None` if no rule was needed.
pub type Verdict<'a> = Result<Option<&'a WrittenRule>, Refusal>;

/// The rules that one caller's calls are judged by.
#[derive(Clone)]
pub struct Gate {
    own: Arc<RuleSet>,
    /// Further rule sets that a call must also pass. They never allow anything that `own` doesn't.
    limits: Vec<Arc<RuleSet>>,
}

impl Gate {
    pub fn new(file: &str, rules: &Rules, anchors: &Anchors) -> Result<Self, String> {
        Ok(Self { own: Arc::new(RuleSet::new(file, rules, anchors)?), limits: Vec::new() })
    }

    /// Builds a gate that needs no allow rules. It allows everything except what the floor, a deny rule or an ask rule
    /// stops.
    pub fn restricting(file: &str, rules: &Rules, anchors: &Anchors) -> Result<Self, String> {
        let mut own = RuleSet::new(file, rules, anchors)?;
        own.only_restricts = true;
        Ok(Self { own: Arc::new(own), limits: Vec::new() })
    }

    /// Returns a gate that allows only what both `self` and `limit` allow.
    pub fn within(&self, limit: &Self) -> Self {
        let limits = self.limits.iter().chain([&limit.own]).chain(&limit.limits).cloned().collect();
        Self { own: self.own.clone(), limits }
    }

    /// Judges one file operation made during a call to `tool`.
    pub fn check_path(&self, tool: &Tool, access: Access, path: &WsPath, kind: Kind) -> Verdict<'_> {
        self.judge(|rules| rules.check_path(tool, access, path, kind))
    }

    /// Whether the floor, a deny or an ask keeps any tool from reading this path. A missing allow doesn't count.
    pub fn restricts_reading(&self, path: &WsPath, kind: Kind) -> bool {
        let mut refusals = syntax::readers().filter_map(|tool| self.check_path(&tool, Access::Read, path, kind).err());
        refusals.any(|refusal| refusal.kind != RefusalKind::NoMatchingRule)
    }

    /// Judges a call by the tool's name alone, before anything runs.
    pub fn check_tool(&self, tool: &Tool) -> Verdict<'_> {
        self.judge(|rules| rules.check_tool(tool))
    }

    pub fn check_command(&self, command: &Command, usage: CommandUse) -> Verdict<'_> {
        self.judge(|rules| rules.check_command(command, usage))
    }

    /// Judges a shell's change to `okf/` that is no command's own, such as a redirect. Only a rule for the whole tool
    /// covers that.
    pub fn check_redirect(&self) -> Verdict<'_> {
        self.judge(RuleSet::check_redirect)
    }

    /// Whether a deny or an ask rule names any command.
    pub fn restricts_commands(&self) -> bool {
        self.command_restrictions().next().is_some()
    }

    /// Whether a deny or an ask rule might match a command that runs this file by its path.
    pub fn may_restrict_running(&self, file: &Place) -> bool {
        let mut rules = self.command_restrictions().filter(|rule| !command::has_operator(rule));
        rules.any(|rule| command_rules::may_restrict_running(rule, file, &self.own.anchors))
    }

    fn command_restrictions(&self) -> impl Iterator<Item = &str> {
        self.limits.iter().chain([&self.own]).flat_map(|rules| rules.command_restrictions())
    }

    pub fn check_skill(&self, name: &str) -> Verdict<'_> {
        self.judge(|rules| rules.check_skill(name))
    }

    pub fn check_fetch(&self, url: &Url) -> Verdict<'_> {
        self.judge(|rules| rules.check_fetch(url))
    }

    /// Whether the operator chose this very host for fetching. Only then may it be a private address.
    pub fn names_host_exactly(&self, url: &Url) -> bool {
        let is_named = |rules: &Arc<RuleSet>| rules.names_host_exactly(url);
        is_named(&self.own) && self.limits.iter().all(|limit| limit.only_restricts || is_named(limit))
    }

    /// Whether to offer `tool` to a model, which is when the rules could let it do something.
    pub fn offers(&self, tool: &Tool) -> bool {
        self.own.offers(tool) && self.limits.iter().all(|limit| limit.offers(tool))
    }

    /// The rules that have an effect on a caller who is offered only `tools`.
    pub fn rules_in_force(&self, tools: &[&Tool]) -> Vec<&WrittenRule> {
        let of_limits = self.limits.iter().flat_map(|limit| limit.rules_in_force(tools));
        self.own.rules_in_force(tools).chain(of_limits.filter(|rule| rule.effect != Effect::Allow)).collect()
    }

    /// The command lines that allow rules name, in which `*` is any text.
    pub fn allowed_commands(&self) -> Vec<&str> {
        if self.offers(&Tool::named(syntax::BASH)) { self.own.allowed_commands() } else { Vec::new() }
    }

    fn judge<'a>(&'a self, check: impl Fn(&'a RuleSet) -> Verdict<'a>) -> Verdict<'a> {
        self.limits.iter().fold(check(&self.own), |verdict, limit| stricter(verdict, check(limit)))
    }
}

/// Combines two verdicts, so that no approval or hook can pass both rule sets by overriding the refusal of only one.
fn stricter<'a>(own: Verdict<'a>, limit: Verdict<'a>) -> Verdict<'a> {
    let Err(mut limit) = limit else { return own };
    if limit.kind == RefusalKind::NeedsApproval(Subject::Call) {
        limit.kind = RefusalKind::NeedsApproval(Subject::LimitedCall);
    }
    let Err(own) = own else { return Err(limit) };
    Err(match (&own.kind, &limit.kind) {
        (RefusalKind::Forbidden, _) | (RefusalKind::NoMatchingRule, RefusalKind::NoMatchingRule) => own,
        (_, RefusalKind::Forbidden) => limit,
        (RefusalKind::NoMatchingRule, _) => own.with_kind(RefusalKind::Forbidden),
        (_, RefusalKind::NoMatchingRule) => limit.with_kind(RefusalKind::Forbidden),
        (RefusalKind::NeedsApproval(_), RefusalKind::NeedsApproval(_)) => own,
    })
}
