//! `.openstation/roles.yaml`: the roles that admit and restrict people, and those that make up agents' gates.

use base::suggest::did_you_mean;
use formats::yaml::Source;
use gate::{Effect, check_rule};
use indexmap::IndexMap;
use serde::Deserialize;

use super::hooks::Hooks;
use super::{Declared, GateFile, hooks};
use crate::manifest::in_any_case;
use crate::{Name, Workspace};

pub const ROLES: &str = ".openstation/roles.yaml";

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "`roles`, with each role under its name")]
pub struct Roles {
    pub roles: IndexMap<Name, Role>,
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["scope"])))]
#[serde(default, deny_unknown_fields, expecting = "a role's keys, such as `scope: person`")]
pub struct Role {
    /// Who may hold it.
    #[serde(deserialize_with = "in_any_case")]
    scope: Option<Scope>,
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Every agent must hold it, or be exempt with a reason.
    pub required: bool,
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    pub hooks: Hooks,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Person,
    Agent,
    Both,
}

impl Role {
    pub fn rules(&self, effect: Effect) -> &[String] {
        match effect {
            Effect::Allow => &self.allow,
            Effect::Ask => &self.ask,
            Effect::Deny => &self.deny,
        }
    }
}

impl Roles {
    pub fn check(&self, workspace: &Workspace, source: &mut Source) {
        for (name, role) in &self.roles {
            let at = format!("roles.{name}");
            if role.scope.is_none() {
                source.report(format!("{at}.scope"), "it is required; write `scope: person`, `agent` or `both`");
            }
            let granting = [("allow", !role.allow.is_empty()), ("hooks", role.hooks.written().next().is_some())];
            for (key, is_set) in granting.into_iter().chain([("required", role.required)]) {
                if is_set && role.scope == Some(Scope::Person) {
                    let fix = "use `scope: agent` or `both`, or give the person a gate with `claudeSettings`";
                    let problem = format!("it would do nothing, as a person's role has only `deny` and `ask`; {fix}");
                    source.report(format!("{at}.{key}"), problem);
                }
            }
            for effect in Effect::ALL {
                check_rules(workspace, source, &at, effect, role.rules(effect));
            }
            for (path, hook) in role.hooks.written() {
                if let Err(problem) = hooks::check(workspace, &hook) {
                    source.report(format!("{at}.hooks.{path}"), problem);
                }
            }
        }
    }

    /// Checks that the role exists, and that `holder` (a person or an agent) may have it.
    pub fn check_use(&self, name: &str, holder: Scope) -> Result<(), String> {
        let fits = |role: &Role| role.scope.is_none_or(|scope| scope == holder || scope == Scope::Both);
        match self.roles.get(name) {
            Some(role) if fits(role) => Ok(()),
            Some(_) => {
                let (its, this) = if holder == Scope::Person { ("agent", "a person") } else { ("person", "an agent") };
                Err(format!(
                    "`{name}` has `scope: {its}`, so {this} can't have it; use another role, or `scope: both` in {ROLES}"
                ))
            }
            None => {
                let choices = self.roles.iter().filter(|(_, role)| fits(role)).map(|(name, _)| &**name);
                Err(format!("the role `{name}` isn't declared in {ROLES}{}", did_you_mean(name, choices)))
            }
        }
    }

    pub fn gates_for_people(&self, workspace: &Workspace) -> impl Iterator<Item = (Name, GateFile)> {
        let restricts = |role: &Role| role.scope != Some(Scope::Agent) && role.deny.len() + role.ask.len() > 0;
        self.roles.iter().filter(move |(_, role)| restricts(role)).map(|(name, role)| {
            let declared = Some(Declared::for_person(name, role));
            (name.clone(), GateFile::new(workspace, ROLES.into(), None, declared, &mut Vec::new()))
        })
    }

    pub fn required(&self) -> impl Iterator<Item = (&Name, &Role)> {
        self.roles.iter().filter(|(_, role)| role.required && role.scope != Some(Scope::Person))
    }
}

pub fn check_rules(workspace: &Workspace, source: &mut Source, at: &str, effect: Effect, rules: &[String]) {
    for (index, rule) in rules.iter().enumerate() {
        if let Err(problem) = check_rule(effect, rule, &workspace.rule_context) {
            source.report(format!("{at}.{}.{index}", effect.key()), problem);
        }
    }
}
