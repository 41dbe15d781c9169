//! Rewrites the HTML that Markdown has no form for, and that would otherwise read as something else.

use dom_query::{Document, NodeRef};

use crate::tables;

pub fn for_markdown(document: &Document) {
    let each = |selector, rewrite: &dyn Fn(&NodeRef<'_>)| document.select(selector).nodes().iter().for_each(rewrite);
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
    each("pre:not(pre pre)", &flatten_code);
    tables::straighten(document);
}

fn enclose(element: &NodeRef<'_>, opening: &str, closing: &str) {
    element.before_html(opening);
    element.after_html(closing);
}

/// Leaves one `code` element with plain text. Links can't stand in it, so those of a block that isn't code, such as a
/// server's list of files, follow it.
fn flatten_code(block: &NodeRef<'_>) {
    let (mut text, code) = (String::new(), block.tree.new_element("code"));
    write_lines(block, &mut text);
    code.set_text(text);
    let has_own_text = !block.immediate_text().trim().is_empty();
    match block.element_children().iter().find(|child| child.has_name("code") && !has_own_text) {
        Some(original) => original.class().into_iter().for_each(|language| code.set_attr("class", &language)),
        None => list_links_after(block),
    }
    block.remove_children();
    block.append_child(&code);
}

fn list_links_after(block: &NodeRef<'_>) {
    let list = block.tree.new_element("ul");
    for link in block.find(&["a"]).iter().filter(|link| link.attr("href").is_some_and(|to| !to.starts_with('#'))) {
        let item = block.tree.new_element("li");
        item.append_child(link);
        list.append_child(&item);
    }
    block.insert_after(&list);
}

/// Writes a node's text. Highlighters often give each line an element of its own, with no line break between them.
pub fn write_lines(node: &NodeRef<'_>, text: &mut String) {
    let name = node.node_name();
    let follows_other_version = || node.prev_sibling().is_some_and(|other| other.has_name("code"));
    let is_block = matches!(name.as_deref(), Some("div" | "li" | "p" | "tr"));
    if is_block || (node.has_name("code") && follows_other_version()) {
        end_line(text);
    }
    match name.as_deref() {
        None => text.push_str(&node.text()),
        Some("button") => {}
        Some("br") => text.push('\n'),
        Some(_) => node.children().iter().for_each(|child| write_lines(child, text)),
    }
    if is_block {
        end_line(text);
    }
}

fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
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
