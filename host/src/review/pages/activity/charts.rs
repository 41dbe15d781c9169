//! The charts on the Activity page. Each is a table, so that a screen reader can read it, and its numbers are links.

use std::collections::BTreeMap;

use agent::{Balance, cost};
use anyhow::Result;
use config::{Budget, Dollars, Period};
use jiff::ToSpan;
use maud::{Markup, html};
use record::state::{NO_AGENT, Selection, Turns};

use crate::review::parts::filtered_url;
use crate::review::request::PageRequest;

const TURNS_TALLIED: u32 = 1000;
const DAYS_CHARTED: i32 = 14;

/// One column of bars.
struct Scale {
    class: &'static str,
    /// The value that fills the column.
    most: f64,
    /// Where a line is drawn across the bars.
    limit: Option<f64>,
}

impl Scale {
    fn new(class: &'static str, values: impl Iterator<Item = f64>, limit: Option<f64>) -> Self {
        Self { class, most: values.chain(limit).fold(f64::MIN_POSITIVE, f64::max), limit }
    }

    fn bar(&self, value: f64, label: Markup) -> Markup {
        let percent = |value: f64| format!("{:.1}%", 99.0 * value / self.most);
        let is_over = self.limit.is_some_and(|limit| value >= limit);
        html! {
            td { div.bar {
                span { (label) }
                svg.(self.class).over[is_over] aria-hidden="true" {
                    rect width=(percent(value)) height="100%" rx="3" {}
                    @if let Some(limit) = self.limit { rect.limit x=(percent(limit)) width="2" height="100%" {} }
                }
            } }
        }
    }
}

pub fn writes_and_refusals(log: &Turns<'_>) -> Result<Markup> {
    let mut tallies = Vec::from_iter(log.tallies(TURNS_TALLIED)?);
    tallies.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.writes + tally.refusals));
    let counts = || tallies.iter().map(|(_, tally)| f64::from(tally.writes.max(tally.refusals)));
    let [writes, refusals] = ["writes", "refusals"].map(|class| Scale::new(class, counts(), None));
    let bar = |scale: &Scale, agent: &str, outcome: &str, count: u32| {
        let address = filtered_url("activity", &[("agent", agent), ("outcome", outcome)]);
        scale.bar(count.into(), html! { @if count > 0 { a href=(address) { (count) } } @else { "0" } })
    };
    Ok(html! {
        @if !tallies.is_empty() {
            div.card { table.chart {
                caption { "Writes and refusals by agent " span.muted { "(each in the last " (TURNS_TALLIED) " turns that had any)" } }
                (columns(&["Agent", "Writes", "Refusals"]))
                tbody {
                    @for (agent, tally) in &tallies {
                        tr {
                            th scope="row" { (if agent == NO_AGENT { "No agent" } else { agent }) }
                            (bar(&writes, agent, "wrote", tally.writes))
                            (bar(&refusals, agent, "refused", tally.refusals))
                        }
                    }
                }
            } }
        }
    })
}

#[derive(Default)]
struct Spent {
    tokens: u64,
    usd: f64,
    has_unpriced_tokens: bool,
}

pub fn spending(request: &PageRequest<'_>) -> Result<Markup> {
    let (manifest, ledger) = (&request.curator.config.manifest, request.site.backend.state.spending());
    let now = manifest.now();
    let (today, zone) = (now.date(), now.time_zone());
    let since = today.checked_sub((DAYS_CHARTED - 1).days())?.to_zoned_datetime(zone.clone())?.timestamp();
    let mut days = BTreeMap::<_, Spent>::new();
    for subtotal in ledger.over_time(Selection { since, agent: None, person: None })? {
        let (day, usd) =
            (days.entry(zone.to_datetime(subtotal.at).date()).or_default(), cost(&subtotal.usage, &manifest.prices));
        day.tokens = day.tokens.saturating_add(subtotal.usage.tokens.total());
        day.usd += usd.unwrap_or(0.0);
        day.has_unpriced_tokens |= usd.is_none();
    }
    // A day with no spending keeps its row, so that the gaps show.
    let first = days.keys().next().copied();
    for day in first.into_iter().flat_map(|first| first.series(1.day())).take_while(|day| *day <= today) {
        days.entry(day).or_default();
    }

    // Only a daily budget that all spending counts against can be drawn across the days' totals.
    let is_for_all =
        |budget: &&Budget| !budget.is_for_each_person() && manifest.agents.keys().all(|name| budget.covers(name));
    let daily = || manifest.budgets.iter().filter(|budget| matches!(budget.period(), Period::Day)).filter(is_for_all);
    let token_limit = daily().filter_map(|budget| budget.tokens).min().map(|limit| limit.get() as f64);
    let money_limit = daily().filter_map(|budget| Some(budget.usd?.0)).reduce(f64::min);
    let tokens = Scale::new("writes", days.values().map(|day| day.tokens as f64), token_limit);
    let money = Scale::new("writes", days.values().map(|day| day.usd), money_limit);
    let has_prices = days.values().any(|day| day.usd > 0.0);
    let balance = |budget| ledger.with_ledger(|ledger| Balance::new(budget, manifest, None, ledger));
    let balances = manifest.budgets.iter().map(balance).collect::<Result<Vec<_>>>()?;
    Ok(html! {
        @if !days.is_empty() || !balances.is_empty() {
            div.card {
                @if !days.is_empty() {
                    table.chart.spending {
                        caption {
                            "Spending by day "
                            span.muted { "(the last " (DAYS_CHARTED) " days" @if token_limit.or(money_limit).is_some() { "; the line is the daily budget" } ")" }
                        }
                        (columns(&["Day", "Tokens", "Cost"][..if has_prices { 3 } else { 2 }]))
                        tbody {
                            @for (day, spent) in days.iter().rev() {
                                @let address = filtered_url("activity", &[("day", &day.to_string())]);
                                tr {
                                    th scope="row" { (day.strftime("%a %-d %b")) }
                                    (tokens.bar(spent.tokens as f64, html! { a href=(address) { (spent.tokens) } }))
                                    @if has_prices {
                                        (money.bar(spent.usd, html! { a href=(address) { (Dollars(spent.usd)) @if spent.has_unpriced_tokens { "+" } } }))
                                    }
                                }
                            }
                        }
                    }
                }
                @for balance in balances {
                    label.budget {
                        span.key { (balance) }
                        meter value=(balance.fraction_used().min(1.0)) low="0.8" high="0.99" optimum="0" {}
                    }
                }
            }
        }
    })
}

fn columns(names: &[&str]) -> Markup {
    html! { thead { tr { @for name in names { th scope="col" { (name) } } } } }
}
