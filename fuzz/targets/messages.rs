//! The input is Markdown. Its length picks the limit.
#![no_main]

use chat_text::{Span, Style, WORD_JOINER, defuse_mentions, is_safe_link};
use pulldown_cmark::Event;

libfuzzer_sys::fuzz_target!(|markdown: &str| {
    let spans = chat_text::parse(markdown);
    check_spans(markdown, &spans);
    // The least leaves room for one character of any width and style.
    check_split(&spans, 12 + markdown.len() % 64);
    assert_eq!(defuse_mentions(markdown).replace(WORD_JOINER, ""), markdown.replace(WORD_JOINER, ""));
});

fn visible(spans: &[Span]) -> impl Iterator<Item = (char, &Style)> {
    spans.iter().flat_map(|span| span.text.chars().filter(|c| !c.is_whitespace()).map(|c| (c, &span.style)))
}

fn check_spans(markdown: &str, spans: &[Span]) {
    assert!(spans.iter().filter_map(|span| span.style.link.as_deref()).all(is_safe_link));
    let mut written = visible(spans);
    for event in chat_text::parser(markdown) {
        if let Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) = event {
            for wanted in text.chars().filter(|c| !c.is_whitespace()) {
                assert!(written.any(|(c, _)| c == wanted), "{wanted:?} of {text:?} is lost");
            }
        }
    }
}

fn check_split(spans: &[Span], limit: usize) {
    let width = |c: char| if c == '&' { 5 } else { c.len_utf16() };
    let overhead = |style: &Style| 2 * usize::from(style.is_bold) + 5 * usize::from(style.link.is_some());
    let messages = chat_text::split(spans, limit, width, overhead);
    for message in &messages {
        let cost = |span: &Span| overhead(&span.style) + span.text.chars().map(width).sum::<usize>();
        assert!(message.iter().map(cost).sum::<usize>() <= limit);
        assert!(visible(message).next().is_some() && message.iter().all(|span| !span.text.is_empty()));
    }
    assert!(visible(&messages.concat()).eq(visible(spans)), "a character or its style is lost");
}
