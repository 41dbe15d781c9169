//! Decides whether to answer a mail, and which thread it belongs to.

use mail_parser::{HeaderValue, MessageParser, MimeHeaders};

use crate::outgoing::Thread;
use crate::{Account, authentication};

const AUTOMATED_SENDERS: [&str; 5] = ["mailer-daemon", "postmaster", "noreply", "no-reply", "do-not-reply"];
const RESULTS: &str = "Authentication-Results";
const MAX_ADDRESS_BYTES: usize = 254;
const MAX_REFERENCES: usize = 20;
const MAX_SUBJECT_CHARS: usize = 200;
const MAX_RECIPIENTS_SHOWN: usize = 50;

/// What the headers say of a mail that is to be answered.
pub struct Accepted {
    pub sender: String,
    pub thread: Thread,
    pub subject: String,
    /// The id of the mail that this one replies to.
    pub answers: Option<String>,
    pub other_recipients: Vec<String>,
}

/// Reads a mail's headers, or returns the reason not to answer it.
pub fn accept(account: &Account, raw_headers: &[u8]) -> Result<Accepted, String> {
    let mail = MessageParser::default().parse_headers(raw_headers).ok_or("it has no headers")?;
    let sender = sender(&mail).ok_or("it doesn't have exactly one From address")?;
    if account.is_own(&sender) {
        return Err("it is from the agent's own address".into());
    }
    if is_automatic(&mail, &sender) {
        return Err(format!("it is automatic, a bounce or from a list ({sender})"));
    }
    let proof = if account.authserv_id.eq_ignore_ascii_case(authentication::MICROSOFT) {
        let [results, standing] =
            [RESULTS, "X-MS-Exchange-Organization-AuthAs"].map(|name| Vec::from_iter(headers(&mail, name)));
        authentication::check_microsoft(&results, &standing, &sender)
    } else {
        authentication::check(&topmost_adjacent_headers(&mail, RESULTS), &account.authserv_id, &sender)
    };
    proof.map_err(|cause| format!("nothing proves that it is from {sender}: {cause}"))?;

    // A signed mail stays valid when someone else resends it, so accept it only if it is addressed to the agent.
    let lists =
        [("To", mail.to()), ("Cc", mail.cc())].into_iter().filter(|(name, _)| headers(&mail, name).count() == 1);
    let recipients = lists.filter_map(|(_, list)| list).flat_map(|list| list.iter()).filter_map(|to| to.address());
    let (own, others): (Vec<_>, Vec<_>) = recipients.partition(|to| account.is_own(to));
    if own.is_empty() {
        return Err(format!("neither its To nor its Cc is the agent's address, or one of its aliases ({sender})"));
    }

    let own_id = mail.message_id().filter(|id| is_header_safe(id));
    let mut references = ids(mail.references());
    if references.is_empty() {
        references = ids(mail.in_reply_to());
    }
    let answers = ids(mail.in_reply_to()).pop().or(references.last().cloned());
    references.extend(own_id.map(Into::into));
    if references.len() > MAX_REFERENCES {
        references.drain(1..=references.len() - MAX_REFERENCES);
    }
    let subject = mail.subject().unwrap_or_default().to_owned();
    let thread = Thread {
        subject: subject.chars().take(MAX_SUBJECT_CHARS).collect(),
        parent: own_id.map(Into::into),
        references,
    };
    let mut other_recipients = Vec::from_iter(others.into_iter().filter(|to| is_header_safe(to)).map(String::from));
    if let more @ 1.. = other_recipients.len().saturating_sub(MAX_RECIPIENTS_SHOWN) {
        other_recipients.splice(MAX_RECIPIENTS_SHOWN.., [format!("and {more} more")]);
    }
    Ok(Accepted { sender, thread, subject, answers, other_recipients })
}

/// Returns the values of the headers with this name, top first and in lower case. A header that isn't valid UTF-8 is
/// still returned, or a forged header below it would take its place.
fn headers<'a>(mail: &'a mail_parser::Message<'_>, name: &'a str) -> impl Iterator<Item = String> {
    let named = mail.headers().iter().filter(move |header| header.name().eq_ignore_ascii_case(name));
    named.map(|header| {
        let value = mail.raw_message().get(header.offset_start as usize..header.offset_end as usize);
        String::from_utf8_lossy(value.unwrap_or_default()).trim().to_ascii_lowercase()
    })
}

/// The first header of this name, and those of the same name that follow it directly.
fn topmost_adjacent_headers(mail: &mail_parser::Message<'_>, name: &str) -> Vec<String> {
    let is_named = mail.headers().iter().map(|header| header.name().eq_ignore_ascii_case(name));
    let length = is_named.skip_while(|is_named| !is_named).take_while(|is_named| *is_named).count();
    headers(mail, name).take(length).collect()
}

fn sender(mail: &mail_parser::Message<'_>) -> Option<String> {
    let [only] = mail.from()?.as_list().filter(|_| headers(mail, "From").count() == 1)? else { return None };
    let is_address = |address: &&str| address.matches('@').count() == 1 && address.len() <= MAX_ADDRESS_BYTES;
    only.address().filter(is_address).filter(|address| is_header_safe(address)).map(str::to_ascii_lowercase)
}

fn is_automatic(mail: &mail_parser::Message<'_>, sender: &str) -> bool {
    let first_word = |value: &str| value.split([';', ' ', '(']).next().unwrap_or_default().to_owned();
    headers(mail, "Auto-Submitted").any(|value| first_word(&value) != "no")
        || headers(mail, "Precedence")
            .any(|value| ["bulk", "list", "junk", "auto_reply"].contains(&&*first_word(&value)))
        || headers(mail, "Return-Path").any(|value| value.replace(' ', "") == "<>")
        || mail.is_content_type("multipart", "report")
        || mail
            .headers()
            .iter()
            .map(|header| header.name().to_ascii_lowercase())
            .any(|name| name.starts_with("list-") || name == "x-autoreply" || name == "x-autorespond")
        || sender.split_once('@').is_some_and(|(name, _)| AUTOMATED_SENDERS.contains(&name))
}

fn ids(header: &HeaderValue<'_>) -> Vec<String> {
    header.as_text_list().into_iter().flatten().filter(|id| is_header_safe(id)).map(ToString::to_string).collect()
}

/// Whether `text` can be written into a header without escaping.
fn is_header_safe(text: &str) -> bool {
    (1..=MAX_ADDRESS_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte))
}
