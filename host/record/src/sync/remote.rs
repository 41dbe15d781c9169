//! Finds the remote branch to sync with, and detects whether its history was rewritten.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use git2::Oid;

use super::SyncMode;
use crate::git::{DETACHED, Git};
use crate::state::{Seen, State};

pub struct Remote {
    pub name: String,
    /// The full name of the local branch.
    pub local: String,
    /// The full name of the branch on the remote.
    pub branch: String,
    /// The full name of the remote-tracking branch, which a fetch updates.
    tracking: String,
    /// Where `tracking` pointed before our fetch. Not every repository has a reflog that records this.
    last_seen: Option<Oid>,
}

impl Remote {
    /// Finds the branch's upstream or, failing that, the branch of the same name on `origin` or on the only remote.
    pub fn find(git: &Git, mode: &SyncMode) -> Result<Self> {
        ensure!(git.branch != DETACHED, "HEAD is detached; check out a branch");
        let (config, short) = (git.repository.config()?, git.branch.trim_start_matches("refs/heads/"));
        let remotes = git.repository.remotes()?;
        let names: Vec<_> = remotes.iter_bytes().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let upstream = config.get_string(&format!("branch.{short}.remote")).ok().filter(|name| names.contains(name));
        let upstream_branch = upstream.as_ref().and(config.get_string(&format!("branch.{short}.merge")).ok());
        // `git switch -c draft origin/main` also sets an upstream, but doesn't mean that the draft should be pushed to
        // main.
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

    /// Returns a name such as `origin/main`.
    pub fn short_name(&self) -> &str {
        self.tracking.trim_start_matches("refs/remotes/")
    }

    /// Returns the tip of the remote's branch as of the last fetch.
    pub fn tip(&self, git: &Git) -> Option<Oid> {
        git.repository.refname_to_id(&self.tracking).ok()
    }

    /// Whether the last fetch included the branch, or the branch has never been fetched. If the remote deletes a
    /// branch, its tracking branch stays here unchanged.
    pub fn was_fetched(&self, git: &Git) -> bool {
        let fetched = std::fs::read_to_string(git.repository.path().join("FETCH_HEAD")).unwrap_or_default();
        self.tip(git).is_none()
            || fetched.contains(&format!("\tbranch '{}' of ", self.branch.trim_start_matches("refs/heads/")))
    }

    /// Stores a commit that the remote's branch has had. Git's reflog isn't enough, since it expires and is deleted
    /// when the branch is pruned.
    pub fn remember(&self, state: &State, commit: Option<Oid>) -> Result<()> {
        state.seen_commits().set(Seen::Remote, &self.tracking, commit)
    }

    /// Fails if HEAD has commits that the remote has lost, since a push would publish them again.
    pub fn refuse_if_rewritten(&self, git: &Git, state: &State) -> Result<()> {
        let tip = self.tip(git);
        let unpushed: HashSet<_> = git.commits_between(tip.as_slice(), git.head.as_slice())?.into_iter().collect();
        if unpushed.is_empty() {
            return self.remember(state, tip);
        }
        let newest_lost = |now: &[Oid], once: &[Oid]| {
            anyhow::Ok(git.commits_between(now, once)?.into_iter().rfind(|id| unpushed.contains(id)))
        };
        let mut past_tips = published_tips(git, state, &self.tracking)?;
        past_tips.extend(self.last_seen);
        if let Some(newest) = newest_lost(tip.as_slice(), &past_tips)? {
            self.remember(state, Some(newest))?;
            ensure!(tip.is_some(), self.deleted_message());
            bail!(rewritten_message(self.short_name(), newest));
        }
        // A new branch may have been created from another remote branch that was later rewritten.
        let all = format!("refs/remotes/{}/*", self.name);
        let tips: Vec<_> = git.repository.references_glob(&all)?.flatten().filter_map(|it| it.target()).collect();
        if let Some(newest) = newest_lost(&tips, &published_tips(git, state, &all)?)? {
            bail!(rewritten_message(&format!("{}/BRANCH", self.name), newest));
        }
        self.remember(state, tip)
    }

    pub fn deleted_message(&self) -> String {
        format!(
            "the remote was rewritten: it no longer has the branch {}. Nothing was pushed. \
             If it should have this clone's history, as a new remote should, publish that with `git push`",
            self.short_name()
        )
    }
}

/// Returns every commit that the matching tracking branches are known to have pointed at. `pattern` is a full name, or
/// a prefix followed by `*`.
pub fn published_tips(git: &Git, state: &State, pattern: &str) -> Result<Vec<Oid>> {
    let matches = |name: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
    let mut tips: Vec<_> =
        state.seen_commits().get(Seen::Remote)?.into_iter().filter(|(name, _)| matches(name)).map(|it| it.1).collect();
    for branch in git.repository.references_glob(pattern)?.flatten() {
        let log = git.repository.reflog(&String::from_utf8_lossy(branch.name_bytes())).ok();
        tips.extend(log.iter().flat_map(|log| log.iter()).flat_map(|entry| [entry.id_old(), entry.id_new()]));
        tips.extend(branch.target());
    }
    tips.retain(|id| !id.is_zero());
    Ok(tips)
}

fn rewritten_message(branch: &str, newest_lost: Oid) -> String {
    let newest = &newest_lost.to_string()[..12];
    format!(
        "the remote was rewritten: it no longer has commits that this clone still has, up to {newest}. \
         Nothing was changed or pushed. If they were purged on purpose, drop them here too and keep your later ones \
         with `git rebase --onto {branch} {newest}`. If it was a mistake, publish them again with \
         `git merge {branch}` and `git push`"
    )
}
