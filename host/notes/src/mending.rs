//! Mends the faults in frontmatter that have only one possible meaning.

use std::sync::LazyLock;

use formats::Document;
use formats::frontmatter::{format_value, line_end};
use formats::okf::DEFAULT_TYPE;
use regex::{Captures, Regex};

/// A key, and a value without quotes or brackets that has a colon which YAML would take for another key's.
static UNQUOTED_COLON: LazyLock<Regex> = LazyLock::new(|| {
    let (key, value) = (r"^ *(?:- +)?\w[\w .-]*: +", r#"[^\s"'\[{|>&*!#].*?:(?: +\S.*?)??"#);
    Regex::new(&format!("(?mR)({key})({value})( +# .*| *)$")).expect("the pattern is valid")
});

/// A key, and wikilinks with no quotes or brackets around them.
static UNQUOTED_LINKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^(\w[\w .-]*: +)((?:\[\[[^\[\]\n]+\]\],? *){2,})$").expect("the pattern is valid")
});

/// Puts quotes around each value such as `title: Plan: part two` or `with: [[Ana]], [[Bo]]`, if that makes
/// broken frontmatter valid.
pub fn with_values_quoted(text: &str) -> Option<String> {
    let document = Document::split(text);
    let block = document.frontmatter.as_ref().filter(|_| document.fields().is_err())?;
    let quote = |line: &Captures<'_>| format!("{}{}{}", &line[1], format_value(&line[2].into()), &line[3]);
    let as_list = |line: &Captures<'_>| {
        let links = line[2].split_inclusive("]]").map(|link| link.trim_start_matches([',', ' ']));
        format!("{}{}", &line[1], format_value(&links.filter(|link| !link.is_empty()).collect()))
    };
    // An entry that parses by itself stays, since its colons may be in a block of text.
    let entries =
        block.entries().into_iter().map(|(_, entry)| match formats::yaml::parse::<serde_yaml::Value>(entry) {
            Ok(_) => entry.to_owned(),
            Err(_) => UNQUOTED_COLON.replace_all(&UNQUOTED_LINKS.replace(entry, as_list), quote).into(),
        });
    let mended = text.replacen(block.yaml, &String::from_iter(entries), 1);
    Document::split(&mended).fields().is_ok().then_some(mended)
}

/// Adds the key that OKF requires, if the note lacks it, and changes no other byte.
pub fn with_type(text: &str) -> Option<String> {
    let document = Document::split(text);
    if document.fields().ok()?.get("type").is_some() {
        return None;
    }
    let newline = line_end(text);
    let line = format!("type: {DEFAULT_TYPE}{newline}");
    let mended = match &document.frontmatter {
        Some(block) => text.replacen(block.opening, &[block.opening, &line].concat(), 1),
        None => format!("{}---{newline}{line}---{newline}{}", document.bom, document.body),
    };
    Document::split(&mended).fields().is_ok().then_some(mended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_values_that_need_quotes_get_them() {
        let broken = "---\r\ntitle: Plan: \"two\"\r\nask: Why:\r\nurl: http://a\r\nb: |\r\n  c: d: e\r\n---\r\nf: g: h";
        let mended = broken.replace("Plan: \"two\"", r#""Plan: \"two\"""#).replace("Why:", "\"Why:\"");
        assert_eq!(with_values_quoted(broken), Some(mended));
        assert_eq!(with_values_quoted("---\ntitle: a: b\ntags: [a\n---\n"), None);
        let links = with_values_quoted("---\nwith: [[Ana]], [[Bo]]\n---\n");
        assert_eq!(links.unwrap(), "---\nwith: [\"[[Ana]]\",\"[[Bo]]\"]\n---\n");
    }

    #[test]
    fn a_type_is_added_in_the_files_own_form() {
        assert_eq!(with_type("\u{feff}A\r\n").unwrap(), "\u{feff}---\r\ntype: Note\r\n---\r\nA\r\n");
        assert_eq!(with_type("---\ntags: [a]\n---\nA").unwrap(), "---\ntype: Note\ntags: [a]\n---\nA");
        assert_eq!(with_type("---\nType: Plan\n---\n"), None);
    }
}
