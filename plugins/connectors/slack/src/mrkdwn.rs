//! Converts to and from mrkdwn, Slack's markup. Every mention is written in `<…>`, so escaping those characters keeps a
//! reply from notifying anyone.

use chat_text::{Span, Style, WORD_JOINER};

/// Slack's limit for a block. Plain text may have 4,000 characters, but any part may need to be a block with buttons.
const MAX_CHARS: usize = 3000;

pub fn render(markdown: &str) -> Vec<String> {
    let mut spans = chat_text::parse(markdown);
    for span in spans.iter_mut().filter(|span| span.style.is_block) {
        // Three backticks in a row would end the code block.
        span.text = span.text.replace('`', &format!("{WORD_JOINER}`{WORD_JOINER}"));
    }
    let width = |character: char| if "&<>".contains(character) { "&amp;".len() } else { character.len_utf16() };
    let overhead = |style: &Style| render_span(&Span { text: "x".into(), style: style.clone() }).len() - 1;
    chat_text::split(&spans, MAX_CHARS, width, overhead)
        .iter()
        .map(|spans| spans.iter().map(render_span).collect())
        .collect()
}

fn render_span(Span { text, style }: &Span) -> String {
    if style.is_block {
        return format!("```\n{}\n```", escape(text));
    }
    // Slack applies a formatting mark only if it touches a word, so surrounding whitespace stays outside the marks.
    let Some((before, after)) = text.split_once(text.trim()).filter(|_| !text.trim().is_empty()) else {
        return text.clone();
    };
    let mut rendered = escape(text.trim());
    if let Some(url) = &style.link {
        rendered = format!("<{}|{rendered}>", escape(url));
    }
    let is_code = style.is_code && style.link.is_none() && !text.contains('`');
    for (is_on, mark) in [(is_code, '`'), (style.is_struck, '~'), (style.is_italic, '_'), (style.is_bold, '*')] {
        if is_on {
            rendered = format!("{mark}{rendered}{mark}");
        }
    }
    format!("{before}{rendered}{after}")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Converts an incoming message to the text that its author saw.
pub fn to_plain(mrkdwn: &str) -> String {
    let mut pieces = mrkdwn.split('<');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (token, rest) = piece.split_once('>').unwrap_or(("", piece));
        plain += &match token.split_once('|') {
            Some((target, label)) if target.starts_with(['#', '@']) && !label.is_empty() => {
                format!("{}{label}", &target[..1])
            }
            Some((target, "")) => target.into(),
            Some((target, label)) if target.starts_with('!') || is_spelled_out(target, label) => label.into(),
            Some((url, label)) => format!("[{label}]({url})"),
            None => token.strip_prefix('!').map_or(token.into(), |group| format!("@{group}")),
        };
        plain += rest;
    }
    unescape(&plain)
}

/// Whether the label is the whole address, as when Slack links `example.com` by itself.
fn is_spelled_out(url: &str, label: &str) -> bool {
    url.strip_suffix(label).is_some_and(|scheme| ["", "http://", "https://", "mailto:", "tel:"].contains(&scheme))
}

pub fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
