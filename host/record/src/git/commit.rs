//! Makes commits, and moves the branch and the index to them.

use anyhow::{Result, ensure};
use git2::{ErrorCode, Oid, Signature};

use super::index::IndexLock;
use super::{Draft, Edits, Git, checked_out};

pub struct NewCommit {
    /// `None` is the repository's own user.
    pub author: Option<(String, String)>,
    pub message: String,
    pub edits: Edits,
}

#[derive(Debug, thiserror::Error)]
#[error("another git command moved HEAD at the same moment")]
pub struct HeadMoved;

impl Git {
    /// An author for a person, unless git knows who they are.
    pub fn fallback_author(&self, person: &str) -> Option<(String, String)> {
        self.repository
            .signature()
            .is_err()
            .then(|| (person.replace(['<', '>'], ""), "human@openstation.invalid".into()))
    }

    pub fn user(&self) -> Result<Signature<'static>> {
        Ok(self.repository.signature().or_else(|_| Signature::now("OpenStation", "openstation@localhost"))?)
    }

    /// Adds commits to HEAD and their paths to the index, and touches nothing else.
    pub fn commit(&self, draft: Draft, commits: &[NewCommit]) -> Result<Vec<Oid>> {
        let ids = self.store_commits(commits)?;
        if let Some((tip, last)) = ids.last().zip(commits.last()) {
            let reflog = format!("commit: {}", last.message.lines().next().unwrap_or_default());
            self.advance(draft, *tip, commits.iter().flat_map(|commit| commit.edits.keys()), &reflog)?;
        }
        Ok(ids)
    }

    /// Stores commits that follow on from HEAD, and that nothing points at yet.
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

    /// Moves the branch to `tip`, and makes the index agree with that on `paths`.
    pub fn advance<'a>(
        &self,
        draft: Draft,
        tip: Oid,
        paths: impl Iterator<Item = &'a String>,
        reflog: &str,
    ) -> Result<()> {
        let repository = &self.repository;
        let lock = IndexLock::take(repository, &self.okf, &self.branch, tip)?;
        self.ensure_no_operation()?;
        ensure!(checked_out(repository)? == (self.branch.clone(), self.head), HeadMoved);
        // The index goes first: after a crash in between, the journal still asks for the commit.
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
