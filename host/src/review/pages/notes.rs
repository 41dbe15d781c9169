//! The page for browsing and searching notes.

use anyhow::Result;
use base::text::count;
use gate::WsPath;
use maud::{Markup, html};
use notes::curator::SearchPage;
use notes::{Hit, STATUSES, Snippet, facet};

use crate::review::forms::{filter, filter_buttons};
use crate::review::layout::Page;
use crate::review::parts::{badges, byline, count_of_notes, empty, heading, href, next_page_link, truncate_page};
use crate::review::request::PageRequest;

const NOTES_PER_PAGE: u32 = 30;
const MAX_HITS: usize = 300;
/// The character that surrounds each matching word in a search snippet.
const MARK: &str = "\u{1}";

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let (words, notebook) = (request.field("q"), request.field("notebook"));
    let chosen = ["type", "tag", "status", "verified"].into_iter().filter(|key| !request.field(key).is_empty());
    let facets: Vec<_> = chosen.map(|key| facet(key, request.field(key))).collect();
    let (total, found, next, warnings) = if words.is_empty() {
        let mut hits = request.curator.browse(notebook, &facets, request.field("after"), NOTES_PER_PAGE + 1)?;
        let next = truncate_page(&mut hits, NOTES_PER_PAGE).map(|hit| request.url_with("after", &hit.path));
        let total = count_of_notes(request.curator.count(notebook, &facets)?);
        (total, hits.into_iter().map(|hit| (hit, Snippet::default())).collect(), next, Vec::new())
    } else {
        let start = request.field("skip").parse().unwrap_or(0).min(MAX_HITS);
        let end = start + NOTES_PER_PAGE as usize;
        let SearchPage { total, hits, warnings } =
            request.curator.search(words, notebook, &facets, start..end, MARK)?;
        let cut = if total > MAX_HITS { format!(", of which the best {MAX_HITS} are listed") } else { String::new() };
        let next = (end < total.min(MAX_HITS)).then(|| request.url_with("skip", end));
        (format!("{} found{cut}", count(total, "note")), hits, next, warnings)
    };

    let is_narrowed = !words.is_empty() || !notebook.is_empty() || !facets.is_empty();
    let content = html! {
        (heading("Notes", "Everything on record. Ask a question, or narrow the list."))
        form.filters action="notes" role="search" {
            div.query {
                input type="search" name="q" value=(words) aria-label="Search" placeholder="What did we decide about…" data-key="/";
                button.primary { "Search" }
            }
            (filter(request, "notebook", request.curator.notebook_folders().iter().map(WsPath::name)))
            (filter(request, "status", STATUSES))
            (filter(request, "verified", ["yes", "no"]))
            @for name in ["type", "tag"] { label { span.key { (name) } input name=(name) value=(request.field(name)) placeholder="Any"; } }
            (filter_buttons(request, is_narrowed))
        }
        @for warning in &warnings { p.cause { (warning.message) } }
        @if !found.is_empty() {
            p.total { (total) }
            ul.rows.card { @for (hit, snippet) in &found { li.item tabindex="-1" { (row(hit, snippet)) } } }
        } @else if !is_narrowed {
            (empty("No notes yet", "Tell an agent something to keep, or bring in a folder with notebook adopt."))
        } @else {
            (empty("No note matches", "Try other words, or fewer filters."))
        }
        (next_page_link(next, "More notes"))
    };
    Ok(Page { section: "notes", title: if words.is_empty() { "Notes" } else { words }.into(), content })
}

fn row(hit: &Hit, Snippet { text, place }: &Snippet) -> Markup {
    let Hit { path, summary } = hit;
    let description = &summary.description[..summary.description.floor_char_boundary(400)];
    html! {
        div.head {
            a.title href=(href(path)) data-key="o" { (summary.title) }
            @if let Some(place) = place { span.badges { span.badge { (place) } } }
            @if !hit.is_attachment() { (badges(summary)) }
        }
        p.snippet {
            @if !text.is_empty() {
                @for (index, piece) in text.split(MARK).enumerate() { @if index % 2 == 1 { mark { (piece) } } @else { (piece) } }
            } @else { (description) }
        }
        (byline(path, summary))
    }
}
