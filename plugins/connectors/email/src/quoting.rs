//! Separates what the sender wrote from what they quoted or forwarded.

use mail_parser::decoders::html::html_to_text;
use mail_parser::{Message, PartType};

const MAX_QUOTED_BYTES: usize = 256 << 10;
const BLOCKS: [&str; 8] = ["div", "li", "tr", "h1", "h2", "h3", "hr", "pre"];
/// A line that contains one of these, ignoring spaces and case, starts someone else's mail. The lines after it have no
/// `>`.
const DIVIDERS: [&str; 4] =
    ["-originalmessage-", "-forwardedmessage-", "beginforwarded", "________________________________"];

pub struct Body {
    pub text: String,
    pub quoted: Option<String>,
}

pub fn read(mail: &Message<'_>) -> Body {
    let whole = plain_text(mail);
    let lines: Vec<_> = whole.lines().collect();
    let forwarded_start = (0..lines.len()).find(|at| starts_another_mail(&lines[*at..]));
    let (own, forwarded) = lines.split_at(forwarded_start.unwrap_or(lines.len()));

    let (mut text, mut quoted, mut is_signature) = (Vec::new(), Vec::new(), false);
    for (at, line) in own.iter().enumerate() {
        is_signature |= *line == "-- ";
        if line.starts_with('>') || introduces_quote(&own[at..]) {
            quoted.push(line.to_string());
        } else if !is_signature {
            text.push(*line);
        }
    }
    quoted.extend(forwarded.iter().map(ToString::to_string));
    quoted.extend(mail.attachments().filter_map(|part| part.message()).map(plain_text));
    let mut quoted = quoted.join("\n");
    quoted.truncate(quoted.floor_char_boundary(MAX_QUOTED_BYTES));
    Body { text: text.join("\n").trim().into(), quoted: Some(quoted).filter(|quoted| !quoted.is_empty()) }
}

fn plain_text(mail: &Message<'_>) -> String {
    let parts = mail.text_bodies().filter_map(|part| match &part.body {
        PartType::Text(text) => Some(text.to_string()),
        PartType::Html(html) => Some(from_html(html)),
        _ => None,
    });
    parts.collect::<Vec<_>>().join("\n")
}

/// Converts HTML to text in one pass, without building a tree. A browser's parser takes minutes on deeply nested tags.
fn from_html(html: &str) -> String {
    let (mut text, mut pending_html, mut quote_depth) = (String::new(), String::new(), 0_usize);
    let mut flush = |pending_html: &mut String, quote_depth: usize| {
        let mark = if quote_depth > 0 { "> " } else { "" };
        text.extend(html_to_text(&std::mem::take(pending_html)).lines().map(|line| format!("{mark}{line}\n")));
    };
    let mut pieces = html.split('<');
    pending_html += pieces.next().unwrap_or_default();
    for piece in pieces {
        let name = piece.split(|c: char| c == '>' || c.is_whitespace()).next().unwrap_or_default().to_ascii_lowercase();
        match name.trim_matches('/') {
            "blockquote" => {
                flush(&mut pending_html, quote_depth);
                quote_depth = if name.starts_with('/') { quote_depth.saturating_sub(1) } else { quote_depth + 1 };
            }
            block if BLOCKS.contains(&block) && !name.starts_with('/') => pending_html += "<br>",
            _ => {}
        }
        pending_html.extend(["<", piece]);
    }
    flush(&mut pending_html, quote_depth);
    text
}

fn starts_another_mail(lines: &[&str]) -> bool {
    let label = |line: &str| line.trim_start_matches('*').split(':').next().unwrap_or_default().to_lowercase();
    let squeezed = lines[0].to_lowercase().replace(' ', "");
    let is_divider = DIVIDERS.iter().any(|divider| squeezed.contains(divider));
    (is_divider && !lines[0].starts_with('>'))
        || matches!(lines, [first, second, ..] if label(first) == "from" && ["sent", "date"].contains(&&*label(second)))
}

/// Whether the first line introduces a quote, as "On Monday, Sam <sam@example.com> wrote:" does. The introduction may
/// be in another language, or wrap onto a second line.
fn introduces_quote(lines: &[&str]) -> bool {
    let ends_before_quote = |at: usize| {
        lines.get(at).is_some_and(|line| line.trim_end().ends_with(':'))
            && lines[at + 1..]
                .iter()
                .take(3)
                .find(|line| !line.trim().is_empty())
                .is_some_and(|line| line.starts_with('>'))
    };
    let line = lines[0].trim_end();
    (ends_before_quote(0) && (line.contains('@') || line.ends_with("wrote:")))
        || (line.starts_with("On ") && ends_before_quote(1))
}
