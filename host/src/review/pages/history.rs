//! The history pages: all changes, and the changes to one file.

use std::time::Instant;

use anyhow::Result;
use gate::WsPath;
use maud::{Markup, html};
use notes::HISTORY_FILTERS;
use notes::curator::PastChange;
use record::diff::TIMEOUT;

use crate::review::forms::{filter, filter_buttons};
use crate::review::layout::Page;
use crate::review::parts::{empty, file_link, heading, href, next_page_link, signature, truncate_page};
use crate::review::request::PageRequest;
use crate::review::{diff, files};

const CHANGES_PER_PAGE: u32 = 40;
const VERSIONS_PER_PAGE: u32 = 10;

pub fn all(request: &PageRequest<'_>) -> Result<Page> {
    let wanted = HISTORY_FILTERS.map(|name| request.field(name));
    let is_narrowed = wanted.iter().any(|value| !value.is_empty());
    let mut changes = request.curator.changes(wanted, request.cursor("before"), CHANGES_PER_PAGE as usize + 1)?;
    let older = truncate_page(&mut changes, CHANGES_PER_PAGE).map(|change| request.url_with("before", change.seq));
    let content = html! {
        (heading("History", "Every change to a file in the notebooks, newest first. Open one to see its diff or revert it."))
        div.toolbar {
            form.filters action="history" {
                @for (name, choices) in HISTORY_FILTERS.into_iter().zip(request.curator.history_choices()?) { (filter(request, name, choices)) }
                (filter_buttons(request, is_narrowed))
            }
            form action="commit" { label { "Open a commit" input name="id" placeholder="Its id" required data-key="/"; } }
        }
        @if !changes.is_empty() {
            ul.rows.card {
                @for PastChange { outcome, revision, .. } in &changes {
                    li.item tabindex="-1" {
                        div.head { a.title href={ "commit/" (revision.commit) } data-key="o" { (revision.path) } (badge(outcome)) }
                        (signature(revision))
                    }
                }
            }
        } @else if is_narrowed {
            (empty("No change matches", "Try fewer filters."))
        } @else {
            (nothing_committed())
        }
        (next_page_link(older, "Older changes"))
    };
    Ok(Page { section: "history", title: "History".into(), content })
}

pub fn of_file(request: &PageRequest<'_>, path: &WsPath) -> Result<Page> {
    let mut changes = request.curator.changes_to(path, request.cursor("before"), VERSIONS_PER_PAGE as usize + 1)?;
    let older = truncate_page(&mut changes, VERSIONS_PER_PAGE).map(|PastChange { seq, revision, .. }| {
        format!("history/{}?before={seq}", href(revision.moved_from.as_ref().unwrap_or(&revision.path)))
    });
    let is_removed = changes.first().is_some_and(|latest| latest.revision.after.is_none());
    let content = html! {
        p.crumbs { a href="history" { "History" } " / " @if is_removed { (path) } @else { (file_link(path)) } }
        (heading(path.name(), "Each version of this file, newest first."))
        @if changes.is_empty() { (nothing_committed()) }
        @for PastChange { outcome, revision, texts, .. } in &changes {
            article.card.item tabindex="-1" {
                div.head { (signature(revision)) (badge(outcome)) }
                @if let Some(origin) = &revision.moved_from { p.path { (origin) " → " (revision.path) } }
                @match texts {
                    Some(texts) => (diff::render(texts, Instant::now() + TIMEOUT / VERSIONS_PER_PAGE)),
                    None => p.muted { "This change is long. Its commit's page shows it." },
                }
                (files::pictures(&revision.path, [&revision.before, &revision.after]))
                div.actions { a.button href={ "commit/" (revision.commit) } data-key="o" { "See the commit, or revert it" } }
            }
        }
        (next_page_link(older, "Older versions"))
    };
    Ok(Page { section: "history", title: format!("History of {}", path.name()), content })
}

fn badge(outcome: &str) -> Markup {
    let tone = match outcome {
        "verified" | "approved" => "good",
        "removed" | "rejected" => "bad",
        "reverted" => "warn",
        _ => "",
    };
    html! { span.badge.(tone) { (outcome) } }
}

fn nothing_committed() -> Markup {
    empty("Nothing is committed yet", "Each change to a note becomes a commit, which you can take back here.")
}
