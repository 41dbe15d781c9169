//! Reads every configuration file, and checks what each says about the others.

use std::collections::{HashMap, HashSet};

use formats::yaml::Source;
use gate::{Effect, WsPath};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use crate::gates::roles::{Scope, check_rules};
use crate::gates::settings::{SettingsFile, settings_path};
use crate::gates::{Declared, GateFile};
use crate::manifest::Channel;
use crate::space::Space;
use crate::{
    AgentEntry, Config, ConfigError, Environment, Lock, MANIFEST, Manifest, Name, PEOPLE, People, PinnedTools,
    PromptPart, PythonLock, ROLES, Roles, SHARING, Sharing, Workspace, presets,
};

struct Loader<'a> {
    workspace: &'a Workspace,
    config: Config,
    /// True if `roles.yaml` exists but can't be read. Role names elsewhere then can't be checked.
    roles_are_unreadable: bool,
    /// The paths of profiles and gates that failed to load, so that each is reported only once.
    broken: HashSet<String>,
    problems: Vec<String>,
}

/// Reads the configuration, continuing past mistakes. The result is valid only if the list of problems is empty.
pub fn read_all(workspace: &Workspace, startup_role: Option<&Name>) -> (Config, Vec<String>) {
    let (config, broken, problems) = Default::default();
    let mut loader = Loader { workspace, config, roles_are_unreadable: false, broken, problems };
    loader.config.unaccepted_files = workspace.accepted_files.keys().cloned().collect();
    loader.config.env = Environment::load(workspace.root());
    loader.config.warnings.extend(loader.config.env.problem.clone());

    if let Some((mut source, roles)) = loader.read::<Roles>(ROLES) {
        if let Some(roles) = &roles {
            roles.check(workspace, &mut source);
        }
        loader.config.role_gates = roles.iter().flat_map(|roles| roles.gates_for_people(workspace)).collect();
        loader.roles_are_unreadable = roles.is_none();
        loader.config.roles = roles;
        loader.problems.extend(source.into_problems());
    }
    if let Some((mut source, manifest)) = loader.read::<Manifest>(MANIFEST) {
        if let Some(mut manifest) = manifest {
            manifest.schedules.values_mut().for_each(|schedule| schedule.set_default_zone(manifest.timezone.as_ref()));
            loader.check_manifest(&manifest, &mut source);
            loader.config.manifest = manifest;
        }
        loader.problems.extend(source.into_problems());
    }
    if let Some((mut source, mut people)) = loader.read::<People>(PEOPLE) {
        if let Some(people) = &mut people {
            loader.check_people(people, &mut source);
        }
        loader.config.people = people;
        loader.problems.extend(source.into_problems());
    }
    loader.config.env.hold_secrets(loader.config.manifest.secret_variables());
    loader.config.lock = loader.ok_or_report(Lock::load(workspace)).unwrap_or_default();
    loader.config.python_lock = loader.ok_or_report(PythonLock::load(workspace)).unwrap_or_default();
    loader.load_servers();
    loader.load_sharing();
    if let Some(role) = startup_role {
        loader.check_startup_role(role);
    }
    (loader.config, loader.problems)
}

