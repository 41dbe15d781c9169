//! Renders Markdown as HTML. HTML in the text is shown as text, pictures come only from the notebooks, and links can
//! lead only to their files or to the web.

mod links;

use std::collections::HashMap;

use gate::WsPath;
use indexmap::IndexSet;
pub use links::is_web;
use maud::{Markup, PreEscaped, html};
use notes::curator::{Reached, StoredNote};
use notes::markdown::{callout, is_line_break, parse};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};
use record::version_of;

use super::request::PageRequest;

#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// The note that the page is about. Its headings can be linked to.
    Page,
    /// One of several notes on a page.
    Card,
    /// A comment or a reply, in which a line break is meant as one.
    Message,
}

pub fn note(request: &PageRequest<'_>, shown: &StoredNote, setting: Setting) -> Markup {
    let (body, title) = (shown.note.body.trim_start(), &shown.note.summary.title);
    let rendered = render(request, &shown.path, body.strip_prefix(&format!("# {title}\n")).unwrap_or(body), setting);
    // The page has the title as its own heading, so a link to that heading leads to the start of the text.
    let is_free = |id: &String| !id.is_empty() && !rendered.0.contains(&format!(r#" id="{id}""#));
    let id = Some(links::heading_id(title)).filter(|id| setting == Setting::Page && is_free(id));
    html! { div.prose id=[id] data-quotable { (rendered) } }
}

/// Renders a message. Its links are followed from the note `about`.
pub fn message(request: &PageRequest<'_>, about: &WsPath, text: &str) -> Markup {
    html! { div.prose { (render(request, about, text, Setting::Message)) } }
}

fn render(request: &PageRequest<'_>, from: &WsPath, text: &str, setting: Setting) -> Markup {
    let events = parse(text);
    let mut writer = Writer {
        request,
        setting,
        reached: links::follow(&request.curator, from, &events),
        footnote_prefix: format!("{:.8}", version_of(format!("{from} {text}").as_bytes())),
        footnotes: IndexSet::new(),
        headings: HashMap::new(),
        outline: Vec::new(),
        columns: Vec::new(),
        column: 0,
        is_in_table_head: false,
        is_in_callout_title: false,
        literal_depth: 0,
        closings: Vec::new(),
        written: Vec::new(),
    };
    let mut position = 0;
    while position < events.len() {
        position += writer.write(position, &events[position..]);
    }
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, writer.written.into_iter());
    PreEscaped(rendered)
}

/// Rewrites the parser's events into ones that are safe to turn into HTML.
struct Writer<'a> {
    request: &'a PageRequest<'a>,
    setting: Setting,
    /// Where the link or the picture at each position leads.
    reached: HashMap<usize, Reached>,
    /// This keeps the ids of one text's footnotes apart from another's on the same page.
    footnote_prefix: String,
    /// The footnotes' labels, in the order in which they are numbered.
    footnotes: IndexSet<String>,
    /// How often each heading's id has been used.
    headings: HashMap<String, usize>,
    /// The levels of the latest heading, and of those that it is under.
    outline: Vec<HeadingLevel>,
    columns: Vec<Alignment>,
    column: usize,
    is_in_table_head: bool,
    is_in_callout_title: bool,
    /// The number of open links and code blocks. An address inside one stays text.
    literal_depth: usize,
    /// The HTML that ends each open link or heading.
    closings: Vec<String>,
    written: Vec<Event<'static>>,
}

