//! The page that shows what each agent, actor and plugin may do. It admits callers as `serve` would, and asks their
//! gates, so it can't disagree with them.

mod permissions;

use std::sync::Arc;

use access::Need;
use agent::plugins::{Package, is_builtin, plugin_names};
use agent::{Audience, Executor, LiveConfig, Observer, Principal, Update};
use anyhow::Result;
use config::{Capabilities, Config, ConfigError, McpServer, Name, People, Space};
use gate::fold;
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use record::state::Token;
use tokio::runtime::Handle;

use crate::plugins::words;
use crate::review::Site;
use crate::review::layout::Page;
use crate::review::parts::{empty, heading};
use crate::review::request::PageRequest;

/// Nothing runs for this page, so there is nothing to report.
struct Silent;

impl Observer for Silent {
    fn show(&self, _: Update<'_>) {}
}

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let body = match Handle::current().block_on(load(request.site)) {
        Ok(live_config) => everything(request.site, &live_config)?,
        Err(ConfigError(problems)) => html! {
            @for problem in problems { p.cause role="alert" { (problem) } }
            (empty("Nobody may do anything", "Until that is mended, agents' and actors' calls are refused and chat messages wait."))
        },
    };
    let content =
        html! { (heading("Authority", "What each agent, actor and plugin can read, write and reach.")) (body) };
    Ok(Page { section: "authority", title: "Authority".into(), content })
}

async fn load(site: &Site) -> Result<Arc<LiveConfig>, ConfigError> {
    let observer: Arc<dyn Observer> = Arc::new(Silent);
    let open = || LiveConfig::open(&site.backend, site.startup_role.clone(), &observer);
    let live_config = site.live_config.get_or_try_init(open).await?;
    live_config.refresh().await.map(|()| live_config.clone())
}

fn everything(site: &Site, live_config: &Arc<LiveConfig>) -> Result<Markup> {
    let setup = live_config.setup();
    let config = &setup.config;
    let (mut agents, mut in_use) = (Vec::new(), connectors_in_use(live_config, config));
    for name in config.manifest.agents.keys() {
        let audiences = live_config.audiences(name, &site.person)?;
        let executor = audiences.first().map(|first| Handle::current().block_on(Executor::name_for(&first.agent)));
        in_use.extend(executor.map(String::from));
        in_use.extend(audiences.iter().flat_map(|audience| plugins_of(&audience.agent.principal)));
        agents.push(agent(config, name, executor, &audiences)?);
    }
    let mut actors = Vec::new();
    for (token, count) in actor_tokens(site, config)?.into_values() {
        let principal = Principal::of_actor(live_config, token, String::new())?;
        in_use.extend(plugins_of(&principal).filter(|_| count > 0));
        actors.push(actor(&principal, count)?);
    }
    let (built_in, added): (Vec<_>, Vec<_>) = plugin_names(&config.manifest).into_iter().partition(|it| is_builtin(it));
    Ok(html! {
        @for warning in &setup.warnings { p.caution { (warning) } }
        p.floor {
            strong { "Whatever is granted below," } " nothing can write outside " code { "okf/" } " or read " code { "var/" } ", "
            code { ".git" } " or " code { ".env" } ". A deny beats an allow, and a plugin gets no more than its caller's gate."
        }
        h2 { "Agents" }
        @for agent in agents { (agent) }
        h2 { "People" }
        p { (config.describe_admission()) }
        @if let Some(people) = config.people.as_ref().filter(|people| !people.members.is_empty()) { (roster(people)) }
        h2 { "Outside actors" }
        @if actors.is_empty() { (empty("No outside actor", "Let one in with token create.")) }
        @for actor in actors { (actor) }
        h2 { "Plugins" }
        @for (name, entry) in config.manifest.servers() { article.card { (server(config, name, entry)) } }
        @for name in added { article.card { (plugin(site, config, name)) } }
        div.grid { @for name in built_in.into_iter().filter(|name| in_use.contains(*name)) { article.card { (plugin(site, config, name)) } } }
        p.muted {
            "Built-in plugins that nobody uses are left out. A variable such as ANTHROPIC_BASE_URL takes the place of a \
             built-in plugin's address, where it is set."
        }
    })
}

