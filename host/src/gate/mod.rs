//! Rules to verdicts, with no I/O. The order is floor, deny, ask, allow, and no match is a refusal.

pub mod command;
pub mod floor;
mod path;
mod pattern;
mod refusal;
mod rule;
#[cfg(test)]
mod tests;

use sha2::{Digest, Sha256};

pub use path::{BadPath, Kind, OKF, WsPath, fold};
pub use pattern::{Anchors, PathGrant};
use pattern::{PatternSet, Reading};
pub use refusal::Refusal;
pub use rule::{Effect, SEARCHERS, Written, check_tool_name, names_tool};
use rule::{Flaw, READERS, Rule, Scope, WRITERS};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Access {
    Read,
    Write,
    /// Reading a script or skill that a `Bash` or `Skill` rule has allowed. Only restrictions apply.
    Load,
}

impl std::fmt::Display for Access {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if *self == Self::Write { "write" } else { "read" })
    }
}

pub struct Gate {
    /// Where the rules came from, for messages.
    file: String,
    anchors: Anchors,
    rules: Vec<(Written, Rule)>,
    deny: PatternSet<(Scope, usize)>,
    ask: PatternSet<(Scope, usize)>,
    allow: PatternSet<(Scope, usize)>,
    pub warnings: Vec<String>,
}

