//! The inbox page, which shows everything that is waiting for a person, with what they need to decide on it.

use anyhow::Result;
use gate::WsPath;
use jiff::Timestamp;
use maud::{Markup, html};
use notes::curator::{Deletion, Request, RequestKind};
use serde_json::json;

use crate::review::layout::Page;
use crate::review::parts::{
    badges, byline, empty, heading, hidden, href, next_page_link, note_actions, notes_url, truncate_page,
};
use crate::review::{PageRequest, note_view, parts};

const NOTES_PER_PAGE: u32 = 15;
const THREADS_PER_PAGE: u32 = 10;
/// Later ones appear as these are answered.
const MAX_DELETIONS: usize = 15;
/// A note longer than this is read and verified on its own page.
const MAX_INLINE_BYTES: usize = 6000;

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let mut notes = request.curator.due((request.cursor("time"), request.cursor("row")), NOTES_PER_PAGE + 1)?;
    let older_notes =
        truncate_page(&mut notes, NOTES_PER_PAGE).map(|(_, (time, row))| format!("/?time={time}&row={row}"));
    let is_first_page = request.field("time").is_empty();
    let proposals = if is_first_page { request.curator.pending()? } else { Vec::new() };
    let deletions = request.curator.deletions(if is_first_page { MAX_DELETIONS } else { 0 })?;
    let mut threads = request
        .backend
        .state
        .threads()
        .open_before(request.cursor("thread"), if is_first_page { THREADS_PER_PAGE + 1 } else { 0 })?;
    let older_threads =
        truncate_page(&mut threads, THREADS_PER_PAGE).map(|thread| request.url_with("thread", thread.id));

    // Anchors are numbered by position, so after an action the page returns to where the next item now is.
    let mut anchors = (1..).map(|number| format!("item-{number}"));
    let content = html! {
        (heading("Inbox", "What agents have written and asked for, and nobody has checked yet."))
        @if notes.is_empty() && proposals.is_empty() && deletions.is_empty() && threads.is_empty() {
            (empty("Nothing is waiting", "New and changed notes, stale ones, proposals and open comments will appear here."))
        } @else {
            p.keys { kbd { "j" } kbd { "k" } " move " kbd { "v" } " verify " kbd { "c" } " comment or reject " kbd { "r" } " resolve " kbd { "o" } " open" }
        }
        @if !proposals.is_empty() { h2 { "Proposals" } }
        @for (pending, anchor) in proposals.iter().zip(&mut anchors) {
            article.card.item id=(anchor) tabindex="-1" { (proposal(pending, &request.url_at(&anchor))) }
        }
        @if !deletions.is_empty() { h2 { "Verified notes that were deleted" } }
        @for (deleted, anchor) in deletions.iter().zip(&mut anchors) {
            article.card.item id=(anchor) tabindex="-1" { (deletion(request, deleted, &request.url_at(&anchor))) }
        }
        @if !threads.is_empty() { h2 { "Open comments" } }
        @for (thread, anchor) in threads.iter().zip(&mut anchors) {
            article.card.item id=(anchor) tabindex="-1" {
                h3 { a href=(href(&thread.path)) data-key="o" { (title(request, &thread.path)) } }
                (parts::thread(thread, &request.url_at(&anchor)))
            }
        }
        (next_page_link(older_threads, "Older comments"))
        @if !notes.is_empty() { h2 { "Notes to verify" } }
        @for ((path, (_, row)), anchor) in notes.iter().zip(&mut anchors) {
            article.card.item id=(anchor) tabindex="-1" {
                (note(request, path, &anchor, *row).unwrap_or_else(|error| html! { h3 { (path) } p.cause { (error) } }))
            }
        }
        (next_page_link(older_notes, "Older notes"))
    };
    Ok(Page { section: "/", title: "Inbox".into(), content })
}

fn title(request: &PageRequest<'_>, path: &WsPath) -> String {
    request.curator.show(path).map_or(path.to_string(), |shown| shown.note.summary.title)
}

