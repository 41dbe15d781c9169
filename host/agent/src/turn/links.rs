//! Finds the web addresses that stand in a text. Each is spelt as it is sent, so that two can be compared.
//!
//! Finding too many does no harm, since none of them depends on anything that a model chose.

use std::sync::LazyLock;

use indexmap::IndexSet;
use linkify::{LinkFinder, LinkKind};
use regex::Regex;
use url::Url;

/// Each is stored with the conversation. A later link on such a page needs an approval.
const MAX_LINKS_IN_PAGE: usize = 10_000;

/// Every relative link is joined to its base, so a long one would multiply the page's size.
const MAX_BASE_BYTES: usize = 1024;
const MAX_BYTES_SEARCHED: usize = 5 << 20;

/// The target of a link in HTML or in Markdown, which may be relative.
static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u:(<base\s+)?href\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s>]+))|\]\(([^\s)]+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A fragment is never sent.
pub fn as_sent(url: &Url) -> String {
    url[..url::Position::AfterQuery].into()
}

pub fn typed_in(message: &str) -> Vec<String> {
    let mut finder = LinkFinder::new();
    let found = finder.kinds(&[LinkKind::Url]).url_must_have_scheme(false).links(message);
    let spellings = found.flat_map(|link| match link.as_str() {
        whole if whole.contains("://") => vec![whole.to_owned()],
        bare => vec![format!("https://{bare}"), format!("http://{bare}")],
    });
    let addresses = spellings.filter_map(|text| Url::parse(&text).ok()).map(|url| as_sent(&url));
    // Models add or drop a final slash.
    addresses.flat_map(|typed| [typed.strip_suffix('/').map_or(format!("{typed}/"), String::from), typed]).collect()
}

pub fn in_page(url: &Url, body: &[u8]) -> Vec<String> {
    // Only a picture or a PDF can be larger, and reading one as text takes several times its size.
    let body = &body[..body.len().min(MAX_BYTES_SEARCHED)];
    let (text, mut base, mut found) = (String::from_utf8_lossy(body), url.clone(), IndexSet::new());
    for captures in TARGET.captures_iter(&text).take(MAX_LINKS_IN_PAGE) {
        let target = captures.iter().skip(2).flatten().next().map_or("", |target| target.as_str());
        let base_to_use = Some(&base).filter(|base| base.as_str().len() <= MAX_BASE_BYTES);
        match Url::options().base_url(base_to_use).parse(&html_escape::decode_html_entities(target)) {
            Ok(new_base) if captures.get(1).is_some() => base = new_base,
            target => found.extend(target.ok().as_ref().map(as_sent)),
        }
    }
    let plain = html_escape::decode_html_entities(&text);
    let written_out = LinkFinder::new().kinds(&[LinkKind::Url]).links(&plain).take(MAX_LINKS_IN_PAGE);
    found.extend(written_out.filter_map(|link| Url::parse(link.as_str()).ok()).map(|url| as_sent(&url)));
    found.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_as_people_type_it() {
        for message in [
            "file https://example.com/a?b=1#top, please",
            "(see <https://EXAMPLE.com:443/a?b=1>)",
            "[this](https://example.com/a?b=1).",
            "what does example.com/a?b=1 say?",
        ] {
            assert!(typed_in(message).contains(&"https://example.com/a?b=1".into()), "{message}");
        }
    }

    #[test]
    fn a_long_base_does_not_multiply_a_page() {
        let links = String::from_iter((0..1000).map(|number| format!("<a href={number}>")));
        let page = format!("<base href=/{}/>{links}<a href=https://other.example>", "a".repeat(60_000));
        assert_eq!(in_page(&"https://example.com".parse().unwrap(), page.as_bytes()), ["https://other.example/"]);
    }

    #[test]
    fn a_link_is_found_as_pages_write_it() {
        let page = br#"<a HREF = "../up?a=1&amp;b=2#c">x</a> <a href='//other.example/q'> <a href=plain>
            [guide](docs/guide.md) and https:&#x2F;&#x2F;bare.example&#x2F;z. <base href="/v2/"><a href="last">"#;
        let expected = [
            "https://example.com/up?a=1&b=2",
            "https://other.example/q",
            "https://example.com/dir/plain",
            "https://example.com/dir/docs/guide.md",
            "https://example.com/v2/last",
            "https://bare.example/z",
        ];
        assert_eq!(in_page(&"https://example.com/dir/page".parse().unwrap(), page), expected);
    }
}
