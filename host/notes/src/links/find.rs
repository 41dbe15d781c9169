//! Finds the links in a file, in its body and in its frontmatter. Code samples hold none.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use formats::Document;
use formats::okf::is_markdown;
use formats::template::has_placeholder;
use gate::WsPath;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::{Link, Reference, SUCCESSOR, Style, url_file, wiki_file};

/// The extensions of Markdown that Obsidian and GitHub have, besides mathematics.
pub const MARKDOWN: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_WIKILINKS);

/// The first two forms hold no links. They are matched so that the third isn't found inside them.
static HTML_LINK: LazyLock<Regex> = LazyLock::new(|| {
    let link = r#"<(?:a|img|source|video|audio)\s(?:[^<>]*?\s)?(?:href|src)=(?:"([^"]*)"|'([^']*)')"#;
    Regex::new(&format!(r"(?is)<!--.*?-->|<pre\b.*?</pre>|{link}")).expect("the pattern is valid")
});

/// A YAML value that may be one link. Obsidian wants quotes around it, but people leave them off a wikilink.
static YAML_LINK: LazyLock<Regex> = LazyLock::new(|| {
    let (double, single) = (r#""(!?\[(?:[^"\\\n]|\\.)*)""#, r"'(!?\[(?:[^'\n]|'')*)'");
    let bare = r#"[:-] +(\[\[[^\[\]"\n]*[^\[\]"\n\d ,.-][^\[\]"\n]*\]\]|\[\[\d{4}-\d\d-\d\d\]\]) *$"#;
    Regex::new(&format!("(?mR){double}|{single}|{bare}")).expect("the pattern is valid")
});

static YAML_PATH: LazyLock<Regex> = LazyLock::new(|| path_after(&format!("resource|computation|{SUCCESSOR}")));
static CANVAS_FILE: LazyLock<Regex> = LazyLock::new(|| path_after("file"));

fn path_after(keys: &str) -> Regex {
    let value = r#""((?:[^"\\\n]|\\.)+)"|'((?:[^'\n]|'')+)'|([^\s"'\[\]{},#](?:[^\r\n\[\]{},#]*[^\s\[\]{},#])?)"#;
    Regex::new(&format!(r#"(?m)(?:^|[\s{{,])"?(?:{keys})"?: *(?:{value})"#)).expect("the pattern is valid")
}

pub fn may_have_links(path: &WsPath) -> bool {
    is_markdown(path) || is_canvas(path)
}

fn is_canvas(path: &WsPath) -> bool {
    path.name().ends_with(".canvas")
}

/// A file as text of the same length, so that a position in one is a position in the other.
pub fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let patched = || bytes.utf8_chunks().map(|it| it.valid().to_owned() + &"_".repeat(it.invalid().len())).collect();
    str::from_utf8(bytes).map_or_else(|_| Cow::Owned(patched()), Cow::Borrowed)
}

/// The links from the file at `path` to other files, in the order in which they are written.
pub fn find(path: &WsPath, text: &str) -> Vec<Link> {
    let mut links = Vec::new();
    if is_canvas(path) {
        links.extend(paths_in(text, &CANVAS_FILE, Style::Canvas));
    } else {
        let Document { frontmatter, body, .. } = Document::split(text);
        let start_of = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        let entries = frontmatter.iter().filter(|block| !block.closing.is_empty()).flat_map(|block| block.entries());
        for (_, entry) in entries.filter(|(key, _)| key.is_some()) {
            links.extend(in_yaml(entry).map(|link| link.shifted(start_of(entry))));
        }
        links.extend(in_markdown(body).into_iter().map(|link| link.shifted(start_of(body))));
    }
    links.retain(|link| !link.reference.target.is_empty() && !has_placeholder(&link.reference.target));
    links.sort_by_key(|link| link.span.start);
    links.dedup_by(|later, earlier| later.span.start < earlier.span.end);
    links
}

fn in_markdown(text: &str) -> Vec<Link> {
    if !text.contains(['[', '<']) {
        return Vec::new();
    }
    let mut events = Parser::new_ext(text, MARKDOWN | Options::ENABLE_MATH).into_offset_iter();
    let (mut links, mut open, mut used, mut is_in_table, mut last_end) =
        (Vec::new(), Vec::new(), HashSet::new(), false, 0);
    for (event, whole) in &mut events {
        match event {
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                open.push((link_type, dest_url));
                last_end = whole.start;
                continue;
            }
            Event::End(TagEnd::Link | TagEnd::Image) => match open.pop() {
                Some((link_type @ LinkType::WikiLink { .. }, destination)) => {
                    links.extend(wikilink(text, &whole, link_type, &destination).map(|it| Link { is_in_table, ..it }));
                }
                // The address follows the label, which is the last thing that the parser reported.
                Some((LinkType::Inline, url)) => links.extend(url_after(text, "](", last_end, &whole, &url)),
                Some((_, url)) => _ = used.insert(url),
                None => {}
            },
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                links.extend(in_html(&text[whole.clone()]).map(|link| link.shifted(whole.start)));
            }
            Event::Start(Tag::Table(_)) => is_in_table = true,
            Event::End(TagEnd::Table) => is_in_table = false,
            _ => {}
        }
        last_end = whole.end;
    }
    for (_, definition) in events.reference_definitions().iter() {
        let link = url_after(text, "]:", definition.span.start, &definition.span, &definition.dest);
        links.extend(link.map(|link| Link { must_resolve: used.contains(&definition.dest), ..link }));
    }
    links
}

