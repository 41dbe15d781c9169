//! Rewrites the HTML that Markdown has no form for, and that would otherwise read as something else.

use dom_query::{Document, NodeRef};

/// Each spanned cell is repeated, so a page could otherwise ask for billions.
const MAX_ADDED_CELLS: usize = 50_000;

pub fn for_markdown(document: &Document) {
    let each = |selector, rewrite: &dyn Fn(&NodeRef<'_>)| document.select(selector).nodes().iter().for_each(rewrite);
    each("pre:not(pre pre)", &flatten_code);
    each("math:not(math math)", &|math| {
        let source = math.attr("alttext").map(|text| text.to_string());
        math.set_text(source.unwrap_or_else(|| formula(math)));
    });
    // Without these, 10⁶ would read as 106, and an old price as the current one. A footnote's number is a link.
    each("sup:not(:has(a))", &|power| enclose(power, "^(", ")"));
    each("del, s, strike", &|old| enclose(old, "(struck out: ", ")"));
    each("input[type=checkbox i]", &|mark| mark.before_html(if mark.has_attr("checked") { "☑ " } else { "☐ " }));
    each("a:not(:has(img))", &|link| {
        if link.text().trim().is_empty() {
            link.remove_attr("href");
        }
    });
    let mut cells_left = MAX_ADDED_CELLS;
    for rows in document.select("thead, tbody, tfoot").nodes() {
        repeat_spanned_cells(rows, &mut cells_left);
    }
}

fn enclose(element: &NodeRef<'_>, opening: &str, closing: &str) {
    element.before_html(opening);
    element.after_html(closing);
}

/// Leaves one `code` element with plain text, in place of links, buttons and alternative versions.
fn flatten_code(block: &NodeRef<'_>) {
    let (mut text, code) = (String::new(), block.tree.new_element("code"));
    write_code(block, &mut text);
    code.set_text(text);
    let language = block.element_children().iter().find(|child| child.has_name("code")).and_then(NodeRef::class);
    language.into_iter().for_each(|language| code.set_attr("class", &language));
    block.remove_children();
    block.append_child(&code);
}

/// Highlighters often give each line an element of its own, with no line break between them.
fn write_code(node: &NodeRef<'_>, text: &mut String) {
    let end_line = |text: &mut String| text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    let write_children = |text: &mut String| node.children().iter().for_each(|child| write_code(child, text));
    match node.node_name().as_deref() {
        None => text.push_str(&node.text()),
        Some("button") => {}
        Some("br") => text.push('\n'),
        Some("code" | "div" | "p" | "tr") => {
            end_line(text);
            write_children(text);
            end_line(text);
        }
        Some(_) => write_children(text),
    }
}

/// Writes MathML on one line.
fn formula(node: &NodeRef<'_>) -> String {
    let parts = Vec::from_iter(node.element_children().iter().map(formula));
    match (node.node_name().as_deref().unwrap_or_default(), &parts[..]) {
        ("annotation" | "annotation-xml", _) => String::new(),
        (_, []) => node.text().trim().into(),
        ("mfrac", [above, below]) => format!("({above})/({below})"),
        ("msup", [base, power]) => format!("{base}^({power})"),
        ("msub", [base, index]) => format!("{base}_({index})"),
        ("msubsup" | "munderover", [base, index, power]) => format!("{base}_({index})^({power})"),
        ("mroot", [base, degree]) => format!("({base})^(1/{degree})"),
        ("msqrt", _) => format!("√({})", parts.join(" ")),
        _ => parts.join(" "),
    }
}

/// Gives each row a cell for every column, so that no value slides under another heading.
fn repeat_spanned_cells(rows: &NodeRef<'_>, cells_left: &mut usize) {
    let span = |cell: &NodeRef<'_>, key| cell.attr(key).and_then(|it| it.trim().parse().ok()).unwrap_or(1_usize).max(1);
    // For each column, the text that reaches down from above, and through how many more rows.
    let mut above: Vec<(String, usize)> = Vec::new();
    for row in rows.element_children() {
        let mut cells = row.element_children().into_iter().filter(|cell| cell.has_name("td") || cell.has_name("th"));
        let mut column = 0;
        let mut append_copy = |text: &str, name: &str| {
            *cells_left = cells_left.checked_sub(1)?;
            let copy = row.tree.new_element(name);
            copy.set_text(text);
            row.append_child(&copy);
            Some(())
        };
        loop {
            if let Some((text, rows_left @ 1..)) = above.get_mut(column) {
                let Some(()) = append_copy(text, "td") else { return };
                *rows_left -= 1;
                column += 1;
                continue;
            }
            let Some(cell) = cells.next() else { break };
            row.append_child(&cell);
            for place in 0..span(&cell, "colspan") {
                if place > 0 && append_copy("", if cell.has_name("th") { "th" } else { "td" }).is_none() {
                    return;
                }
                above.resize(above.len().max(column + 1), Default::default());
                let rows_left = span(&cell, "rowspan") - 1;
                above[column] =
                    (if place == 0 && rows_left > 0 { cell.text().into() } else { String::new() }, rows_left);
                column += 1;
            }
            cell.remove_attrs(&["colspan", "rowspan"]);
        }
    }
}
