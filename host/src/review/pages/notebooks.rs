//! The page that lists the notebooks.

use anyhow::Result;
use base::text::count;
use config::notebook::NotebookStatus::{Active, Archived, Proposed, Rejected};
use maud::{Markup, html};
use notes::curator::Notebook;
use serde_json::json;

use crate::review::forms::hidden;
use crate::review::layout::Page;
use crate::review::parts::{count_of_notes, empty, file_link, heading, href, notes_url, value};
use crate::review::request::PageRequest;

/// A proposal's card names this many of the notes that it holds. A link leads to the rest.
const NOTES_NAMED: u32 = 5;

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let notebooks = request.curator.notebooks()?;
    let content = html! {
        (heading("Notebooks", "Each is a folder under okf/. An archived one can be read, and takes no more notes."))
        @if notebooks.is_empty() { (empty("No notebooks yet", "Make one with notebook create, or let an agent propose one.")) }
        div.grid { @for notebook in &notebooks { article.card.item tabindex="-1" { (card(request, notebook)?) } } }
    };
    Ok(Page { section: "notebooks", title: "Notebooks".into(), content })
}

fn card(request: &PageRequest<'_>, Notebook { folder, settings, version }: &Notebook) -> Result<Markup> {
    let slug = folder.name();
    let size = html! { p.meta { span { (count_of_notes(request.curator.count(slug, &[])?)) } span.path { (folder) } } };
    let head = |name: &str, tone: &str, status: &str| {
        html! {
            div.head {
                h2 { a href=(notes_url("notebook", slug)) data-key="o" { (if name.is_empty() { slug } else { name }) } }
                span.badge.(tone) { (status) }
            }
            (size)
        }
    };
    let settings = match settings {
        Ok(settings) => settings,
        Err(problem) => {
            let effect = "Agents can't write in it until you mend that file.";
            return Ok(html! { (head("", "bad", "broken")) p.cause { (problem) } p { (effect) } });
        }
    };
    let (tone, action, label) = match settings.status {
        Active => ("good", "archive", "Archive"),
        Archived => ("", "restore", "Restore"),
        Proposed => ("warn", "approve", "Approve"),
        Rejected => ("bad", "approve", "Approve after all"),
    };
    Ok(html! {
        (head(&settings.name, tone, settings.status.name()))
        p { (settings.description) }
        @if settings.status.is_private() {
            dl.facts {
                dt { "scope" } dd { (settings.scope) }
                @for kind in &settings.types { dt { "type " (kind.name) } dd { (value(&json!(kind), &["name"])) } }
            }
            (held_files(request, slug)?)
        }
        @if let Some(reason) = settings.rejection_reason.as_ref().filter(|_| settings.status == Rejected) { p { strong { "Why it was rejected: " } (reason) } }
        form.actions method="post" action=(action) {
            (hidden(&[("notebook", slug), ("version", version), ("back", "notebooks")]))
            button aria-label={ (label) " " (slug) } { (label) }
        }
    })
}

/// Renders what a notebook that isn't approved holds already.
pub fn held_files(request: &PageRequest<'_>, notebook: &str) -> Result<Markup> {
    let curator = &request.curator;
    let (notes, others) = (curator.count(notebook, &[])?, curator.other_files(notebook)?);
    Ok(html! {
        @if notes > 0 || !others.is_empty() {
            p.label {
                "It already holds " a href=(notes_url("notebook", notebook)) { (count_of_notes(notes)) }
                @if !others.is_empty() { " and " (count(others.len(), "other file")) }
                ", which other agents will see if you approve it"
            }
            ul.may {
                @for hit in curator.browse(notebook, &[], "", NOTES_NAMED)? { li { a href=(href(&hit.path)) { (hit.summary.title) } } }
                @for path in &others { li.path { (file_link(path)) } }
            }
        }
    })
}
