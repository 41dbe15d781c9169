//! One file's rules, compiled. They apply in the order floor, deny, ask, allow. An action that matches none is refused.

use std::cell::LazyCell;

use url::Url;

use crate::command_rules::{covers_any_arguments, restricts};
use crate::credentials::is_credential;
use crate::pattern::{PatternSet, Purpose, Restrictions};
use crate::syntax::{BASH, Rule, RuleProblem, SKILL, Scope, WEB_FETCH};
use crate::{
    Access, Anchors, Command, CommandUse, Effect, Kind, OKF, Refusal, RefusalKind, RuleContext, Subject, Tool,
    ToolKind, Verdict, WrittenRule, WsPath, command, domains, floor, fold, restricts_tool,
};

/// Parsed rules. Compiling them into a `Gate` is slower than parsing, so that is left until the gate is needed.
#[derive(Default)]
pub struct Rules {
    parsed: Vec<(WrittenRule, Rule)>,
    pub warnings: Vec<String>,
}

pub struct RuleSet {
    /// The file that the rules came from, for messages.
    file: String,
    pub anchors: Anchors,
    /// If true, the set allows everything that it doesn't deny or ask about. Such a set is meant to limit another.
    pub only_restricts: bool,
    rules: Vec<(WrittenRule, Rule)>,
    deny: Restrictions<(Scope, usize)>,
    ask: Restrictions<(Scope, usize)>,
    allow: PatternSet<(Scope, usize)>,
}

impl Rules {
    /// Parses the rules, or returns an error for each one that might not do what its author meant. An allow rule that
    /// is malformed is only a warning, because ignoring it grants nothing.
    pub fn parse(written: Vec<WrittenRule>, context: &RuleContext) -> Result<Self, Vec<String>> {
        let (mut parsed, mut errors, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for written in written {
            match Rule::parse(written.effect, &written.text, context) {
                Ok(rule) => {
                    if rule.writes_outside_okf() {
                        warnings.push(format!("{written} changes no write: nothing outside okf/ is writable"));
                    }
                    parsed.push((written, rule));
                }
                Err(RuleProblem::NoEffect(why)) => warnings.push(format!("{written} has no effect: {why}")),
                Err(RuleProblem::Malformed(why)) if written.effect == Effect::Allow => {
                    warnings.push(format!("{written} has no effect: {why}"));
                }
                Err(RuleProblem::Malformed(why) | RuleProblem::UnknownTool(why)) => {
                    errors.push(format!("{written}: {why}"))
                }
            }
        }
        parsed.sort_by(|(a, _), (b, _)| (a.effect, &a.text).cmp(&(b.effect, &b.text)));
        if errors.is_empty() { Ok(Self { parsed, warnings }) } else { Err(errors) }
    }
}

impl RuleSet {
    pub fn new(file: &str, rules: &Rules, anchors: &Anchors) -> Result<Self, String> {
        let rules = rules.parsed.clone();
        let patterns = |effect| {
            rules.iter().enumerate().filter(move |(_, (written, _))| written.effect == effect).filter_map(
                |(index, (_, rule))| rule.paths.as_ref().map(|(scope, pattern)| (pattern, (scope.clone(), index))),
            )
        };
        let in_file = |error: globset::Error| format!("{file}: {error}");
        let deny = Restrictions::new(patterns(Effect::Deny)).map_err(in_file)?;
        let ask = Restrictions::new(patterns(Effect::Ask)).map_err(in_file)?;
        let allow = PatternSet::new(patterns(Effect::Allow), Purpose::Grant).map_err(in_file)?;
        Ok(Self { file: file.into(), anchors: anchors.clone(), only_restricts: false, rules, deny, ask, allow })
    }

