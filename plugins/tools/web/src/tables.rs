//! Gives each table the only shape that Markdown has: one row of headings, and a cell for each column in every row.

use dom_query::{Document, NodeRef};

use crate::simplify::write_lines;

/// A table with no headings that holds whole passages only lays out a page, and reads better as paragraphs.
const DATA_TABLES: &str = "table:has(> thead, > * > tr > th), \
    table:has(tr + tr > td + td):not(:has(table, pre, ul, ol, h1, h2, h3, p + p))";
/// Each spanned cell is repeated, so a page could otherwise ask for billions.
const MAX_ADDED_BYTES: usize = 5 << 20;
/// What a cell counts for, besides its text.
const CELL_BYTES: usize = 100;
const MAX_COLUMNS_SPANNED: usize = 100;

pub fn straighten(document: &Document) {
    let mut bytes_left = MAX_ADDED_BYTES;
    for rows in document.select("thead, tbody, tfoot").nodes() {
        repeat_spanned_cells(rows, &mut bytes_left);
    }
    document.select(DATA_TABLES).nodes().iter().for_each(keep_one_row_of_headings);
}

/// The converter drops a heading in any later row, and a plain cell in the first.
fn keep_one_row_of_headings(table: &NodeRef<'_>) {
    let groups = Vec::from_iter(table.element_children().into_iter().filter(|group| !group.has_name("caption")));
    let rows = groups.iter().flat_map(NodeRef::element_children).filter(|row| row.has_name("tr"));
    let (head, body) = (table.tree.new_element("thead"), table.tree.new_element("tbody"));
    for (number, row) in rows.enumerate() {
        let (group, cell_name) = if number == 0 { (&head, "th") } else { (&body, "td") };
        row.element_children().iter().for_each(|cell| cell.rename(cell_name));
        group.append_child(&row);
    }
    groups.iter().for_each(NodeRef::remove_from_parent);
    table.append_child(&head);
    table.append_child(&body);
}

/// Gives each row a cell for every column, so that no value slides under another heading.
fn repeat_spanned_cells(rows: &NodeRef<'_>, bytes_left: &mut usize) {
    let span = |cell: &NodeRef<'_>, key| cell.attr(key).and_then(|it| it.trim().parse().ok()).unwrap_or(1_usize).max(1);
    // For each column, the text that reaches down from above, and the number of the first row that it doesn't reach.
    let mut above: Vec<(String, usize)> = Vec::new();
    for (number, row) in rows.element_children().into_iter().enumerate() {
        let mut cells =
            row.element_children().into_iter().filter(|it| it.has_name("td") || it.has_name("th")).peekable();
        let width_from_above = above.iter().rposition(|(_, end)| *end > number).map_or(0, |column| column + 1);
        // The column after the latest cell of this row.
        let mut spanned_until = 0;
        for column in 0.. {
            if cells.peek().is_none() && column >= width_from_above {
                break;
            }
            let from_above = above.get(column).filter(|(_, end)| *end > number).map(|(text, _)| text.as_str());
            let Some(cell) = cells.next_if(|_| from_above.is_none() && column >= spanned_until) else {
                let Some(left) = bytes_left.checked_sub(CELL_BYTES + from_above.map_or(0, str::len)) else { return };
                *bytes_left = left;
                let copy = row.tree.new_element("td");
                copy.set_text(from_above.unwrap_or_default());
                row.append_child(&copy);
                continue;
            };
            row.append_child(&cell);
            spanned_until = column + span(&cell, "colspan").min(MAX_COLUMNS_SPANNED);
            if let rows_spanned @ 2.. = span(&cell, "rowspan") {
                let (mut text, end) = (String::new(), number.saturating_add(rows_spanned));
                write_lines(&cell, &mut text);
                above.resize(above.len().max(spanned_until), Default::default());
                above[column..spanned_until].fill((String::new(), end));
                above[column].0 = text;
            }
            cell.remove_attrs(&["colspan", "rowspan"]);
        }
    }
}
