//! Puts a page's fragments in reading order.
//!
//! Writers draw running text in the order that it is read, even across columns, so that order is kept. They draw
//! tables and forms in any order, so what lies between paragraphs is left for `rows` to sort by position.

use super::fragments::Fragment;

/// A line of running text is at least this many times as wide as its font's size.
const PROSE_WIDTH: f32 = 11.0;
/// A paragraph of up to this many lines is a table's cell if something short stands beside it.
const MAX_CELL_LINES: usize = 8;
/// How many sections a later one may be moved ahead of, which keeps the cost linear.
const MAX_MOVE: usize = 200;

struct Block {
    fragments: Vec<Fragment>,
    left: f32,
    right: f32,
    top: f32,
    bottom: f32,
}

impl Block {
    fn new(fragment: Fragment) -> Self {
        let Fragment { left, right, baseline, size, .. } = fragment;
        Self { fragments: vec![fragment], left, right, top: baseline - 0.7 * size, bottom: baseline }
    }

    fn absorb(&mut self, other: Self) {
        (self.left, self.right) = (self.left.min(other.left), self.right.max(other.right));
        (self.top, self.bottom) = (self.top.min(other.top), self.bottom.max(other.bottom));
        self.fragments.extend(other.fragments);
    }

    /// Whether the fragment is the next line down, or the rest of a line of running text with a wide space in it.
    fn continues_with(&self, next: &Fragment) -> bool {
        let Some(last) = self.fragments.last() else { return false };
        let drop = (next.baseline - last.baseline) / last.size.min(next.size);
        if drop.abs() < 0.55 {
            self.fragments.len() > 1 && next.left >= self.left && next.right <= self.right + next.size
        } else {
            (0.0..2.1).contains(&drop) && next.left < self.right && next.right > self.left
        }
    }

    fn is_prose(&self) -> bool {
        let long = self.fragments.iter().filter(|it| it.right - it.left >= PROSE_WIDTH * it.size).count();
        self.fragments.len() > 1 && long * 2 >= self.fragments.len()
    }

    fn is_beside(&self, other: &Self) -> bool {
        self.top < other.bottom && other.top < self.bottom
    }

    fn starts_column_after(&self, other: &Self) -> bool {
        self.bottom < other.top && self.left >= other.right
    }
}

/// Each section is a paragraph, or everything between two paragraphs.
pub fn sections(fragments: Vec<Fragment>) -> impl Iterator<Item = Vec<Fragment>> {
    let mut blocks: Vec<Block> = Vec::new();
    for fragment in fragments {
        match blocks.last_mut() {
            Some(block) if block.continues_with(&fragment) => block.absorb(Block::new(fragment)),
            _ => blocks.push(Block::new(fragment)),
        }
    }
    let are_paragraphs: Vec<_> = (0..blocks.len()).map(|index| is_paragraph(&blocks, index)).collect();

    let (mut sections, mut is_open) = (Vec::<Block>::new(), false);
    for (block, is_paragraph) in blocks.into_iter().zip(are_paragraphs) {
        match sections.last_mut() {
            Some(section) if is_open && !is_paragraph && !block.starts_column_after(section) => section.absorb(block),
            _ => sections.push(block),
        }
        is_open = !is_paragraph;
    }
    move_higher_first(&mut sections);
    sections.into_iter().map(|section| section.fragments)
}

fn is_paragraph(blocks: &[Block], index: usize) -> bool {
    let block = &blocks[index];
    let mut neighbours = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|index| blocks.get(index));
    let is_cell =
        block.fragments.len() <= MAX_CELL_LINES && neighbours.any(|other| other.is_beside(block) && !other.is_prose());
    block.is_prose() && !is_cell
}

/// Footers are often drawn first, and titles last.
fn move_higher_first(sections: &mut [Block]) {
    for index in 1..sections.len() {
        let section = &sections[index];
        let is_lower = |other: &&Block| section.bottom < other.top && !section.starts_column_after(other);
        let passed = sections[..index].iter().rev().take(MAX_MOVE).take_while(is_lower).count();
        sections[index - passed..=index].rotate_right(1);
    }
}
