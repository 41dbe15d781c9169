//! Spells out the characters that a model reads and a person can't see.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

/// Unicode has an invisible copy of ASCII that starts here.
const TAGS: u32 = 0xe0000;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[[\p{Default_Ignorable_Code_Point}\p{Cc}]--[\t\n\r]]+").expect("the pattern is valid")
});
/// Matches a run of invisible characters, together with its two neighbours, if ordinary writing has it.
static ORDINARY: LazyLock<Regex> = LazyLock::new(|| {
    let flag = r"\x{1f3f4}\x{e0067}\x{e0062}[\x{e0061}-\x{e007a}]{3}\x{e007f}.";
    // Registered variants use the first 32 selectors. All 240 could carry a byte each.
    let variant_of_ideograph = r"\p{Han}[\x{e0100}-\x{e011f}].";
    let soft_hyphen_or_bom = r".\x{ad}.|\n\x{feff}.";
    // Emoji and many scripts use one or two joiners, selectors or direction marks. ASCII needs none.
    let marks = r"[^\p{Cc}\x{202d}\x{202e}\x{e0000}-\x{e0fff}]{1,2}";
    let in_a_script = format!("[[:^ascii:]]{marks}.|.{marks}[[:^ascii:]]");
    Regex::new(&format!("(?s)^(?:{flag}|{variant_of_ideograph}|{soft_hyphen_or_bom}|{in_a_script})$"))
        .expect("the pattern is valid")
});

pub fn is_in(text: &str) -> bool {
    INVISIBLE.find_iter(text).any(|run| !is_ordinary(text, run))
}

/// Replaces each run of invisible characters with what `mark` makes of a spelling such as `[invisible: U+0000]`.
pub fn spelled_out(text: &str, mark: impl Fn(String) -> String) -> Cow<'_, str> {
    let spell = |c: char| match u32::from(c).checked_sub(TAGS) {
        Some(ascii @ 0x20..0x7f) => char::from(ascii as u8).to_string(),
        _ => format!("U+{:04X} ", u32::from(c)),
    };
    INVISIBLE.replace_all(text, |found: &Captures<'_>| match found.get_match() {
        run if is_ordinary(text, run) => run.as_str().into(),
        run => mark(format!("[invisible: {}]", String::from_iter(run.as_str().chars().map(spell)).trim_end())),
    })
}

fn is_ordinary(text: &str, run: Match<'_>) -> bool {
    let before = text[..run.start()].chars().next_back().unwrap_or('\n');
    let after = text[run.end()..].chars().next().unwrap_or('\n');
    ORDINARY.is_match(&format!("{before}{}{after}", run.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_text_is_spelled_out() {
        for (text, spelled) in [
            ("a\u{e0067}\u{e006f}b", "a[invisible: go]b"),
            ("葛\u{e015f}", "葛[invisible: U+E015F]"),
            ("a\0b", "a[invisible: U+0000]b"),
            ("\u{202e}008", "[invisible: U+202E]008"),
            ("a\u{200b}\u{200c}\u{200b}", "a[invisible: U+200B U+200C U+200B]"),
            ("l\u{200b}s", "l[invisible: U+200B]s"),
            ("a\u{feff}b", "a[invisible: U+FEFF]b"),
            ("é\u{200b}\u{200c}\u{200b}é", "é[invisible: U+200B U+200C U+200B]é"),
            ("😀\u{e0101}", "😀[invisible: U+E0101]"),
        ] {
            assert_eq!((is_in(text), &*spelled_out(text, |it| it)), (true, spelled));
        }
    }

    #[test]
    fn emoji_and_scripts_stay_as_they_are() {
        let scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
        for text in [
            "❤\u{fe0f}\u{200d}🔥",
            scotland,
            "葛\u{e0100}",
            "می\u{200c}خواهم",
            "\u{feff}a\tb\r\n",
            "1\u{fe0f}\u{20e3}",
            "hy\u{ad}phen",
        ] {
            assert_eq!((is_in(text), &*spelled_out(text, |it| it)), (false, text));
        }
    }
}
