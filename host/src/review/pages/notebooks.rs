//! The page that lists the notebooks.

use anyhow::Result;
use config::notebook::NotebookStatus::{Active, Archived, Proposed, Rejected};
use maud::html;

use crate::review::PageRequest;
use crate::review::layout::Page;
use crate::review::parts::{empty, format_count, heading, hidden, notes_url};

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let notebooks = request.curator.notebooks();
    let content = html! {
        (heading("Notebooks", "Each is a folder under okf/. An archived one can be read, and takes no more notes."))
        @if notebooks.is_empty() { (empty("No notebooks yet", "Make one with notebook create, or let an agent propose one.")) }
        div.grid {
            @for (folder, settings) in &notebooks {
                @let (slug, count) = (folder.name(), request.curator.count_in(folder)?);
                @let (tone, action, label) = match settings.status {
                    Active => ("good", "/archive", "Archive"),
                    Archived => ("", "/restore", "Restore"),
                    Proposed => ("warn", "/approve", "Approve"),
                    Rejected => ("bad", "/reconsider", "Approve after all"),
                };
                article.card.item tabindex="-1" {
                    div.head {
                        h2 { a href=(notes_url("notebook", slug)) data-key="o" { @if settings.name.is_empty() { (slug) } @else { (settings.name) } } }
                        span.badge.(tone) { (settings.status.name()) }
                    }
                    p.meta { span { (format_count(count)) @if count == 1 { " note" } @else { " notes" } } span.path { (folder) } }
                    p { (settings.description) }
                    @if let Some(reason) = settings.rejection_reason.as_ref().filter(|_| settings.status == Rejected) { p.cause { (reason) } }
                    form.actions method="post" action=(action) {
                        (hidden(&[("notebook", slug), ("back", "/notebooks")])) button aria-label={ (label) " " (slug) } { (label) }
                    }
                }
            }
        }
    };
    Ok(Page { section: "/notebooks", title: "Notebooks".into(), content })
}