impl Gate {
    /// Fails with every rule that can't be trusted to do what its author meant.
    pub fn compile(file: &str, written: Vec<Written>, anchors: &Anchors) -> Result<Self, Vec<String>> {
        let (mut rules, mut errors, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for written in written {
            match Rule::parse(&written, anchors) {
                Ok(rule) => {
                    if rule.writes_outside_okf() {
                        warnings.push(format!("{written} changes no write: nothing outside okf/ is writable"));
                    }
                    rules.push((written, rule));
                }
                Err(Flaw::Idle(why)) => warnings.push(format!("{written} has no effect: {why}")),
                Err(Flaw::Malformed(why)) if written.effect == Effect::Allow => {
                    warnings.push(format!("{written} has no effect: {why}"));
                }
                Err(Flaw::Malformed(why) | Flaw::UnknownTool(why)) => errors.push(format!("{written}: {why}")),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        rules.sort_by(|(a, _), (b, _)| (a.effect, &a.text).cmp(&(b.effect, &b.text)));

        let set = |effect, reading| {
            let patterns = rules.iter().enumerate().filter(|(_, (written, _))| written.effect == effect).filter_map(
                |(index, (_, rule))| rule.paths.as_ref().map(|(scope, pattern)| (pattern, (*scope, index))),
            );
            PatternSet::new(patterns, reading).map_err(|error| vec![format!("{file}: {error}")])
        };
        let deny = set(Effect::Deny, Reading::Restriction)?;
        let ask = set(Effect::Ask, Reading::Restriction)?;
        let allow = set(Effect::Allow, Reading::Grant)?;
        Ok(Self { file: file.into(), anchors: anchors.clone(), rules, deny, ask, allow, warnings })
    }

    /// Judges one file operation made during a call to `tool`.
    pub fn check_path(&self, tool: &str, access: Access, path: &WsPath, kind: Kind) -> Result<(), Refusal> {
        let is_write = access == Access::Write;
        let folded = fold(path.as_str());
        let applies = |scope: Scope| match scope {
            Scope::Reading => true,
            Scope::Writing => is_write,
            Scope::OneSearcher(name) => name == tool,
            Scope::ReadingExceptSearchers => !SEARCHERS.contains(&tool),
        };
        let restriction = |set: &PatternSet<(Scope, usize)>| {
            let find = |spelling: &str| set.find(spelling, kind, |(scope, _)| applies(*scope)).copied();
            // globset's `?` is one byte, so a wider character gets a second try as one.
            let narrowed = || find(&folded.replace(|c: char| !c.is_ascii(), "\x1a"));
            let (_, index) = find(&folded).or_else(|| if folded.is_ascii() { None } else { narrowed() })?;
            Some(&self.rules[index].0)
        };
        let grants = |(scope, _): &(Scope, usize)| *scope == Scope::Writing || (!is_write && applies(*scope));

        let floor = floor::bars_reading(&folded).or(floor::bars_writing(path, kind).filter(|_| is_write));
        let mut reasons: Vec<_> =
            floor.map(|why| format!("{why} (the floor, which no rule lifts)")).into_iter().collect();
        // The root stays open, so that what is allowed below it can be reached.
        if !path.is_root() {
            reasons.extend(restriction(&self.deny).map(Written::to_string));
            if reasons.is_empty() {
                reasons.extend(restriction(&self.ask).map(nobody_to_ask));
            }
            if reasons.is_empty() && access != Access::Load && self.allow.find(path.as_str(), kind, grants).is_none() {
                reasons.push(self.no_rule());
            }
        }
        match reasons.is_empty() {
            true => Ok(()),
            false => Err(Refusal { action: format!("{access} {path}"), reasons }),
        }
    }

    /// Judges a call by the tool's name alone, before anything runs.
    pub fn check_tool(&self, tool: &str) -> Result<(), Refusal> {
        let follows_paths = READERS.contains(&tool) || WRITERS.contains(&tool);
        let verdict = self.first(|written, rule| {
            names(rule, tool)
                || (written.effect == Effect::Allow && rule.subject.as_ref().is_some_and(|(of, _)| *of == tool))
        });
        match verdict {
            None if follows_paths || matches!(tool, "Bash" | "Skill") => Ok(()),
            verdict => self.decide(verdict, || format!("call {tool}")),
        }
    }

    /// Judges a command line, and splits it.
    pub fn check_command(&self, line: &str) -> Result<Vec<String>, Refusal> {
        let line = line.trim();
        let action = || format!("run `{}`", &line[..line.floor_char_boundary(200)]);
        let words = command::split(line).map_err(|why| Refusal::new(action(), why))?;
        let rule = self.subject_rule("Bash", line, &command::canonical(&words, &self.anchors));
        self.decide(rule, action).map(|()| words).map_err(|mut refusal| {
            let allowed: Vec<_> = self.allowed_commands().iter().take(10).map(|line| format!("`{line}`")).collect();
            if rule.is_none() && !allowed.is_empty() {
                refusal.reasons.push(format!("its Bash(…) rules allow {}", allowed.join(", ")));
            }
            refusal
        })
    }

    pub fn check_skill(&self, name: &str) -> Result<(), Refusal> {
        self.decide(self.subject_rule("Skill", name, name), || format!("load the skill {name}"))
    }

    pub fn restricts_skill(&self, name: &str) -> bool {
        self.subject_rule("Skill", name, name).is_some_and(|rule| rule.effect != Effect::Allow)
    }

    /// Whether the rules leave `tool` anything to do.
    pub fn offers(&self, tool: &str) -> bool {
        let is_refused = self.first(|_, rule| names(rule, tool)).is_some_and(|rule| rule.effect == Effect::Deny);
        let is_useful = |(written, rule): &(Written, Rule)| {
            written.effect != Effect::Deny
                && match &rule.paths {
                    Some((Scope::Writing, _)) if WRITERS.contains(&tool) => !rule.writes_outside_okf(),
                    Some((Scope::OneSearcher(name), _)) => *name == tool,
                    Some((_, pattern)) if tool.starts_with("notebook_") => {
                        READERS.contains(&tool) && pattern.reaches_into(OKF)
                    }
                    Some(_) => READERS.contains(&tool),
                    None => names(rule, tool) || rule.subject.as_ref().is_some_and(|(of, _)| *of == tool),
                }
        };
        let needs_okf = WRITERS.contains(&tool) || tool.starts_with("notebook_");
        let okf_is_denied = || {
            let bars = |(scope, _): &(Scope, usize)| match scope {
                Scope::Writing => WRITERS.contains(&tool),
                scope => !matches!(scope, Scope::OneSearcher(_)),
            };
            self.deny.find(OKF, Kind::Folder, bars).is_some()
        };
        !is_refused && self.rules.iter().any(is_useful) && !(needs_okf && okf_is_denied())
    }

    /// The command lines that allow rules name, in which `*` is any text.
    pub fn allowed_commands(&self) -> Vec<&str> {
        let allows = self.rules.iter().filter(|(written, _)| written.effect == Effect::Allow && self.offers("Bash"));
        allows
            .filter_map(|(_, rule)| match &rule.subject {
                Some(("Bash", line)) => Some(line.as_str()),
                _ => names(rule, "Bash").then_some("*"),
            })
            .collect()
    }

    /// Equal for gates with the same rules, in any order.
    pub fn fingerprint(&self) -> String {
        let rules: Vec<_> = self.rules.iter().map(|(written, _)| (written.effect, &written.text)).collect();
        hex::encode(&Sha256::digest(format!("{rules:?}"))[..16])
    }

    /// Rules are sorted by effect, so the first match is the one that decides.
    fn first(&self, matches: impl Fn(&Written, &Rule) -> bool) -> Option<&Written> {
        self.rules.iter().find(|(written, rule)| matches(written, rule)).map(|(written, _)| written)
    }

    fn subject_rule(&self, tool: &str, exact: &str, canonical: &str) -> Option<&Written> {
        let respellings = [fold(exact), fold(canonical)];
        self.first(|written, rule| match &rule.subject {
            Some((of, pattern)) if *of == tool && written.effect == Effect::Allow => {
                command::wildcard_match(pattern, exact)
            }
            Some((of, pattern)) if *of == tool => {
                let evened = command::split(pattern).ok().map(|words| command::canonical(&words, &self.anchors));
                let mut patterns = evened.iter().chain([pattern]);
                patterns.any(|pattern| respellings.iter().any(|text| command::wildcard_match(pattern, text)))
            }
            _ => names(rule, tool),
        })
    }

    fn decide(&self, rule: Option<&Written>, action: impl FnOnce() -> String) -> Result<(), Refusal> {
        let reason = match rule {
            Some(rule) if rule.effect == Effect::Allow => return Ok(()),
            Some(rule) if rule.effect == Effect::Ask => nobody_to_ask(rule),
            Some(rule) => rule.to_string(),
            None => self.no_rule(),
        };
        Err(Refusal::new(action(), reason))
    }

    fn no_rule(&self) -> String {
        format!("no rule in {} allows it", self.file)
    }
}

fn names(rule: &Rule, tool: &str) -> bool {
    rule.tool.as_ref().is_some_and(|name| names_tool(name, tool))
}

fn nobody_to_ask(rule: &Written) -> String {
    format!("{rule} needs an approval, and nobody could be asked")
}
