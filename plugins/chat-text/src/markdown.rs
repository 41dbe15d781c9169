use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{Span, Style};

/// A longer link would leave no room in a message for anything else.
const MAX_LINK_BYTES: usize = 400;
const MAX_INDENT: usize = 8;

pub fn parser(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES)
}

/// Whether a URL may become a link. Only web and mail URLs may, since other schemes can mention a person or run a
/// script.
pub fn is_safe_link(url: &str) -> bool {
    ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme))
        && url.len() <= MAX_LINK_BYTES
        && !url.contains(|c: char| c.is_whitespace() || c.is_control() || "<>|".contains(c))
}

/// Parses Markdown into spans. Lists, quotes and tables are drawn with plain characters, and HTML is treated as text.
pub fn parse(markdown: &str) -> Vec<Span> {
    let mut writer = Writer::default();
    for (event, range) in parser(markdown).into_offset_iter() {
        match event {
            Event::Start(tag) => writer.open(tag, markdown[range].starts_with('<')),
            Event::End(tag) => writer.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => writer.write(&text, writer.style()),
            Event::Code(text) => writer.write(&text, Style { is_code: true, ..writer.style() }),
            Event::SoftBreak | Event::HardBreak => writer.break_lines(1),
            Event::Rule => {
                writer.write("———", Style::default());
                writer.break_lines(2);
            }
            _ => {}
        }
    }
    writer.spans
}

#[derive(Default)]
struct Writer {
    spans: Vec<Span>,
    /// For each open tag: the style inside it, and the text that closes it.
    open: Vec<(Style, String)>,
    /// The next number in each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    quotes: usize,
    /// How many line breaks to insert before the next text, if any follows.
    breaks: usize,
}

impl Writer {
    fn style(&self) -> Style {
        self.open.last().map(|(style, _)| style.clone()).unwrap_or_default()
    }

    fn open(&mut self, tag: Tag<'_>, is_in_angle_brackets: bool) {
        let (mut style, mut closing) = (self.style(), String::new());
        match tag {
            Tag::Strong | Tag::Heading { .. } | Tag::TableHead => style.is_bold = true,
            Tag::Emphasis => style.is_italic = true,
            Tag::Strikethrough => style.is_struck = true,
            Tag::CodeBlock(_) => {
                self.break_lines(1);
                style = Style { is_block: true, ..Style::default() };
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            // `Sam <sam@example.com>` keeps its brackets.
            Tag::Link { .. } if is_in_angle_brackets => {
                self.write("<", style.clone());
                closing = ">".into();
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => match is_safe_link(&dest_url) {
                true => style.link = Some(dest_url.to_string()),
                false => closing = format!(" ({dest_url})"),
            },
            Tag::List(first) => self.lists.push(first),
            Tag::Item => self.start_item(),
            Tag::TableCell if self.breaks == 0 && !self.spans.is_empty() => self.write(" | ", Style::default()),
            _ => {}
        }
        self.open.push((style, closing));
    }

    fn start_item(&mut self) {
        let indent = "    ".repeat(self.lists.len().clamp(1, MAX_INDENT) - 1);
        let marker = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, *number + 1)),
            _ => "•".into(),
        };
        self.break_lines(1);
        self.write(&format!("{indent}{marker} "), Style::default());
    }

    fn close(&mut self, tag: TagEnd) {
        let (style, closing) = self.open.pop().unwrap_or_default();
        self.write(&closing, style);
        match tag {
            TagEnd::List(_) => {
                self.lists.pop();
                self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                if let Some(span) = self.spans.last_mut() {
                    span.text.truncate(span.text.trim_end().len());
                }
                self.break_lines(2);
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table => self.break_lines(2),
            TagEnd::TableHead | TagEnd::TableRow => self.break_lines(1),
            _ => {}
        }
    }

    fn break_lines(&mut self, count: usize) {
        self.breaks = self.breaks.max(count);
    }

    fn write(&mut self, text: &str, style: Style) {
        if text.is_empty() {
            return;
        }
        let breaks = std::mem::take(&mut self.breaks);
        if breaks > 0 || self.spans.is_empty() {
            let gap = "\n".repeat(if self.spans.is_empty() { 0 } else { breaks });
            self.push(&(gap + &"│ ".repeat(self.quotes.min(MAX_INDENT))), Style::default());
        }
        self.push(text, style);
    }

    fn push(&mut self, text: &str, style: Style) {
        match self.spans.last_mut() {
            Some(last) if last.style == style => last.text += text,
            _ if text.is_empty() => {}
            _ => self.spans.push(Span { text: text.into(), style }),
        }
    }
}
