//! Joins glyphs that are drawn one after another into fragments: a line of a column, or of a table's cell.

use std::collections::{BTreeMap, HashMap};

use super::glyphs::Glyph;

/// A gap wider than this many times the font's size parts two cells or columns.
pub const CELL_GAP: f32 = 1.2;

pub struct Fragment {
    pub glyphs: Vec<Glyph>,
    pub left: f32,
    pub right: f32,
    /// The baseline and size are those of its largest glyphs, which leaves out superscripts.
    pub baseline: f32,
    pub size: f32,
}

/// Fragments in the order that they were drawn, for each direction that text runs in.
pub type Directions = BTreeMap<u16, Vec<Fragment>>;

impl Fragment {
    pub fn new(glyph: Glyph) -> Self {
        Self { left: glyph.left, right: glyph.right, baseline: glyph.baseline, size: glyph.size, glyphs: vec![glyph] }
    }

    pub fn push(&mut self, glyph: Glyph) {
        (self.left, self.right) = (self.left.min(glyph.left), self.right.max(glyph.right));
        if glyph.size > self.size * 1.1 {
            (self.baseline, self.size) = (glyph.baseline, glyph.size);
        }
        self.glyphs.push(glyph);
    }

    fn continues_with(&self, glyph: &Glyph) -> bool {
        let Some(last) = self.glyphs.last() else { return false };
        let (larger, smaller) = (last.size.max(glyph.size), last.size.min(glyph.size));
        // A dropped capital is far larger than the lines beside it.
        let size = larger.min(2.0 * smaller);
        let is_level = |baseline: f32| (glyph.baseline - baseline).abs() < 0.55 * size;
        (is_level(last.baseline) || is_level(self.baseline))
            && glyph.left - self.right < CELL_GAP * size
            && glyph.right > last.left - size
    }
}

pub fn by_direction(glyphs: Vec<Glyph>) -> Directions {
    let (mut directions, mut seen, mut follows_space) = (Directions::new(), Seen::default(), false);
    for mut glyph in glyphs {
        if glyph.text.trim().is_empty() {
            follows_space |= !glyph.text.is_empty();
        } else if seen.is_new(&glyph) {
            glyph.follows_space = std::mem::take(&mut follows_space);
            let fragments = directions.entry(glyph.direction).or_default();
            match fragments.last_mut() {
                Some(fragment) if fragment.continues_with(&glyph) => fragment.push(glyph),
                _ => fragments.push(Fragment::new(glyph)),
            }
        }
    }
    directions
}

/// Bold, outlined and shadowed text is often the same glyph drawn again in nearly the same place.
#[derive(Default)]
struct Seen(HashMap<(Option<char>, i32, i32), (f32, f32)>);

impl Seen {
    fn is_new(&mut self, glyph: &Glyph) -> bool {
        let reach = (0.1 * glyph.size).min(0.4 * (glyph.right - glyph.left)).max(0.001);
        let square = |x: f32, y: f32| {
            (glyph.text.chars().next(), (x / (2.0 * reach)).floor() as i32, (y / (2.0 * reach)).floor() as i32)
        };
        let corners = [(-reach, -reach), (-reach, reach), (reach, -reach), (reach, reach)];
        let mut nearby = corners.iter().filter_map(|(x, y)| self.0.get(&square(glyph.left + x, glyph.baseline + y)));
        if nearby.any(|(x, y)| (x - glyph.left).abs() <= reach && (y - glyph.baseline).abs() <= reach) {
            return false;
        }
        self.0.insert(square(glyph.left, glyph.baseline), (glyph.left, glyph.baseline));
        true
    }
}
