//! Puts together what the host gets for one mail: the sender's own words, other people's, and the list of files.

use std::collections::BTreeSet;

use openstation_sdk::connector::{Message, SpaceKind};
use serde::{Deserialize, Serialize};

use crate::content::Content;
use crate::files::{File, MailId};
use crate::incoming::Accepted;
use crate::outgoing::Thread;
use crate::{quoting, subject};

/// The host turns away a text of over 200 KiB, shortens a quote of over 32 KiB, and takes an address of up to 16 KiB.
const MAX_TEXT_BYTES: usize = 150 << 10;
const MAX_QUOTED_BYTES: usize = 32 << 10;
const MAX_ADDRESS_BYTES: usize = 15 << 10;

const IS_CUT: &str = "This mail is too long to show in full, so its text also comes as files.";
const HAS_TOO_MANY_FILES: &str = "This mail has too many files, so the last ones were left out.";

/// What the host keeps for the connector.
#[derive(Serialize, Deserialize)]
pub struct Address {
    #[serde(flatten)]
    pub thread: Thread,
    #[serde(default)]
    pub mail: MailId,
    #[serde(default)]
    pub files: Vec<File>,
}

pub fn assemble(accepted: Accepted, mail: MailId, content: Content) -> Message {
    let Accepted { sender, thread, subject, answers, other_recipients } = accepted;
    let Content { body, enclosed, mut files, placed_pictures, text_files, mut is_cut, mut notices } = content;
    let quoting::Split { own, signature, quoted } = quoting::split(&body, &subject);
    // In a mail that holds another, whatever is before a colon may be `Fwd` in some language.
    let may_have_prefix = subject.contains([':', '：']) && !(quoted.is_empty() && enclosed.is_empty());
    let (mut texts, mut quotes) = (vec![own], [vec![quoted], enclosed].concat());

    // After `Re:` or `Fwd:` come the words of whoever started the thread.
    match subject::bare(&subject) {
        _ if answers.is_some_and(|id| id.starts_with(&subject::mark(&subject))) => {}
        bare if bare == subject.trim() && !may_have_prefix => texts.insert(0, bare.into()),
        "" => {}
        _ => quotes.insert(0, format!("Subject: {subject}")),
    }
    // A single word may be a command such as `undo`, which must stand alone.
    let is_one_word = join(&texts).split_whitespace().count() == 1;
    let recipients = (!other_recipients.is_empty())
        .then(|| format!("(Also sent to {}. The reply goes only to the sender.)", other_recipients.join(", ")));
    let extras = [signature].into_iter().chain(recipients);
    if is_one_word { &mut quotes } else { &mut texts }.extend(extras);

    let (mut text, quoted) = (join(&texts), join(&quotes));
    is_cut |= text.len() > MAX_TEXT_BYTES || quoted.len() > MAX_QUOTED_BYTES;
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    if is_cut {
        notices.insert(if text_files.is_empty() { "This mail is too long to show in full." } else { IS_CUT });
        files.extend(text_files);
    }
    // The host takes only so many files, so those that matter least come last.
    files.extend(placed_pictures);
    let stand_in = format!("{}:{}", mail.validity, mail.uid);
    // The id includes the sender, since anyone can copy someone else's Message-ID.
    let id = format!("{sender} {}", thread.parent.as_ref().unwrap_or(&stand_in));
    let first_in_thread = thread.references.first().cloned().unwrap_or(stand_in);
    let address = serde_json::json!(fit(thread, mail, files, &mut notices));
    if !notices.is_empty() {
        text = join(&[text, format!("({})", Vec::from_iter(notices).join(" "))]);
    }
    Message {
        id,
        thread: first_in_thread,
        address,
        place: Some(SpaceKind::Dm.into()),
        space: sender.clone(),
        // The sender sets `Date`, so it can't be trusted.
        sent_at: None,
        sender,
        text,
        quoted: Some(quoted).filter(|quoted| !quoted.is_empty()),
    }
}

fn join(passages: &[String]) -> String {
    Vec::from_iter(passages.iter().map(|passage| passage.trim()).filter(|passage| !passage.is_empty())).join("\n\n")
}

/// Makes an address with as many of the files as fit.
fn fit(thread: Thread, mail: MailId, mut files: Vec<File>, notices: &mut BTreeSet<&str>) -> Address {
    let mut size = serde_json::json!(thread).to_string().len();
    let first_over = files.iter().position(|file| {
        size += serde_json::json!(file).to_string().len() + 1;
        size > MAX_ADDRESS_BYTES
    });
    if let Some(count) = first_over {
        files.truncate(count);
        notices.insert(HAS_TOO_MANY_FILES);
    }
    Address { thread, mail, files }
}
