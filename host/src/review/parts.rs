//! HTML fragments and helpers that several pages share.

use gate::WsPath;
use jiff::Timestamp;
use maud::{Markup, html};
use notes::{MAX_COUNT, Note, Summary};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use record::stamp::{Verification, is_host_key};
use record::{Revision, person_in, version_of};
use serde_json::Value;

use super::markdown::is_web;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub fn href(path: &WsPath) -> String {
    utf8_percent_encode(path.as_str(), NOT_IN_PATH).to_string()
}

/// Returns the URL of a page, narrowed by `filters`.
pub fn filtered_url(page: &str, filters: &[(&str, &str)]) -> String {
    format!("{page}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(filters).finish())
}

/// Returns the URL of the list of notes, with one filter applied.
pub fn notes_url(key: &str, value: &str) -> String {
    filtered_url("notes", &[(key, value)])
}

/// The id of a note's card, wherever in the inbox it is.
pub fn note_anchor(path: &WsPath) -> String {
    format!("item:{:.12}", version_of(path.as_str().as_bytes()))
}

/// The ids of a page's items. They go by position, so after an action the page returns to where the next item now is.
pub fn item_anchors() -> impl Iterator<Item = String> {
    (1..).map(|number| format!("item:{number}"))
}

pub fn count_of_notes(count: u32) -> String {
    format!("{} {}", format_count(count), if count == 1 { "note" } else { "notes" })
}

pub fn format_count(count: u32) -> String {
    if count >= MAX_COUNT { format!("{}+", MAX_COUNT - 1) } else { count.to_string() }
}

pub fn relative_time(moment: Timestamp) -> Markup {
    let text = match Timestamp::now().duration_since(moment).as_mins() {
        0 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..1440 => format!("{} h ago", minutes / 60),
        _ => moment.strftime("%-d %b %Y").to_string(),
    };
    html! { time datetime=(moment) title=(moment.strftime("%Y-%m-%d %H:%M UTC")) { (text) } }
}

pub fn heading(title: &str, lead: &str) -> Markup {
    html! { div.top { h1 { (title) } p.muted { (lead) } } }
}

pub fn empty(title: &str, advice: &str) -> Markup {
    html! { div.empty { p { strong { (title) } } p.muted { (advice) } } }
}

pub fn next_page_link(address: Option<String>, label: &str) -> Markup {
    html! { @if let Some(address) = address { p.more { a.button href=(address) rel="next" { (label) } } } }
}

/// Truncates to one page, dropping the extra item that was fetched to learn whether there are more. If there are more,
/// returns the last item kept.
pub fn truncate_page<T>(items: &mut Vec<T>, size: u32) -> Option<&T> {
    let has_more = items.len() > size as usize;
    items.truncate(size as usize);
    items.last().filter(|_| has_more)
}

pub fn badges(summary: &Summary) -> Markup {
    let (tone, label) = match summary.verification {
        Verification::Verified => ("good", "Verified"),
        Verification::Unverified => ("warn", "Unverified"),
        Verification::ChangedSince => ("warn", "Changed since verified"),
        Verification::Unconfirmed => ("warn", "Marked by another tool"),
    };
    html! {
        span.badges {
            span.badge.(tone) { (label) }
            @if !summary.outside.is_empty() { span.badge.warn { "Text from outside" } }
            @if summary.is_stale() { span.badge.bad { "Stale" } }
            @if summary.status == "deprecated" { span.badge { "Deprecated" } }
        }
    }
}

/// Renders a note's description, and why it can't be read if it can't.
pub fn lead(note: &Note) -> Markup {
    html! {
        @if !note.summary.description.is_empty() { p.lead data-quotable { (note.summary.description) } }
        @if let Some(problem) = &note.problem { p.cause { (problem.message) } }
    }
}

pub fn byline(path: &WsPath, summary: &Summary) -> Markup {
    let generated = &summary.frontmatter["generated"];
    html! {
        p.meta {
            span { (summary.kind) }
            @if let Some(author) = generated["by"].as_str() { span { (author) } }
            @if let Some(moment) = generated["at"].as_str().and_then(|at| at.parse().ok()) { (relative_time(moment)) }
            span.path { (path) }
        }
    }
}

/// Renders the frontmatter that the author wrote and that isn't shown elsewhere, since verifying covers it too.
pub fn facts(summary: &Summary) -> Markup {
    let is_shown = |key: &str| ["title", "type", "description", "tags"].contains(&key) || is_host_key(key);
    let others: Vec<_> =
        summary.frontmatter.as_object().into_iter().flatten().filter(|(key, _)| !is_shown(key)).collect();
    html! {
        @if !others.is_empty() || !summary.tags.is_empty() || !summary.outside.is_empty() {
            dl.facts {
                @if !summary.outside.is_empty() {
                    dt { "written after reading" } dd { (value(&summary.outside.clone().into(), &[])) }
                }
                @if !summary.tags.is_empty() {
                    dt { "tags" } dd.badges { @for tag in &summary.tags { a.badge href=(notes_url("tag", tag)) { (tag) } } }
                }
                @for (key, fact) in others { dt { (key) } dd data-quotable { (value(fact, &[])) } }
            }
        }
    }
}

pub fn value(fact: &Value, left_out: &[&str]) -> Markup {
    match fact {
        Value::String(text) if is_web(text) && !text.contains(' ') => html! { a href=(text) { (text) } },
        Value::String(text) => html! { (text) },
        Value::Array(items) => html! { @for item in items { div { (value(item, &[])) } } },
        Value::Object(fields) => {
            let shown = fields.iter().filter(|(key, field)| !field.is_null() && !left_out.contains(&key.as_str()));
            html! { @for (key, field) in shown { div.pair { span.muted { (key) } div { (value(field, &[])) } } } }
        }
        other => html! { (other) },
    }
}

/// Says who made a revision and when, and links to its commit.
pub fn signature(revision: &Revision) -> Markup {
    // A person's name in git may differ from the one that the filters offer.
    let asker = match revision.asked_by.as_deref() {
        Some(asker) if revision.is_by_agent => format!(", asked by {asker}"),
        Some(asker) if person_in(asker) != revision.author => format!(", as {}", person_in(asker)),
        _ => String::new(),
    };
    html! {
        p.meta {
            span { (revision.author) (asker) }
            (time_of_commit(revision.seconds))
            a.path href={ "commit/" (revision.commit) } { (format!("{:.7}", revision.commit)) }
        }
    }
}

pub fn time_of_commit(seconds: i64) -> Markup {
    relative_time(Timestamp::from_second(seconds).unwrap_or_default())
}

/// Renders a file's path, as a link if there is a page for it.
pub fn file_link(path: &WsPath) -> Markup {
    html! { @if path.name().starts_with('.') { (path) } @else { a href=(href(path)) { (path) } } }
}
