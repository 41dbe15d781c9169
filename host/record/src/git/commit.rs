//! Makes commits, and moves the branch and the index to them.

use anyhow::{Result, ensure};
use git2::{ErrorCode, Oid, Signature};

use super::index::IndexLock;
use super::{DraftIndex, Edits, Git, checked_out};

pub struct NewCommit {
    /// The author's name and email address, or `None` for the repository's configured user.
    pub author: Option<(String, String)>,
    pub message: String,
    pub edits: Edits,
}

#[derive(Debug, thiserror::Error)]
#[error("another git command moved HEAD at the same moment")]
pub struct HeadMoved;

impl Git {
    /// Returns a commit author for `person`, or `None` if git has a configured user to use instead.
    pub fn fallback_author(&self, person: &str) -> Option<(String, String)> {
        if self.repository.signature().is_ok() {
            return None;
        }
        Some((person.replace(['<', '>'], ""), "human@openstation.invalid".into()))
    }

    pub fn user(&self) -> Result<Signature<'static>> {
        Ok(self.repository.signature().or_else(|_| Signature::now("OpenStation", "openstation@localhost"))?)
    }

    /// Adds commits on top of HEAD and updates their paths in the index. Other index entries and the files on disk are
    /// left alone.
    pub fn commit(&self, draft: DraftIndex, commits: &[NewCommit]) -> Result<Vec<Oid>> {
        let ids = self.store_commits(commits)?;
        if let Some((tip, last)) = ids.last().zip(commits.last()) {
            let reflog = format!("commit: {}", last.message.lines().next().unwrap_or_default());
            self.advance(draft, *tip, commits.iter().flat_map(|commit| commit.edits.keys()), &reflog)?;
        }
        Ok(ids)
    }

    /// Stores a chain of commits on top of HEAD, without moving any branch.
    pub fn store_commits(&self, commits: &[NewCommit]) -> Result<Vec<Oid>> {
        let (repository, user) = (&self.repository, self.user()?);
        let mut tip = self.head.map(|id| repository.find_commit(id)).transpose()?;
        let mut ids = Vec::new();
        for commit in commits {
            let tree = self.edit_tree(tip.as_ref().map(git2::Commit::tree).transpose()?, &commit.edits)?;
            let author = commit.author.as_ref().map(|(name, email)| Signature::now(name, email)).transpose()?;
            let parents: Vec<_> = tip.iter().collect();
            let id =
                repository.commit(None, author.as_ref().unwrap_or(&user), &user, &commit.message, &tree, &parents)?;
            tip = Some(repository.find_commit(id)?);
            ids.push(id);
        }
        Ok(ids)
    }

    /// Moves the branch to `tip`, and updates `paths` in the index to match that commit.
    pub fn advance<'a>(
        &self,
        draft: DraftIndex,
        tip: Oid,
        paths: impl Iterator<Item = &'a String>,
        reflog: &str,
    ) -> Result<()> {
        let repository = &self.repository;
        let lock = IndexLock::take(repository, &self.okf, &self.branch, tip)?;
        self.ensure_no_operation()?;
        ensure!(checked_out(repository)? == (self.branch.clone(), self.head), HeadMoved);
        // Update the index before the branch. After a crash in between, the journal still asks for the commit.
        let replaced = lock.update(draft, &repository.find_commit(tip)?.tree()?, paths)?;
        let moved = match self.head {
            Some(old) => repository.reference_matching(&self.branch, tip, true, old, reflog),
            None => repository.reference(&self.branch, tip, false, reflog),
        };
        if moved.is_err() {
            lock.restore(&replaced)?;
        }
        ensure!(!moved.as_ref().is_err_and(|error| error.code() == ErrorCode::Modified), HeadMoved);
        Ok(moved.map(drop)?)
    }
}
