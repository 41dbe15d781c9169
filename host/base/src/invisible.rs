//! Spells out the characters that a model reads and a person can't see.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Unicode has an invisible copy of ASCII that starts here.
const TAGS: u32 = 0xe0000;

/// Emoji and many scripts use one or two joiners, selectors or direction marks, so only a longer run of those counts.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    let flag = r"\x{1f3f4}\x{e0067}\x{e0062}[\x{e0061}-\x{e007a}]{3}\x{e007f}";
    let variant_of_ideograph = r"\p{Han}[\x{e0100}-\x{e01ef}]";
    let run = r"\p{Default_Ignorable_Code_Point}{3,}";
    let any = r"[[\p{Cc}--[\t\n\r]]\x{202d}\x{202e}\x{e0000}-\x{e01ef}]+";
    Regex::new(&format!("(?<meant>{flag}|{variant_of_ideograph})|{run}|{any}")).expect("the pattern is valid")
});

pub fn is_in(text: &str) -> bool {
    INVISIBLE.captures_iter(text).any(|found| found.name("meant").is_none())
}

/// Replaces each run of invisible characters with what `mark` makes of a spelling such as `[invisible: U+0000]`.
pub fn spelled_out(text: &str, mark: impl Fn(String) -> String) -> Cow<'_, str> {
    let spell = |c: char| match u32::from(c).checked_sub(TAGS) {
        Some(ascii @ 0x20..0x7f) => char::from(ascii as u8).to_string(),
        _ => format!("U+{:04X}", u32::from(c)),
    };
    INVISIBLE.replace_all(text, |found: &Captures<'_>| match found.name("meant") {
        Some(meant) => meant.as_str().into(),
        None => mark(format!("[invisible: {}]", String::from_iter(found[0].chars().map(spell)))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_text_is_spelled_out() {
        for (text, spelled) in [
            ("a\u{e0067}\u{e006f}b", "a[invisible: go]b"),
            ("a\0b", "a[invisible: U+0000]b"),
            ("\u{202e}008", "[invisible: U+202E]008"),
            ("a\u{200b}\u{200c}\u{200b}", "a[invisible: U+200BU+200CU+200B]"),
            ("😀\u{e0101}", "😀[invisible: U+E0101]"),
        ] {
            assert_eq!((is_in(text), &*spelled_out(text, |it| it)), (true, spelled));
        }
    }

    #[test]
    fn emoji_and_scripts_stay_as_they_are() {
        let scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
        for text in ["❤\u{fe0f}\u{200d}🔥", scotland, "葛\u{e0100}", "می\u{200c}خواهم", "\u{feff}a\tb\r\n"]
        {
            assert_eq!((is_in(text), &*spelled_out(text, |it| it)), (false, text));
        }
    }
}
