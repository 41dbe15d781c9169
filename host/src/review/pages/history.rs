//! The history pages: all changes, the changes to one note, and a single commit.

use anyhow::Result;
use gate::WsPath;
use jiff::Timestamp;
use maud::{Markup, html};
use notes::curator::PastChange;
use record::{Revision, diff};

use crate::review::layout::Page;
use crate::review::parts::{empty, heading, hidden, href, next_page_link, relative_time, truncate_page};
use crate::review::{PageRequest, parts};

const CHANGES_PER_PAGE: u32 = 40;
const VERSIONS_PER_PAGE: u32 = 10;
const NOTHING: (&str, &str) =
    ("Nothing is committed yet", "Each change to a note becomes a commit, which you can take back here.");

pub fn all(request: &PageRequest<'_>) -> Result<Page> {
    let mut changes = request.curator.changes(None, request.cursor("before"), CHANGES_PER_PAGE as usize + 1)?;
    let older = truncate_page(&mut changes, CHANGES_PER_PAGE).map(|change| request.url_with("before", change.seq));
    let content = html! {
        (heading("History", "Every change to a note, newest first. Open one to see its diff or revert it."))
        @if changes.is_empty() { (empty(NOTHING.0, NOTHING.1)) } @else {
            ul.rows.card {
                @for PastChange { verb, revision, .. } in &changes {
                    li.item tabindex="-1" {
                        div.head { a.title href={ "/commit/" (revision.commit) } data-key="o" { (revision.path) } span.badge { (verb) } }
                        (signature(revision))
                    }
                }
            }
        }
        (next_page_link(older, "Older changes"))
    };
    Ok(Page { section: "/history", title: "History".into(), content })
}

pub fn of_note(request: &PageRequest<'_>, path: &WsPath) -> Result<Page> {
    let mut changes = request.curator.changes(Some(path), request.cursor("before"), VERSIONS_PER_PAGE as usize + 1)?;
    let older = truncate_page(&mut changes, VERSIONS_PER_PAGE).map(|PastChange { seq, revision, .. }| {
        format!("/history{}?before={seq}", href(revision.moved_from.as_ref().unwrap_or(&revision.path)))
    });
    let content = html! {
        p.crumbs { a href="/history" { "History" } " / " a href=(href(path)) { (path) } }
        (heading(path.name(), "Each version of this note, newest first."))
        @if changes.is_empty() { (empty(NOTHING.0, NOTHING.1)) }
        @for PastChange { verb, revision, diff, .. } in &changes {
            article.card.item tabindex="-1" {
                div.head { (signature(revision)) span.badge { (verb) } }
                @if let Some(diff) = diff { (parts::diff(diff)) } @else { p.muted { "This change is too large to show." } }
                div.actions { a.button href={ "/commit/" (revision.commit) } data-key="o" { "See the commit, or revert it" } }
            }
        }
        (next_page_link(older, "Older versions"))
    };
    Ok(Page { section: "/history", title: format!("History of {}", path.name()), content })
}

pub fn commit(request: &PageRequest<'_>, id: &str) -> Result<Page> {
    let commit = request.curator.commit(id)?;
    let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
    let timeout = diff::TIMEOUT / (commit.changes.len() as u32).max(1);
    let content = html! {
        p.crumbs { a href="/history" { "History" } " / " (format!("{:.7}", commit.id)) }
        h1 { (subject) }
        p.meta { span { (commit.author) } (at(commit.seconds)) }
        @if !body.trim().is_empty() { pre.trailers { (body.trim()) } }
        @if let Some(reason) = commit.incomplete_reason {
            p.cause { "Not all of this commit is shown, and it can't be reverted here, as " (reason) ". Use git for it." }
        } @else {
            form.actions method="post" action="/revert" {
                (hidden(&[("commit", &commit.id), ("back", "/history")]))
                button.danger { "Revert this commit" }
                span.muted { "This makes a new commit, which can be reverted in its turn." }
            }
        }
        @for change in &commit.changes {
            article.card {
                h2.file { @if change.path.name().ends_with(".md") { a href=(href(&change.path)) { (change.path) } } @else { (change.path) } }
                (parts::diff(&diff::of_file(change, timeout)))
            }
        }
    };
    Ok(Page { section: "/history", title: subject.into(), content })
}

fn signature(revision: &Revision) -> Markup {
    html! { p.meta { span { (revision.author) } (at(revision.seconds)) span.path { (format!("{:.7}", revision.commit)) } } }
}

fn at(seconds: i64) -> Markup {
    relative_time(Timestamp::from_second(seconds).unwrap_or_default())
}
