//! Watches the folder for new mail. Progress is tracked by uid, never by which mail is marked as read.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use openstation_sdk::mail::Mailbox;
use openstation_sdk::{Result, connector, progress, state};
use serde::{Deserialize, Serialize};

use crate::files::MailId;
use crate::{Account, content, incoming, message};

const KEY: &str = "cursor";
/// Limits the attempts at one mail, so that a mail that can't be fetched or crashes the parser doesn't block the rest.
const MAX_TRIES: u32 = 5;
/// Keeps `recent` within the quota for stored state.
const MAX_RECENT: usize = 2000;
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// Losing a connection that has lasted this long is no fault. Microsoft ends each one when its token expires.
const LONG_CONNECTION: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize, Default)]
struct Cursor {
    /// The account, the folder and its uid validity.
    mailbox: String,
    next: u32,
    /// How many attempts to read the mail `next` have started without finishing.
    tries: u32,
    /// The time and sender of each mail accepted in the last hour.
    recent: Vec<(u64, String)>,
}

pub fn watch(account: &Account) -> Result<()> {
    let (mut mailbox, opened) = (account.open()?, Instant::now());
    let identity = format!("{} {} {}", account.user, account.folder, mailbox.uid_validity());
    let stored = state::get(KEY)?.and_then(|json| serde_json::from_slice::<Cursor>(&json).ok());
    // Mail from before the first run isn't answered.
    let mut cursor = stored.filter(|cursor| cursor.mailbox == identity).unwrap_or(Cursor {
        mailbox: identity,
        next: mailbox.uid_next(),
        ..Cursor::default()
    });
    cursor.save()?;
    progress(&format!("connected as {}", account.address));
    loop {
        for uid in mailbox.uids_from(cursor.next)? {
            if let Err(reason) = cursor.process(account, &mut mailbox, uid)? {
                progress(&format!("skipped mail {uid}: {reason}"));
            }
            (cursor.next, cursor.tries) = (uid.saturating_add(1), 0);
            cursor.save()?;
        }
        match mailbox.wait() {
            Err(_) if opened.elapsed() > LONG_CONNECTION => return Ok(()),
            outcome => outcome?,
        }
    }
}

impl Cursor {
    fn save(&self) -> Result<()> {
        state::set(KEY, &serde_json::to_vec(self)?)
    }

    fn save_tries(&mut self, tries: u32) -> Result<()> {
        self.tries = tries;
        self.save()
    }

    /// Fetches a mail and delivers it to the host. The inner error is the reason that the mail was skipped.
    fn process(&mut self, account: &Account, mailbox: &mut Mailbox, uid: u32) -> Result<Result<(), String>> {
        if uid != self.next {
            (self.next, self.tries) = (uid, 0);
        }
        if self.tries >= MAX_TRIES {
            return Ok(Err("it can't be read".into()));
        }
        let headers = mailbox.fetch_section(uid, "HEADER", 0, MAX_HEADER_BYTES)?;
        let retry_seconds = (60 * self.tries.pow(2)).into();
        self.save_tries(self.tries + 1)?;
        // If the mail has been deleted, the next search won't list it.
        let headers = headers.ok_or(content::not_given(uid).retry_after(retry_seconds))?;
        // A second From could be hidden in the rest.
        if headers.len() >= MAX_HEADER_BYTES as usize {
            return Ok(Err("its headers are too long".into()));
        }
        let accepted = match incoming::accept(account, &headers) {
            Ok(accepted) => accepted,
            Err(reason) => return Ok(Err(reason)),
        };

        // The hourly limit is the last defence against an automated sender that doesn't identify itself.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        // Also drop times far in the future. They come from a wrong clock, and would otherwise count until that time
        // came.
        self.recent.retain(|(when, _)| when.abs_diff(now) < 3600);
        let sender = accepted.sender.clone();
        if self.recent.iter().filter(|(_, other)| *other == sender).count() >= account.replies_per_hour {
            return Ok(Err(format!(
                "{sender} has had {} replies in an hour (repliesPerHour)",
                account.replies_per_hour
            )));
        }
        let id = MailId { validity: mailbox.uid_validity(), uid };
        let content = self.read(account, mailbox, id).map_err(|error| error.retry_after(retry_seconds))?;
        let message = message::assemble(accepted, id, content);
        self.save_tries(0)?;
        connector::deliver(message)?;
        self.recent.drain(..self.recent.len().saturating_sub(MAX_RECENT));
        self.recent.push((now, sender));
        Ok(Ok(()))
    }

    /// Reads the mail part by part. If the server can't do that, or this is the last try, it reads the mail's start.
    fn read(&self, account: &Account, mailbox: &mut Mailbox, id: MailId) -> Result<content::Content> {
        if self.tries < MAX_TRIES {
            match content::read(mailbox, id.uid) {
                Err(error) if error.code == "unsupported" => *mailbox = account.open()?,
                outcome => return outcome,
            }
        }
        match mailbox.uid_validity() == id.validity {
            true => content::read_without_parts(mailbox, id.uid),
            false => Err(content::not_given(id.uid)),
        }
    }
}
