//! The page for browsing and searching notes.

use anyhow::Result;
use maud::{Markup, html};
use notes::{Hit, STATUSES, facet};

use crate::review::PageRequest;
use crate::review::layout::Page;
use crate::review::parts::{badges, byline, empty, heading, href, next_page_link, truncate_page};

const NOTES_PER_PAGE: u32 = 30;
const MAX_HITS: usize = 300;
/// The character that surrounds each matching word in a search snippet.
const MARK: &str = "\u{1}";

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let (words, notebook) = (request.field("q"), request.field("notebook"));
    let chosen = ["type", "tag", "status", "verified"].into_iter().filter(|key| !request.field(key).is_empty());
    let facets: Vec<_> = chosen.map(|key| facet(key, request.field(key))).collect();
    let (found, next) = if words.is_empty() {
        let mut hits = request.curator.browse(notebook, &facets, request.field("after"), NOTES_PER_PAGE + 1)?;
        let next = truncate_page(&mut hits, NOTES_PER_PAGE).map(|hit| request.url_with("after", &hit.path));
        (hits.into_iter().map(|hit| (hit, String::new())).collect(), next)
    } else {
        let skipped = request.field("skip").parse().unwrap_or(0).min(MAX_HITS);
        let end = skipped + NOTES_PER_PAGE as usize;
        let mut hits =
            Vec::from_iter(request.curator.search(words, notebook, &facets, end + 1, MARK)?.into_iter().skip(skipped));
        let next =
            truncate_page(&mut hits, NOTES_PER_PAGE).filter(|_| end < MAX_HITS).map(|_| request.url_with("skip", end));
        (hits, next)
    };

    let notebooks = request.curator.notebooks();
    let select = |name: &str, label: &str, options: Vec<&str>| {
        html! {
            label { (label) select name=(name) {
                option value="" { "Any" }
                @for option in options { option selected[option == request.field(name)] { (option) } }
            } }
        }
    };
    let content = html! {
        (heading("Notes", "Everything on record. Ask a question, or narrow the list."))
        form.filters action="/notes" role="search" {
            div.query {
                input type="search" name="q" value=(words) aria-label="Search" placeholder="What did we decide about…" data-key="/";
                button.primary { "Search" }
            }
            (select("notebook", "Notebook", notebooks.iter().map(|(folder, _)| folder.name()).collect()))
            (select("status", "Status", STATUSES.into()))
            (select("verified", "Verified", vec!["yes", "no"]))
            label { "Type" input name="type" value=(request.field("type")) placeholder="Any"; }
            label { "Tag" input name="tag" value=(request.field("tag")) placeholder="Any"; }
        }
        @if !found.is_empty() {
            ul.rows.card { @for (hit, snippet) in &found { li.item tabindex="-1" { (row(hit, snippet)) } } }
        } @else if words.is_empty() && facets.is_empty() {
            (empty("No notes yet", "Tell an agent something to keep, or bring in a folder with notebook adopt."))
        } @else {
            (empty("No note matches", "Try other words, or fewer filters."))
        }
        (next_page_link(next, "More notes"))
    };
    Ok(Page { section: "/notes", title: if words.is_empty() { "Notes" } else { words }.into(), content })
}

fn row(Hit { path, summary, .. }: &Hit, snippet: &str) -> Markup {
    let description = &summary.description[..summary.description.floor_char_boundary(400)];
    html! {
        div.head { a.title href=(href(path)) data-key="o" { (summary.title) } (badges(summary)) }
        p.snippet {
            @if snippet.contains(MARK) {
                @for (index, piece) in snippet.split(MARK).enumerate() { @if index % 2 == 1 { mark { (piece) } } @else { (piece) } }
            } @else { (description) }
        }
        (byline(path, summary))
    }
}
