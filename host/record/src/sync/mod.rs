//! Syncs the repository with its remote. It runs the user's own `git`, so that their credentials apply.

mod checkout;
mod command;
mod marks;
mod merge;
mod private_files;
mod remote;
mod unaccepted;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use command::GitCommand;
use config::notebook::NotebookSettings;
use gate::credentials::is_credential;
use gate::{Kind, WsPath, fold};
use git2::Oid;
use remote::Remote;
pub use remote::published_tips;
use tokio::task::block_in_place;

use crate::git::Git;
use crate::past::garbled_by_merges;
use crate::{Outcome, Record};

/// How many times a sync is tried, since someone may push between our fetch and our push.
const ATTEMPTS: u32 = 3;

/// The configuration that another clone needs in order to be the same workspace.
const CONFIGURATION: [&str; 3] = [".openstation", ".claude", ".gitignore"];

/// Who asks for the sync.
pub enum SyncMode {
    /// A person, who can answer a prompt and wants to sync the branch that is checked out.
    Asked,
    /// The timer in `serve`. `first_branch` is the branch that was checked out when the timer started.
    Timer { first_branch: Option<String> },
}

#[derive(Default)]
pub struct Synced {
    pub pulled: usize,
    pub pushed: usize,
    /// The files outside `okf/` that the pulled commits changed, as paths from the repository's root.
    pub other_files: BTreeSet<String>,
    /// Configuration files with uncommitted changes, which other clones don't get.
    pub uncommitted: Vec<WsPath>,
    /// How the `post-merge` hook failed, if it did. As with `git pull`, the failure doesn't stop the sync.
    pub hook_failure: Option<String>,
}

impl Record {
    /// The full name of the branch that is checked out, if there is a repository.
    pub fn branch(&self) -> Option<String> {
        Git::discover(self.workspace.root()).ok().map(|git| git.branch)
    }

    /// Pulls and then pushes. The record's lock is held only for the local steps, so a slow network or hook doesn't
    /// delay writes.
    pub async fn sync(&self, mode: &SyncMode) -> Result<Synced> {
        let root = self.workspace.root();
        let (remote, mut uncommitted) = block_in_place(|| {
            let git = Git::open(root)?;
            anyhow::Ok((Remote::find(&git, mode)?, git.uncommitted(root, &CONFIGURATION)?))
        })?;
        uncommitted.retain(|path| !is_credential(&fold(path.as_str()), Kind::File));
        let mut synced = Synced { uncommitted, ..Synced::default() };
        let command = GitCommand { root, may_prompt: matches!(mode, SyncMode::Asked) };
        let mut attempts = 1;
        loop {
            let refspec = format!("+refs/heads/*:refs/remotes/{}/*", remote.name);
            // Fetch without a filter, since a merge in a partial clone needs the content of the new files.
            command
                .run(&["fetch", "--quiet", "--no-recurse-submodules", "--no-filter", "--", &remote.name, &refspec])
                .await?;
            if !block_in_place(|| Git::discover(root).map(|git| remote.was_fetched(&git)))? {
                ensure!(command.has_branch(&remote).await, remote.deleted_message());
            }
            if block_in_place(|| self.pull(&command, &remote, &mut synced))? {
                synced.hook_failure = command.run_post_merge_hook().await.err().map(|error| format!("{error:#}"));
            }
            let Some(Push { head, theirs, ahead }) = block_in_place(|| self.prepare_push(&remote))? else {
                return Ok(synced);
            };
            // Despite the flag, this push only adds to `theirs`. The lease stops it if the remote has lost commits
            // since the fetch.
            let lease =
                format!("--force-with-lease={}:{}", remote.branch, theirs.map(|id| id.to_string()).unwrap_or_default());
            let target = format!("{head}:{}", remote.branch);
            let Err(error) = command.run(&["push", "--quiet", &lease, "--", &remote.name, &target]).await else {
                remote.remember(&self.state, Some(head))?;
                return Ok(Synced { pushed: ahead, ..synced });
            };
            let has_lost_a_race =
                ["[rejected]", "cannot lock ref"].iter().any(|words| error.to_string().contains(words));
            ensure!(has_lost_a_race && attempts < ATTEMPTS, error);
            attempts += 1;
        }
    }

