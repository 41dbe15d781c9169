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

/// The first three forms hold no links. They are matched so that the last isn't found inside them.
static HTML_LINK: LazyLock<Regex> = LazyLock::new(|| {
    let samples = r"<!--.*?(?:-->|\z)|<pre\b.*?(?:</pre>|\z)|<code\b.*?(?:</code>|\z)";
    let link = r#"<[a-z]+\s(?:[^<>]*?\s)?(?:href|src) *= *(?:"([^"<>]*)"|'([^'<>]*)'|([^\s"'<>]+))"#;
    Regex::new(&format!("(?is){samples}|{link}")).expect("the pattern is valid")
});

/// A string in YAML or JSON that may hold links, or a wikilink without quotes.
static STRING: LazyLock<Regex> = LazyLock::new(|| {
    let (double, single, bare) = (r#""((?:[^"\\]|\\.)*)""#, r"\B'((?:[^']|'')*)'", r#"(\[\[[^\[\]"]+\]\])"#);
    Regex::new(&format!("{double}|{single}|{bare}")).expect("the pattern is valid")
});

/// A line that starts a block of text, as in `description: |`.
static YAML_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[:-] +[|>][-+\d]*\s*(#.*\s*)?$").expect("the pattern is valid"));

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
    // The parser doesn't see a code block in a file whose lines end in CR alone.
    let text = if text.contains('\n') { text } else { &text.replace('\r', "\n") };
    let mut links = Vec::new();
    if is_canvas(path) {
        links.extend(paths_in(text, &CANVAS_FILE, Style::Canvas).chain(in_strings(text)));
    } else {
        let Document { frontmatter, body, .. } = Document::split(text);
        let start_of = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
        for line in frontmatter.iter().filter(|block| !block.closing.is_empty()).flat_map(|it| value_lines(it.yaml)) {
            links.extend(
                in_strings(line)
                    .chain(paths_in(line, &YAML_PATH, Style::Path))
                    .map(|link| link.shifted(start_of(line))),
            );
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
    let mut events = Parser::new_ext(text, MARKDOWN).into_offset_iter();
    let mut code_start = None;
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
                Some((LinkType::Inline, url)) => {
                    links.extend(embed_in_label(text, &whole));
                    links.extend(url_after(text, "](", last_end, &whole, &url));
                }
                Some((_, url)) => _ = used.insert(url),
                None => {}
            },
            Event::InlineHtml(tag) if tag.starts_with("<code") => code_start = Some(links.len()),
            Event::InlineHtml(tag) if tag.starts_with("</code") => {
                links.truncate(code_start.take().unwrap_or(usize::MAX))
            }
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
    // What stands between two dollar signs may be a matrix, or a link between two prices.
    if !links.is_empty() && text.contains('$') {
        let events = Parser::new_ext(text, MARKDOWN | Options::ENABLE_MATH).into_offset_iter();
        let is_formula = |event: &Event<'_>| matches!(event, Event::InlineMath(_) | Event::DisplayMath(_));
        let formulas = Vec::from_iter(events.filter(|(event, _)| is_formula(event)).map(|(_, span)| span));
        for link in &mut links {
            let next = formulas.get(formulas.partition_point(|formula| formula.end <= link.span.start));
            link.must_resolve &= !next.is_some_and(|formula| formula.contains(&link.span.start));
        }
    }
    links
}

fn wikilink(text: &str, whole: &Range<usize>, link_type: LinkType, destination: &str) -> Option<Link> {
    let file = wiki_file(destination).trim();
    let start = whole.start + text.get(whole.clone())?.find("[[")? + "[[".len();
    let start = start + text.get(start..whole.end)?.find(file)?;
    Some(Link::new(Reference::parse(link_type, destination)?, start..start + file.len(), whole.clone()))
}

/// The parser reads `[![[map.png]]](url)` as one picture at that URL, and loses the embed.
fn embed_in_label(text: &str, whole: &Range<usize>) -> Option<Link> {
    let (name, _) = text.get(whole.clone())?.strip_prefix("![[")?.split_once("]]")?;
    let embed = whole.start..whole.start + name.len() + "![[]]".len();
    let destination = name.split('|').next().filter(|_| !name.contains(['[', ']']))?;
    wikilink(text, &embed, LinkType::WikiLink { has_pothole: false }, destination)
}

/// The link whose address is written after the first `opening` from the position `from` on.
fn url_after(text: &str, opening: &str, from: usize, whole: &Range<usize>, url: &str) -> Option<Link> {
    let reference = Reference::from_url(url)?;
    let (_, rest) = text.get(from..whole.end)?.split_once(opening)?;
    // In a quotation, an address on the next line comes after that line's `>`.
    let rest = rest.trim_start_matches([' ', '\t', '\r']);
    let rest = rest.strip_prefix('\n').map_or(rest, |line| line.trim_start_matches([' ', '\t', '>']));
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
        let url = found.iter().skip(1).flatten().next()?;
        let span = url.start()..url.start() + url_file(url.as_str()).len();
        Some(Link::new(Reference::from_url(&url.as_str().replace("&amp;", "&"))?, span, found.get(0)?.range()))
    })
}

/// The lines of YAML, except comments and blocks of text.
fn value_lines(yaml: &str) -> impl Iterator<Item = &str> {
    let mut block_indent = None;
    yaml.lines().filter(move |line| {
        let indent = line.len() - line.trim_start_matches([' ', '-']).len();
        if block_indent.is_some_and(|outer| indent > outer) || line.trim().is_empty() {
            return false;
        }
        let is_bare_item = line[indent..].starts_with(['|', '>']);
        block_indent = YAML_BLOCK.is_match(line).then(|| indent.saturating_sub(usize::from(is_bare_item)));
        !line.trim_start().starts_with('#')
    })
}

/// Obsidian takes only a quoted value that is one link for a link, so no other is reported as dead.
fn in_strings(text: &str) -> impl Iterator<Item = Link> {
    values_in(text, &STRING).flat_map(|(value, quote)| {
        in_markdown(value.as_str()).into_iter().map(move |mut link| {
            link.reference.target = unescape(&link.reference.target, quote);
            let must_resolve = quote.is_some() && link.whole == (0..value.len());
            Link { quote, must_resolve, ..link.shifted(value.start()) }
        })
    })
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
            ("<iframe src=b.pdf></iframe>", "b.pdf", "b.pdf"),
            ("[![[b.png]]](https://example.com)", "b.png", "b.png"),
            ("> [x][b]\n>\n> [b]:\n> b.md", "b.md", "b.md"),
            ("costs $5 (see [[Plan]]) or US$6", "Plan", "Plan"),
            ("---\nsee: 'Ana''s [[Plan]], too'\n---\n", "Plan", "Plan"),
            ("---\nup: [[Plan]] # The parent\n---\n", "Plan", "Plan"),
            ("---\na: |\n  b\nup: [[[Plan]], c]\n---\n", "Plan", "Plan"),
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
            "`[[a]]` and \\[[a]] and <code>[[a]]</code>",
            "```\n[[a]] [a](a.md)\n```\n\n    [[a]]",
            "<!-- <a href=\"a.md\"> -->\n\n<pre><a href=\"a.md\"></pre>",
            "```\r[[a]]\r```\r",
            "[[#Heading]] [x](#heading) [[{{date}}]]",
            "[x](https://example.com/b.md) [x](//example.com) [x](mailto:a@example.com) <https://example.com>",
            "---\n# up: \"[[a]]\"\ntext: |-\n  up: '[[a]]'\n\n  resource: a.md\nresource: https://example.com\ntitle: \"`[[a]]`\"\n---\n",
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
