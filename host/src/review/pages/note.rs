//! The page for one note, with its comments and backlinks.

use anyhow::Result;
use formats::okf::{is_note, notebook_of};
use gate::WsPath;
use maud::html;

use crate::review::layout::Page;
use crate::review::parts::{badges, byline, href, note_actions, notes_url};
use crate::review::{PageRequest, note_view, parts};

const MAX_BACKLINKS: usize = 50;

pub fn page(request: &PageRequest<'_>, path: &WsPath) -> Result<Page> {
    let curator = &request.curator;
    let shown = curator.show(path)?;
    let summary = &shown.note.summary;
    let backlinks = curator.backlinks(path)?;
    let threads = request.backend.state.threads().on_note(path)?;
    let change = curator.since_verified(&shown)?.filter(|diff| diff.lines().count() > 2);
    let verifiers =
        summary.frontmatter["verified"].as_array().into_iter().flatten().filter_map(|mark| mark["by"].as_str());
    let content = html! {
        p.crumbs {
            a href="/notes" { "Notes" }
            @if let Some(notebook) = notebook_of(path) { " / " a href=(notes_url("notebook", notebook)) { (notebook) } }
        }
        article.item.only #note {
            div.head { h1 { (summary.title) } @if is_note(path) { (badges(summary)) } }
            (byline(path, summary))
            @if !summary.description.is_empty() { p.lead { (summary.description) } }
            @if let Some(problem) = shown.note.problem.as_ref().filter(|_| is_note(path)) { p.cause { (problem.message) } }
            @if let Some(change) = &change { p.label { "Changed since it was verified" } (parts::diff(change)) }
            div.card.sheet { (note_view::render(curator, &shown, 1)) }
            @if is_note(path) {
                p.meta {
                    span { "Status: " (summary.status) }
                    @for verifier in verifiers { span { "Marked verified by " (verifier) } }
                    a href={ "/history" (href(path)) } { "History" }
                }
                (note_actions(&shown, &request.url_at("note"), &request.url_at("note")))
            }
        }
        @if !threads.is_empty() { h2 #comments { "Comments" } }
        @for thread in &threads {
            article.card {
                @if !thread.is_open { span.badge.good { "Resolved" } }
                (parts::thread(thread, &request.url_at("comments")))
            }
        }
        @if !backlinks.is_empty() {
            h2 { "Linked from" }
            ul.rows.card {
                @for source in backlinks.iter().take(MAX_BACKLINKS) { li { a href=(href(source)) { (source) } } }
                @if backlinks.len() > MAX_BACKLINKS { li.muted { "and " (backlinks.len() - MAX_BACKLINKS) " more" } }
            }
        }
    };
    Ok(Page { section: "/notes", title: summary.title.clone(), content })
}
