//! Renders one turn's events.

use config::Dollars;
use gate::WsPath;
use maud::{Markup, html};
use record::state::{Event, LoggedEvent, NO_AGENT, Usage};

use crate::review::markdown;
use crate::review::parts::relative_time;
use crate::review::request::PageRequest;

pub const MAX_EVENTS: u32 = 100;
const MAX_SHOWN_BYTES: usize = 600;

pub fn render(request: &PageRequest<'_>, events: &[LoggedEvent]) -> Markup {
    let asker = events.iter().find_map(|logged| logged.event.by());
    html! {
        @if let Some(first) = events.first() {
            article.card.item tabindex="-1" {
                div.head {
                    @let asker = asker.unwrap_or("OpenStation");
                    h2 { (asker) @if first.agent != NO_AGENT && asker.split(' ').next() != Some(&first.agent) { span.muted { " → " } (first.agent) } }
                    p.meta { (relative_time(first.at)) }
                }
                dl.steps { @for logged in events { (step(request, &logged.event)) } }
                @if events.len() == MAX_EVENTS as usize { p.muted { "The log command has the rest of this turn." } }
            }
        }
    }
}

fn step(request: &PageRequest<'_>, event: &Event) -> Markup {
    let text = |text: &str| html! { (shortened(text)) };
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
        Event::ToolFailed { message, .. } | Event::TurnFailed { message, .. } | Event::SyncFailed { message } => {
            if event.is_refusal() {
                ("bad", "Refused", text(message))
            } else {
                ("warn", "Failed", text(message))
            }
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
        Event::Exposed { sources } => ("warn", "Read from outside", text(&sources.join(", "))),
        Event::Reapplied { paths } => ("good", "Brought back", text(&paths.join(", "))),
        Event::Undelivered { to, reason } => ("warn", "Undelivered", text(&format!("{to}: {reason}"))),
        Event::Changed { paths } => ("good", "Wrote", text(&paths.join(", "))),
        Event::ScheduleUndone { outcome, .. } => ("good", "Undid", text(outcome)),
        Event::Undone { paths, .. } => ("good", "Undid", text(&paths.join(", "))),
        Event::Usage(Usage { model, tokens, estimated: true, .. }) => {
            ("", "Used", text(&format!("an estimated {} tokens, of {model}", tokens.total())))
        }
        Event::Usage(Usage { model, tokens, usd, .. }) => {
            let cost = usd.map(|usd| format!(", for {}", Dollars(usd))).unwrap_or_default();
            let (cached, output) = (tokens.cache_read_tokens, tokens.output_tokens);
            let input = tokens.total() - output;
            ("", "Used", text(&format!("{input} tokens in ({cached} cached) and {output} out, of {model}{cost}")))
        }
        Event::Replied { reply } => ("", "Replied", markdown::message(request, &WsPath::okf(), &shortened(reply))),
        Event::Curated { action, .. } => ("", "Reviewed", text(action)),
        Event::Synced { pulled, pushed } => ("", "Synced", text(&format!("{pulled} pulled, {pushed} pushed"))),
        Event::Commit { id, subject } => {
            ("good", "Committed", html! { a href={ "commit/" (id) } data-key="o" { (subject) } })
        }
    };
    html! { dt { span.badge.(tone) { (label) } } dd { (detail) } }
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { text.into() }
}
