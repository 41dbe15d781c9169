//! Checks each agent's executor and model, and the budgets.

use std::sync::Arc;

use agent::{Agent, Balance, Executor, LiveConfig, Observer, Turn};
use anyhow::Result;
use config::MANIFEST;

use super::{Findings, Level};

const NO_LOGIN: &str = "Claude Code seems not to be logged in; run `claude auth login`, or set ANTHROPIC_API_KEY";
const LOGIN_SHOWS_EMAIL: &str = "with a stored login, Claude Code tells the model your account's email address, so \
    anyone in a chat can learn it; to prevent that, set ANTHROPIC_API_KEY";
const PERSONAL_SUBSCRIPTION: &str = "Claude Code's login is a subscription. A personal subscription (Free, Pro or Max) \
    isn't for serving a team: Anthropic's terms keep it to your own use. Before anyone else talks to the agent, set \
    ANTHROPIC_API_KEY, or run `claude auth login --console`";
const NO_CALL: &str = "the model answered, but didn't call the tool that it was asked to, so it may file nothing; choose \
    a model that takes tools, turn them on in its server, and leave it enough `maxTokens` for its reasoning";
const NOT_ASKED: &str = "models: not asked; `doctor --models` makes a small request to each agent's";

pub async fn check_executor(
    live_config: &LiveConfig,
    agent: &Agent,
    asks_model: bool,
    observer: &Arc<dyn Observer>,
    findings: &mut Findings,
) {
    let Some(executor) = findings.ok_or_report(Executor::choose(agent, None, observer).await) else { return };
    let (name, authority) = (&agent.name, &executor.plugin.authority);
    findings.add(Level::Ok, format!("agent {name}: executor {}", executor.summary));
    if let Some(install) = &authority.claude {
        let login = live_config.backend.sandbox.claude_login(install).await;
        let warnings = [
            (!login.logged_in, NO_LOGIN),
            (login.may_be_personal_subscription(install), PERSONAL_SUBSCRIPTION),
            (login.is_stored(), LOGIN_SHOWS_EMAIL),
        ];
        for (applies, warning) in warnings {
            if applies {
                findings.add(Level::Warning, warning);
            }
        }
    }
    let turn = Turn::start(&agent.principal, None, observer);
    let (level, verdict) = match (executor.can_reach_a_model(), asks_model) {
        (false, false) => return,
        (false, true) => (Level::Warning, "it uses no model, so none was asked".into()),
        // Skip the trial run of the settings. A third-party executor may do more than read its settings, and Claude
        // Code would wait for a free slot.
        (true, false) if !executor.plugin.is_builtin() || authority.claude.is_some() => {
            return findings.add(Level::Ok, NOT_ASKED);
        }
        (true, false) => match turn.try_settings(agent, &executor).await {
            Ok(()) => return findings.add(Level::Ok, NOT_ASKED),
            Err(failure) => (Level::Error, format!("{MANIFEST}: {failure}")),
        },
        (true, true) => match turn.try_model(agent, &executor).await {
            Ok(true) => (Level::Ok, "the model called a tool and took its result".into()),
            Ok(false) => (Level::Warning, NO_CALL.into()),
            Err(failure) if failure.is_over_budget() => (Level::Warning, format!("its model wasn't tried. {failure}")),
            Err(failure) => (Level::Error, format!("the request to the model failed: {failure}")),
        },
    };
    findings.add(level, format!("agent {name}: {verdict}"));
}

pub fn check_budgets(live_config: &LiveConfig, findings: &mut Findings) -> Result<()> {
    let manifest = &live_config.setup().config.manifest;
    for budget in &manifest.budgets {
        let balance =
            live_config.backend.state.spending().with_ledger(|ledger| Balance::new(budget, manifest, None, ledger))?;
        findings.add(if balance.is_used_up() { Level::Warning } else { Level::Ok }, &balance);
        balance.missing_price().into_iter().for_each(|problem| findings.add(Level::Error, problem));
    }
    Ok(())
}
