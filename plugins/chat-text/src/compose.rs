//! Writes the parts of an incoming message as text for a model.

/// Stands for the sender's words when all that they sent is quoted.
pub const NO_COMMENT: &str = "(They sent this, with no comment.)";

/// Joins the parts that aren't blank.
pub fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.trim().is_empty())).join(separator)
}

/// Puts each part that isn't blank on a line of its own.
pub fn lines(parts: impl IntoIterator<Item = String>) -> String {
    join(parts, "\n")
}

/// Trims a text, and drops the `:` or `,` that is left at its start once the bot's name has been taken out.
pub fn without_salutation(text: &str) -> &str {
    // With no space after it, a colon starts an emoji or a smiley.
    let is_left_over = |rest: &&str| text.starts_with(',') || rest.is_empty() || rest.starts_with(char::is_whitespace);
    text.strip_prefix([':', ',']).filter(is_left_over).unwrap_or(text).trim()
}

/// Indents every line but the first, so that none can pass for the start of someone else's message.
pub fn hang(text: &str) -> String {
    text.trim_end().replace('\n', "\n  ")
}

/// Puts text under a heading that says where it came from.
pub fn under(heading: &str, text: &str) -> String {
    hang(&format!("{heading}:\n{text}"))
}

pub fn block_quote(text: &str) -> String {
    format!("> {}", text.trim_end().replace('\n', "\n> "))
}

pub fn code_block(text: &str) -> String {
    format!("```\n{text}\n```")
}

/// Either the label or the address may be empty.
pub fn link(label: &str, url: &str) -> String {
    match (label, url) {
        ("", only) | (only, "") => only.into(),
        _ if label == url => url.into(),
        _ => format!("[{label}]({url})"),
    }
}

/// Describes something that isn't text, as in `[sticker: 👍]`. `kind` is the service's own name for it.
pub fn labelled(kind: &str, details: &str) -> String {
    let kind = kind.replace('_', " ");
    if details.trim().is_empty() { format!("[{kind}]") } else { format!("[{kind}: {}]", hang(details)) }
}

/// Writes a Markdown table, whose header is the first row.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut written = Vec::new();
    for row in rows {
        let cells = Vec::from_iter(row.iter().map(|cell| cell.trim().replace('|', "\\|").replace('\n', "<br>")));
        written.push(format!("| {} |", cells.join(" | ")));
        if written.len() == 1 {
            written.push(format!("|{}", "---|".repeat(cells.len())));
        }
    }
    written.join("\n")
}

/// Writes a time in UTC, given as seconds since 1970.
pub fn time(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds).map(|time| time.to_string()).unwrap_or_default()
}
