//! Tracks what waits for a person: the notes that are due, and agents' changes that leave no note to verify.

use anyhow::Result;
use config::notebook::is_settings;
use formats::okf::is_note;
use gate::WsPath;
use record::Revision;
use record::stamp::Verification;
use rusqlite::params;

use super::revisions::Numbered;
use super::{Index, WITHIN};
use crate::Summary;
use crate::dates::parse_date;

/// `adopted` has each note that came with an adoption, and that no agent has committed a change to. An agent's stamp
/// that is newer than the adoption shows a change that isn't committed yet.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS adopted (path TEXT PRIMARY KEY, seconds INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TRIGGER IF NOT EXISTS on_adoption AFTER INSERT ON adopted BEGIN
        UPDATE notes SET is_as_adopted = 1 WHERE path = new.path AND written < new.seconds; END;
    CREATE TRIGGER IF NOT EXISTS on_change_since_adoption AFTER DELETE ON adopted BEGIN
        UPDATE notes SET is_as_adopted = 0 WHERE path = old.path; END;
    CREATE TRIGGER IF NOT EXISTS on_reading_a_note AFTER INSERT ON notes BEGIN
        UPDATE notes SET is_as_adopted = 1
        WHERE id = new.id AND written < (SELECT seconds FROM adopted WHERE path = new.path); END;
    CREATE INDEX IF NOT EXISTS notes_due ON notes (modified, id, due, notebook, is_as_adopted)
        WHERE due IS NOT NULL AND NOT is_as_adopted;
    CREATE INDEX IF NOT EXISTS unseen_revisions ON revisions (seq) WHERE is_unseen;
    CREATE INDEX IF NOT EXISTS unseen_by_origin ON revisions (coalesce(moved_from, path), before) WHERE is_unseen;";

/// `?1` is a JSON list of the folded names of the notebooks that aren't active.
const IN_ACTIVE_NOTEBOOK: &str = "notebook NOT IN (SELECT value FROM json_each(?1))";
const DUE: &str = "notes INDEXED BY notes_due WHERE due <= unixepoch() AND NOT is_as_adopted";

impl Index {
    /// The notes that are due for review, last changed first. Pass a note's position as `before` for the next page.
    pub fn due(&self, closed_notebooks: &str, before: (i64, i64), limit: u32) -> Result<Vec<(WsPath, (i64, i64))>> {
        let mut query = self.database.prepare_cached(&format!(
            "SELECT path, modified, id FROM {DUE} AND {IN_ACTIVE_NOTEBOOK} AND (modified, id) < (?2, ?3)
             ORDER BY modified DESC, id DESC LIMIT ?4"
        ))?;
        let rows = query.query_and_then(params![closed_notebooks, before.0, before.1, limit], |row| {
            Ok((WsPath::parse(row.get_ref(0)?.as_str()?)?, (row.get(1)?, row.get(2)?)))
        })?;
        rows.collect()
    }

    pub fn count_due(&self, closed_notebooks: &str) -> Result<u32> {
        self.count(&format!("SELECT 1 FROM {DUE} AND {IN_ACTIVE_NOTEBOOK}"), [closed_notebooks])
    }

    /// The commits with a change that no person has seen, newest first. Those for which `is_accepted` holds are
    /// dropped for good, so that they are asked about only once. A move into a proposed notebook counts, since it takes
    /// a file from everyone else.
    pub fn unseen_commits(
        &self,
        closed_notebooks: &str,
        limit: u32,
        is_accepted: impl Fn(&str) -> Result<bool>,
    ) -> Result<Vec<String>> {
        let mut unseen = self.database.prepare_cached(&format!(
            "SELECT DISTINCT commit_id FROM revisions INDEXED BY unseen_revisions
             WHERE is_unseen AND (leaves_notebook OR {IN_ACTIVE_NOTEBOOK}) ORDER BY seq DESC LIMIT ?2"
        ))?;
        let mut drop =
            self.database.prepare_cached("UPDATE revisions SET is_unseen = 0 WHERE is_unseen AND commit_id = ?")?;
        loop {
            let commits: Vec<String> =
                unseen.query_map(params![closed_notebooks, limit], |row| row.get(0))?.collect::<Result<_, _>>()?;
            let mut dropped = 0;
            for commit in &commits {
                if is_accepted(commit)? {
                    dropped += drop.execute([commit])?;
                }
            }
            if dropped == 0 {
                return Ok(commits);
            }
        }
    }

    pub fn unseen_in(&self, commit: &str) -> Result<Vec<Numbered>> {
        self.revisions("is_unseen AND commit_id = ? ORDER BY seq", [commit], usize::MAX, |_| true)
    }

    /// The number of files that the commit changes.
    pub fn count_files_in(&self, commit: &str) -> Result<u32> {
        self.count("SELECT 1 FROM revisions WHERE commit_id = ?", [commit])
    }

    /// Takes account of a revision that has just been added.
    pub(super) fn update_inbox(&self, revision: &Revision) -> Result<()> {
        let run =
            |statement: &str, values: &[&dyn rusqlite::ToSql]| self.database.prepare_cached(statement)?.execute(values);
        let (path, origin) = (revision.path.as_str(), revision.moved_from.as_ref().map(WsPath::as_str));
        if revision.adopts_notebook() {
            let untouched = format!(
                "INSERT OR IGNORE INTO adopted SELECT path, ?2 FROM revisions WHERE {WITHIN} AND is_note
                 GROUP BY path HAVING NOT max(is_by_agent)"
            );
            run(&untouched, params![path, revision.seconds])?;
            return Ok(());
        }
        if !revision.is_by_agent {
            let taken_back = "UPDATE revisions INDEXED BY unseen_by_origin SET is_unseen = 0
                              WHERE is_unseen AND coalesce(moved_from, path) = ? AND before IS ?";
            run(taken_back, params![path, revision.after])?;
            let as_adopted = "INSERT OR IGNORE INTO adopted SELECT path, seconds FROM revisions INDEXED BY revisions_by_content
                              WHERE after = ? AND path = ? AND action = 'Adopt' AND seq < (SELECT max(seq) FROM revisions)";
            run(as_adopted, params![revision.after, path])?;
        }
        if origin.is_some() {
            run("INSERT OR IGNORE INTO adopted SELECT ?, seconds FROM adopted WHERE path = ?", params![path, origin])?;
            run("DELETE FROM adopted WHERE path = ?", params![origin])?;
        } else if revision.is_by_agent && !revision.is_relink {
            run("DELETE FROM adopted WHERE path = ?", params![path])?;
        }
        Ok(())
    }
}

/// Whether the inbox shows this as a change. An agent's edit of a note makes the note due instead, and a proposed
/// notebook's settings are shown as the proposal.
pub fn is_shown_as_change(revision: &Revision) -> bool {
    let is_edit_of_note = is_note(&revision.path) && revision.moved_from.is_none() && revision.after.is_some();
    let is_proposal = is_settings(&revision.path) && revision.proposer.is_some();
    revision.is_by_agent && !revision.is_relink && !is_edit_of_note && !is_proposal
}

/// The value of the column `written`.
pub fn written(summary: &Summary) -> Option<i64> {
    let stamp = summary.frontmatter["generated"]["at"].as_str().and_then(parse_date);
    let was_verified = matches!(summary.verification, Verification::Verified | Verification::ChangedSince);
    (!was_verified).then(|| stamp.map_or(0, |moment| moment.as_second()))
}
