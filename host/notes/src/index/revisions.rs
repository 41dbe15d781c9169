//! The index's copy of git's history. With it, reading one note's history doesn't mean walking every commit.

use std::collections::HashSet;

use anyhow::Result;
use formats::okf::{is_note, notebook_of};
use gate::WsPath;
use record::stamp::Verification;
use record::{Past, Revision};
use rusqlite::{OptionalExtension, Params, Row, Transaction, TransactionBehavior, params};

use super::{Index, history, inbox};
use crate::Note;

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS revisions (
        seq INTEGER PRIMARY KEY, commit_id TEXT NOT NULL, seconds INTEGER NOT NULL, author TEXT NOT NULL,
        path TEXT NOT NULL, moved_from TEXT, before TEXT, after TEXT, proposer TEXT, is_by_agent INTEGER NOT NULL,
        asked_by TEXT, is_relink INTEGER NOT NULL, action TEXT,
        removes_verified INTEGER NOT NULL, is_note INTEGER NOT NULL,
        is_unseen INTEGER NOT NULL, leaves_notebook INTEGER NOT NULL, -- see `inbox`
        agent TEXT, person TEXT, notebook TEXT NOT NULL, outcome TEXT NOT NULL); -- see `history`
    CREATE INDEX IF NOT EXISTS revisions_to_answer ON revisions (seq) WHERE removes_verified;
    CREATE INDEX IF NOT EXISTS revisions_by_commit ON revisions (commit_id);
    CREATE INDEX IF NOT EXISTS revisions_by_path ON revisions (path);
    CREATE INDEX IF NOT EXISTS revisions_by_origin ON revisions (moved_from) WHERE moved_from IS NOT NULL;
    CREATE INDEX IF NOT EXISTS revisions_by_content ON revisions (after);
    CREATE INDEX IF NOT EXISTS revisions_by_time ON revisions (seconds);
    CREATE TABLE IF NOT EXISTS followed (head TEXT);";

/// A revision, and its place in the history.
pub type Numbered = (i64, Revision);

/// What became of a note after one of its revisions.
pub struct LaterChanges {
    /// The names that it took, in order.
    pub names: Vec<WsPath>,
    /// The id of its last content, if it was removed.
    pub removed_blob: Option<String>,
}