impl Writer<'_> {
    /// Writes what starts at the first of `events`, and returns how many events that used.
    fn write(&mut self, position: usize, events: &[Event<'static>]) -> usize {
        match events {
            [Event::Start(Tag::Image { link_type, dest_url, .. }), rest @ ..] => {
                let (length, label) = text_until(rest, TagEnd::Image);
                self.html(links::picture(self.reached.get(&position), *link_type, dest_url, &label).0);
                length + 2
            }
            [Event::Start(Tag::BlockQuote(_)), Event::Start(Tag::Paragraph), Event::Text(first), ..]
                if let Some((kind, title)) = callout(first) =>
            {
                self.start_callout(kind, title);
                3
            }
            [Event::Start(Tag::Heading { level, .. }), rest @ ..] => {
                self.start_heading(*level, &text_until(rest, TagEnd::Heading(*level)).1);
                1
            }
            _ => {
                self.write_one(position, events[0].clone());
                1
            }
        }
    }

    fn write_one(&mut self, position: usize, event: Event<'static>) {
        match event {
            Event::Text(text) if self.literal_depth == 0 => self.html(links::with_addresses_linked(&text).0),
            Event::InlineHtml(tag) if is_line_break(&tag) => self.written.push(Event::HardBreak),
            Event::Html(text) | Event::InlineHtml(text) => self.written.push(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => self.html("<pre>"),
            Event::End(TagEnd::HtmlBlock) => self.html("</pre>"),
            Event::SoftBreak | Event::HardBreak if std::mem::take(&mut self.is_in_callout_title) => {
                self.html("</p>\n<p>")
            }
            Event::SoftBreak if self.setting == Setting::Message => self.written.push(Event::HardBreak),
            Event::TaskListMarker(is_done) => {
                let label = if is_done { "Done" } else { "To do" };
                self.html(html! { input type="checkbox" disabled checked[is_done] aria-label=(label); }.0);
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let (opening, closing) = links::link(self.reached.get(&position), link_type, &dest_url);
                self.literal_depth += 1;
                self.html(opening);
                self.closings.push(closing.into());
            }
            Event::End(end @ (TagEnd::Link | TagEnd::Heading(_))) => {
                self.literal_depth -= usize::from(end == TagEnd::Link);
                let closing = self.closings.pop().unwrap_or_default();
                self.html(closing);
            }
            Event::FootnoteReference(label) => {
                let (number, is_first) = self.number_footnote(&label);
                let (own, target) = (self.footnote_id("ref", number), self.footnote_id("note", number));
                self.html(html! { sup.unquoted { a id=[is_first.then_some(own)] href=(self.request.url_at(&target)) { (number) } } }.0);
            }
            Event::Start(Tag::FootnoteDefinition(label)) => {
                let (number, _) = self.number_footnote(&label);
                let back = html! { a.unquoted href=(self.request.url_at(&self.footnote_id("ref", number))) title="Back to the text" { (number) } };
                // Agents read the label, so one with words in it is shown.
                let name = html! { @if label.contains(char::is_alphabetic) { code.unquoted { (label) } } };
                let id = self.footnote_id("note", number);
                self.html(format!(r#"<div class="footnote" id="{id}">{}{}<div>"#, back.0, name.0));
            }
            Event::End(TagEnd::FootnoteDefinition) => self.html("</div></div>"),
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell)
            | Event::End(TagEnd::Table | TagEnd::TableCell) => self.write_table_part(event),
            _ => {
                // Agents read the words that follow a code block's opening fence.
                if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = &event
                    && !language.is_empty()
                {
                    self.html(html! { div.caption.language.unquoted { (&**language) } }.0);
                }
                match event {
                    Event::Start(Tag::CodeBlock(_)) => self.literal_depth += 1,
                    Event::End(TagEnd::CodeBlock) => self.literal_depth -= 1,
                    Event::End(TagEnd::Paragraph) => self.is_in_callout_title = false,
                    _ => {}
                }
                self.written.push(event);
            }
        }
    }

    /// The parser's own cells are aligned by an inline style, which the Content Security Policy forbids.
    fn write_table_part(&mut self, event: Event<'static>) {
        let cell = if self.is_in_table_head { "th" } else { "td" };
        match event {
            Event::Start(Tag::Table(columns)) => {
                self.columns = columns;
                self.html(r#"<div class="scroll" tabindex="0"><table>"#);
            }
            Event::Start(Tag::TableCell) => {
                let class = match self.columns.get(self.column) {
                    Some(Alignment::Center) => r#" class="centre""#,
                    Some(Alignment::Right) => r#" class="right""#,
                    _ => "",
                };
                self.column += 1;
                self.html(format!("<{cell}{class}>"));
            }
            Event::End(TagEnd::TableCell) => self.html(format!("</{cell}>\n")),
            Event::End(_) => self.html("</tbody></table></div>"),
            row => {
                (self.column, self.is_in_table_head) = (0, row == Event::Start(Tag::TableHead));
                self.written.push(row);
            }
        }
    }

    /// A callout is never folded, since its reader must see all of it.
    fn start_callout(&mut self, kind: &str, title: &str) {
        let tone = match &*kind.to_lowercase() {
            "tip" | "hint" | "success" | "check" | "done" => "is-good",
            "warning" | "attention" | "question" | "help" | "faq" | "important" => "is-warn",
            "caution" | "danger" | "error" | "failure" | "fail" | "missing" | "bug" => "is-bad",
            _ => "",
        };
        let start = html! { span.kind.unquoted { (kind) } " " (links::with_addresses_linked(title)) };
        self.html(format!(r#"<blockquote class="callout {tone}"><p class="callout-title">{}"#, start.0));
        self.is_in_callout_title = true;
    }

    /// Headings are lowered to sit below the page's own, and skip no level, so that a screen reader finds an outline.
    fn start_heading(&mut self, level: HeadingLevel, text: &str) {
        let depth = if self.setting == Setting::Page { 1 } else { 3 };
        self.outline.retain(|above| *above < level);
        self.outline.push(level);
        let name = HeadingLevel::try_from(self.outline.len() + depth).unwrap_or(HeadingLevel::H6);
        let slug = links::heading_id(text);
        if self.setting != Setting::Page || slug.is_empty() {
            self.html(format!("<{name}>"));
            return self.closings.push(format!("</{name}>"));
        }
        // GitHub numbers a heading that repeats an earlier one.
        let repeats = *self.headings.entry(slug.clone()).and_modify(|count| *count += 1).or_insert(0);
        let id = if repeats == 0 { slug } else { format!("{slug}-{repeats}") };
        let link = html! { a.anchor href=(self.request.url_at(&id)) aria-label="Link to this heading" {} };
        self.html(format!(r#"<{name} id="{id}">"#));
        self.closings.push(format!("{}</{name}>", link.0));
    }

    /// Returns the footnote's number, and whether this is its first mention.
    fn number_footnote(&mut self, label: &str) -> (usize, bool) {
        let (place, is_first) = self.footnotes.insert_full(label.to_lowercase());
        (place + 1, is_first)
    }

    fn footnote_id(&self, part: &str, number: usize) -> String {
        format!("foot{part}:{}:{number}", self.footnote_prefix)
    }

    fn html(&mut self, html: impl Into<String>) {
        self.written.push(Event::InlineHtml(html.into().into()));
    }
}

/// Returns the number of events before the `end` of the element that they are in, and their text.
pub fn text_until(events: &[Event<'_>], end: TagEnd) -> (usize, String) {
    let (mut depth, mut text) = (0, String::new());
    for (position, event) in events.iter().enumerate() {
        match event {
            Event::End(tag) if *tag == end && depth == 0 => return (position, text),
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) => text += words,
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    (events.len(), text)
}