    /// Judges one file operation made during a call to `tool`.
    pub fn check_path(&self, tool: &Tool, access: Access, path: &WsPath, kind: Kind) -> Verdict<'_> {
        let is_write = access == Access::Write;
        let folded = fold(path.as_str());
        let applies = |scope: &Scope| match scope {
            Scope::Reading => true,
            Scope::Writing => is_write,
            Scope::OneSearcher(name) => *name == tool.name,
            Scope::ReadingExceptSearchers => tool.kind != ToolKind::SearchesFiles,
        };
        let restriction = |set: &Restrictions<(Scope, usize)>, accept: &dyn Fn(&Scope) -> bool| {
            let (_, index) = set.find(path.as_str(), &folded, kind, |(scope, _)| accept(scope))?;
            Some(&self.rules[*index].0)
        };
        let action = || format!("{access} {path}");
        let ask = |rule: &WrittenRule| {
            let subject = if is_write { Subject::Writing } else { Subject::Reading(path.clone()) };
            Err(Refusal::new(action(), rule).with_kind(RefusalKind::NeedsApproval(subject)))
        };

        let floor = match floor::why_unreadable(&folded) {
            None if is_write => floor::why_unwritable(path, kind),
            reason => reason,
        };
        let mut reasons = Vec::from_iter(floor.map(|why| format!("{why} (the floor, which no rule lifts)")));
        // The root stays open, so that what is allowed below it can be reached.
        if !path.is_root() {
            reasons.extend(restriction(&self.deny, &applies).map(WrittenRule::to_string));
        }
        if !reasons.is_empty() {
            return Err(Refusal { action: action(), reasons, kind: RefusalKind::Forbidden });
        }
        if path.is_root() {
            return Ok(None);
        }
        let grants = |(scope, _): &(Scope, usize)| *scope == Scope::Writing || (!is_write && applies(scope));
        if !self.only_restricts && is_credential(&folded, kind) && !self.names_file(path, kind, grants) {
            let reason = format!("it may hold credentials, and no allow rule in {} names this very file", self.file);
            return Err(Refusal::new(action(), reason));
        }
        if let Some(rule) = restriction(&self.ask, &applies) {
            return ask(rule);
        }
        // If both a read rule and a write rule allow a read, cite the read rule, which is less surprising.
        let read_rule = if is_write {
            None
        } else {
            self.allow.find(path.as_str(), kind, |entry| grants(entry) && entry.0 != Scope::Writing)
        };
        match read_rule.or_else(|| self.allow.find(path.as_str(), kind, grants)) {
            Some((_, index)) => Ok(Some(&self.rules[*index].0)),
            None if access == Access::Load || self.only_restricts => Ok(None),
            // Changing a file requires reading it, so an ask rule for writing also lets the file be read with approval.
            None => match restriction(&self.ask, &|scope| *scope == Scope::Writing) {
                Some(rule) => ask(rule),
                None => self.unlisted(action()),
            },
        }
    }

    /// Whether an allow rule names this file without a wildcard. For a folder, the rule must name a file inside it.
    fn names_file(&self, path: &WsPath, kind: Kind, grants: impl Fn(&(Scope, usize)) -> bool) -> bool {
        let allows = self.rules.iter().filter(|(written, _)| written.effect == Effect::Allow);
        let patterns =
            allows.filter_map(|(_, rule)| rule.paths.as_ref()).filter(|(scope, _)| grants(&(scope.clone(), 0)));
        patterns.flat_map(|(_, pattern)| pattern.literal_files()).any(|named| match kind {
            Kind::File => named == *path,
            Kind::Folder => named.below(path).is_some(),
        })
    }