fn wikilink(text: &str, whole: &Range<usize>, link_type: LinkType, destination: &str) -> Option<Link> {
    let file = wiki_file(destination).trim();
    let start = whole.start + text.get(whole.clone())?.find("[[")? + "[[".len();
    let start = start + text.get(start..whole.end)?.find(file)?;
    Some(Link::new(Reference::parse(link_type, destination)?, start..start + file.len(), whole.clone()))
}

/// The link whose address is written after the first `opening` from the position `from` on.
fn url_after(text: &str, opening: &str, from: usize, whole: &Range<usize>, url: &str) -> Option<Link> {
    let reference = Reference::from_url(url)?;
    let (_, rest) = text.get(from..whole.end)?.split_once(opening)?;
    let rest = rest.trim_start();
    let is_in_angle_brackets = rest.starts_with('<');
    let rest = &rest[usize::from(is_in_angle_brackets)..];

    let (mut depth, mut is_escaped) = (0, false);
    let length = rest.find(|character: char| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        match character {
            '>' if is_in_angle_brackets => return !was_escaped,
            '\\' => is_escaped = !was_escaped,
            _ if is_in_angle_brackets => {}
            '(' if !was_escaped => depth += 1,
            ')' if !was_escaped => depth -= 1,
            _ => return character.is_ascii_whitespace(),
        }
        depth < 0
    });
    let start = whole.end - rest.len();
    let span = start..start + url_file(&rest[..length.unwrap_or(rest.len())]).len();
    Some(Link { is_in_angle_brackets, ..Link::new(reference, span, whole.clone()) })
}

fn in_html(html: &str) -> impl Iterator<Item = Link> {
    HTML_LINK.captures_iter(html).filter_map(|found| {
        let url = found.get(1).or(found.get(2))?;
        let span = url.start()..url.start() + url_file(url.as_str()).len();
        Some(Link::new(Reference::from_url(&url.as_str().replace("&amp;", "&"))?, span, found.get(0)?.range()))
    })
}

fn in_yaml(entry: &str) -> impl Iterator<Item = Link> {
    let links = values_in(entry, &YAML_LINK).filter_map(|(value, quote)| {
        let mut link = in_markdown(value.as_str()).into_iter().find(|link| link.whole == (0..value.len()))?;
        link.reference.target = unescape(&link.reference.target, quote);
        Some(Link { quote, ..link.shifted(value.start()) })
    });
    links.chain(paths_in(entry, &YAML_PATH, Style::Path))
}

fn paths_in(text: &str, pattern: &Regex, style: Style) -> impl Iterator<Item = Link> {
    values_in(text, pattern)
        .filter(|(value, _)| !value.as_str().contains("://") && !value.as_str().starts_with('['))
        .map(move |(value, quote)| {
            let reference = Reference { style, target: unescape(value.as_str(), quote) };
            Link { quote, must_resolve: style == Style::Canvas, ..Link::new(reference, value.range(), value.range()) }
        })
}

