//! Slack's own markup. Every ping is written in `<…>`, so escaping those characters rules them out.

use chat_text::{Span, Style, WORD_JOINER};

/// What a block takes, so that any part can carry buttons. Plain text takes 4,000.
const MAX_CHARS: usize = 3000;

pub fn render(markdown: &str) -> Vec<String> {
    let mut spans = chat_text::parse(markdown);
    for span in spans.iter_mut().filter(|span| span.style.is_block) {
        // Three in a row would end the block.
        span.text = span.text.replace('`', &format!("{WORD_JOINER}`{WORD_JOINER}"));
    }
    let width = |character: char| if "&<>".contains(character) { "&amp;".len() } else { character.len_utf16() };
    let overhead = |style: &Style| spell(&Span { text: "x".into(), style: style.clone() }).len() - 1;
    chat_text::split(&spans, MAX_CHARS, width, overhead).iter().map(|spans| spans.iter().map(spell).collect()).collect()
}

fn spell(Span { text, style }: &Span) -> String {
    if style.is_block {
        return format!("```\n{}\n```", escape(text));
    }
    // A mark counts only when it touches a word.
    let Some((before, after)) = text.split_once(text.trim()).filter(|_| !text.trim().is_empty()) else {
        return text.clone();
    };
    let mut spelled = escape(text.trim());
    if let Some(url) = &style.link {
        spelled = format!("<{}|{spelled}>", escape(url));
    }
    let is_code = style.is_code && style.link.is_none() && !text.contains('`');
    for (is_on, mark) in [(is_code, '`'), (style.is_struck, '~'), (style.is_italic, '_'), (style.is_bold, '*')] {
        if is_on {
            spelled = format!("{mark}{spelled}{mark}");
        }
    }
    format!("{before}{spelled}{after}")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A message as its author saw it.
pub fn to_plain(mrkdwn: &str) -> String {
    let mut pieces = mrkdwn.split('<');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (token, rest) = piece.split_once('>').unwrap_or(("", piece));
        plain += &match token.split_once('|') {
            Some((target, label)) if target.starts_with(['#', '@']) => format!("{}{label}", &target[..1]),
            Some((target, label)) if target.starts_with('!') || target.ends_with(label) => label.into(),
            Some((url, label)) => format!("[{label}]({url})"),
            None => token.strip_prefix('!').map_or(token.into(), |group| format!("@{group}")),
        };
        plain += rest;
    }
    plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
