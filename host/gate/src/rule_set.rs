//! One file's rules, compiled. The order is floor, deny, ask, allow, and no match is a refusal.

use crate::credentials::is_credential;
use crate::pattern::{PatternSet, Reading, Restrictions};
use crate::syntax::{BASH, Flaw, Rule, SKILL, Scope};
use crate::{
    Access, Anchors, Effect, Ground, Kind, OKF, Refusal, RuleContext, Subject, Tool, ToolKind, Verdict, Written,
    WsPath, command, floor, fold, names_tool,
};

/// Rules that have been understood. Building a `Gate` from them costs more, and waits until it is needed.
#[derive(Default)]
pub struct Rules {
    parsed: Vec<(Written, Rule)>,
    pub warnings: Vec<String>,
}

pub struct RuleSet {
    /// Where the rules came from, for messages.
    file: String,
    pub anchors: Anchors,
    /// It allows whatever it doesn't deny or ask about, and so is of use only within another.
    pub only_restricts: bool,
    rules: Vec<(Written, Rule)>,
    deny: Restrictions<(Scope, usize)>,
    ask: Restrictions<(Scope, usize)>,
    allow: PatternSet<(Scope, usize)>,
}

impl Rules {
    /// Fails with every rule that can't be trusted to do what its author meant.
    pub fn parse(written: Vec<Written>, context: &RuleContext) -> Result<Self, Vec<String>> {
        let (mut parsed, mut errors, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for written in written {
            match Rule::parse(written.effect, &written.text, context) {
                Ok(rule) => {
                    if rule.writes_outside_okf() {
                        warnings.push(format!("{written} changes no write: nothing outside okf/ is writable"));
                    }
                    parsed.push((written, rule));
                }
                Err(Flaw::Idle(why)) => warnings.push(format!("{written} has no effect: {why}")),
                Err(Flaw::Malformed(why)) if written.effect == Effect::Allow => {
                    warnings.push(format!("{written} has no effect: {why}"));
                }
                Err(Flaw::Malformed(why) | Flaw::UnknownTool(why)) => errors.push(format!("{written}: {why}")),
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
        let allow = PatternSet::new(patterns(Effect::Allow), Reading::Grant).map_err(in_file)?;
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
        let ask = |rule: &Written| {
            let subject = if is_write { Subject::Writing } else { Subject::Reading(path.clone()) };
            Err(Refusal::new(action(), rule).on(Ground::NeedsApproval(subject)))
        };

        let floor = floor::bars_reading(&folded).or(floor::bars_writing(path, kind).filter(|_| is_write));
        let mut reasons = Vec::from_iter(floor.map(|why| format!("{why} (the floor, which no rule lifts)")));
        // The root stays open, so that what is allowed below it can be reached.
        if !path.is_root() {
            reasons.extend(restriction(&self.deny, &applies).map(Written::to_string));
        }
        if !reasons.is_empty() {
            return Err(Refusal { action: action(), reasons, ground: Ground::Barred });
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
        // Of two rules that would do, the one that speaks of reading is the plainer to cite.
        let for_reading = || self.allow.find(path.as_str(), kind, |it| grants(it) && it.0 != Scope::Writing);
        match (!is_write).then(for_reading).flatten().or_else(|| self.allow.find(path.as_str(), kind, grants)) {
            Some((_, index)) => Ok(Some(&self.rules[*index].0)),
            None if access == Access::Load || self.only_restricts => Ok(None),
            // Changing a file takes reading it, so what may be changed on approval may be read on approval.
            None => {
                restriction(&self.ask, &|scope| *scope == Scope::Writing).map_or_else(|| self.unlisted(action()), ask)
            }
        }
    }

    /// Whether an allow rule spells out this file's whole path or, for a folder, that of a file in it.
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
        match self.first(|_, rule| names(rule, tool)) {
            None if tool.kind != ToolKind::Other => Ok(None),
            rule => self.decide(rule, format!("call {}", tool.name), Subject::Call),
        }
    }

    pub fn check_command(&self, line: &str) -> Verdict<'_> {
        let line = line.trim();
        let shortened = || format!("run `{}`", &line[..line.floor_char_boundary(200)]);
        let words = command::split(line).map_err(|why| Refusal::new(shortened(), why))?;
        let rule = self.subject_rule(&Tool::named(BASH), line, &command::canonical(&words, &self.anchors));
        // An approval is for the whole line.
        let is_asked = rule.is_some_and(|rule| rule.effect == Effect::Ask);
        let action = if is_asked { format!("run `{line}`") } else { shortened() };
        self.decide(rule, action, Subject::Action).map_err(|mut refusal| {
            let allowed: Vec<_> = self.allowed_commands().iter().take(10).map(|line| format!("`{line}`")).collect();
            if rule.is_none() && !allowed.is_empty() {
                refusal.reasons.push(format!("its {BASH}(…) rules allow {}", allowed.join(", ")));
            }
            refusal
        })
    }

    pub fn check_skill(&self, name: &str) -> Verdict<'_> {
        self.decide(
            self.subject_rule(&Tool::named(SKILL), name, name),
            format!("load the skill {name}"),
            Subject::Action,
        )
    }

    /// Whether the rules leave `tool` anything to do.
    pub fn offers(&self, tool: &Tool) -> bool {
        if self.first(|_, rule| names(rule, tool)).is_some_and(|rule| rule.effect == Effect::Deny) {
            return false;
        }
        if (tool.writes() || tool.is_for_notes()) && self.denies_all_notes(tool) {
            return false;
        }
        let mut permitting = self.rules.iter().filter(|(written, _)| written.effect != Effect::Deny);
        self.only_restricts || permitting.any(|(_, rule)| is_of_use_to(rule, tool))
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
                _ => names(rule, &bash).then_some("*"),
            })
            .collect()
    }

    /// Rules are sorted by effect, so the first match is the one that decides.
    fn first(&self, matches: impl Fn(&Written, &Rule) -> bool) -> Option<&Written> {
        self.rules.iter().find(|(written, rule)| matches(written, rule)).map(|(written, _)| written)
    }

    fn subject_rule(&self, tool: &Tool, exact: &str, canonical: &str) -> Option<&Written> {
        let respellings = [fold(exact), fold(canonical)];
        self.first(|written, rule| match &rule.subject {
            Some((of, pattern)) if *of == tool.kind && written.effect == Effect::Allow => {
                // A comment doesn't run, so it can't supply what the rule asks for.
                let runs = || {
                    command::wildcard_match(command::without_comment(pattern), command::without_comment(exact))
                        && command::paths_fit(pattern, exact, &self.anchors)
                };
                command::wildcard_match(pattern, exact) && (tool.kind != ToolKind::RunsCommands || runs())
            }
            Some((of, pattern)) if *of == tool.kind => {
                let evened = command::split(pattern).ok().map(|words| command::canonical(&words, &self.anchors));
                let mut patterns = evened.iter().chain([pattern]);
                patterns.any(|pattern| respellings.iter().any(|text| command::wildcard_match(pattern, text)))
            }
            _ => names(rule, tool),
        })
    }

    fn decide<'a>(&'a self, rule: Option<&'a Written>, action: String, subject: Subject) -> Verdict<'a> {
        match rule {
            Some(rule) if rule.effect == Effect::Allow => Ok(Some(rule)),
            Some(rule) if rule.effect == Effect::Ask => {
                Err(Refusal::new(action, rule).on(Ground::NeedsApproval(subject)))
            }
            Some(rule) => Err(Refusal::new(action, rule)),
            None if self.only_restricts => Ok(None),
            None => self.unlisted(action),
        }
    }

    fn unlisted(&self, action: String) -> Verdict<'_> {
        Err(Refusal::new(action, format!("no rule in {} allows it", self.file)).on(Ground::Unlisted))
    }
}

fn names(rule: &Rule, tool: &Tool) -> bool {
    rule.tool.as_ref().is_some_and(|name| names_tool(name, &tool.name))
}

/// Whether an allow or ask rule lets `tool` do anything.
fn is_of_use_to(rule: &Rule, tool: &Tool) -> bool {
    match (&rule.paths, tool.kind) {
        (None, kind) => names(rule, tool) || rule.subject.as_ref().is_some_and(|(of, _)| *of == kind),
        (Some((Scope::OneSearcher(name), _)), _) => *name == tool.name,
        (Some((Scope::Writing, _)), _) if tool.writes() => !rule.writes_outside_okf(),
        (Some((_, pattern)), ToolKind::ReadsNotes) => pattern.reaches_into(OKF),
        (Some(_), kind) => matches!(kind, ToolKind::ReadsFiles | ToolKind::SearchesFiles),
    }
}
