//! Renders each kind of card in the inbox. `back` is the address that a card's forms return to.

use std::time::Instant;

use anyhow::{Context, Result};
use gate::WsPath;
use maud::{Markup, html};
use notes::curator::{Baseline, Deletion, PastChange, Request, RequestKind, UnseenCommit};
use record::diff::TIMEOUT;
use record::state::Thread;
use serde_json::json;

use crate::review::forms::{draft, hidden};
use crate::review::layout::INBOX;
use crate::review::markdown::Setting;
use crate::review::pages::notebooks::held_files;
use crate::review::parts::{badges, byline, file_link, href, lead, note_anchor, notes_url, signature, value};
use crate::review::request::PageRequest;
use crate::review::{diff, files, note_view, thread_view};

/// A note or a diff that is longer than this is read on a page of its own.
const MAX_INLINE_BYTES: usize = 6000;

pub fn note(request: &PageRequest<'_>, path: &WsPath, back: &str) -> Result<Markup> {
    let (curator, own_place) = (&request.curator, note_anchor(path));
    let shown = curator.show(path)?;
    let (summary, is_short) = (&shown.note.summary, shown.text.len() <= MAX_INLINE_BYTES);
    let diff = curator.since_baseline(&shown)?.map(|(baseline, change)| (baseline, diff::render(&change, deadline())));
    let diff = diff.filter(|(_, diff)| diff.0.len() <= MAX_INLINE_BYTES);
    // A diff stands in for the note only if a person has verified the rest.
    let is_diff_enough = matches!(diff, Some((Baseline::Verified, _)));
    let whole = || note_view::render(request, &shown, Setting::Card);
    Ok(html! {
        div.head id=(own_place) { h3 data-quotable { a href=(href(path)) data-key="o" { (summary.title) } } (badges(summary)) }
        (byline(path, summary))
        (lead(&shown.note))
        @if summary.is_deprecation_open {
            p.cause {
                "An agent deprecated this note, or has changed it since it was deprecated. Searches leave it out."
                @if let Some(successor) = curator.successor(&shown)? {
                    " Its successor is " a href=(href(&successor)) { (curator.title(&successor)?) } "."
                }
            }
        }
        @if let Some((baseline, diff)) = diff { (note_view::diff_label(baseline)) (diff) }
        @if is_short {
            @if is_diff_enough { details { summary { "The whole note" } (whole()) } } @else { (whole()) }
        }
        div.actions {
            @if is_short || is_diff_enough {
                // A new comment pushes the notes down, so its form returns to this note rather than to its position.
                (note_view::actions(&shown, Setting::Card, back, &request.url_at(&own_place)))
            } @else {
                a.button.primary href=(href(path)) { "Read it in full" }
            }
        }
    })
}

pub fn thread(request: &PageRequest<'_>, thread: &Thread, back: &str) -> Result<Markup> {
    let title = request.curator.title(&thread.path)?;
    Ok(html! {
        div.head {
            h3 { a href=(href(&thread.path)) data-key="o" { (title) } }
            span.badges {
                @if request.curator.was_removed(&thread.path)? { span.badge { "Its note was deleted" } }
                @if thread.has_news { span.badge.warn { "Answered" } }
            }
        }
        (thread_view::render(request, thread, &title, back))
    })
}

pub fn deletion(request: &PageRequest<'_>, Deletion { revision, note }: &Deletion, back: &str) -> Result<Markup> {
    let about = || hidden(&[("path", revision.path.as_str()), ("commit", &revision.commit), ("back", back)]);
    let title = note.as_ref().map_or(revision.path.name(), |shown| &shown.note.summary.title);
    Ok(html! {
        div.head { h3 { (title) } span.badge.bad { "Deleted" } }
        (signature(revision))
        p.path { (revision.path) }
        @match note.as_ref().filter(|shown| shown.text.len() <= MAX_INLINE_BYTES) {
            Some(shown) => details { summary { "What it said" } (note_view::render(request, shown, Setting::Card)) },
            None => p { a href={ "commit/" (revision.commit) } { "What it said" } },
        }
        div.actions {
            form method="post" action="restore-note" { (about()) button.primary { "Restore" } }
            form method="post" action="accept-deletion" { (about()) button { "Keep it deleted" } }
        }
    })
}

