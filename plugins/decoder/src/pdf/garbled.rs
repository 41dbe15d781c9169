//! Deals with fonts that don't say which letters they draw, so that nonsense never passes for a page's text.

use std::char::REPLACEMENT_CHARACTER as UNKNOWN;
use std::collections::HashMap;

use super::glyphs::Glyph;

/// The first characters after the space in ASCII.
const FIRST_CODES: [&str; 6] = ["!", "\"", "#", "$", "%", "&"];
const TEX_LIGATURES: [&str; 5] = ["ff", "fi", "fl", "ffi", "ffl"];

/// Returns what the reader should be told. Where most of a page is unknown, the marks for that are dropped as noise.
pub fn review(glyphs: &mut Vec<Glyph>) -> Option<String> {
    disown_renumbered_fonts(glyphs);
    let is_inferred = infer_bitmap_fonts(glyphs);
    let unknown = glyphs.iter().filter(|glyph| is_unknown(glyph)).count();
    let all = glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()).count();
    if unknown * 2 > all {
        glyphs.retain(|glyph| !is_unknown(glyph));
        let share = if unknown == all { "its text" } else { "most of its text" };
        Some(format!("its fonts don't say which letters they draw, so {share} can't be read"))
    } else if is_mostly_accents(glyphs, all) {
        Some("its fonts seem to mislabel their letters, so its text is probably garbled".into())
    } else if is_inferred {
        Some("its fonts don't say which letters they draw, so they were inferred, and symbols may be wrong".into())
    } else {
        (unknown > 0).then(|| format!("its fonts don't identify {unknown} of its characters, shown as {UNKNOWN}"))
    }
}

fn is_unknown(glyph: &Glyph) -> bool {
    glyph.text.contains(UNKNOWN)
}

/// Old fonts for other scripts pose as the upper half of Latin-1, which no language is mostly written in.
fn is_mostly_accents(glyphs: &[Glyph], all: usize) -> bool {
    // A line of middle dots leads to a page number.
    let is_upper_half = |letter: char| ('¡'..='ÿ').contains(&letter) && letter != '·';
    all >= 8 && glyphs.iter().filter(|glyph| glyph.text.starts_with(is_upper_half)).count() * 2 > all
}

/// Some writers number a font's glyphs from 33 in the order of first use, and claim that this is ASCII. Any text then
/// reads as `!"#$%`, with hardly a small letter.
fn disown_renumbered_fonts(glyphs: &mut [Glyph]) {
    #[derive(Default)]
    struct Tally {
        all: usize,
        letters: usize,
        first_codes: [usize; FIRST_CODES.len()],
    }
    let mut fonts = HashMap::<_, Tally>::new();
    for glyph in glyphs.iter() {
        let tally = fonts.entry(glyph.font).or_default();
        tally.all += 1;
        tally.letters += usize::from(glyph.text.starts_with(|it: char| it.is_alphabetic() && !it.is_uppercase()));
        if let Some(index) = FIRST_CODES.iter().position(|&it| it == glyph.text) {
            tally.first_codes[index] += 1;
        }
    }
    fonts.retain(|_, Tally { all, letters, first_codes }| {
        !first_codes[..4].contains(&0) && first_codes.iter().sum::<usize>() * 8 > *all && *letters * 10 < *all
    });
    for glyph in glyphs.iter_mut().filter(|glyph| fonts.contains_key(&glyph.font)) {
        glyph.text = UNKNOWN.into();
    }
}

/// TeX's bitmap fonts have no names for their glyphs, but number them as ASCII does. That is assumed only if the result
/// looks like language: mostly small letters, with the usual share of vowels.
fn infer_bitmap_fonts(glyphs: &mut [Glyph]) -> bool {
    let code = |glyph: &Glyph| glyph.bitmap_code.filter(|_| is_unknown(glyph));
    let codes: Vec<u8> = glyphs.iter().filter_map(code).collect();
    let small = codes.iter().filter(|code| code.is_ascii_lowercase()).count();
    let vowels = codes.iter().filter(|code| b"aeiou".contains(code)).count();
    if small < 12 || small * 2 < codes.len() || !(25..55).contains(&(vowels * 100 / small)) {
        return false;
    }
    for glyph in glyphs {
        match code(glyph) {
            // The ligatures' place depends on which of TeX's two text encodings the font has.
            Some(code @ (11..=15 | 27..=31)) => glyph.text = TEX_LIGATURES[usize::from(code % 16 - 11)].into(),
            Some(code @ b' '..=b'z') => glyph.text = char::from(code).into(),
            _ => {}
        }
    }
    true
}
