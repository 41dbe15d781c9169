//! Spells out one line of glyphs, with spaces between its words and its letters in the order that they are read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::glyphs::Glyph;

/// Many writers draw no spaces. A gap of this share of the font's size is one, and kerning is less.
const WORD_GAP: f32 = 0.13;

/// A letter with its accents.
struct Cluster<'g> {
    glyph: &'g Glyph,
    text: String,
}

pub fn spell(glyphs: &[Glyph]) -> String {
    let mut clusters = clusters(glyphs);
    raise_superscripts(&mut clusters);
    let has_right_to_left = clusters.iter().any(|cluster| cluster.text.chars().any(is_right_to_left));
    if has_right_to_left {
        clusters.sort_by(|a, b| a.glyph.left.total_cmp(&b.glyph.left));
    }
    let word_gap = WORD_GAP + letter_spacing(&clusters);
    let (mut pieces, mut before) = (Vec::new(), None::<&Glyph>);
    for Cluster { glyph, text } in &clusters {
        if let Some(before) = before {
            let is_unspaced_script = before.text.starts_with(is_ideographic) && text.starts_with(is_ideographic);
            let needed = match (glyph.follows_space && !has_right_to_left, is_unspaced_script) {
                (true, _) => 0.03,
                (false, true) => 0.5,
                (false, false) => word_gap,
            };
            if gap(before, glyph) > needed || (glyph.follows_space && !has_right_to_left && gap(before, glyph) < -0.1) {
                pieces.push(" ");
            }
        }
        pieces.push(text);
        before = Some(glyph);
    }
    if has_right_to_left {
        pieces = in_reading_order(&pieces);
    }
    pieces.concat().trim().nfc().collect()
}

fn gap(before: &Glyph, after: &Glyph) -> f32 {
    (after.left - before.right) / before.size.max(after.size)
}

/// A footnote's mark or an exponent would otherwise read as one more digit of the number before it.
fn raise_superscripts(clusters: &mut [Cluster]) {
    let Some(mut base) = clusters.first().map(|cluster| cluster.glyph) else { return };
    let raised = |letter: char| match letter {
        '-' | '−' => Some('⁻'),
        _ => "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(letter.to_digit(10)? as usize),
    };
    for Cluster { glyph, text } in clusters {
        if glyph.size > 0.85 * base.size || base.baseline - glyph.baseline < 0.2 * base.size {
            base = glyph;
        } else if let Some(superscript) = text.chars().map(raised).collect() {
            *text = superscript;
        }
    }
}

/// Headings are often set with room between all their letters, which doesn't part words.
fn letter_spacing(clusters: &[Cluster]) -> f32 {
    let pairs = clusters.array_windows().filter(|pair| pair.iter().all(|it| it.text.starts_with(char::is_alphabetic)));
    let mut gaps: Vec<_> =
        pairs.filter(|[_, after]| !after.glyph.follows_space).map(|[a, b]| gap(a.glyph, b.glyph)).collect();
    gaps.sort_by(f32::total_cmp);
    if gaps.len() < 3 {
        return 0.0;
    }
    Some(gaps[gaps.len() / 3]).filter(|gap| (0.0..0.45).contains(gap)).unwrap_or(0.0)
}

/// TeX draws an accent as a glyph of its own, before or after its letter.
fn clusters(glyphs: &[Glyph]) -> Vec<Cluster<'_>> {
    let mut clusters: Vec<Cluster> = Vec::new();
    for glyph in glyphs {
        let mut cluster = Cluster { glyph, text: glyph.text.clone() };
        if let Some(last) = clusters.last_mut() {
            if let Some(accent) = accent_over(glyph, last.glyph) {
                last.text = with_accent(&last.text, accent);
                continue;
            } else if let Some(accent) = accent_over(last.glyph, glyph) {
                cluster.text = with_accent(&cluster.text, accent);
                clusters.pop();
            } else if glyph.text.chars().all(is_combining_mark) && glyph.right - glyph.left < 0.05 * glyph.size {
                last.text += &glyph.text;
                continue;
            }
        }
        clusters.push(cluster);
    }
    clusters
}

fn accent_over(accent: &Glyph, letter: &Glyph) -> Option<char> {
    let mark = match accent.text.as_str() {
        "`" => '\u{300}',
        "´" => '\u{301}',
        "ˆ" | "^" => '\u{302}',
        "˜" | "~" => '\u{303}',
        "¯" => '\u{304}',
        "˘" => '\u{306}',
        "˙" => '\u{307}',
        "¨" => '\u{308}',
        "˚" => '\u{30a}',
        "˝" => '\u{30b}',
        "ˇ" => '\u{30c}',
        "¸" => '\u{327}',
        "˛" => '\u{328}',
        _ => return None,
    };
    let is_over = (letter.left..letter.right).contains(&accent.left.midpoint(accent.right));
    (is_over && letter.text.starts_with(char::is_alphabetic)).then_some(mark)
}

fn with_accent(letter: &str, accent: char) -> String {
    format!("{}{accent}", if letter == "ı" { "i" } else { letter })
}

/// Reordering for display is nearly its own inverse. Whole pieces move, since a ligature's letters are in order.
fn in_reading_order<'t>(pieces: &[&'t str]) -> Vec<&'t str> {
    let initials: String = pieces.iter().map(|piece| piece.chars().next().unwrap_or(' ')).collect();
    let leftward = initials.chars().filter(|&letter| is_right_to_left(letter)).count();
    let rightward = initials.chars().filter(|&letter| bidi_class(letter) == BidiClass::L).count();
    let info = ParagraphBidiInfo::new(&initials, Some(if leftward >= rightward { Level::rtl() } else { Level::ltr() }));
    let levels: Vec<_> = initials.char_indices().map(|(index, _)| info.levels[index]).collect();
    ParagraphBidiInfo::reorder_visual(&levels).into_iter().map(|index| pieces[index]).collect()
}

fn is_right_to_left(letter: char) -> bool {
    !letter.is_ascii() && matches!(bidi_class(letter), BidiClass::R | BidiClass::AL)
}

fn is_ideographic(letter: char) -> bool {
    matches!(letter, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ff9f}' | '\u{20000}'..)
}
