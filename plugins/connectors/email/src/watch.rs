//! Watches the folder for new mail. Progress is tracked by uid, never by which mail is marked as read.

use std::time::{SystemTime, UNIX_EPOCH};

use openstation_sdk::mail::Mailbox;
use openstation_sdk::{Error, Result, connector, progress, state};
use serde::{Deserialize, Serialize};

use crate::{Account, incoming};

const KEY: &str = "cursor";
/// Limits the attempts at one mail, so that a mail that can't be fetched or crashes the parser doesn't block the rest.
const MAX_TRIES: u32 = 5;
/// Keeps `recent` within the quota for stored state.
const MAX_RECENT: usize = 2000;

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
    let mailbox = account.open()?;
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
            if let Err(reason) = cursor.process(account, &mailbox, uid)? {
                progress(&format!("skipped mail {uid}: {reason}"));
            }
            (cursor.next, cursor.tries) = (uid.saturating_add(1), 0);
            cursor.save()?;
        }
        mailbox.wait()?;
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
    fn process(&mut self, account: &Account, mailbox: &Mailbox, uid: u32) -> Result<Result<(), String>> {
        if uid != self.next {
            (self.next, self.tries) = (uid, 0);
        }
        if self.tries >= MAX_TRIES {
            return Ok(Err("it can't be read".into()));
        }
        let raw = mailbox.fetch(uid)?;
        let retry_minutes = self.tries.pow(2);
        self.save_tries(self.tries + 1)?;
        // If the mail has been deleted, the next search won't list it.
        let raw = raw.ok_or(
            Error::failed(format!("the server didn't give mail {uid}")).retry_after((60 * retry_minutes).into()),
        )?;
        let read = incoming::read(account, &raw, &format!("{}:{uid}", mailbox.uid_validity()));
        self.save_tries(0)?;
        let message = match read {
            Ok(message) => message,
            Err(reason) => return Ok(Err(reason)),
        };

        // The hourly limit is the last defence against an automated sender that doesn't identify itself.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        // Also drop times far in the future. They come from a wrong clock, and would otherwise count until that time
        // came.
        self.recent.retain(|(when, _)| when.abs_diff(now) < 3600);
        let sender = message.sender.clone();
        if self.recent.iter().filter(|(_, other)| *other == sender).count() >= account.replies_per_hour {
            return Ok(Err(format!(
                "{sender} has had {} replies in an hour (repliesPerHour)",
                account.replies_per_hour
            )));
        }
        connector::deliver(message)?;
        self.recent.drain(..self.recent.len().saturating_sub(MAX_RECENT));
        self.recent.push((now, sender));
        Ok(Ok(()))
    }
}
