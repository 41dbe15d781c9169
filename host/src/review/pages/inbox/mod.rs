//! The inbox page, which shows everything that is waiting for a person, with what they need to decide on it.

mod cards;

use anyhow::Result;
use maud::{Markup, html};

use crate::review::layout::{INBOX, Page};
use crate::review::parts::{empty, heading, item_anchors, next_page_link, truncate_page};
use crate::review::request::PageRequest;

const NOTES_PER_PAGE: u32 = 15;
const THREADS_PER_PAGE: u32 = 10;
/// Of deletions and of other changes, later ones appear as these are answered.
const MAX_CHANGES: u32 = 10;
/// A commit's card shows this many of its files.
const FILES_PER_CHANGE: usize = 10;

const KEYS: [(&str, &str); 7] = [
    ("j", "next"),
    ("k", "previous"),
    ("v", "verify"),
    ("c", "comment"),
    ("r", "resolve"),
    ("e", "edit"),
    ("o", "open"),
];

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let (curator, mut page) = (&request.curator, Cards { request, count: 0 });
    // A later page that has been emptied gives way to the first.
    let mut notes = curator.due((request.cursor("time"), request.cursor("row")), NOTES_PER_PAGE + 1)?;
    let is_first_page = request.field("time").is_empty() || notes.is_empty();
    if notes.is_empty() {
        notes = curator.due((i64::MAX, i64::MAX), NOTES_PER_PAGE + 1)?;
    }
    let older_notes =
        truncate_page(&mut notes, NOTES_PER_PAGE).map(|(_, (time, row))| format!("?time={time}&row={row}"));

    let mut sections = Vec::new();
    if is_first_page {
        let (deletions, commits) =
            (curator.deletions(MAX_CHANGES as usize)?, curator.unseen_commits(MAX_CHANGES, FILES_PER_CHANGE)?);
        sections.extend([
            page.section("Proposals", &curator.pending()?, cards::proposal),
            page.section("Verified notes that were deleted", &deletions, cards::deletion),
            page.threads()?,
            page.section("Other changes by agents", &commits, cards::commit),
        ]);
    }
    let paths = Vec::from_iter(notes.into_iter().map(|(path, _)| path));
    sections.push(page.section("Notes to verify", &paths, cards::note));

    let content = html! {
        (heading("Inbox", "What agents have written and asked for, and nobody has checked yet."))
        @if sections.iter().all(|section| section.0.is_empty()) {
            (empty("Nothing is waiting", "Agents' changes, stale notes, proposals and comments will appear here."))
        } @else {
            p.keys { @for (key, meaning) in KEYS { span { kbd { (key) } " " (meaning) } } }
        }
        @for section in sections { (section) }
        (next_page_link(older_notes, "Older notes"))
    };
    Ok(Page { section: INBOX, title: "Inbox".into(), content })
}

/// Numbers the page's cards across its sections.
struct Cards<'a> {
    request: &'a PageRequest<'a>,
    count: usize,
}

impl Cards<'_> {
    /// Threads have pages of their own within the inbox. One that has been emptied gives way to the first.
    fn threads(&mut self) -> Result<Markup> {
        let store = self.request.site.backend.state.threads();
        let waiting = store.count_waiting()?;
        let skip = self.request.field("threads").parse().ok().filter(|skip| *skip < waiting).unwrap_or(0);
        let (next, first_anchor) = (skip + THREADS_PER_PAGE, item_anchors().nth(self.count).unwrap_or_default());
        Ok(html! {
            (self.section("Comments", &store.waiting(skip, THREADS_PER_PAGE)?, cards::thread))
            (next_page_link((next < waiting).then(|| format!("?threads={next}#{first_anchor}")), "More comments"))
        })
    }

    /// `render` is given the address of the card's own place, for its forms to return to.
    fn section<T>(
        &mut self,
        title: &str,
        items: &[T],
        render: fn(&PageRequest<'_>, &T, &str) -> Result<Markup>,
    ) -> Markup {
        let anchors = item_anchors().skip(self.count);
        self.count += items.len();
        html! {
            @if !items.is_empty() { h2 { (title) } }
            @for (item, anchor) in items.iter().zip(anchors) {
                @let card = render(self.request, item, &self.request.url_at(&anchor));
                article.card.item id=(anchor) tabindex="-1" { (card.unwrap_or_else(|error| html! { p.cause { (error) } })) }
            }
        }
    }
}