/// The pattern's three groups are a value in double quotes, in single quotes, and in none.
fn values_in<'a>(text: &'a str, pattern: &Regex) -> impl Iterator<Item = (regex::Match<'a>, Option<char>)> {
    pattern.captures_iter(text).filter_map(|found| {
        [Some('"'), Some('\''), None].into_iter().zip(1..).find_map(|(quote, group)| Some((found.get(group)?, quote)))
    })
}

fn unescape(text: &str, quote: Option<char>) -> String {
    match quote {
        Some('"') => serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.into()),
        Some(_) => text.replace("''", "'"),
        None => text.into(),
    }
}

impl Link {
    fn new(reference: Reference, span: Range<usize>, whole: Range<usize>) -> Self {
        Self {
            reference,
            whole,
            must_resolve: true,
            span,
            quote: None,
            is_in_angle_brackets: false,
            is_in_table: false,
        }
    }

    fn shifted(self, offset: usize) -> Self {
        let shift = |range: Range<usize>| range.start + offset..range.end + offset;
        Self { span: shift(self.span), whole: shift(self.whole), ..self }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn links_in(text: &str) -> Vec<Link> {
        find(&WsPath::parse("okf/team/a.md").unwrap(), text)
    }

    #[test]
    fn each_form_gives_its_target_and_where_that_is_written() {
        for (text, target, written) in [
            ("[[ Why not? #Risks#Cost|why ]]", "Why not?", "Why not?"),
            ("![[lease.pdf#page=3]]", "lease.pdf", "lease.pdf"),
            ("| a |\n|---|\n| [[Plan\\|the plan]] |", "Plan", "Plan"),
            ("[a `](` b](../b%20c.md#part \"title\")", "../b c.md", "../b%20c.md"),
            ("[](<b c.md>)", "b c.md", "b c.md"),
            ("[x](b(1).md)", "b(1).md", "b(1).md"),
            ("[x](b\\).md)", "b).md", "b\\).md"),
            ("[x](Why%20not?.md)", "Why not?.md", "Why%20not?.md"),
            ("[![x](b.png?raw=true)](https://example.com)", "b.png", "b.png"),
            ("[x][b]\n\n[b]: ./b.md 'title'", "./b.md", "./b.md"),
            ("<p><img width=9 src='b%20c.png'></p>", "b c.png", "b%20c.png"),
            ("---\nup: \"[[Plan|a]]\"\n---\n", "Plan", "Plan"),
            ("---\r\nup:\r\n  - [[Plan]]\r\n---\r\n", "Plan", "Plan"),
            ("---\nup: ['[[Ana''s]]']\n---\n", "Ana's", "Ana''s"),
            ("---\nup: \"[a](b.md)\"\n---\n", "b.md", "b.md"),
            ("---\nsources: [{\"resource\":\"okf/team/b.md\"}]\n---\n", "okf/team/b.md", "okf/team/b.md"),
            ("---\nexecutor:\n  resource: ../run it.md # How\n---\n", "../run it.md", "../run it.md"),
        ] {
            let found = Vec::from_iter(links_in(text).into_iter().map(|it| (it.reference.target, &text[it.span])));
            assert_eq!(found, [(target.into(), written)], "{text}");
        }
    }

    #[test]
    fn samples_placeholders_and_the_web_hold_no_link() {
        for text in [
            "`[[a]]` and \\[[a]] and $$[[1, 2]]$$",
            "```\n[[a]] [a](a.md)\n```\n\n    [[a]]",
            "<!-- <a href=\"a.md\"> -->\n\n<pre><a href=\"a.md\"></pre>",
            "[[#Heading]] [x](#heading) [[{{date}}]]",
            "[x](https://example.com/b.md) [x](//example.com) [x](mailto:a@example.com) <https://example.com>",
            "---\n# up: \"[[a]]\"\ngrid: [[1, 2]]\nresource: https://example.com\ntitle: \"[[a]] or b\"\n---\n",
        ] {
            assert!(links_in(text).is_empty(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_text_gives_spans_that_lie_in_it(text in r#"(\[\[|\]\]|\]\(|\]: |---\n|up: |[]\[()<>!|#\\`"'é a\n]){0,24}"#) {
            for link in links_in(&text) {
                prop_assert!(text.get(link.span).is_some() && text.get(link.whole).is_some());
            }
        }
    }
}
