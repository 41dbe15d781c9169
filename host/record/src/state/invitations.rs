//! Stores invitation codes, which add whoever sends one to the roster. Only their digests are kept.

use std::time::Duration;

use anyhow::Result;
use base::secrets::digest;
use rusqlite::{OptionalExtension, params};

use super::State;

const PREFIX: &str = "join-";
/// Eighty bits are too many to guess at the rate at which messages are accepted.
const RANDOM_BYTES: usize = 10;

pub struct Invitation {
    pub person: String,
    /// The role to give. With `None`, the invitation adds a handle to someone who is already on the roster.
    pub role: Option<String>,
    /// Whether `serve` created the invitation automatically. Such an invitation is valid only while there is no roster.
    pub starts_roster: bool,
}

/// Returns the first invitation code in `text`, in lower case. Only its form is checked.
pub fn invitation_code_in(text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    let mut candidates =
        lower.match_indices(PREFIX).filter_map(|(at, _)| lower.get(at..at + PREFIX.len() + 2 * RANDOM_BYTES));
    candidates.find(|code| code[PREFIX.len()..].bytes().all(|byte| byte.is_ascii_hexdigit())).map(Into::into)
}

pub struct Invitations<'a> {
    pub(super) state: &'a State,
}

impl Invitations<'_> {
    /// Creates an invitation, which replaces the person's earlier one. Returns the code, which can't be retrieved
    /// later.
    pub fn create(&self, invitation: &Invitation, lifetime: Duration) -> Result<String> {
        let Invitation { person, role, starts_roster } = invitation;
        let code = format!("{PREFIX}{}", base::random::hex(RANDOM_BYTES));
        let seconds = i64::try_from(lifetime.as_secs())?;
        self.state.durably(|database| {
            let outdated =
                "DELETE FROM invitations WHERE expires < unixepoch() OR (is_first = ?2 AND (?2 OR person = ?1))";
            database.execute(outdated, params![person, starts_roster])?;
            let insert = "INSERT INTO invitations VALUES (?, ?, ?, ?, unixepoch() + ?)";
            database.execute(insert, params![digest(&code), person, role, starts_roster, seconds])
        })?;
        Ok(code)
    }

    /// `None` if the code is unknown, used or expired.
    pub fn find(&self, code: &str) -> Result<Option<Invitation>> {
        let query = "SELECT person, role, is_first FROM invitations WHERE digest = ? AND expires >= unixepoch()";
        let found = self.state.database().query_row(query, [digest(code)], |row| row.try_into()).optional()?;
        Ok(found.map(|(person, role, starts_roster)| Invitation { person, role, starts_roster }))
    }

    /// Deletes the person's invitations, and returns whether there were any.
    pub fn cancel(&self, person: &str) -> Result<bool> {
        Ok(self.state.durably(|database| database.execute("DELETE FROM invitations WHERE person = ?", [person]))? > 0)
    }
}
