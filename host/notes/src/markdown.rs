//! Parses Markdown as a person reads it, for the review pages to render, and for quotes and snippets of what they show.

use std::sync::LazyLock;

use pulldown_cmark::{CowStr, Event, Parser, Tag, TagEnd, TextMergeStream};
use regex::{Captures, Regex};

use crate::MARKDOWN;

/// A character that Unicode keeps for programs' own use. The parser takes it for a letter.
const PADDING: char = '\u{fdd0}';

static DELIMITER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\*+|~~+").expect("the pattern is valid"));
static CJK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u3001-\u303f\u30fb\u30fc\uff01-\uffef]";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Returns the text's events, with adjacent text joined, and with the footnotes at the end.
pub fn parse(text: &str) -> Vec<Event<'static>> {
    let (mut events, mut footnotes, mut depth) = (Vec::new(), Vec::new(), 0);
    for event in TextMergeStream::new(Parser::new_ext(&with_padding(text), MARKDOWN)) {
        depth += usize::from(matches!(event, Event::Start(Tag::FootnoteDefinition(_))));
        let list = if depth > 0 { &mut footnotes } else { &mut events };
        depth -= usize::from(matches!(event, Event::End(TagEnd::FootnoteDefinition)));
        list.push(without_padding(event.into_static()));
    }
    events.extend(footnotes);
    events
}

/// Returns the words that a reader sees, without the marks of Markdown.
pub fn plain_text(text: &str) -> String {
    words_of(parse(text))
}

/// Like [`plain_text`], with a semicolon after each paragraph, item of a list and row of a table, unless it has its own stop.
pub(crate) fn plain_text_with_items_apart(text: &str) -> String {
    let events = parse(text);
    let items = events.split_inclusive(|it| {
        matches!(it, Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow))
    });
    let mut plain = String::new();
    for item in items.map(|events| words_of(events.iter().cloned())).filter(|item| !item.trim().is_empty()) {
        plain += if plain.ends_with(char::is_alphanumeric) { "; " } else { " " };
        plain += item.trim();
    }
    plain
}

fn words_of<'a>(events: impl IntoIterator<Item = Event<'a>>) -> String {
    let mut plain = String::new();
    for event in events {
        match event {
            Event::Text(text) => plain += callout(&text).map_or(&*text, |(_, title)| title),
            Event::Code(text) | Event::Html(text) => plain += &text,
            Event::InlineHtml(tag) if !is_line_break(&tag) => plain += &tag,
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. })
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link)
            | Event::FootnoteReference(_) => {}
            _ => plain.push(' '),
        }
    }
    plain
}

/// Splits the first text of a callout, such as `[!tip]- Title`, into its kind and its title.
pub fn callout(text: &str) -> Option<(&str, &str)> {
    let (kind, rest) = text.strip_prefix("[!")?.split_once(']')?;
    let is_word = !kind.is_empty() && kind.chars().all(|c| c.is_alphanumeric() || c == '-');
    is_word.then(|| (kind, rest.strip_prefix(['+', '-']).unwrap_or(rest).trim_start()))
}

pub fn is_line_break(html: &str) -> bool {
    ["<br>", "<br/>", "<br />"].iter().any(|tag| tag.eq_ignore_ascii_case(html))
}

/// CommonMark takes `**` between punctuation and a letter for plain text, which in Chinese, Japanese and Korean is
/// where it usually stands. So there the punctuation is padded, and counts as a letter.
fn with_padding(text: &str) -> String {
    let padded = DELIMITER.replace_all(text, |found: &Captures<'_>| {
        let run = found.get_match();
        let sides = [text[..run.start()].chars().next_back(), text[run.end()..].chars().next()];
        let is_cjk = |c: &char| !c.is_ascii() && CJK.is_match(c.encode_utf8(&mut [0; 4]));
        let is_in_cjk = sides.iter().all(|side| side.is_some_and(|c| !c.is_whitespace() && c != '\\'))
            && sides.iter().flatten().any(is_cjk);
        let [before, after] = sides.map(|side| side.filter(|c| is_in_cjk && !c.is_alphanumeric()).map(|_| PADDING));
        String::from_iter(before.into_iter().chain(run.as_str().chars()).chain(after))
    });
    padded.into()
}

fn without_padding(mut event: Event<'static>) -> Event<'static> {
    if let Event::Text(text)
    | Event::Code(text)
    | Event::Html(text)
    | Event::InlineHtml(text)
    | Event::Start(Tag::Link { dest_url: text, .. } | Tag::Image { dest_url: text, .. }) = &mut event
        && text.contains(PADDING)
    {
        *text = CowStr::from(text.replace(PADDING, ""));
    }
    event
}

#[cfg(test)]
mod tests {
    use base::text::single_spaced;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn html(text: &str) -> String {
        let mut html = String::new();
        pulldown_cmark::html::push_html(&mut html, parse(text).into_iter());
        html
    }

    #[test]
    fn bold_works_beside_cjk_punctuation_and_code_stays_as_typed() {
        assert_eq!(html("これは**「重要」**です"), "<p>これは<strong>「重要」</strong>です</p>\n");
        assert_eq!(html("**注意：**不要删除"), "<p><strong>注意：</strong>不要删除</p>\n");
        assert_eq!(html("**(안내)**입니다"), "<p><strong>(안내)</strong>입니다</p>\n");
        assert_eq!(html("`」**で` a**(b)**c"), "<p><code>」**で</code> a**(b)**c</p>\n");
    }

    #[test]
    fn plain_text_has_no_marks() {
        let text =
            "# Title\n\n[^a]: Last.\n\n> [!tip]- Use **b**old, [[Plan|a plan]][^a] and [`code`](a.md).\n\n- [x] Done";
        assert_eq!(single_spaced(&plain_text(text)), "Title Use bold, a plan and code. Done Last.");
        assert_eq!(plain_text_with_items_apart("- One\n- Two.\n- Three\n").trim(), "One; Two. Three");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_letter_is_lost_and_no_padding_shows(text in "[*~`「」。()あ漢a ]{0,30}") {
            let letters = |text: &str| text.replace(|c: char| !c.is_alphabetic() && c != PADDING, "");
            prop_assert_eq!(letters(&plain_text(&format!("a{text}"))), letters(&format!("a{text}")));
        }
    }
}
