//! The page that shows the event log, grouped by turn.

use anyhow::Result;
use maud::{Markup, html};
use record::state::{Event, LoggedEvent, Tally, Usage};

use crate::review::PageRequest;
use crate::review::layout::Page;
use crate::review::parts::{empty, heading, next_page_link, relative_time, truncate_page};

const TURNS_PER_PAGE: u32 = 20;
const EVENTS_PER_TURN: u32 = 100;
const TALLIED: u32 = 1000;
const MAX_SHOWN_BYTES: usize = 600;

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let state = &request.backend.state;
    let mut turns = state.events().turns_before(request.cursor("before"), TURNS_PER_PAGE + 1, EVENTS_PER_TURN)?;
    let older = truncate_page(&mut turns, TURNS_PER_PAGE)
        .and_then(|turn| turn.first())
        .map(|first| request.url_with("before", first.seq));
    let tallies = state.events().tallies(TALLIED)?;
    let content = html! {
        (heading("Activity", "Each turn: who asked, what was called and refused, what it cost, and what was committed."))
        @if turns.is_empty() { (empty("Nothing has happened yet", "Turns from the terminal, chats, schedules and MCP clients will appear here.")) }
        @if !tallies.is_empty() { (chart(&tallies)) }
        @for events in &turns { (turn(events)) }
        (next_page_link(older, "Earlier turns"))
    };
    Ok(Page { section: "/activity", title: "Activity".into(), content })
}

/// Renders the bar chart as a table, so that a screen reader can read it.
fn chart(tallies: &[Tally]) -> Markup {
    let most = tallies.iter().map(|tally| tally.writes.max(tally.refusals)).max().unwrap_or(0).max(1);
    let bar = |kind: &str, count: u32| {
        html! { td { div.bar { span { (count) } svg.(kind) aria-hidden="true" { rect width={ (100.0 * f64::from(count) / f64::from(most)) "%" } height="100%" rx="3" {} } } } }
    };
    html! {
        div.card {
            table.chart {
                caption { "Writes and refusals by agent " span.muted { "(the last " (TALLIED) " at most)" } }
                thead { tr { th scope="col" { "Agent" } th scope="col" { "Writes" } th scope="col" { "Refusals" } } }
                tbody { @for it in tallies { tr { th scope="row" { (it.agent) } (bar("writes", it.writes)) (bar("refusals", it.refusals)) } } }
            }
        }
    }
}

fn turn(events: &[LoggedEvent]) -> Markup {
    let asker = events.iter().find_map(|logged| match &logged.event {
        Event::Asked { by, .. } | Event::ToolCall { by, .. } | Event::TurnedAway { by, .. } => Some(by),
        Event::Undone { by, .. } | Event::Curated { by, .. } => Some(by),
        _ => None,
    });
    html! {
        @if let Some(first) = events.first() {
            article.card.item tabindex="-1" {
                div.head {
                    @let asker = asker.map_or("OpenStation", String::as_str);
                    h2 { (asker) @if first.agent != "-" && asker.split(' ').next() != Some(&first.agent) { span.muted { " → " } (first.agent) } }
                    p.meta { (relative_time(first.at)) }
                }
                dl.steps { @for logged in events { (step(&logged.event)) } }
                @if events.len() == EVENTS_PER_TURN as usize { p.muted { "The log command has the rest of this turn." } }
            }
        }
    }
}

fn step(event: &Event) -> Markup {
    let text = |text: &str| html! { (&text[..text.floor_char_boundary(MAX_SHOWN_BYTES)]) @if text.len() > MAX_SHOWN_BYTES { "…" } };
    let call = |tool: &str, arguments: &serde_json::Value| html! { strong { (tool) } " " code { (text(&arguments.to_string())) } };
    let (tone, label, detail) = match event {
        Event::Asked { via, prompt, gate, .. } => {
            ("", "Asked", html! { (text(prompt)) " " span.muted { "(in " (via) ", under the gate " (gate) ")" } })
        }
        Event::ToolCall { tool, arguments, .. } => ("", "Called", call(tool, arguments)),
        Event::Rewritten { tool, arguments, .. } => ("warn", "Rewritten", call(tool, arguments)),
        Event::Approval { by, actions, approved: true, .. } => {
            ("good", "Approved", text(&format!("{}, by {by}", actions.join(", "))))
        }
        Event::Approval { by, actions, .. } => ("bad", "Declined", text(&format!("{}, by {by}", actions.join(", ")))),
        Event::Refusal { action, reasons, .. } => {
            ("bad", "Refused", text(&format!("{action}: {}", reasons.join("; "))))
        }
        Event::Joined { id, role, .. } => ("good", "Joined", text(&format!("as {id}, with the role {role}"))),
        Event::TurnedAway { reason, .. } => ("bad", "Turned away", text(reason)),
        Event::ToolFailed { message, .. } | Event::TurnFailed { message } | Event::SyncFailed { message } => {
            ("warn", "Failed", text(message))
        }
        Event::NotCommitted { message } => ("warn", "Uncommitted", text(message)),
        Event::Discarded { paths, commit } => {
            let command = format!("git cherry-pick {commit:.12}");
            (
                "warn",
                "Discarded",
                html! { (text(&paths.join(", "))) ". " code { (command) } " brings the changes back." },
            )
        }
        Event::Reapplied { paths } => ("good", "Brought back", text(&paths.join(", "))),
        Event::Undelivered { to, reason } => ("warn", "Undelivered", text(&format!("{to}: {reason}"))),
        Event::Changed { paths } => ("good", "Wrote", text(&paths.join(", "))),
        Event::Undone { paths, .. } => ("good", "Undid", text(&paths.join(", "))),
        Event::Usage(Usage { model, tokens, estimated: true, .. }) => {
            ("", "Used", text(&format!("an estimated {} tokens, of {model}", tokens.total())))
        }
        Event::Usage(Usage { model, tokens, .. }) => {
            let (cached, output) = (tokens.cache_read_tokens, tokens.output_tokens);
            let input = tokens.total() - output;
            ("", "Used", text(&format!("{input} tokens in ({cached} cached) and {output} out, of {model}")))
        }
        Event::Replied { reply } => ("", "Replied", text(reply)),
        Event::Curated { action, .. } => ("", "Reviewed", text(action)),
        Event::Synced { pulled, pushed } => ("", "Synced", text(&format!("{pulled} pulled, {pushed} pushed"))),
        Event::Commit { id, subject } => {
            ("good", "Committed", html! { a href={ "/commit/" (id) } data-key="o" { (subject) } })
        }
    };
    html! { dt { span.badge.(tone) { (label) } } dd { (detail) } }
}
