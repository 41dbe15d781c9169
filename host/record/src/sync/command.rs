//! Runs the user's own `git`.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base::secrets;
use git2::Oid;
use rustix::fs::Access;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::remote::Remote;
use crate::git::Git;

const TIME_LIMIT: Duration = Duration::from_secs(300);

pub struct GitCommand<'a> {
    pub root: &'a Path,
    pub may_prompt: bool,
}

/// Terminates git's child processes when dropped. They would otherwise wait forever on a remote that never answers.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

impl GitCommand<'_> {
    pub async fn run(&self, arguments: &[&str]) -> Result<()> {
        self.run_git(&[], arguments).await
    }

    /// Runs git and blocks until it ends, for use under the record's lock. Hooks are disabled, since a hook that wrote
    /// a note would wait for that lock.
    pub fn run_without_hooks(&self, arguments: &[&str]) -> Result<()> {
        Handle::current().block_on(self.run_git(&["-c", "core.hooksPath=/dev/null"], arguments))
    }

    /// Runs the `post-merge` hook, if there is one. Its output isn't captured, so it can leave work running in the
    /// background.
    pub async fn run_post_merge_hook(&self) -> Result<()> {
        let (hook, workdir) = block_in_place(|| {
            let git = Git::discover(self.root)?;
            let folder = git.repository.config()?.get_path("core.hooksPath");
            let folder = folder.map_or(git.repository.commondir().join("hooks"), |folder| git.workdir.join(folder));
            anyhow::Ok((folder.join("post-merge"), git.workdir))
        })?;
        if rustix::fs::access(&hook, Access::EXEC_OK).is_ok() {
            let mut command = Command::new(hook);
            command.arg("0").current_dir(workdir).stdout(Stdio::null()).stderr(Stdio::null());
            let status = self.output_of(command).await?.status;
            ensure!(status.success(), "{status}");
        }
        Ok(())
    }

    pub async fn has_branch(&self, remote: &Remote) -> bool {
        self.run(&["ls-remote", "--exit-code", "--", &remote.name, &remote.branch]).await.is_ok()
    }

    /// Refuses a commit without a valid signature if `merge.verifySignatures` is set, as `git merge` does.
    pub fn verify_signature_if_required(&self, git: &Git, commit: Oid) -> Result<()> {
        if git.repository.config()?.get_bool("merge.verifySignatures").unwrap_or(false) {
            self.run_without_hooks(&["verify-commit", &commit.to_string()]).context(
                "nothing was changed, as merge.verifySignatures is set and the remote's last commit isn't validly signed",
            )?;
        }
        Ok(())
    }

    async fn run_git(&self, options: &[&str], arguments: &[&str]) -> Result<()> {
        let mut command = Command::new("git");
        command.args(options).args(arguments).current_dir(self.root).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = self.output_of(command).await.map_err(|error| match error.is::<std::io::Error>() {
            true => error.context("can't run git; install it, or put it on PATH"),
            false => error.context(format!("`git {}` was stopped", arguments[0])),
        })?;
        let printed = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).trim().to_owned();
        ensure!(output.status.success(), "`git {}` failed: {}", arguments[0], secrets::redact(&printed));
        Ok(())
    }

    async fn output_of(&self, mut command: Command) -> Result<Output> {
        command.stdin(Stdio::null()).kill_on_drop(true);
        if !self.may_prompt {
            command.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
            // A git that may prompt must stay in the terminal's process group, where Ctrl-C ends its children too.
            // Otherwise it gets its own group, so that we can end them.
            command.process_group(0);
        }
        let child = command.spawn()?;
        let mut group = ProcessGroup(child.id().filter(|_| !self.may_prompt).and_then(|id| Pid::from_raw(id as i32)));
        let output = tokio::time::timeout(TIME_LIMIT, child.wait_with_output()).await;
        let output = output.map_err(|_| anyhow!("it took over {} s", TIME_LIMIT.as_secs()))??;
        group.0 = None;
        Ok(output)
    }
}
