//! Finds the text that a glyph stands for.

use std::char::REPLACEMENT_CHARACTER as UNKNOWN;
use std::collections::HashMap;

use hayro_interpret::font;
use hayro_interpret::hayro_cmap::BfString;
use skrifa::font::Kind;
use unicode_normalization::UnicodeNormalization;

/// A font has a glyph or two for spaces. More blanks than that mean that its shapes are missing.
const MAX_BLANKS: usize = 2;

#[derive(Default)]
pub struct Meanings {
    /// The letter that each glyph draws, for each embedded font that had to be asked.
    letters: HashMap<u128, HashMap<u32, char>>,
    /// The codes that each font leaves blank and unexplained.
    blanks: HashMap<u128, Vec<u32>>,
}

impl Meanings {
    pub fn of(&mut self, glyph: &font::Glyph) -> String {
        let text = match glyph.as_unicode() {
            // Ghostscript gives bitmap glyphs arbitrary names, and `CR` happens to be that of a carriage return.
            Some(BfString::Char('\r')) if matches!(glyph, font::Glyph::Type3(_)) => UNKNOWN.into(),
            Some(BfString::Char(letter)) => plain(letter.encode_utf8(&mut [0; 4])),
            Some(BfString::String(letters)) => plain(&letters),
            None => plain(self.according_to_font(glyph).unwrap_or(UNKNOWN).encode_utf8(&mut [0; 4])),
        };
        match glyph {
            font::Glyph::Outline(glyph) if text.starts_with(UNKNOWN) && self.is_space(glyph) => " ".into(),
            _ => text,
        }
    }

    fn is_space(&mut self, glyph: &font::OutlineGlyph) -> bool {
        let blanks = self.blanks.entry(glyph.identifier().font_key()).or_default();
        if blanks.len() < MAX_BLANKS && !blanks.contains(&glyph.char_code()) && glyph.outline().is_empty() {
            blanks.push(glyph.char_code());
        }
        blanks.contains(&glyph.char_code())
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
