//! The page that shows what each agent, actor and plugin may do, according to the configuration on disk.

use access::{Need, NotebookUser};
use agent::plugins::{Package, is_builtin, plugin_names};
use anyhow::Result;
use config::{AgentEntry, Capabilities, Config, GateFile, Name, People};
use gate::{Effect, ToolKind, rule_text};
use indexmap::IndexSet;
use maud::{Markup, html};

use crate::plugins::words;
use crate::review::PageRequest;
use crate::review::layout::Page;
use crate::review::parts::{empty, heading};

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let (config, tokens) = (&request.curator.config, request.backend.state.tokens().list()?);
    let live = |actor: &str| {
        tokens.iter().filter(|token| token.revoked.is_none() && token.actor.eq_ignore_ascii_case(actor)).count()
    };
    let unlisted = tokens
        .iter()
        .map(|token| &*token.actor)
        .filter(|actor| live(actor) > 0 && config.sharing.actor(actor).is_none());
    let actors: IndexSet<&str> = config.sharing.actors.keys().map(|name| &**name).chain(unlisted).collect();
    let (built_in, added): (Vec<_>, Vec<_>) =
        plugin_names(&config.manifest).into_iter().partition(|name| is_builtin(name));
    let content = html! {
        (heading("Authority", "What each agent, actor and plugin can read, write and reach."))
        p.floor { strong { "Whatever is granted below," } " nothing can write outside " code { "okf/" } " or read " code { "var/" } ", "
            code { ".git" } " or " code { ".env" } ". A deny beats an allow, and a plugin gets no more than its caller's gate." }
        h2 { "Agents" }
        @for (name, entry) in &config.manifest.agents { (agent(config, name, entry)) }
        h2 { "People" }
        p { (config.describe_admission()) }
        @if let Some(people) = config.people.as_ref().filter(|people| !people.members.is_empty()) { (roster(people)) }
        @for (name, file) in &config.role_gates { (role(name, file)) }
        h2 { "Outside actors" }
        @if actors.is_empty() { (empty("No outside actor", "Let one in with token create.")) }
        @for name in actors { (actor(config, name, live(name))) }
        h2 { "Plugins" }
        @for name in added { article.card { (plugin(request, name)) } }
        div.grid { @for name in built_in { article.card { (plugin(request, name)) } } }
        p.muted { "A variable such as ANTHROPIC_BASE_URL takes the place of a built-in plugin's address, where it is set." }
    };
    Ok(Page { section: "/authority", title: "Authority".into(), content })
}

fn agent(config: &Config, name: &Name, entry: &AgentEntry) -> Markup {
    let by_channel =
        entry.channels.iter().filter_map(|it| Some((format!("In {}", it.pattern()), it.claude_settings.as_ref()?)));
    let people = config.people.iter().flat_map(|people| &people.members);
    let by_person = people.filter_map(|it| Some((format!("For {}", it.id.0), it.claude_settings.as_ref()?)));
    html! {
        article.card {
            div.head { h3 { (name) } span.badge { "agent" } }
            p.meta {
                span { "Executor: " (entry.executor.as_deref().unwrap_or("auto")) @if let Some(url) = &entry.base_url { " at " (url) } }
                span { "Gate: " (entry.gate_label(name)) }
                @for channel in &entry.channels { span.path { (channel.pattern()) } }
            }
            (gate(config.gates.get(entry.gate_label(name))))
            @for (scope, label) in by_channel.chain(by_person) {
                details { summary { (scope) ", the gate is " (label) } (gate(config.gates.get(label))) }
            }
        }
    }
}

fn roster(people: &People) -> Markup {
    html! {
        ul.card.rows {
            @for person in &people.members {
                li {
                    div.head { h3 { (person.id.0) } @if let Some(role) = &person.role { span.badge { (role) } } }
                    p.meta { @for (connector, handle) in person.handles() { span.path { (connector) ":" (handle) } } }
                }
            }
        }
    }
}

fn role(name: &Name, file: &GateFile) -> Markup {
    html! {
        article.card {
            div.head { h3 { (name) } span.badge { "role" } }
            dl.facts {
                @for (row, effect) in [("Asks first", Effect::Ask), ("Never", Effect::Deny)] {
                    @if file.rules_with(effect).next().is_some() {
                        dt { (row) }
                        dd.badges { @for rule in file.rules_with(effect) { code { (rule) } } }
                    }
                }
            }
        }
    }
}

fn actor(config: &Config, name: &str, tokens: usize) -> Markup {
    let (user, label) =
        (NotebookUser::of_actor(name, &config.sharing), config.sharing.actor(name).and_then(|it| it.gate.clone()));
    let rights = [
        (Need::Read, "read"),
        (Need::Write, "write"),
        (Need::Delete, "delete"),
        (Need::Creation, "ask for notebooks"),
        (Need::Comments, "comment"),
    ];
    html! {
        article.card {
            div.head { h3 { (name) } span.badge { (tokens) @if tokens == 1 { " token" } @else { " tokens" } } }
            p.badges { @for (need, right) in rights { @if user.has(need) { span.badge.good { "may " (right) } } @else { span.badge.bad { "may not " (right) } } } }
            details { summary { "The gate that holds within those rights" } (gate(config.actor_gates.get(&label))) }
        }
    }
}

fn gate(file: Option<&GateFile>) -> Markup {
    let row_of = |effect, rule: &str| match (effect, rule_text::tool_kind(rule)) {
        (Effect::Deny, _) => "Never",
        (Effect::Ask, _) => "Asks first",
        (_, ToolKind::ReadsFiles | ToolKind::SearchesFiles) => "Reads",
        (_, ToolKind::WritesFiles) => "Writes",
        _ => "Runs and calls",
    };
    let rules = Vec::from_iter(file.and_then(GateFile::policy).into_iter().flat_map(|policy| &policy.rules));
    html! {
        dl.facts {
            @for row in ["Reads", "Writes", "Runs and calls", "Asks first", "Never"] {
                @let own = Vec::from_iter(rules.iter().filter(|(effect, rule)| row_of(*effect, rule) == row));
                dt { (row) }
                dd.badges {
                    @if own.is_empty() { span.muted { "No rule" } }
                    @for (_, rule) in own { code { (rule) @if rule == rule_text::READ_EVERY_FILE { " (every file)" } } }
                }
            }
            @for hook in file.iter().flat_map(|file| &file.hooks) { dt { "Hook" } dd { code { (hook.script) } } }
        }
    }
}

fn plugin(request: &PageRequest<'_>, name: &str) -> Markup {
    let (config, entry) = (&request.curator.config, request.curator.config.manifest.plugin(name));
    let manifest = match Package::find(request.backend, config, name) {
        Ok(package) => package.manifest,
        Err(problem) => return html! { h3 { (name) } p.cause { (problem) } },
    };
    let origin = if is_builtin(name) {
        "built in"
    } else if entry.path.is_some() {
        "linked"
    } else {
        "pinned"
    };
    let grant = entry.grant.unwrap_or(if is_builtin(name) { manifest.requests } else { Capabilities::default() });
    let lines = words::capabilities(&grant, &manifest.settings.into_iter().chain(entry.settings).collect());
    html! {
        div.head { h3 { (name) } span.badge.(if origin == "linked" { "warn" } else { "" }) { (manifest.kind) ", " (origin) } }
        p.muted { (manifest.description) }
        ul.may { @if lines.is_empty() { li { "No files, network or secrets" } } @for line in IndexSet::<String>::from_iter(lines) { li { "May " (line) } } }
    }
}