    /// Merges the fetched commits and checks them out. Returns whether there were any.
    fn pull(&self, command: &GitCommand<'_>, remote: &Remote, synced: &mut Synced) -> Result<bool> {
        let (_lock, git) = self.lock_for_sync(remote)?;
        let Some(theirs) = remote.tip(&git) else { return Ok(false) };
        let behind = git.commits_between(git.head.as_slice(), &[theirs])?.len();
        if behind == 0 {
            return Ok(false);
        }
        git.check_index()?;
        command.verify_signature_if_required(&git, theirs)?;
        // With no shared history there is no merge base, and `merge::commit` reports that below.
        if let Ok(base) = git.head.map(|ours| git.repository.merge_base(ours, theirs)).transpose() {
            let changed = git.changed_outside_okf(self.workspace.root(), base, theirs)?;
            private_files::refuse_to_pull(&changed)?;
            self.record_pulled_configuration(changed)?;
        }
        let target = match git.head {
            Some(ours) if !git.repository.graph_descendant_of(theirs, ours)? => {
                merge::commit(&git, ours, theirs, remote)?
            }
            _ => theirs,
        };
        synced.other_files.extend(self.check_out(command, &git, target, &format!("sync: {}", remote.short_name()))?);
        synced.pulled += behind;
        self.remember_proposals(&self.workspace.files()?).map(|()| true)
    }

    /// Checks that the outgoing commits are safe to publish. Returns `None` if there is nothing to push.
    fn prepare_push(&self, remote: &Remote) -> Result<Option<Push>> {
        let (_lock, git) = self.lock_for_sync(remote)?;
        let theirs = remote.tip(&git);
        let outgoing = git.commits_between(theirs.as_slice(), git.head.as_slice())?;
        let Some(head) = git.head.filter(|_| !outgoing.is_empty()) else { return Ok(None) };
        let is_on_top = theirs.map_or(Ok(true), |theirs| git.repository.graph_descendant_of(head, theirs))?;
        ensure!(is_on_top, "the branch was changed during the sync, so nothing was pushed; sync again");

        private_files::refuse_to_push(&git, self.workspace.root(), &outgoing)?;
        if let Some(note) = garbled_by_merges(&git, &outgoing)?.first() {
            anyhow::bail!(
                "nothing was pushed, as a merge left {note} with broken or repeated frontmatter; mend it and commit"
            );
        }
        let mut committed = git.lookup(git.head)?;
        for slug in self.workspace.files()?.remembered_proposals() {
            let settings = NotebookSettings::path(&slug).map_err(anyhow::Error::msg)?;
            ensure!(
                committed.has(&git.path_of(&settings)) || !committed.has(&git.path_of(&settings.parent())),
                "nothing was pushed, as other clones would open the proposal {slug} to every agent; commit {settings}"
            );
        }
        Ok(Some(Push { head, theirs, ahead: outgoing.len() }))
    }

    /// Takes the record's lock and commits any waiting changes. Fails if another branch has been checked out or the
    /// remote was rewritten.
    fn lock_for_sync(&self, remote: &Remote) -> Result<(std::fs::File, Git)> {
        let lock = self.lock()?;
        self.remember_proposals(&self.workspace.files()?)?;
        self.settle(None, &mut Outcome::default()).context("changes are waiting that can't be committed")?;
        let git = Git::open(self.workspace.root())?;
        ensure!(git.branch == remote.local, "another branch was checked out during the sync, so it stopped");
        remote.refuse_if_rewritten(&git, &self.state)?;
        Ok((lock, git))
    }
}

struct Push {
    head: Oid,
    /// The commit that the remote's branch must still point at.
    theirs: Option<Oid>,
    ahead: usize,
}
