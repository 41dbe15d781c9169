//! Separates what the sender wrote from what they quoted or forwarded.

/// A line that contains one of these, ignoring spaces and case, starts someone else's mail. The lines after it have no
/// `>`.
const DIVIDERS: [&str; 4] =
    ["-originalmessage-", "-forwardedmessage-", "beginforwarded", "________________________________"];
/// The labels of the sender and the date above someone else's mail, in the languages that they are most often in.
const FROM_LABELS: [&str; 10] = ["from", "von", "de", "da", "van", "från", "fra", "od", "发件人", "差出人"];
const DATE_LABELS: [&str; 15] = [
    "sent",
    "date",
    "gesendet",
    "datum",
    "envoyé",
    "enviado",
    "enviado el",
    "enviada em",
    "inviato",
    "verzonden",
    "skickat",
    "sendt",
    "wysłano",
    "发送时间",
    "送信日時",
];
const MAX_HEADER_LINES: usize = 8;
const MAX_LABEL_BYTES: usize = 24;

pub struct Split {
    pub own: String,
    pub signature: String,
    pub quoted: String,
}

pub fn split(body: &str, subject: &str) -> Split {
    let lines: Vec<_> = body.lines().collect();
    let forwarded_subject = subject.split_once([':', '：']).map_or("", |(_, rest)| rest.trim());
    let forwarded_start =
        (0..lines.len()).find(|at| starts_another_mail(&lines[*at..]) || are_headers(&lines[*at..], forwarded_subject));
    let (above, forwarded) = lines.split_at(forwarded_start.unwrap_or(lines.len()));

    let (mut own, mut signature, mut quoted) = (Vec::new(), Vec::new(), Vec::new());
    for (at, line) in above.iter().enumerate() {
        if line.starts_with('>') || introduces_quote(&above[at..]) {
            quoted.push(*line);
        } else if line.trim_end() == "--" || !signature.is_empty() {
            signature.push(*line);
        } else if !line.is_empty() || own.last() != Some(line) {
            own.push(*line);
        }
    }
    quoted.extend(forwarded);
    Split { own: own.join("\n"), signature: signature.join("\n"), quoted: quoted.join("\n") }
}

fn starts_another_mail(lines: &[&str]) -> bool {
    let has_label = |line: &str, labels: &[&str]| {
        line.split_once([':', '：'])
            .is_some_and(|(label, _)| labels.contains(&&*label.trim_matches(['*', ' ', '\u{a0}']).to_lowercase()))
    };
    let (first, second) = (lines[0].trim(), lines.get(1).unwrap_or(&""));
    let squeezed = first.to_lowercase().replace(' ', "");
    // Gmail's divider is in the sender's language, and the line after it says who wrote the mail.
    let is_translated_divider =
        first.starts_with("-----") && first.ends_with("-----") && second.contains([':', '：']) && second.contains('@');
    (DIVIDERS.iter().any(|divider| squeezed.contains(divider)) && !first.starts_with('>'))
        || is_translated_divider
        || (has_label(first, &FROM_LABELS) && lines.iter().skip(1).take(4).any(|line| has_label(line, &DATE_LABELS)))
}

/// Whether these are another mail's headers, in any language: a labelled address, and soon after it a labelled `subject`.
fn are_headers(lines: &[&str], subject: &str) -> bool {
    let mut values = lines.iter().take(MAX_HEADER_LINES).map(|line| {
        let labelled = line.split_once([':', '：']).filter(|(label, _)| label.len() <= MAX_LABEL_BYTES);
        labelled.filter(|_| !line.starts_with('>')).map_or("", |(_, value)| value.trim())
    });
    values.next().is_some_and(|sender| sender.contains('@')) && !subject.is_empty() && values.any(|it| it == subject)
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
