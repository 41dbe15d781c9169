//! Keeps the repository in step with its remote, through the user's own `git` and so their credentials.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use git2::{Oid, Repository};

use super::Record;
use super::git::Git;
use crate::workspace::MANIFEST;

const NETWORK_TIME: Duration = Duration::from_secs(300);
/// Someone may push between our fetch and our push.
const ATTEMPTS: u32 = 3;

#[derive(Default)]
pub struct Synced {
    pub pulled: usize,
    pub pushed: usize,
    /// What the pulled commits changed outside `okf/`, from the repository's root.
    pub other_files: Vec<String>,
    /// Whether a clone would be a workspace.
    pub has_manifest: bool,
}

struct Remote {
    name: String,
    /// There, and where a fetch puts it here.
    branch: String,
    tracking: String,
}

impl Record {
    /// Only the merge holds the record's lock, so a slow network delays no write.
    pub async fn sync(&self, may_prompt: bool) -> Result<Synced> {
        let root = self.workspace.root();
        let remote = find_remote(&Git::open(root)?.repository)?;
        let is_committed = |git: Git| {
            let manifest = root.join(MANIFEST);
            let path = manifest.strip_prefix(&git.workdir).map(Path::to_string_lossy);
            path.ok().is_none_or(|path| git.blob_at_head(&path).is_ok_and(|blob| blob.is_some()))
        };
        let mut synced = Synced { has_manifest: is_committed(Git::open(root)?), ..Synced::default() };
        for attempt in 1.. {
            let into = format!("+refs/heads/*:refs/remotes/{}/*", remote.name);
            network(root, may_prompt, &["fetch", "--quiet", "--no-recurse-submodules", "--", &remote.name, &into])
                .await?;
            let Some((head, ahead)) = tokio::task::block_in_place(|| self.merge(&remote, &mut synced))? else { break };
            match network(
                root,
                may_prompt,
                &["push", "--quiet", "--", &remote.name, &format!("{head}:{}", remote.branch)],
            )
            .await
            {
                Err(error)
                    if attempt < ATTEMPTS
                        && ["[rejected]", "cannot lock ref"].iter().any(|it| error.to_string().contains(it)) => {}
                pushed => return pushed.map(|()| Synced { pushed: ahead, ..synced }),
            }
        }
        Ok(synced)
    }

    /// Gives the commit to push and how far ahead it is, unless there is nothing to push.
    fn merge(&self, remote: &Remote, synced: &mut Synced) -> Result<Option<(Oid, usize)>> {
        self.recover()?;
        let _lock = self.begin()?;
        let root = self.workspace.root();
        let git = Git::open(root)?;
        let (repository, theirs) = (&git.repository, git.repository.refname_to_id(&remote.tracking).ok());
        let behind = count(repository, theirs, git.head)?;
        if let Some(theirs) = theirs.filter(|_| behind > 0) {
            git.head.map(|ours| refuse_conflicts(repository, ours, theirs, remote)).transpose()?;
            let mut merge = std::process::Command::new("git");
            if repository.signature().is_err() {
                merge.args(["-c", "user.name=OpenStation", "-c", "user.email=openstation@localhost"]);
            }
            merge.args([
                "merge",
                "--quiet",
                "--ff",
                "--commit",
                "--no-squash",
                "--no-edit",
                "--no-autostash",
                "--no-overwrite-ignore",
            ]);
            let merged = finished("merge", merge.arg(&remote.tracking).current_dir(root).stdin(Stdio::null()).output());
            if merged.is_err() && repository.state() == git2::RepositoryState::Merge {
                finished(
                    "merge --abort",
                    std::process::Command::new("git").args(["merge", "--abort"]).current_dir(root).output(),
                )?;
            }
            merged.context("nothing was changed")?;

            let [old, new] =
                [git.head, repository.head()?.target()].map(|id| repository.find_commit(id?).ok()?.tree().ok());
            let changes = repository.diff_tree_to_tree(old.as_ref(), new.as_ref(), None)?;
            let paths = changes.deltas().filter_map(|delta| Some(delta.new_file().path()?.display().to_string()));
            synced.other_files.extend(paths.filter(|path| !path.starts_with(&git.okf)));
            synced.pulled += behind;
        }
        let head = Git::open(root)?.head;
        Ok(head.zip(Some(count(repository, head, theirs)?).filter(|ahead| *ahead > 0)))
    }
}

/// The branch's upstream or, failing that, the branch of the same name on `origin` or the only remote.
fn find_remote(repository: &Repository) -> Result<Remote> {
    let head = repository.find_reference("HEAD")?;
    let local = String::from_utf8_lossy(head.symbolic_target_bytes().context("HEAD is detached; check out a branch")?);
    let (config, short) = (repository.config()?, local.trim_start_matches("refs/heads/"));
    let remotes = repository.remotes()?;
    let names: Vec<_> = remotes.iter_bytes().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    let upstream = config.get_string(&format!("branch.{short}.remote")).ok().filter(|name| names.contains(name));
    let branch =
        upstream.as_ref().and(config.get_string(&format!("branch.{short}.merge")).ok()).unwrap_or(local.to_string());
    let name = upstream.or(names.iter().find(|name| *name == "origin" || names.len() == 1).cloned());
    let name = name.context("there is no remote to sync with; add one with `git remote add origin URL`")?;
    Ok(Remote { tracking: format!("refs/remotes/{name}/{}", branch.trim_start_matches("refs/heads/")), name, branch })
}

/// The commits that `tip` has and `other` lacks.
fn count(repository: &Repository, tip: Option<Oid>, other: Option<Oid>) -> Result<usize> {
    let mut walk = repository.revwalk()?;
    tip.map(|id| walk.push(id)).transpose()?;
    other.map(|id| walk.hide(id)).transpose()?;
    Ok(walk.count())
}

/// Tried in memory first, so that no conflict marker is ever on disk for an agent to read.
fn refuse_conflicts(repository: &Repository, ours: Oid, theirs: Oid, remote: &Remote) -> Result<()> {
    let branch = remote.tracking.trim_start_matches("refs/remotes/");
    ensure!(
        repository.merge_base(ours, theirs).is_ok(),
        "{branch} shares no history with this branch; check the remote"
    );
    let merged = repository.merge_commits(&repository.find_commit(ours)?, &repository.find_commit(theirs)?, None)?;
    let paths = merged.conflicts()?.flatten().filter_map(|it| it.our.or(it.their).or(it.ancestor));
    let paths: Vec<_> = paths.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()).collect();
    if !paths.is_empty() {
        bail!(
            "conflict: {} changed both here and in {branch}. Nothing was changed; run `git merge {branch}`, resolve it and commit",
            paths.join(", ")
        );
    }
    Ok(())
}

async fn network(root: &Path, may_prompt: bool, arguments: &[&str]) -> Result<()> {
    let mut git = tokio::process::Command::new("git");
    git.args(arguments).current_dir(root).stdin(Stdio::null()).kill_on_drop(true);
    if !may_prompt {
        git.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
    }
    let output = tokio::time::timeout(NETWORK_TIME, git.output()).await;
    finished(
        arguments[0],
        output.map_err(|_| anyhow!("`git {}` took over {} s", arguments[0], NETWORK_TIME.as_secs()))?,
    )
}

fn finished(what: &str, output: std::io::Result<std::process::Output>) -> Result<()> {
    let output = output.context("can't run git; install it, or put it on PATH")?;
    let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).trim().to_owned();
    ensure!(output.status.success(), "`git {what}` failed: {}", super::secrets::redact(&said));
    Ok(())
}
