//! Which remote branch to sync with, and whether it still has what it once had.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use git2::Oid;

use super::SyncMode;
use crate::record::git::{DETACHED, Git};

/// Under this is the newest commit that each remote branch has lost and this clone still has. Git forgets a branch's
/// past values in time, and a sync that has stopped must stay stopped.
pub const REWRITTEN: &str = "refs/openstation/rewritten";

pub struct Remote {
    pub name: String,
    /// The full names of the branch here, of the branch there, and of where a fetch puts that.
    pub local: String,
    pub branch: String,
    tracking: String,
    /// Where `tracking` was before our fetch, which git doesn't log in every repository.
    last_seen: Option<Oid>,
}

impl Remote {
    /// The branch's upstream or, failing that, the branch of the same name on `origin` or the only remote.
    pub fn find(git: &Git, mode: &SyncMode) -> Result<Self> {
        ensure!(git.branch != DETACHED, "HEAD is detached; check out a branch");
        let (config, short) = (git.repository.config()?, git.branch.trim_start_matches("refs/heads/"));
        let remotes = git.repository.remotes()?;
        let names: Vec<_> = remotes.iter_bytes().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let upstream = config.get_string(&format!("branch.{short}.remote")).ok().filter(|name| names.contains(name));
        let upstream_branch = upstream.as_ref().and(config.get_string(&format!("branch.{short}.merge")).ok());
        // `git switch -c draft origin/main` sets an upstream too, and is no wish to push the draft to main.
        if let SyncMode::Timer { first_branch } = mode {
            ensure!(
                [first_branch, &upstream_branch].iter().any(|branch| branch.as_ref() == Some(&git.branch)),
                "the branch {short} hasn't been published, so the timer leaves it alone; `git push -u` publishes it"
            );
        }
        let name = upstream.or(names.iter().find(|name| *name == "origin" || names.len() == 1).cloned());
        let name = name.context("there is no remote to sync with; add one with `git remote add origin URL`")?;
        let branch = upstream_branch.unwrap_or(git.branch.clone());
        let tracking = format!("refs/remotes/{name}/{}", branch.trim_start_matches("refs/heads/"));
        Ok(Self {
            last_seen: git.repository.refname_to_id(&tracking).ok(),
            local: git.branch.clone(),
            name,
            branch,
            tracking,
        })
    }

    /// As in `origin/main`.
    pub fn short_name(&self) -> &str {
        self.tracking.trim_start_matches("refs/remotes/")
    }

    /// As of the last fetch.
    pub fn tip(&self, git: &Git) -> Option<Oid> {
        git.repository.refname_to_id(&self.tracking).ok()
    }

    /// Fails if HEAD has commits that the remote has lost, since a push would publish them again.
    pub fn refuse_if_rewritten(&self, git: &Git) -> Result<()> {
        let reminder = format!("{REWRITTEN}/{}", self.short_name());
        let (tip, repository) = (self.tip(git), &git.repository);
        let unpushed: HashSet<_> = git.commits_between(tip.as_slice(), git.head.as_slice())?.into_iter().collect();
        let mut lost = Vec::new();
        if !unpushed.is_empty() {
            let mut once_there = git.past_values(&self.tracking);
            once_there.extend(self.last_seen.into_iter().chain(repository.refname_to_id(&reminder).ok()));
            lost = git.commits_between(tip.as_slice(), &once_there)?;
            lost.retain(|id| unpushed.contains(id));
        }
        let Some(newest) = lost.last() else {
            return Ok(repository.find_reference(&reminder).map_or(Ok(()), |mut old| old.delete())?);
        };
        repository.reference(&reminder, *newest, true, "")?;
        ensure!(tip.is_some(), self.was_deleted());
        let branch = self.short_name();
        bail!(
            "the remote was rewritten: {branch} no longer has commits that this clone still has, up to {newest:.12}. \
             Nothing was changed or pushed. To drop them here too and keep your later ones, run \
             `git rebase --onto {branch} {newest:.12}`",
            newest = newest.to_string()
        )
    }

    pub fn was_deleted(&self) -> String {
        format!(
            "the remote was rewritten: it no longer has the branch {}. Nothing was pushed. \
             If it should have this clone's history, as a new remote should, publish that with `git push`",
            self.short_name()
        )
    }
}
