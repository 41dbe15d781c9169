//! Parts what the sender wrote from what they quoted or forwarded.

use mail_parser::{Message, PartType};

/// Converting HTML takes many times its size in memory.
const MAX_HTML_BYTES: usize = 512 << 10;
const MAX_QUOTED_BYTES: usize = 256 << 10;
const NO_WRAPPING: usize = 10_000;
/// From a line with one of these on, spaces aside, the mail is someone else's, though nothing marks each line.
const DIVIDERS: [&str; 4] =
    ["-originalmessage-", "-forwardedmessage-", "beginforwarded", "________________________________"];

pub struct Body {
    pub text: String,
    pub quoted: Option<String>,
}

pub fn read(mail: &Message<'_>) -> Body {
    let whole = plain_text(mail);
    let lines: Vec<_> = whole.lines().collect();
    let (own, forwarded) =
        lines.split_at((0..lines.len()).find(|at| starts_another_mail(&lines[*at..])).unwrap_or(lines.len()));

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
        PartType::Html(html) => {
            let converter = html2text::config::plain().raw_mode(true).allow_width_overflow();
            converter.string_from_read(&html.as_bytes()[..html.len().min(MAX_HTML_BYTES)], NO_WRAPPING).ok()
        }
        _ => None,
    });
    parts.collect::<Vec<_>>().join("\n")
}

fn starts_another_mail(lines: &[&str]) -> bool {
    let label = |line: &str| line.trim_start_matches('*').split(':').next().unwrap_or_default().to_lowercase();
    let squeezed = lines[0].to_lowercase().replace(' ', "");
    let is_divider = DIVIDERS.iter().any(|divider| squeezed.contains(divider));
    (is_divider && !lines[0].starts_with('>'))
        || matches!(lines, [first, second, ..] if label(first) == "from" && ["sent", "date"].contains(&&*label(second)))
}

/// As in "On Monday, Sam <sam@example.com> wrote:", in any language, and perhaps wrapped.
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