/// `serve` may have credentials that this process lacks, so a connector also counts if a channel names it.
fn connectors_in_use(live_config: &LiveConfig, config: &Config) -> IndexSet<String> {
    let enabled = live_config.connectors(&(Arc::new(Silent) as Arc<dyn Observer>)).into_iter().map(|(name, _)| name);
    let channels = config.manifest.agents.values().flat_map(|entry| &entry.channels);
    enabled.chain(channels.filter_map(|channel| channel.pattern().normalised().connector)).collect()
}

fn plugins_of(principal: &Principal) -> impl Iterator<Item = String> {
    principal.offered_tools().map(|tool| tool.plugin().into())
}

/// For each actor that is listed or has a token in force: a token to stand for it, and how many it has.
fn actor_tokens(site: &Site, config: &Config) -> Result<IndexMap<String, (Token, usize)>> {
    let unissued = |name: &Name| (fold(name), (Token { actor: name.to_string(), ..Token::default() }, 0));
    let mut actors: IndexMap<_, _> = config.sharing.actors.keys().map(unissued).collect();
    for token in site.backend.state.tokens().list()?.into_iter().filter(|token| token.revoked.is_none()) {
        actors.entry(fold(&token.actor)).or_insert((token, 0)).1 += 1;
    }
    Ok(actors)
}

fn agent(config: &Config, name: &Name, executor: Option<&str>, audiences: &[Audience]) -> Result<Markup> {
    let entry = &config.manifest.agents[name];
    let elsewhere = match config.manifest.agents.len() {
        1 if entry.channels.is_empty() => "",
        count if count == 1 || entry.default => " where no channel matches",
        _ => " when a command or a schedule names it",
    };
    Ok(html! {
        article.card.agent {
            div.head { h3 { (name) } span.badge { "agent" } }
            @if let Some(executor) = executor {
                p.meta { "Executor: " (executor) @if let Some(url) = &entry.base_url { " at " (url) } @if entry.executor.is_none() { ", chosen by auto" } }
            }
            @for (place, Audience { agent, callers }) in audiences.iter().enumerate() {
                details.audience open[place == 0] {
                    summary { "With the profile " (agent.placement.profile.name) " and the gate " (agent.principal.gate_label) }
                    ul.may {
                        @for (space, names) in callers {
                            li {
                                "For " span.names { (names.join(", ")) }
                                @if *space != Space::default() { " in " span.path { (space) } } @else { (elsewhere) }
                            }
                        }
                    }
                    (permissions::render(&agent.principal, |tool| agent.explain(tool, None))?)
                }
            }
        }
    })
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

fn actor(principal: &Principal, tokens: usize) -> Result<Markup> {
    let rights = [
        (Need::Read, "read"),
        (Need::Write, "write"),
        (Need::Delete, "delete"),
        (Need::Creation, "ask for notebooks"),
        (Need::Comments, "comment"),
    ];
    Ok(html! {
        article.card {
            div.head { h3 { (principal.name) } span.badge { (base::text::count(tokens, "token")) } }
            p.badges {
                @for (need, right) in rights {
                    @if principal.user.has(need) { span.badge.good { "may " (right) } } @else { span.badge.bad { "may not " (right) } }
                }
            }
            details { summary { "Its tools and its gate" } (permissions::render(principal, |tool| principal.explain(tool, None))?) }
        }
    })
}

fn server(config: &Config, name: &str, entry: &McpServer) -> Markup {
    html! {
        div.head { h3 { (name) } span.badge { "MCP server" } }
        ul.may {
            @if let Ok(origin) = entry.origin() { li { "Gets the arguments of its calls, at " (origin) } }
            @if let Some(line) = words::safe_tools(&config.manifest.plugin(name).safe) { li { "May " (line) } }
        }
    }
}

fn plugin(site: &Site, config: &Config, name: &str) -> Markup {
    let entry = config.manifest.plugin(name);
    let manifest = match Package::find(&site.backend, config, name) {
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
    let mut lines = words::capabilities(&grant, &manifest.settings.filled_in(&entry.settings));
    lines.extend(words::safe_tools(&entry.safe));
    html! {
        div.head { h3 { (name) } span.badge.(if origin == "linked" { "warn" } else { "" }) { (manifest.kind) ", " (origin) } }
        p.muted { (manifest.description) }
        ul.may { @if lines.is_empty() { li { "No files, network or secrets" } } @for line in IndexSet::<String>::from_iter(lines) { li { "May " (line) } } }
    }
}