/// Each button is offered only if the card shows all that it would act on. The commit's own page has both.
pub fn commit(_: &PageRequest<'_>, unseen: &UnseenCommit, back: &str) -> Result<Markup> {
    let UnseenCommit { changes, count, others } = unseen;
    let first = &changes.first().context("the commit has changed nothing")?.revision;
    let (page, about) = (format!("commit/{}", first.commit), || hidden(&[("commit", &first.commit), ("back", back)]));
    let deadline = deadline();
    // A card has every diff of its commit, or none.
    let diffs: Option<Vec<_>> = if *count == changes.len() {
        changes.iter().map(|change| short_diff(change, deadline)).collect()
    } else {
        None
    };
    Ok(html! {
        div.head { h3 { a href=(page) data-key="o" { @if *count == 1 { (first.path.name()) } @else { (count) " files" } } } }
        (signature(first))
        @for (place, PastChange { outcome, revision, .. }) in changes.iter().enumerate() {
            p.meta {
                span.badge { (outcome) }
                span.path {
                    @if let Some(origin) = &revision.moved_from { (origin) " → " }
                    @if revision.after.is_some() { (file_link(&revision.path)) } @else { (revision.path) }
                }
            }
            @if let Some(diffs) = &diffs {
                (diffs[place])
                (files::pictures(&revision.path, [&revision.before, &revision.after]))
            }
        }
        @if *count > changes.len() { p.muted { "And " (count - changes.len()) " more." } }
        @if *others > 0 { p.muted { "The commit also changes " (base::text::count(*others, "note")) "." } }
        div.actions {
            @if diffs.is_some() {
                form method="post" action="accept" { (about()) button.primary data-key="v" { "Accept" } }
                @if *others == 0 {
                    form method="post" action="revert" { (about()) button.danger { "Revert the commit" } }
                } @else {
                    a.button href=(page) { "See the commit, or revert it" }
                }
            } @else {
                a.button.primary href=(page) { "Read it in full" }
            }
        }
    })
}

/// Returns `None` if the diff is too long for a card.
fn short_diff(PastChange { revision, texts, .. }: &PastChange, deadline: Instant) -> Option<Markup> {
    if revision.before == revision.after {
        return Some(html! {});
    }
    Some(diff::render(texts.as_ref()?, deadline)).filter(|diff| diff.0.len() <= MAX_INLINE_BYTES)
}

pub fn proposal(request: &PageRequest<'_>, proposal: &Request, back: &str) -> Result<Markup> {
    let Request { kind, notebook, name, version, .. } = proposal;
    // A proposed type's description is already the card's lead, so it isn't repeated among the type's facts.
    let (suffix, left_out) = match kind {
        RequestKind::Notebook => ("", &["name"][..]),
        RequestKind::Type => ("-type", &["name", "description"][..]),
    };
    let about = || hidden(&[("notebook", notebook), ("name", name), ("version", version), ("back", back)]);
    Ok(html! {
        div.head { h3 { @if name.is_empty() { (notebook) } @else { (name) } } span.badge.warn { "New " (kind.name()) } }
        p.meta {
            span { (proposal.by.as_deref().unwrap_or_default()) }
            a.path href=(notes_url("notebook", notebook)) data-key="o" { "okf/" (notebook) }
        }
        p.lead { (proposal.description) }
        dl.facts {
            @for (label, text) in [("scope", &proposal.scope), ("rationale", &proposal.rationale)] {
                @if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) { dt { (label) } dd { (text) } }
            }
            @for kind in &proposal.types { dt { "type " (kind.name) } dd { (value(&json!(kind), left_out)) } }
        }
        @if *kind == RequestKind::Notebook { (held_files(request, notebook)?) }
        div.actions {
            form method="post" action={ "approve" (suffix) } { (about()) button.primary { "Approve" } }
            details.compose {
                summary.button data-key="c" { "Reject" }
                form method="post" action={ "reject" (suffix) } {
                    (about())
                    (draft(&format!("reject{suffix} {notebook} {name}"), &format!("Reason to reject {name}"), INBOX))
                    label { "Why? Its author will see this." textarea name="text" rows="2" required {} }
                    button.danger { "Reject with this reason" }
                }
            }
        }
    })
}

/// A page has many cards, so each gets a part of the time for diffs.
fn deadline() -> Instant {
    Instant::now() + TIMEOUT / 20
}
