//! The page for one note, with its comments, backlinks and related notes, or for one attachment.

use std::time::Instant;

use anyhow::Result;
use config::MAX_READ_BYTES;
use config::notebook::NotebookStatus;
use formats::okf::{has_extension, is_note, notebook_of};
use gate::WsPath;
use maud::{Markup, html};
use notes::Hit;
use record::diff::TIMEOUT;

use crate::review::layout::Page;
use crate::review::markdown::Setting;
use crate::review::parts::{badges, byline, href, item_anchors, lead, note_anchor, notes_url};
use crate::review::request::PageRequest;
use crate::review::{diff, files, note_view, thread_view};

const MAX_BACKLINKS: usize = 50;
const MAX_RELATED: usize = 5;

pub fn page(request: &PageRequest<'_>, path: &WsPath) -> Result<Page> {
    let (title, body) = if has_extension(path, "md") { note(request, path)? } else { attachment(request, path)? };
    let backlinks = request.curator.backlinks(path)?;
    let related = if is_note(path) { request.curator.related(path, MAX_RELATED)? } else { Vec::new() };
    let content = html! {
        p.crumbs {
            a href="notes" { "Notes" }
            @if let Some(notebook) = notebook_of(path) {
                " / " a href=(notes_url("notebook", notebook)) { (notebook) }
                @let status = request.curator.status_of_notebook(notebook);
                @if status != NotebookStatus::Active { " " span.badge.warn { (status.name()) " notebook" } }
            }
        }
        (body)
        @if !backlinks.is_empty() {
            h2 { "Linked from" }
            ul.rows.card {
                @for source in backlinks.iter().take(MAX_BACKLINKS) {
                    li.head { a.title href=(href(source)) { (request.curator.title(source)?) } span.path.muted { (source) } }
                }
                @if backlinks.len() > MAX_BACKLINKS { li.muted { "and " (backlinks.len() - MAX_BACKLINKS) " more" } }
            }
        }
        @if !related.is_empty() {
            h2 { "Related notes" }
            ul.rows.card {
                @for Hit { path, summary } in &related {
                    li.head { a.title href=(href(path)) { (summary.title) } span.path.muted { (path) } }
                }
            }
        }
    };
    Ok(Page { section: "notes", title, content })
}

fn note(request: &PageRequest<'_>, path: &WsPath) -> Result<(String, Markup)> {
    let shown = request.curator.show(path)?;
    let (summary, own_place) = (&shown.note.summary, note_anchor(path));
    let threads = request.site.backend.state.threads().on_note(path)?;
    let verifiers =
        summary.frontmatter["verified"].as_array().into_iter().flatten().filter_map(|mark| mark["by"].as_str());
    // The newest thread comes first.
    let new_thread = request.url_at(&item_anchors().next().unwrap_or_default());
    let content = html! {
        article.item.only id=(own_place) tabindex="-1" {
            div.head { h1 data-quotable { (summary.title) } @if is_note(path) { (badges(summary)) } }
            (byline(path, summary))
            (lead(&shown.note))
            @if let Some((baseline, change)) = request.curator.since_baseline(&shown)? {
                (note_view::diff_label(baseline))
                (diff::render(&change, Instant::now() + TIMEOUT))
            }
            div.card.sheet { (note_view::render(request, &shown, Setting::Page)) }
            p.meta {
                @if is_note(path) { span { "Status: " (summary.status) } }
                @for verifier in verifiers { span { "Marked verified by " (verifier) } }
                @for (page, label) in [("history", "History"), ("move", "Move"), ("delete", "Delete")] {
                    a href={ (page) "/" (href(path)) } { (label) }
                }
            }
            div.actions {
                @if is_note(path) {
                    (note_view::actions(&shown, Setting::Page, &request.url_at(&own_place), &new_thread))
                } @else {
                    (note_view::edit_link(&shown))
                }
            }
        }
        @if !threads.is_empty() { h2 { "Comments" } }
        @for (thread, anchor) in threads.iter().zip(item_anchors()) {
            article.card.item id=(anchor) tabindex="-1" { (thread_view::render(request, thread, &summary.title, &request.url_at(&anchor))) }
        }
    };
    Ok((summary.title.clone(), content))
}

fn attachment(request: &PageRequest<'_>, path: &WsPath) -> Result<(String, Markup)> {
    let (bytes, address) = (request.curator.content(path, files::MAX_FILE_BYTES)?, files::address(path));
    let text = files::as_text(&bytes).filter(|text| text.len() as u64 <= MAX_READ_BYTES);
    let content = html! {
        h1 { (path.name()) }
        p.meta { span { (bytes.len()) " bytes" } span.path { (path) } a href={ "history/" (href(path)) } { "History" } }
        @if files::picture_type(path).is_some() { span.picture { img src=(address) alt=(path.name()); } }
        @if let Some(text) = text { pre { (text) } }
        p.actions { a.button href=(address) download { "Download" } }
    };
    Ok((path.name().into(), content))
}
