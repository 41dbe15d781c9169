//! Makes a file's name safe when someone else chose it.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const MAX_STEM_BYTES: usize = 80;
const MAX_EXTENSION_BYTES: usize = 10;

/// Keeps the letters and digits of the last part of `name`, in any script, with its extension. The result needs no
/// quoting in a shell, a link or a message, and starts with neither a dot nor a dash.
pub fn safe(name: &str) -> String {
    let name = String::from_iter(name.rsplit(['/', '\\']).next().unwrap_or_default().chars().take(1000).nfc());
    let is_extension = |text: &str| {
        (1..=MAX_EXTENSION_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let (stem, extension) = match name.trim().rsplit_once('.') {
        Some((stem, extension)) if is_extension(extension) => (stem, format!(".{}", extension.to_lowercase())),
        _ => (&*name, String::new()),
    };
    let is_kept = |c: char| (c.is_alphanumeric() || is_combining_mark(c) || "_.".contains(c)) && !is_invisible(c);
    let words = stem.split(|c| !is_kept(c)).map(|word| word.trim_matches('.')).filter(|word| !word.is_empty());
    let stem = Vec::from_iter(words).join("-");
    let stem = stem[..stem.floor_char_boundary(MAX_STEM_BYTES)].trim_end_matches(['-', '.']);
    format!("{}{extension}", if stem.is_empty() { "file" } else { stem })
}

fn is_invisible(character: char) -> bool {
    crate::invisible::is_in(character.encode_utf8(&mut [0; 4]))
}

/// Adds `suffix` ahead of the extension, as in `a-2.pdf`.
pub fn with_suffix(name: &str, suffix: impl std::fmt::Display) -> String {
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    format!("{stem}-{suffix}{extension}")
}

/// The names to try for a file: `a.pdf`, `a-2.pdf`, `a-3.pdf` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.into()).chain((2..100_000).map(move |number| with_suffix(name, number)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_name_keeps_what_a_person_would_know_it_by() {
        for (given, wanted) in [
            ("Q3 report (final).PDF", "Q3-report-final.pdf"),
            ("Screenshot 2027-01-02 at 9.41.07\u{202f}AM.png", "Screenshot-2027-01-02-at-9.41.07-AM.png"),
            ("../../var/state.db", "state.db"),
            ("C:\\Users\\a\\plan_v2.docx", "plan_v2.docx"),
            ("Re\u{301}sume\u{301}.pdf", "Résumé.pdf"),
            ("見積書.xlsx", "見積書.xlsx"),
            ("रिपोर्ट.pdf", "रिपोर्ट.pdf"),
            ("logs.tar.gz", "logs.tar.gz"),
            ("invoice\u{202e}fdp.exe", "invoice-fdp.exe"),
            ("-rf $(x)`y`\n</quoted>", "quoted"),
            (".env", "file.env"),
            ("..", "file"),
            ("", "file"),
        ] {
            assert_eq!(safe(given), wanted, "{given:?}");
        }
        assert_eq!(Vec::from_iter(numbered("a.pdf").take(2)), ["a.pdf", "a-2.pdf"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_name_becomes_one_plain_word(given in r"(\PC|[./\\ \n-]){0,120}") {
            let name = safe(&given);
            prop_assert!((1..=100).contains(&name.len()) && !name.starts_with(['.', '-']));
            prop_assert!(name.chars().all(|c| !c.is_ascii() || c.is_ascii_alphanumeric() || "._-".contains(c)));
            prop_assert!(!name.contains(char::is_whitespace) && !crate::invisible::is_in(&name));
        }
    }
}
