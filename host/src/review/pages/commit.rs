//! The page for one commit, where it is accepted or reverted.

use std::time::Instant;

use anyhow::Result;
use base::text::count;
use maud::{Markup, html};
use record::CommittedFile;
use record::diff::TIMEOUT;
use record::state::FileChange;

use crate::review::forms::hidden;
use crate::review::layout::{INBOX, Page};
use crate::review::parts::{file_link, next_page_link, time_of_commit};
use crate::review::request::PageRequest;
use crate::review::{diff, files};

const FILES_PER_PAGE: usize = 100;
/// A page ends after the file that takes it past this size.
const BYTES_PER_PAGE: usize = 2 << 20;
/// A longer message, which mostly lists the files, is folded away.
const MAX_OPEN_MESSAGE_LINES: usize = 15;

pub fn page(request: &PageRequest<'_>, id: &str) -> Result<Page> {
    let commit = request.curator.commit(id)?;
    let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
    let first = request.field("skip").parse().unwrap_or(0).min(commit.files.len());
    let cards = cards_for_one_page(request, &commit.files[first..])?;
    let end = first + cards.len();
    let next_page = (end < commit.files.len()).then(|| request.url_with("skip", end));
    let content = html! {
        p.crumbs { a href="history" { "History" } " / " (format!("{:.7}", commit.id)) }
        article.item.only tabindex="-1" {
            h1 { (subject) }
            p.meta { span { (commit.author) } (time_of_commit(commit.seconds)) span { (count(commit.files.len(), "file")) } }
            @match body.trim().lines().count() {
                0 => {},
                1..=MAX_OPEN_MESSAGE_LINES => pre.trailers { (body.trim()) },
                _ => details { summary { "Its message" } pre.trailers { (body.trim()) } },
            }
            @if let Some(reason) = commit.incomplete_reason {
                p.cause { "Not all of this commit is shown, and it can't be reverted here, as " (reason) ". Use git for it." }
            } @else if !commit.files.is_empty() {
                form.actions method="post" action="revert" {
                    (hidden(&[("commit", &commit.id), ("back", "history")]))
                    button.danger { "Revert this commit" }
                    span.muted { "This makes a new commit, which can be reverted in its turn." }
                }
            }
            @for card in cards { (card) }
            // Accept comes after the last of what it accepts.
            @if next_page.is_none() && request.curator.is_unseen(&commit.id)? {
                form.actions method="post" action="accept" {
                    (hidden(&[("commit", &commit.id), ("back", INBOX)]))
                    button.primary data-key="v" { "Accept" }
                    span.muted { "This takes the commit out of the inbox. Its notes are verified by themselves." }
                }
            }
        }
        (next_page_link(next_page, "More of this commit"))
    };
    Ok(Page { section: "history", title: subject.into(), content })
}

fn cards_for_one_page(request: &PageRequest<'_>, files: &[CommittedFile]) -> Result<Vec<Markup>> {
    let (mut cards, mut bytes, deadline) = (Vec::new(), 0, Instant::now() + TIMEOUT);
    for (file, change) in files.iter().take(FILES_PER_PAGE).zip(request.curator.contents(files)?) {
        let card = card(file, change?, deadline);
        bytes += card.0.len();
        cards.push(card);
        if bytes > BYTES_PER_PAGE {
            break;
        }
    }
    Ok(cards)
}

fn card(file: &CommittedFile, change: Option<FileChange>, deadline: Instant) -> Markup {
    let CommittedFile { path, before, after } = file;
    html! {
        section.card {
            h2.file { @if after.is_some() { (file_link(path)) } @else { (path) } }
            @match change {
                Some(change) => (diff::render(&change, deadline)),
                None => p.meta {
                    span { "This file is too large to compare." }
                    @for (label, blob) in [("Download it from before", before), ("Download it from after", after)] {
                        @if let Some(blob) = blob { a href=(files::address_of_version(path, blob)) download { (label) } }
                    }
                },
            }
            (files::pictures(path, [before, after]))
        }
    }
}
