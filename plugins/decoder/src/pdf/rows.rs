//! Writes a section from top to bottom. A table's cells are lined up with spaces, so that an empty cell shows.

use super::fragments::{CELL_GAP, Fragment};
use super::spelling;

/// Cells further right than this many characters are no longer lined up.
const MAX_COLUMN: usize = 160;
/// A row is part of a table if those within this many of it have several cells.
const TABLE_REACH: usize = 6;
/// Rows further apart than this many times the font's size have a blank line between them.
const BLANK_LINE: f32 = 2.2;

pub fn write(section: Vec<Fragment>) -> String {
    let rows = rows(section);
    let runs = rows.chunk_by(|above, below| below[0].baseline - above[0].baseline < BLANK_LINE * below[0].size);
    let margin = rows.iter().map(|row| row[0].left).fold(f32::INFINITY, f32::min);
    let mut sizes: Vec<_> = rows.iter().flatten().map(|cell| cell.size).collect();
    sizes.sort_by(f32::total_cmp);
    let letter_width = sizes.get(sizes.len() / 2).map_or(1.0, |size| size * 0.45);

    let write_run = |run: &[Vec<Fragment>]| {
        let write = |(index, row): (usize, &Vec<Fragment>)| {
            let nearby = &run[index.saturating_sub(TABLE_REACH)..run.len().min(index + TABLE_REACH + 1)];
            let is_table = nearby.iter().filter(|row| row.len() > 1).count() >= nearby.len().div_ceil(4).min(2);
            write_row(row, |cell| if is_table { ((cell.left - margin) / letter_width).round() as usize } else { 0 })
        };
        run.iter().enumerate().map(write).collect::<Vec<_>>().join("\n")
    };
    runs.map(write_run).collect::<Vec<_>>().join("\n\n")
}

fn write_row(cells: &[Fragment], column: impl Fn(&Fragment) -> usize) -> String {
    let (mut line, mut length) = (String::new(), 0);
    for cell in cells {
        let padding = column(cell).min(MAX_COLUMN).saturating_sub(length).max(if line.is_empty() { 0 } else { 2 });
        let text = spelling::spell(&cell.glyphs);
        length += padding + text.chars().count();
        line += &" ".repeat(padding);
        line += &text;
    }
    line
}

/// Every row has at least one cell.
fn rows(mut fragments: Vec<Fragment>) -> Vec<Vec<Fragment>> {
    fragments.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let mut rows: Vec<Vec<Fragment>> = Vec::new();
    for fragment in fragments {
        match rows.last_mut() {
            Some(row) if fragment.baseline - row[0].baseline < 0.55 * fragment.size.min(row[0].size * 1.5) => {
                row.push(fragment);
            }
            _ => rows.push(vec![fragment]),
        }
    }
    rows.into_iter().map(cells).collect()
}

/// Joins fragments that touch, although they weren't drawn one after the other.
fn cells(mut row: Vec<Fragment>) -> Vec<Fragment> {
    row.sort_by(|a, b| a.left.total_cmp(&b.left));
    let mut cells: Vec<Fragment> = Vec::new();
    for fragment in row {
        match cells.last_mut() {
            Some(cell) if (-0.5..CELL_GAP / 2.0).contains(&((fragment.left - cell.right) / fragment.size)) => {
                fragment.glyphs.into_iter().for_each(|glyph| cell.push(glyph));
            }
            _ => cells.push(fragment),
        }
    }
    cells
}