impl Index {
    /// Reads only the new commits, unless history was rewritten. Returns whether there were any.
    pub fn add_new_commits(&self, past: &Past) -> Result<bool> {
        let followed = || {
            anyhow::Ok(self.database.query_row("SELECT head FROM followed", [], |row| row.get(0)).optional()?.flatten())
        };
        if followed()? == past.head() {
            return Ok(false);
        }
        let transaction = Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate)?;
        let earlier: Option<String> =
            followed()?.filter(|head| Some(head) == past.head().as_ref() || past.head_descends_from(head));
        self.database.execute_batch(if earlier.is_some() {
            "DELETE FROM followed"
        } else {
            "DELETE FROM followed; DELETE FROM revisions; DELETE FROM adopted"
        })?;
        past.walk(earlier.as_deref(), |revision| self.add_revision(past, &revision))?;
        self.database.execute("INSERT INTO followed VALUES (?)", [past.head()])?;
        transaction.commit()?;
        Ok(true)
    }

    fn add_revision(&self, past: &Past, revision: &Revision) -> Result<()> {
        let Revision { commit, seconds, author, is_by_agent, asked_by, is_relink, path, .. } = revision;
        let Revision { moved_from, before, after, proposer, action, .. } = revision;
        // An agent's edit removes the mark, so an earlier version counts too.
        let is_verified = |path| anyhow::Ok(self.last_verified(past, path, usize::MAX)?.is_some());
        let leaves_notebook = moved_from.as_ref().is_some_and(|from| notebook_of(from) != notebook_of(path));
        let removes_verified = match moved_from {
            _ if !is_by_agent || !is_note(path) => false,
            // Nobody else can see into a proposed notebook.
            Some(from) => proposer.is_some() && leaves_notebook && is_verified(from)?,
            None => after.is_none() && is_verified(path)?,
        };
        let overtaking_move = if before.is_some() && moved_from.is_none() { self.last_move_from(path)? } else { None };
        let moved_from = moved_from.as_ref().map(WsPath::as_str);
        let insert = "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let what = params![commit, seconds, author, path.as_str(), moved_from, before, after, proposer];
        let is_unseen = !removes_verified && inbox::is_shown_as_change(revision);
        let how = params![is_by_agent, asked_by, is_relink, action, removes_verified, is_note(path)];
        let [agent, person, notebook, outcome] = history::filter_values(revision);
        self.database.prepare_cached(insert)?.execute(
            &*[what, how, params![is_unseen, leaves_notebook], params![agent, person, notebook, outcome]].concat(),
        )?;
        self.update_inbox(revision)?;

        // One branch may edit a note while another moves it. The move, and all that followed it, is then renumbered to
        // come after the edit, so that the note has a single line of revisions.
        let Some(seq) = overtaking_move else { return Ok(()) };
        let names =
            serde_json::to_string(&Vec::from_iter(self.later_changes(path, seq)?.names.iter().map(WsPath::as_str)))?;
        let later = "path IN (SELECT value FROM json_each(?)) AND seq >= ? ORDER BY seq";
        for (seq, _) in self.revisions(later, params![names, seq], usize::MAX, |_| true)? {
            self.database
                .execute("UPDATE revisions SET seq = (SELECT max(seq) + 1 FROM revisions) WHERE seq = ?", [seq])?;
        }
        Ok(())
    }

    /// The revision that moved a note away from `path`, unless another has had that name since.
    pub fn last_move_from(&self, path: &WsPath) -> Result<Option<i64>> {
        let query = "SELECT max(seq) FROM revisions WHERE moved_from = ?1
                     AND seq > (SELECT coalesce(max(seq), 0) FROM revisions WHERE path = ?1)";
        Ok(self.database.prepare_cached(query)?.query_row([path.as_str()], |row| row.get(0))?)
    }

    /// The text of the latest committed version of the note that a person verified, among the last `most`. A
    /// verification that a person has taken back doesn't count.
    pub fn last_verified(&self, past: &Past, path: &WsPath, most: usize) -> Result<Option<Vec<u8>>> {
        let mut taken_back = HashSet::new();
        for found in self.revisions_of(path, i64::MAX).take(most) {
            let Revision { before, after, is_by_agent, .. } = found?.1;
            // What came before a removal was another note that had this name.
            let Some(blob) = after.clone() else { break };
            if taken_back.contains(&(before.clone(), after.clone())) {
                continue;
            }
            if !is_by_agent {
                taken_back.insert((after, before));
            }
            let is_verified = |text: &Vec<u8>| Note::parse(path, text).summary.verification == Verification::Verified;
            if let Some(text) = past.content(&blob)?.filter(is_verified) {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    /// The revisions in which an agent deleted a verified note that hasn't come back since, newest first.
    pub fn verified_removals(&self, limit: usize, accept: impl FnMut(&Numbered) -> bool) -> Result<Vec<Numbered>> {
        let condition = "removes_verified AND NOT EXISTS (SELECT 1 FROM revisions AS later
                         WHERE later.after = revisions.before AND later.seq > revisions.seq AND later.is_note
                         AND later.proposer IS NULL)
                         ORDER BY seq DESC";
        self.revisions(condition, [], limit, accept)
    }

    /// Every file's revisions by their time, newest first. `before` is the time and the place of the last page's end.
    pub fn revisions_since(
        &self,
        seconds: i64,
        before: (i64, i64),
        limit: usize,
        accept: impl FnMut(&Numbered) -> bool,
    ) -> Result<Vec<Numbered>> {
        let condition = "seconds >= ? AND (seconds, seq) < (?, ?) ORDER BY seconds DESC, seq DESC";
        self.revisions(condition, [seconds, before.0, before.1], limit, accept)
    }

    /// One note's revisions, under whatever names it had, newest first.
    pub fn revisions_of<'a>(&'a self, path: &WsPath, before: i64) -> impl Iterator<Item = Result<Numbered>> + 'a {
        std::iter::successors(self.revision_before(path, before).transpose(), |last| {
            let (seq, revision) = last.as_ref().ok()?;
            self.revision_before(revision.moved_from.as_ref().unwrap_or(&revision.path), *seq).transpose()
        })
    }

    fn revision_before(&self, path: &WsPath, seq: i64) -> Result<Option<Numbered>> {
        // Whatever was at this path before it was last moved away is another note's history now.
        let condition = "path = ?1 AND seq < ?2
                         AND seq > (SELECT coalesce(max(seq), 0) FROM revisions WHERE moved_from = ?1 AND seq < ?2)
                         ORDER BY seq DESC";
        Ok(self.revisions(condition, params![path.as_str(), seq], 1, |_| true)?.pop())
    }

    /// Follows the note that was at `path` from revision `seq` on.
    pub fn later_changes(&self, path: &WsPath, mut seq: i64) -> Result<LaterChanges> {
        let mut query = self.database.prepare_cached(
            "SELECT seq, path, iif(after IS NULL, before, NULL) FROM revisions
             WHERE (moved_from = ?1 OR (path = ?1 AND after IS NULL)) AND seq >= ?2 ORDER BY seq",
        )?;
        let (mut names, mut name) = (Vec::new(), path.to_string());
        while let Some(change) = query.query_row(params![name, seq], |row| row.try_into()).optional()? {
            let (changed_at, new_name, removed_blob): (i64, String, Option<String>) = change;
            if removed_blob.is_some() {
                return Ok(LaterChanges { names, removed_blob });
            }
            names.push(WsPath::parse(&new_name)?);
            (seq, name) = (changed_at + 1, new_name);
        }
        Ok(LaterChanges { names, removed_blob: None })
    }

    /// Every path that has had this content.
    pub fn paths_with(&self, blob: &str) -> Result<Vec<WsPath>> {
        let mut query = self.database.prepare_cached("SELECT DISTINCT path FROM revisions WHERE after = ?")?;
        query.query_and_then([blob], |row| Ok(WsPath::parse(row.get_ref(0)?.as_str()?)?))?.collect()
    }

    pub(super) fn revisions(
        &self,
        condition: &str,
        values: impl Params,
        limit: usize,
        mut accept: impl FnMut(&Numbered) -> bool,
    ) -> Result<Vec<Numbered>> {
        let mut query = self.database.prepare_cached(&format!("SELECT * FROM revisions WHERE {condition}"))?;
        let rows = query.query_and_then(values, read_revision)?;
        rows.filter(|row| row.as_ref().map_or(true, &mut accept)).take(limit).collect()
    }
}

fn read_revision(row: &Row<'_>) -> Result<Numbered> {
    let moved_from: Option<String> = row.get(5)?;
    let revision = Revision {
        commit: row.get(1)?,
        seconds: row.get(2)?,
        author: row.get(3)?,
        path: WsPath::parse(row.get_ref(4)?.as_str()?)?,
        moved_from: moved_from.as_deref().map(WsPath::parse).transpose()?,
        before: row.get(6)?,
        after: row.get(7)?,
        proposer: row.get(8)?,
        is_by_agent: row.get(9)?,
        asked_by: row.get(10)?,
        is_relink: row.get(11)?,
        action: row.get(12)?,
    };
    Ok((row.get(0)?, revision))
}