impl Loader<'_> {
    fn ok_or_report<T>(&mut self, result: Result<T, ConfigError>) -> Option<T> {
        result.map_err(|error| self.problems.extend(error.0)).ok()
    }

    /// Returns `None` if the file is missing or can't be opened. The inner value is `None` if it can't be parsed.
    fn read<T: DeserializeOwned>(&mut self, file: &'static str) -> Option<(Source, Option<T>)> {
        let Some(text) = self.ok_or_report(self.workspace.optional_config_text(file)) else {
            self.roles_are_unreadable |= file == ROLES;
            return None;
        };
        let Some(text) = text else {
            self.report_missing_file(file);
            return None;
        };
        Some(Source::read(file, text))
    }

    /// Reports a missing manifest, or a file whose name is a near miss for `file`. Rules in a misnamed file would
    /// otherwise be silently ignored.
    fn report_missing_file(&mut self, file: &str) {
        let folder = WsPath::parse(".openstation").ok().zip(self.workspace.files().ok());
        let entries = folder.and_then(|(folder, files)| files.list(&folder).ok()).unwrap_or_default();
        let is_near = |path: &WsPath| {
            strsim::osa_distance(&path.as_str().to_lowercase(), file) <= 1
                && !self.config.unaccepted_files.contains(path)
        };
        match entries.iter().find(|(path, _)| is_near(path) && !path.as_str().ends_with('~')) {
            Some((path, _)) => self.problems.push(format!("{path}: it would be ignored; rename it to {file}")),
            None if file == MANIFEST => self.problems.push(format!("{file} is missing: run `init` to create it")),
            None => {}
        }
    }

    fn load_servers(&mut self) {
        for name in Vec::from_iter(self.config.manifest.servers().map(|(name, _)| name.clone())) {
            match PinnedTools::load(self.workspace, &name) {
                Ok(pinned) => self.config.pinned_tools.extend(pinned.map(|pinned| (name, pinned))),
                // One server's file is no reason to stop every other tool.
                Err(error) => self.config.warnings.extend(error.0),
            }
        }
    }

    fn check_manifest(&mut self, manifest: &Manifest, source: &mut Source) {
        if manifest.agents.is_empty() {
            source.report("agents", "there are none; add one");
        }
        let mut defaults = manifest.agents.iter().filter(|(_, agent)| agent.default).map(|(name, _)| name);
        if let Some(first) = defaults.next() {
            for name in defaults {
                source.report(format!("agents.{name}.default"), format!("{first} has `default: true` too; keep one"));
            }
        }
        manifest.schedules.iter().for_each(|(name, schedule)| schedule.check(name, manifest, source));
        manifest.plugins.iter().for_each(|(name, entry)| entry.check_server(name, source));
        manifest.budgets.iter().enumerate().for_each(|(index, budget)| budget.check(index, manifest, source));
        for (index, role) in manifest.serve.named_approvers().iter().enumerate() {
            self.check_role(source, format!("serve.approvers.{index}"), role, Scope::Person);
        }
        self.load_agents_gates(manifest, source);
        for (name, agent) in &manifest.agents {
            let charter = self.ok_or_report(PromptPart::charter(self.workspace, name));
            self.config.charters.extend(charter.map(|charter| (name.clone(), charter)));
            let at = format!("agents.{name}");
            self.require_profile(source, format!("{at}.profile"), agent.profile.as_ref());
            for effect in Effect::ALL {
                check_rules(self.workspace, source, &at, effect, agent.rules(effect));
            }
            self.check_agent_roles(source, &at, agent);
            for (index, channel) in agent.channels.iter().enumerate() {
                let at = format!("{at}.channels.{index}");
                if let Some(Err(problem)) = channel.connector.as_deref().map(|name| manifest.check_connector(name)) {
                    source.report(format!("{at}.connector"), problem);
                }
                self.check_channel(source, &at, channel);
                if let Err((other, index)) = self.config.routes.add(&channel.pattern(), (name.clone(), index)) {
                    let problem =
                        format!("it is ambiguous, as agents.{other}.channels[{index}] matches the same spaces");
                    source.report(at, format!("{problem}; remove one, or narrow it with `type` or `id`"));
                }
            }
        }
    }

    fn load_agents_gates(&mut self, manifest: &Manifest, source: &mut Source) {
        let mut declared: HashMap<&Name, Declared> = HashMap::new();
        let mut first_users = IndexMap::new();
        for (name, agent) in &manifest.agents {
            let label = agent.gate_label(name);
            first_users.entry(label).or_insert((name, agent));
            let own = agent.declares_gate().then(|| Declared::new(name, agent, self.config.roles.as_ref()));
            match (own, declared.get(label)) {
                (Some(own), Some(first)) if first.policy != own.policy => {
                    let problem = format!("{} generates {} too, from other rules", first.agent(), settings_path(label));
                    source
                        .report(format!("agents.{name}.claudeSettings"), format!("{problem}; give each its own label"));
                }
                (Some(own), None) => _ = declared.insert(label, own),
                _ => {}
            }
        }
        for (label, (name, agent)) in first_users {
            // If an agent loses its last role, its generated gate must become empty instead of keeping that role's
            // rules.
            let emptied = |file: &SettingsFile| file.was_generated().then(|| Declared::new(name, agent, None));
            let own = declared.remove(label);
            self.load_gate(source, format!("agents.{name}.claudeSettings"), label, |file| {
                own.or_else(|| emptied(file?))
            });
        }
    }

    fn load_gate(
        &mut self,
        source: &mut Source,
        at: String,
        label: &Name,
        declared: impl FnOnce(Option<&SettingsFile>) -> Option<Declared>,
    ) {
        let path = settings_path(label);
        if self.config.gates.contains_key(label) || self.broken.contains(&path) {
            return;
        }
        let Some(on_disk) = self.ok_or_report(SettingsFile::read(self.workspace, label)) else {
            self.broken.insert(path);
            return;
        };
        match declared(on_disk.as_ref()) {
            None if on_disk.is_none() => {
                source.report(at, format!("its gate, {path}, is missing; create it, or name another"))
            }
            declared => {
                let gate = GateFile::new(self.workspace, path, on_disk, declared, &mut self.problems);
                self.config.gates.insert(label.clone(), gate);
            }
        }
    }

    /// Loads a gate that a channel or a person uses in place of the agent's, and checks that it has the deny rules of
    /// every required role.
    fn require_override_gate(&mut self, source: &mut Source, at: String, label: Option<&Name>) {
        let Some(label) = label else { return };
        self.load_gate(source, at.clone(), label, |_| None);
        let Some(policy) = self.config.gates.get(label).and_then(GateFile::policy) else { return };
        for (name, role) in self.config.roles.iter().flat_map(Roles::required) {
            let denies = role.rules(Effect::Deny).iter().map(|text| text.trim());
            let lacking: Vec<_> =
                denies.filter(|text| !policy.rules.contains(&(Effect::Deny, (*text).into()))).collect();
            if !lacking.is_empty() {
                let (path, lacking) = (settings_path(label), serde_json::json!(lacking));
                source.report(
                    &at,
                    format!("{path} lacks denies of the required role {name}; add {lacking} to its `deny`"),
                );
            }
        }
    }

    fn check_agent_roles(&mut self, source: &mut Source, at: &str, agent: &AgentEntry) {
        for (index, role) in agent.roles.iter().enumerate() {
            self.check_role(source, format!("{at}.roles.{index}"), role, Scope::Agent);
        }
        let roles = self.config.roles.as_ref();
        for (name, reason) in &agent.exempt {
            let at = format!("{at}.exempt.{name}");
            self.check_role(source, at.clone(), name, Scope::Agent);
            if reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) {
                source.report(at, "an exemption needs a reason; say why this agent can do without the role");
            } else if agent.roles.contains(name) {
                source.report(at, "the agent also holds this role; remove it from `roles` or from `exempt`");
            } else if roles.and_then(|roles| roles.roles.get(name)).is_some_and(|role| !role.required) {
                source.report(at, "this role isn't required, so the exemption does nothing; remove it");
            }
        }
        let held: HashSet<_> = agent.roles.iter().chain(agent.exempt.keys()).collect();
        for (name, _) in roles.into_iter().flat_map(Roles::required).filter(|(name, _)| !held.contains(name)) {
            let fix = format!("add it to `roles`, or write `exempt: {{{name}: THE REASON}}`");
            source.report(format!("{at}.roles"), format!("the role `{name}` is required; {fix}"));
        }
    }

    fn check_channel(&mut self, source: &mut Source, at: &str, channel: &Channel) {
        match channel.pattern().normalised() {
            Space { connector: None, kind: Some(_), .. } => {
                source.report(format!("{at}.connector"), "a `type` needs it; add, for example, `connector: slack`");
            }
            Space { connector: None, id: None, .. } => {
                source.report(format!("{at}.connector"), "give it or an `id`; for every space, use `default: true`");
            }
            Space { id: Some(id), .. } if id.is_empty() => source.report(format!("{at}.id"), "it is empty; fill it in"),
            _ => {}
        }
        if let Some((key, problem)) = channel.pattern().why_it_never_matches() {
            source.report(format!("{at}.{key}"), problem);
        }
        if channel.roles.as_ref().is_some_and(Vec::is_empty) {
            source.report(format!("{at}.roles"), "it is empty; list the roles to admit, or remove it to admit all");
        }
        for (index, role) in channel.roles.iter().flatten().enumerate() {
            if self.check_role(source, format!("{at}.roles.{index}"), role, Scope::Person) {
                self.require_profile(source, format!("{at}.roles.{index}"), Some(role));
            }
        }
        self.require_profile(source, format!("{at}.profile"), channel.profile.as_ref());
        self.require_override_gate(source, format!("{at}.claudeSettings"), channel.claude_settings.as_ref());
    }

    fn check_people(&mut self, people: &mut People, source: &mut Source) {
        people.index(&self.config.manifest, source);
        let roles =
            people.members.iter().enumerate().map(|(index, person)| (format!("members.{index}.role"), &person.role));
        let mut seen = HashSet::new();
        for (at, role) in roles.chain([("defaultRole".into(), &people.default_role)]) {
            let Some(role) = role else { continue };
            if !self.check_role(source, at, role, Scope::Person) {
                continue;
            }
            if seen.insert(role) && !self.load_profile(role) {
                let file = PromptPart::profile_path(role);
                self.config
                    .warnings
                    .push(format!("{PEOPLE}: people with the role {role} are refused until you write {file}"));
            }
        }
        for (index, person) in people.members.iter().enumerate() {
            self.require_profile(source, format!("members.{index}.profile"), person.profile.as_ref());
            self.require_override_gate(
                source,
                format!("members.{index}.claudeSettings"),
                person.claude_settings.as_ref(),
            );
        }
    }

    fn load_sharing(&mut self) {
        let mut sharing = Sharing::default();
        if let Some((mut source, read)) = self.read::<Sharing>(SHARING) {
            sharing = read.unwrap_or_default();
            sharing.check(&mut source);
            for (name, label) in sharing.actors.iter().filter_map(|(name, actor)| Some((name, actor.gate.as_ref()?))) {
                self.load_gate(&mut source, format!("actors.{name}.claudeSettings"), label, |_| None);
            }
            self.problems.extend(source.into_problems());
        }
        let labels: HashSet<_> = sharing.actors.values().map(|actor| actor.gate.clone()).chain([None]).collect();
        for label in labels {
            let named = label.as_ref().and_then(|label| self.config.gates.get(label));
            let path = named.map_or("an actor's gate".into(), |gate| gate.path.clone());
            let declared = Declared::for_actor(named, self.config.roles.as_ref());
            self.config
                .actor_gates
                .insert(label, GateFile::new(self.workspace, path, None, Some(declared), &mut Vec::new()));
        }
        sharing.presets = presets::load(self.workspace, &mut self.problems);
        self.config.sharing = sharing.into();
    }

    fn check_startup_role(&mut self, role: &Name) {
        // `--as` also accepts a name that isn't a declared role, if it has a profile or is the default, `member`.
        let has_profile = self.load_profile(role);
        if let Some(roles) = &self.config.roles {
            let must_be_a_role = roles.roles.contains_key(role) || (!has_profile && &**role != "member");
            if must_be_a_role && let Err(problem) = roles.check_use(role, Scope::Person) {
                self.problems.push(format!("--as: {problem}"));
            }
        }
        if !has_profile && self.config.manifest.agents.values().all(|agent| agent.profile.is_none()) {
            self.problems.push(PromptPart::no_profile(role));
        }
    }

    /// Reports a role that `holder` can't have, and returns true if the role is valid. Without `roles.yaml`, a person
    /// may have any role and an agent may have none.
    fn check_role(&self, source: &mut Source, at: String, role: &Name, holder: Scope) -> bool {
        let verdict = match &self.config.roles {
            _ if source.is_full() => return false,
            Some(roles) => roles.check_use(role, holder),
            None if holder == Scope::Person || self.roles_are_unreadable => Ok(()),
            None => Err(format!("the role `{role}` isn't declared; create {ROLES}")),
        };
        verdict.map_err(|problem| source.report(at, problem)).is_ok()
    }

    fn require_profile(&mut self, source: &mut Source, at: String, name: Option<&Name>) {
        if let Some(name) = name.filter(|name| !self.load_profile(name)) {
            source.report(at, PromptPart::no_profile(name));
        }
    }

    /// Loads a profile unless it has been tried already. Returns false if the file doesn't exist.
    fn load_profile(&mut self, name: &Name) -> bool {
        let path = PromptPart::profile_path(name);
        if !self.config.profiles.contains_key(name) && !self.broken.contains(&path) {
            match self.ok_or_report(PromptPart::profile(self.workspace, name)) {
                Some(Some(profile)) => _ = self.config.profiles.insert(name.clone(), profile),
                Some(None) => return false,
                None => _ = self.broken.insert(path),
            }
        }
        true
    }
}
