//! Renders what one caller may do: the verdict on each tool, and the rules that then apply.

use agent::{Explained, Principal};
use anyhow::Result;
use gate::{Effect, ToolKind, WrittenRule, rule_text};
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};

const ROWS: [&str; 5] = ["Reads", "Writes", "Runs and calls", "Asks first", "Never"];

pub fn render(principal: &Principal, explain: impl Fn(&str) -> Result<Explained>) -> Result<Markup> {
    let verdicts = principal.all_tool_names().map(|tool| Ok((tool, explain(tool)?))).collect::<Result<Vec<_>>>()?;
    let with = |wanted| verdicts.iter().filter(move |(_, (effect, _))| *effect == wanted);
    let offered = Vec::from_iter(principal.offered_tools().map(|tool| &tool.for_gate));
    let guarded = Vec::from_iter(principal.offered_tools().filter(|tool| tool.is_guarded()));
    let mut rules = IndexMap::from(ROWS.map(|row| (row, IndexSet::new())));
    for (row, text) in principal.gate.rules_in_force(&offered).into_iter().map(describe) {
        rules.entry(row).or_default().insert(text);
    }
    Ok(html! {
        dl.facts {
            dt { "Tools" }
            dd.badges {
                @for (tool, _) in with(Effect::Allow) { code.allow { (tool) } }
                @if with(Effect::Allow).next().is_none() { span.muted { "None" } }
            }
            @if with(Effect::Ask).next().is_some() {
                dt { "With approval" } dd.badges { @for (tool, _) in with(Effect::Ask) { code.ask { (tool) } } }
            }
            @if !guarded.is_empty() {
                dt { "Guarded after text from outside" } dd.badges { @for tool in guarded { code { (tool.name()) } } }
            }
            @for (row, texts) in &rules {
                dt { (row) }
                dd.badges { @if texts.is_empty() { span.muted { "No rule" } } @for text in texts { code { (text) } } }
            }
            @for hook in &principal.gate_file().hooks { dt { "Hook" } dd { code { (hook.script) } } }
        }
        @if with(Effect::Deny).next().is_some() {
            details {
                summary { "The tools that it doesn't get, and why" }
                ul.may { @for (tool, (_, reasons)) in with(Effect::Deny) { li { code.deny { (tool) } ": " (reasons.join("; ")) } } }
            }
        }
    })
}

/// Returns the row that a rule belongs in, and what to show there.
fn describe(WrittenRule { effect, text, .. }: &WrittenRule) -> (&'static str, &str) {
    match (effect, rule_text::tool_kind(text)) {
        (Effect::Deny, _) => ("Never", text),
        (Effect::Ask, _) => ("Asks first", text),
        (_, ToolKind::ReadsFiles) => ("Reads", rule_text::paths(text)),
        (_, ToolKind::SearchesFiles) => ("Reads", text),
        (_, ToolKind::WritesFiles) => ("Writes", rule_text::paths(text)),
        _ => ("Runs and calls", text),
    }
}
