//! Stores the commits that the record last saw in git, so that it can tell what people have done since.

use std::collections::BTreeMap;

use anyhow::Result;
use git2::Oid;
use rusqlite::params;

use super::State;

#[derive(Clone, Copy)]
/// The kinds of commit that are remembered. Each commit is stored under a name.
pub enum Seen {
    /// The tip of a branch that we wrote on, stored under the branch's full name. A detached HEAD is named `HEAD`.
    Branch,
    /// A commit that was dropped while its changes stayed on disk, stored under its own id.
    Uncommitted,
    /// The newest commit that a remote's branch is known to have had, stored under the name of its tracking branch.
    Remote,
    /// The commit up to which history has been searched for proposals, stored under the empty name.
    Searched,
    /// A commit in which an agent deleted a verified note, once a person has answered that. Its name is the commit's
    /// id and the note's path.
    Deletion,
    /// An agent's commit that a person has looked at in the inbox, stored under its own id.
    Accepted,
}

impl Seen {
    fn name(self) -> &'static str {
        match self {
            Self::Branch => "branch",
            Self::Uncommitted => "uncommitted",
            Self::Remote => "remote",
            Self::Searched => "searched",
            Self::Deletion => "deletion",
            Self::Accepted => "accepted",
        }
    }
}

pub struct SeenCommits<'a> {
    pub(super) state: &'a State,
}

impl SeenCommits<'_> {
    /// Whether there is a commit, a change or a comment that a person's git command could leave behind.
    pub fn has_anything_to_follow(&self) -> Result<bool> {
        let query = "SELECT 1 FROM seen_commits UNION ALL SELECT 1 FROM threads
                     UNION ALL SELECT 1 FROM changes WHERE is_at_risk";
        Ok(self.state.database().prepare_cached(query)?.exists([])?)
    }

    pub fn get(&self, kind: Seen) -> Result<BTreeMap<String, Oid>> {
        let database = self.state.database();
        let mut query = database.prepare_cached("SELECT name, id FROM seen_commits WHERE kind = ?")?;
        query.query_and_then([kind.name()], |row| Ok((row.get(0)?, row.get_ref(1)?.as_str()?.parse()?)))?.collect()
    }

    pub fn has(&self, kind: Seen, name: &str) -> Result<bool> {
        let query = "SELECT 1 FROM seen_commits WHERE kind = ? AND name = ?";
        Ok(self.state.database().prepare_cached(query)?.exists([kind.name(), name])?)
    }

    /// Stores `commit` under `name`, or forgets the name if `commit` is `None`.
    pub fn set(&self, kind: Seen, name: &str, commit: Option<Oid>) -> Result<()> {
        let (database, kind) = (self.state.database(), kind.name());
        let upsert = "INSERT INTO seen_commits VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET id = ?3 WHERE id != ?3";
        match commit {
            Some(id) => database.prepare_cached(upsert)?.execute(params![kind, name, id.to_string()]),
            None => database.execute("DELETE FROM seen_commits WHERE kind = ? AND name = ?", [kind, name]),
        }?;
        Ok(())
    }
}