fn note(request: &PageRequest<'_>, path: &WsPath, anchor: &str, row: i64) -> Result<Markup> {
    // A new comment pushes the notes down, so the comment form returns to this note rather than to its position.
    let note_anchor = format!("item-note-{row}");
    let shown = request.curator.show(path)?;
    let (summary, change) = (&shown.note.summary, request.curator.since_verified(&shown)?);
    let is_short = shown.text.len() <= MAX_INLINE_BYTES;
    let change = change.filter(|diff| diff.len() <= MAX_INLINE_BYTES && diff.lines().count() > 2);
    let whole = || note_view::render(&request.curator, &shown, 3);
    Ok(html! {
        div.head id=(note_anchor) { h3 { a href=(href(path)) data-key="o" { (summary.title) } } (badges(summary)) }
        (byline(path, summary))
        @if !summary.description.is_empty() { p.lead { (summary.description) } }
        @if summary.is_deprecation_open {
            p.cause {
                "An agent deprecated this note, so searches leave it out."
                @if let Some(successor) = request.curator.successor(&shown)? {
                    " Its successor is " a href=(href(&successor)) { (title(request, &successor)) } "."
                }
            }
        }
        @if let Some(problem) = &shown.note.problem { p.cause { (problem.message) } }
        @if let Some(change) = &change {
            p.label { "Changed since it was verified" }
            (parts::diff(change))
            @if is_short { details { summary { "The whole note" } (whole()) } }
        } @else if is_short {
            (whole())
        }
        @if is_short || change.is_some() {
            (note_actions(&shown, &request.url_at(anchor), &request.url_at(&note_anchor)))
        } @else {
            div.actions { a.button.primary href=(href(path)) { "Read it in full" } }
        }
    })
}

fn deletion(request: &PageRequest<'_>, Deletion { revision, note }: &Deletion, back: &str) -> Markup {
    let about = hidden(&[("path", revision.path.as_str()), ("commit", &revision.commit), ("back", back)]);
    let title = note.as_ref().map_or(revision.path.name(), |shown| &shown.note.summary.title);
    html! {
        div.head { h3 { (title) } span.badge.bad { "Deleted" } }
        p.meta {
            span { (revision.author) @if let Some(asker) = &revision.asked_by { ", asked by " (asker) } }
            @if let Ok(moment) = Timestamp::from_second(revision.seconds) { (parts::relative_time(moment)) }
            span.path { (revision.path) }
        }
        @if let Some(shown) = note { details { summary { "What it said" } (note_view::render(&request.curator, shown, 3)) } }
        div.actions {
            form method="post" action="/restore-note" { (about) button.primary { "Restore" } }
            form method="post" action="/accept-deletion" { (about) button { "Keep it deleted" } }
        }
    }
}

fn proposal(proposal: &Request, back: &str) -> Markup {
    // A proposed type's description is already the card's lead, so it isn't repeated among the type's facts.
    let (suffix, left_out) = match proposal.kind {
        RequestKind::Notebook => ("", &["name"][..]),
        RequestKind::Type => ("-type", &["name", "description"][..]),
    };
    let about = hidden(&[("notebook", &proposal.notebook), ("name", &proposal.name), ("back", back)]);
    html! {
        div.head { h3 { (proposal.name) } span.badge.warn { "New " (proposal.kind.name()) } }
        p.meta {
            span { (proposal.by.as_deref().unwrap_or_default()) }
            a.path href=(notes_url("notebook", &proposal.notebook)) data-key="o" { "okf/" (proposal.notebook) }
        }
        p.lead { (proposal.description) }
        dl.facts {
            @for (label, text) in [("scope", &proposal.scope), ("rationale", &proposal.rationale)] {
                @if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) { dt { (label) } dd { (text) } }
            }
            @for kind in &proposal.types { dt { "type " (kind.name) } dd { (parts::value(&json!(kind), left_out)) } }
        }
        div.actions {
            form method="post" action={ "/approve" (suffix) } { (about) button.primary { "Approve" } }
            details.compose {
                summary.button data-key="c" { "Reject" }
                form method="post" action={ "/reject" (suffix) } {
                    (about)
                    label { "Why? Its author will see this." textarea name="text" rows="2" required {} }
                    button.danger { "Reject with this reason" }
                }
            }
        }
    }
}