    /// Judges a call by the tool's name alone, before anything runs.
    pub fn check_tool(&self, tool: &Tool) -> Verdict<'_> {
        if self.lacks_rule_to_delete(tool) {
            // This is no `NoMatchingRule`, since a hook that allows every call must not give this right.
            let reason = format!("deleting needs a rule of its own; add \"{}\" to `allow` in {}", tool.name, self.file);
            return Err(Refusal::new(format!("call {}", tool.name), reason));
        }
        match self.first_match(|_, rule| covers_whole_tool(rule, tool)) {
            // A shell reads files without any command, so it needs some rule before it may start at all.
            None if tool.is_shell() && !self.offers(tool) => self.unlisted(format!("call {}", tool.name)),
            None if tool.kind != ToolKind::Other => Ok(None),
            rule => self.decide(rule, format!("call {}", tool.name), Subject::Call),
        }
    }

    fn lacks_rule_to_delete(&self, tool: &Tool) -> bool {
        let names_it = |_: &WrittenRule, rule: &Rule| rule.tool.as_ref() == Some(&tool.name);
        tool.kind == ToolKind::DeletesNotes && !self.only_restricts && self.first_match(names_it).is_none()
    }

    pub fn check_command(&self, command: &Command, usage: CommandUse) -> Verdict<'_> {
        let spellings = LazyCell::new(|| command.spellings(&self.anchors));
        // Elsewhere, the paths in a rule and in its script would lead to other files than its author meant.
        let is_write_from_elsewhere = usage == CommandUse::Writing && !command.folder.is_workspace_root();
        let rule = self.subject_rule(&Tool::named(BASH), |effect, text| match effect {
            Effect::Allow if usage == CommandUse::InShell => false,
            Effect::Allow if is_write_from_elsewhere && !covers_any_arguments(text) => false,
            Effect::Allow => command.is_allowed_by(text, &self.anchors),
            Effect::Deny | Effect::Ask => restricts(text, &spellings, &self.anchors),
        });
        match rule {
            Some(rule) if rule.effect == Effect::Allow => return Ok(Some(rule)),
            None if usage == CommandUse::InShell => return Ok(None),
            _ => {}
        }
        // A person approves the whole command, so don't shorten it for an ask rule.
        let shown = if rule.is_some_and(|rule| rule.effect == Effect::Ask) { usize::MAX } else { 200 };
        let mut action = format!("run `{}`", String::from_iter(command.to_string().chars().take(shown)));
        if !command.folder.is_workspace_root() {
            action += &format!(" in {}", command.folder);
        }
        self.decide(rule, action, Subject::Action).map_err(|mut refusal| {
            let allowed: Vec<_> = self.allowed_commands().iter().take(10).map(|line| format!("`{line}`")).collect();
            if rule.is_none() && !allowed.is_empty() {
                let place = if is_write_from_elsewhere { ", from the workspace root" } else { "" };
                refusal.reasons.push(format!("its {BASH}(…) rules allow {}{place}", allowed.join(", ")));
            }
            refusal
        })
    }

    pub fn check_redirect(&self) -> Verdict<'_> {
        let rule = self.subject_rule(&Tool::named(BASH), |_, _| false);
        self.decide(rule, "redirect into okf/".into(), Subject::Call).map_err(|mut refusal| {
            if rule.is_none() {
                refusal
                    .reasons
                    .push(format!("a rule for one command doesn't cover a redirect, as plain `{BASH}` does"));
            }
            refusal
        })
    }

    /// The text of each deny or ask rule that names a command.
    pub fn command_restrictions(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|(written, rule)| match &rule.subject {
            Some((ToolKind::RunsCommands, text)) if written.effect != Effect::Allow => Some(text.as_str()),
            _ => None,
        })
    }

    /// An allow rule must match the exact name. A deny or an ask rule ignores case.
    pub fn check_skill(&self, name: &str) -> Verdict<'_> {
        let rule = self.subject_rule(&Tool::named(SKILL), |effect, text| match effect {
            Effect::Allow => command::wildcard_match(text, name),
            Effect::Deny | Effect::Ask => command::wildcard_match(text, &fold(name)),
        });
        self.decide(rule, format!("load the skill {name}"), Subject::Action)
    }

    pub fn check_fetch(&self, url: &Url) -> Verdict<'_> {
        let host = domains::host_of(url);
        let rule = self.subject_rule(&Tool::named(WEB_FETCH), |_, pattern| domains::matches(pattern, &host));
        self.decide(rule, format!("fetch from {host}"), Subject::Action)
    }

    /// Whether an allow or an ask rule names this host with no wildcard.
    pub fn names_host_exactly(&self, url: &Url) -> bool {
        let subject = Some((ToolKind::FetchesPages, domains::host_of(url)));
        self.first_match(|written, rule| written.effect != Effect::Deny && rule.subject == subject).is_some()
    }

    /// Whether the rules could let `tool` do something.
    pub fn offers(&self, tool: &Tool) -> bool {
        if self.first_match(|_, rule| covers_whole_tool(rule, tool)).is_some_and(|rule| rule.effect == Effect::Deny) {
            return false;
        }
        if self.lacks_rule_to_delete(tool) || ((tool.writes() || tool.is_for_notes()) && self.denies_all_notes(tool)) {
            return false;
        }
        let mut permitting = self.rules.iter().filter(|(written, _)| written.effect != Effect::Deny);
        self.only_restricts || permitting.any(|(_, rule)| enables_tool(rule, tool))
    }

    /// Every deny rule, and each other rule that lets one of `tools` do something.
    pub fn rules_in_force(&self, tools: &[&Tool]) -> impl Iterator<Item = &WrittenRule> {
        let has_effect = |(written, rule): &&(WrittenRule, Rule)| {
            written.effect == Effect::Deny || tools.iter().any(|tool| enables_tool(rule, tool))
        };
        self.rules.iter().filter(has_effect).map(|(written, _)| written)
    }

    fn denies_all_notes(&self, tool: &Tool) -> bool {
        let applies = |(scope, _): &(Scope, usize)| match scope {
            Scope::Writing => tool.writes(),
            Scope::OneSearcher(_) => false,
            Scope::Reading | Scope::ReadingExceptSearchers => true,
        };
        self.deny.find(OKF, OKF, Kind::Folder, applies).is_some()
    }

    /// The command lines that allow rules name, in which `*` is any text.
    pub fn allowed_commands(&self) -> Vec<&str> {
        let bash = Tool::named(BASH);
        if !self.offers(&bash) {
            return Vec::new();
        }
        let allows = self.rules.iter().filter(|(written, _)| written.effect == Effect::Allow);
        allows
            .filter_map(|(_, rule)| match &rule.subject {
                Some((ToolKind::RunsCommands, line)) => Some(line.as_str()),
                _ => covers_whole_tool(rule, &bash).then_some("*"),
            })
            .collect()
    }

    /// Rules are sorted by effect, so the first match is the one that decides.
    fn first_match(&self, matches: impl Fn(&WrittenRule, &Rule) -> bool) -> Option<&WrittenRule> {
        self.rules.iter().find(|(written, rule)| matches(written, rule)).map(|(written, _)| written)
    }

    /// Finds the rule that decides a command, a skill or a host: one for the whole tool, or one whose text `matches`.
    fn subject_rule(&self, tool: &Tool, matches: impl Fn(Effect, &str) -> bool) -> Option<&WrittenRule> {
        self.first_match(|written, rule| match &rule.subject {
            Some((kind, text)) if *kind == tool.kind => matches(written.effect, text),
            _ => covers_whole_tool(rule, tool),
        })
    }

    fn decide<'a>(&'a self, rule: Option<&'a WrittenRule>, action: String, subject: Subject) -> Verdict<'a> {
        match rule {
            Some(rule) if rule.effect == Effect::Allow => Ok(Some(rule)),
            Some(rule) if rule.effect == Effect::Ask => {
                Err(Refusal::new(action, rule).with_kind(RefusalKind::NeedsApproval(subject)))
            }
            Some(rule) => Err(Refusal::new(action, rule)),
            None if self.only_restricts => Ok(None),
            None => self.unlisted(action),
        }
    }

    fn unlisted(&self, action: String) -> Verdict<'_> {
        Err(Refusal::new(action, format!("no rule in {} allows it", self.file)).with_kind(RefusalKind::NoMatchingRule))
    }
}

fn covers_whole_tool(rule: &Rule, tool: &Tool) -> bool {
    // An allow rule for a notebook tool that has no effect is never parsed, so it can't cover another tool here.
    rule.tool.as_ref().is_some_and(|name| restricts_tool(name, &tool.name))
}

/// Whether an allow or ask rule lets `tool` do anything.
fn enables_tool(rule: &Rule, tool: &Tool) -> bool {
    match (&rule.paths, tool.kind) {
        (None, kind) => covers_whole_tool(rule, tool) || rule.subject.as_ref().is_some_and(|(of, _)| *of == kind),
        (Some((Scope::OneSearcher(name), _)), _) => *name == tool.name,
        (Some((Scope::Writing, _)), _) if tool.writes() => !rule.writes_outside_okf(),
        (Some((_, pattern)), ToolKind::ReadsNotes) => pattern.reaches_into(OKF),
        (Some(_), kind) => matches!(kind, ToolKind::ReadsFiles | ToolKind::SearchesFiles),
    }
}
