//! HTML fragments and helpers that several pages share.

use gate::WsPath;
use jiff::Timestamp;
use maud::{Markup, html};
use notes::curator::StoredNote;
use notes::{MAX_COUNT, Summary};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use record::stamp::{Verification, is_host_key};
use record::state::Thread;
use serde_json::Value;

use super::actions::RENEWAL_DAYS;
use super::markdown::is_web;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub fn href(path: &WsPath) -> String {
    format!("/{}", utf8_percent_encode(path.as_str(), NOT_IN_PATH))
}

/// Returns the URL of the list of notes, with one filter applied.
pub fn notes_url(key: &str, value: &str) -> String {
    format!("/notes?{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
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

pub fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! { @for (name, value) in fields { input type="hidden" name=(name) value=(value); } }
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
            @if summary.is_stale() { span.badge.bad { "Stale" } }
            @if summary.status == "deprecated" { span.badge { "Deprecated" } }
        }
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
        @if !others.is_empty() || !summary.tags.is_empty() {
            dl.facts {
                @if !summary.tags.is_empty() {
                    dt { "tags" } dd.badges { @for tag in &summary.tags { a.badge href=(notes_url("tag", tag)) { (tag) } } }
                }
                @for (key, fact) in others { dt { (key) } dd { (value(fact, &[])) } }
            }
        }
    }
}

pub fn value(fact: &Value, left_out: &[&str]) -> Markup {
    html! {
           @match fact {
               Value::String(text) => { @if is_web(text) && !text.contains(' ') { a href=(text) { (text) } } @else { (text) } }
               Value::Array(items) => { @for item in items { div { (value(item, &[])) } } }
               Value::Object(fields) => { @for (key, field) in fields.iter().filter(|(key, field)| !field.is_null() && !left_out.contains(&key.as_str())) {
    div.pair { span.muted { (key) } div { (value(field, &[])) } }
    } }
               other => { (other) }
           }
       }
}

/// Renders a unified diff of one file.
pub fn diff(text: &str) -> Markup {
    html! {
        div.diff {
            @for line in text.lines().skip(2) {
                @match line.chars().next() {
                    Some('+') => { ins { (line) } }
                    Some('-') => { del { (line) } }
                    Some('@') => { div.hunk { (line) } }
                    _ => { div { (line) } }
                }
            }
        }
    }
}

/// Renders the forms to verify, mark and comment on a note. The verify form carries the etag of the text shown.
pub fn note_actions(shown: &StoredNote, back: &str, after_comment: &str) -> Markup {
    let (summary, about) = (&shown.note.summary, hidden(&[("path", shown.path.as_str()), ("back", back)]));
    html! {
        div.actions {
            @if summary.verification != Verification::Verified || summary.is_stale() {
                form method="post" action="/verify" {
                    (about) (hidden(&[("etag", &shown.etag), ("renew", if summary.is_stale() { "yes" } else { "" })]))
                    button.primary data-key="v" { "Verify" @if summary.is_stale() { " for " (RENEWAL_DAYS) " more days" } }
                }
            }
            form method="post" action="/mark" {
                (about)
                @for (status, label) in [("deprecated", "Deprecate"), ("draft", "Mark as draft"), ("stable", "Mark as stable")] {
                    @if summary.is_deprecation_open && status != "stable" {
                        button name="status" value=(status) { @if status == "draft" { "Bring it back as a draft" } @else { "Keep it deprecated" } }
                    } @else if summary.status != status && (status == "deprecated" || back.starts_with("/okf/")) {
                        button name="status" value=(status) { (label) }
                    }
                }
            }
            details.compose {
                summary.button data-key="c" { "Comment" }
                form method="post" action="/comment" {
                    (hidden(&[("path", shown.path.as_str()), ("back", after_comment)]))
                    label { "About" input name="quote" placeholder="The whole note, unless you select some of it"; }
                    label { "Your comment" textarea name="text" rows="3" maxlength="4000" required {} }
                    button.primary { "Add comment" }
                }
            }
        }
    }
}

pub fn thread(thread: &Thread, back: &str) -> Markup {
    html! {
        @if !thread.quote.is_empty() { blockquote { (thread.quote) } }
        @for comment in &thread.comments {
            div.comment { p.meta { strong { (comment.author) } (relative_time(comment.at)) } p.said { (comment.body) } }
        }
        form.reply method="post" action="/reply" {
            (hidden(&[("thread", &thread.id.to_string()), ("back", back)]))
            textarea name="text" rows="1" maxlength="4000" required aria-label="Your reply" placeholder="Reply…" data-key="c" {}
            button { @if thread.is_open { "Reply" } @else { "Reply and reopen" } }
            @if thread.is_open { button formaction="/resolve" formnovalidate data-key="r" { "Resolve" } }
        }
    }
}
