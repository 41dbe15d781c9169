//! Runs the user's own `git`.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use git2::Oid;
use rustix::process::{Pid, Signal, kill_process_group};

use super::remote::Remote;
use crate::record::git::Git;
use crate::record::secrets;

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// For the steps that may be slow, which run without the record's lock.
pub struct GitCommand<'a> {
    pub root: &'a Path,
    pub may_prompt: bool,
}

/// Ends git's helpers along with it. They would wait for good on a remote that never answers.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.0.map(|group| kill_process_group(group, Signal::TERM));
    }
}

impl GitCommand<'_> {
    pub async fn run(&self, arguments: &[&str]) -> Result<()> {
        self.run_with(arguments, Stdio::piped).await
    }

    /// As with `git pull`, the hook's status changes nothing. Its output isn't read, so it may leave work running.
    pub async fn run_post_merge_hook(&self) {
        let _ = self.run_with(&["hook", "run", "--ignore-missing", "post-merge", "--", "0"], Stdio::null).await;
    }

    pub async fn has_branch(&self, remote: &Remote) -> bool {
        self.run(&["ls-remote", "--exit-code", "--", &remote.name, &remote.branch]).await.is_ok()
    }

    /// For a step under the record's lock. No hook runs, since one that wrote a note would wait for that lock.
    pub fn run_locally(git: &Git, arguments: &[&str]) -> Result<()> {
        let mut command = std::process::Command::new("git");
        command.args(["-c", "core.hooksPath=/dev/null"]).args(arguments).current_dir(&git.workdir);
        finished(arguments[0], command.stdin(Stdio::null()).output())
    }

    /// `git merge` would refuse an unsigned commit under this setting, so we do too.
    pub fn verify_signature_if_required(git: &Git, commit: Oid) -> Result<()> {
        if git.repository.config()?.get_bool("merge.verifySignatures").unwrap_or(false) {
            Self::run_locally(git, &["verify-commit", &commit.to_string()])
                .context("nothing was changed, as merge.verifySignatures is set and the remote's last commit isn't validly signed")?;
        }
        Ok(())
    }

    async fn run_with(&self, arguments: &[&str], output: fn() -> Stdio) -> Result<()> {
        let mut command = tokio::process::Command::new("git");
        command.args(arguments).current_dir(self.root).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(output()).stderr(output());
        if !self.may_prompt {
            command.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
            // Only the terminal's own group may prompt, and Ctrl-C ends all of that one.
            command.process_group(0);
        }
        let run = async {
            let child = command.spawn()?;
            let mut group =
                ProcessGroup(child.id().filter(|_| !self.may_prompt).and_then(|id| Pid::from_raw(id as i32)));
            child.wait_with_output().await.inspect(|_| group.0 = None)
        };
        let too_slow = |_| anyhow!("`git {}` took over {} s", arguments[0], TIME_LIMIT.as_secs());
        finished(arguments[0], tokio::time::timeout(TIME_LIMIT, run).await.map_err(too_slow)?)
    }
}

fn finished(what: &str, output: std::io::Result<Output>) -> Result<()> {
    let output = output.context("can't run git; install it, or put it on PATH")?;
    let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).trim().to_owned();
    ensure!(output.status.success(), "`git {what}` failed: {}", secrets::redact(&said));
    Ok(())
}
