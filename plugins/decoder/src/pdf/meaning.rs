//! Finds the text that a glyph stands for, and never guesses it from the glyph's number.

use std::char::REPLACEMENT_CHARACTER as UNKNOWN;
use std::collections::HashMap;

use hayro_interpret::font;
use hayro_interpret::hayro_cmap::BfString;
use skrifa::font::Kind;
use unicode_normalization::UnicodeNormalization;

use super::glyphs::Glyph;

#[derive(Default)]
pub struct Meanings {
    /// The letter that each glyph draws, for each embedded font that had to be asked.
    letters: HashMap<u128, HashMap<u32, char>>,
}

impl Meanings {
    pub fn of(&mut self, glyph: &font::Glyph) -> String {
        let text = match glyph.as_unicode() {
            Some(BfString::Char(letter)) => plain(letter.encode_utf8(&mut [0; 4])),
            Some(BfString::String(letters)) => plain(&letters),
            None => plain(self.according_to_font(glyph).unwrap_or(UNKNOWN).encode_utf8(&mut [0; 4])),
        };
        match glyph {
            font::Glyph::Outline(glyph) if text.starts_with(UNKNOWN) && glyph.outline().is_empty() => " ".into(),
            _ => text,
        }
    }

    /// Where the PDF has no table of a font's letters, the embedded font may still have its own.
    fn according_to_font(&mut self, glyph: &font::Glyph) -> Option<char> {
        let font::Glyph::Outline(glyph) = glyph else { return None };
        let letters = self.letters.entry(glyph.identifier().font_key());
        letters.or_insert_with(|| letters_of(glyph).unwrap_or_default()).get(&glyph.glyph_id().to_u32()).copied()
    }
}

fn letters_of(glyph: &font::OutlineGlyph) -> Option<HashMap<u32, char>> {
    let font = skrifa::Font::new(glyph.font_data()?.data, 0)?;
    let (table, mut letters) = (font.charmap(), HashMap::new());
    // A subset's other kinds of table hold arbitrary numbers, and a stand-in font isn't the one that was meant.
    if !matches!(font.kind(), Kind::Sfnt(..)) || table.unicode_is_symbol() || table.unicode_is_mac_roman() {
        return None;
    }
    for (code, glyph) in table.unicodes().take(char::MAX as usize).filter(|(_, glyph)| glyph.to_u32() != 0) {
        letters.entry(glyph.to_u32()).or_insert(char::from_u32(code).unwrap_or(UNKNOWN));
    }
    Some(letters)
}

/// Replaces what is only a matter of typesetting, so that the text can be searched and quoted.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{200b}' | '\u{feff}' => {}
            '\u{ad}' => plain.push('-'),
            _ if letter.is_whitespace() => plain.push(' '),
            // These are ligatures, the joined forms of Arabic letters, and radicals that look like whole ideographs.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fdf}' => plain.extend(letter.nfkc()),
            // Word takes its bullets from the private ranges of Symbol and Wingdings.
            '\u{f0b7}' | '\u{f0a7}' => plain.push('•'),
            '\u{e000}'..='\u{f8ff}' | '\u{fffe}' | '\u{ffff}' | '\u{f0000}'.. => plain.push(UNKNOWN),
            _ if letter.is_control() => plain.push(UNKNOWN),
            _ => plain.push(letter),
        }
    }
    plain
}

/// Says how much of a page is unknown. Where that is most of it, the marks for unknown glyphs are dropped as noise.
pub fn report_unknown(glyphs: &mut Vec<Glyph>) -> Option<String> {
    let is_unknown = |glyph: &Glyph| glyph.text.contains(UNKNOWN);
    let unknown = glyphs.iter().filter(|glyph| is_unknown(glyph)).count();
    let all = glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()).count();
    if unknown == 0 {
        None
    } else if unknown * 2 > all {
        glyphs.retain(|glyph| !is_unknown(glyph));
        let share = if unknown == all { "its text" } else { "most of its text" };
        Some(format!("its fonts don't say which letters they draw, so {share} can't be read"))
    } else {
        Some(format!("its fonts don't identify {unknown} of its characters, shown as {UNKNOWN}"))
    }
}
