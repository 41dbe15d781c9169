//! The gates that the configuration names.
//!
//! A [`GateFile`] pairs the settings file on disk with the rules that roles and the manifest declare for it.

pub mod hooks;
pub mod inherit;
pub mod roles;
pub mod settings;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use gate::{Effect, Gate, Hook, Rules, WrittenHook, WrittenRule, rule_text};

use crate::gates::roles::{ROLES, Role, Roles};
use crate::gates::settings::{Policy, SettingsFile};
use crate::{AgentEntry, ConfigError, MANIFEST, Name, Workspace};

/// The gate that an agent's roles and inline rules add up to.
#[derive(Default)]
pub struct Declared {
    pub policy: Policy,
    /// The role that declared each rule, or `None` for an inline rule. If several roles declare a rule, this has the
    /// first by name, so that the order of roles makes no difference.
    origins: HashMap<(Effect, String), Option<Name>>,
    agent: String,
    /// True for a person's role, which restricts another gate and grants nothing.
    is_person_role: bool,
}

impl Declared {
    pub fn new(name: &Name, agent: &AgentEntry, roles: Option<&Roles>) -> Self {
        let mut declared = Self { agent: name.to_string(), ..Self::default() };
        let held: BTreeSet<_> = agent.roles.iter().collect();
        for (name, role) in held.into_iter().filter_map(|name| roles?.roles.get_key_value(name)) {
            for effect in Effect::ALL {
                declared.add(effect, role.rules(effect), Some(name));
            }
            declared.policy.hooks.extend(role.hooks.written().map(|(_, hook)| hook));
        }
        for effect in Effect::ALL {
            declared.add(effect, agent.rules(effect), None);
        }
        declared
    }

    /// Builds an actor's gate from the gate that it names, or else from a rule that allows all of `okf/`. The deny
    /// rules of the required roles are added in both cases.
    pub fn for_actor(named: Option<&GateFile>, roles: Option<&Roles>) -> Self {
        let mut declared = Self::default();
        match named.and_then(GateFile::policy) {
            Some(policy) => declared.policy = policy.clone(),
            // The actor's own rights decide whether it may write or delete at all.
            None => declared
                .policy
                .rules
                .extend([rule_text::WRITE_EVERY_NOTE, rule_text::DELETE_TOOL].map(|rule| (Effect::Allow, rule.into()))),
        }
        for (name, role) in roles.into_iter().flat_map(Roles::required) {
            declared.add(Effect::Deny, role.rules(Effect::Deny), Some(name));
        }
        declared
    }

    pub fn for_person(name: &Name, role: &Role) -> Self {
        let mut declared = Self { is_person_role: true, ..Self::default() };
        for effect in [Effect::Deny, Effect::Ask] {
            declared.add(effect, role.rules(effect), Some(name));
        }
        declared
    }

    pub fn agent(&self) -> &str {
        &self.agent
    }

    fn add(&mut self, effect: Effect, rules: &[String], role: Option<&Name>) {
        for rule in rules.iter().map(|text| (effect, text.trim().to_owned())) {
            self.origins.entry(rule.clone()).or_insert(role.cloned());
            self.policy.rules.insert(rule);
        }
    }

    fn origin(&self, rule: &(Effect, String)) -> Option<String> {
        self.origins.get(rule).map(|role| match role {
            Some(role) if self.is_person_role => format!("the caller's role, {role}"),
            Some(role) => format!("the role {role} in {ROLES}"),
            None => format!("agents.{}.{} in {MANIFEST}", self.agent, rule.0.key()),
        })
    }
}

pub struct GateFile {
    pub path: String,
    pub on_disk: Option<SettingsFile>,
    /// `None` if the file is written by hand instead of generated.
    pub declared: Option<Declared>,
    pub rules: Rules,
    pub hooks: Vec<Hook>,
    gate: OnceLock<Result<Arc<Gate>, String>>,
}

/// How a generated file differs from what is declared, a line for each rule or hook.
pub struct Drift {
    pub added: Vec<String>,
    pub dropped: Vec<String>,
}

impl GateFile {
    /// Parses the rules and hooks. Mistakes are added to `problems` only for a hand-written file, because mistakes in
    /// declared rules are reported where they are declared.
    pub fn new(
        workspace: &Workspace,
        path: String,
        on_disk: Option<SettingsFile>,
        declared: Option<Declared>,
        problems: &mut Vec<String>,
    ) -> Self {
        let mut file =
            Self { path, on_disk, declared, rules: Rules::default(), hooks: Vec::new(), gate: OnceLock::new() };
        let policy = file.policy().cloned().unwrap_or_default();
        let mut own_problems = Vec::new();
        let written = policy.rules.into_iter().map(|rule| {
            let origin = file.declared.as_ref().and_then(|declared| declared.origin(&rule));
            WrittenRule { effect: rule.0, text: rule.1, file: file.path.clone(), origin }
        });
        match Rules::parse(written.collect(), &workspace.rule_context) {
            Ok(rules) => file.rules = rules,
            Err(errors) => own_problems = errors,
        }
        for hook in &policy.hooks {
            match hooks::check(workspace, hook) {
                Ok(hook) => file.hooks.push(hook),
                Err(problem) => own_problems.push(format!("{}: the hook `{}`: {problem}", file.path, hook.command)),
            }
        }
        if file.declared.is_none() {
            problems.extend(own_problems);
        }
        file
    }

    /// The rules and hooks in force: the declared ones if there are any, and otherwise those on disk.
    pub fn policy(&self) -> Option<&Policy> {
        match &self.declared {
            Some(declared) => Some(&declared.policy),
            None => self.on_disk.as_ref().map(|file| &file.policy),
        }
    }

    pub fn rules_with(&self, effect: Effect) -> impl Iterator<Item = &str> {
        self.policy().into_iter().flat_map(move |policy| policy.rules_with(effect))
    }

    /// A digest that is equal for gates with the same rules and hooks, in any order.
    pub fn fingerprint(&self) -> String {
        self.policy().map(Policy::digest).unwrap_or_default()
    }

    /// The hooks that this gate has and `other` doesn't.
    pub fn hooks_beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Hook> {
        let written = self.policy().into_iter().flat_map(|policy| &policy.hooks);
        let is_new = |written: &WrittenHook| other.policy().is_none_or(|policy| !policy.hooks.contains(written));
        written.zip(&self.hooks).filter(move |(written, _)| is_new(written)).map(|(_, hook)| hook)
    }

    /// How the file differs from what is declared. It is `None` if they agree, or if the file is written by hand.
    pub fn drift(&self) -> Option<Drift> {
        let wanted = &self.declared.as_ref()?.policy;
        let found = self.on_disk.as_ref().map(|file| &file.policy);
        if found == Some(wanted) {
            return None;
        }
        let wanted = wanted.lines();
        let found = found.map(Policy::lines).unwrap_or_default();
        Some(Drift {
            added: wanted.difference(&found).cloned().collect(),
            dropped: found.difference(&wanted).cloned().collect(),
        })
    }

    /// Returns the compiled gate, compiling it on first use.
    pub fn gate(&self, workspace: &Workspace) -> Result<Arc<Gate>, ConfigError> {
        let compile =
            if self.declared.as_ref().is_some_and(|it| it.is_person_role) { Gate::restricting } else { Gate::new };
        let gate =
            self.gate.get_or_init(|| compile(&self.path, &self.rules, &workspace.rule_context.anchors).map(Arc::new));
        gate.clone().map_err(ConfigError::new)
    }
}
