//! Describes an event in one line, for `dev`, `log` and other commands that print events.

use config::Dollars;
use record::state::{Event, Usage};

const MAX_QUOTED_CHARS: usize = 160;

pub fn describe(event: &Event) -> String {
    let line = match event {
        Event::Asked { by, executor, prompt, .. } => format!("{by} asked ({executor}): {}", truncate(prompt)),
        Event::TurnedAway { by, via, reason } => format!("turned {by} away from {via}: {reason}"),
        Event::Joined { by, id, role } => format!("{by} joined as {id}, with the role {role}"),
        Event::Rewritten { tool, hook, arguments } => {
            format!("the hook {hook} changed the call to {tool} {}", truncate(&arguments.to_string()))
        }
        Event::Approval { by, actions, approved, .. } => {
            format!("{by} {}: {}", if *approved { "approved" } else { "declined" }, truncate(&actions.join(", ")))
        }
        Event::Exposed { sources } => format!("read text from outside: {}", truncate(&sources.join(", "))),
        Event::ToolCall { tool, arguments, .. } => format!("call {tool} {}", truncate(&arguments.to_string())),
        Event::Refusal { action, reasons, .. } => format!("refused to {}: {}", truncate(action), reasons.join("; ")),
        Event::ToolFailed { tool, message, .. } => format!("{tool} failed: {}", truncate(message)),
        Event::Changed { paths } => format!("changed {}", truncate(&paths.join(", "))),
        Event::Usage(Usage { model, tokens, usd, estimated }) => {
            let [input, output, read, written] = tokens.to_array();
            let cost = usd.map(|usd| format!(", for {}", Dollars(usd))).unwrap_or_default();
            match estimated {
                true => format!("used an estimated {} tokens of {model}{cost}", tokens.total()),
                false => format!(
                    "used {input} input and {output} output tokens of {model} (cache: {read} read, {written} written){cost}"
                ),
            }
        }
        Event::Replied { reply } => format!("replied: {}", truncate(reply)),
        Event::TurnFailed { message, .. } => format!("failed: {}", truncate(message)),
        Event::Undelivered { to, reason } => format!("gave up on a reply to {to}: {}", truncate(reason)),
        Event::Undone { paths, .. } => format!("undid the changes to {}", truncate(&paths.join(", "))),
        Event::ScheduleUndone { outcome, .. } => outcome.clone(),
        Event::Curated { by, action, .. } => format!("{by} {action}"),
        Event::Synced { pulled, pushed } => format!("synced: commits pulled {pulled}, pushed {pushed}"),
        Event::SyncFailed { message } => format!("sync failed: {message}"),
        Event::Commit { id, subject } => format!("committed {id:.7} {subject}"),
        Event::NotCommitted { message } => format!("warning: {message}"),
        Event::Discarded { paths, commit } => format!(
            "saved changes to {} were discarded; `git cherry-pick {commit:.12}` brings them back",
            truncate(&paths.join(", "))
        ),
        Event::Reapplied { paths } => {
            format!("brought back changes to {} that a git command had dropped", truncate(&paths.join(", ")))
        }
    };
    // A second line could be mistaken for another event.
    line.replace('\n', " ")
}

fn truncate(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
