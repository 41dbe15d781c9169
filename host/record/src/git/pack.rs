//! Keeps `.git` small. Each commit stores its folder's whole listing, and libgit2 never packs.

use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::Git;

/// Objects spread evenly over 256 folders, so this many in one is about 3,000 in all, or 500 commits.
const MAX_IN_ONE_FOLDER: usize = 12;

impl Git {
    /// `gc.auto = 0` turns it off, as it does git's own upkeep.
    pub fn needs_packing(&self) -> bool {
        let sample = self.repository.commondir().join("objects/17").read_dir();
        sample.is_ok_and(|mut objects| objects.nth(MAX_IN_ONE_FOLDER).is_some())
            && self.repository.config().and_then(|config| config.get_i64("gc.auto")).ok() != Some(0)
    }

    /// Unlike `git gc`, this takes none of git's locks and runs no hook, so it is safe to kill and to outlive us.
    pub fn start_packing(&self, only_one: File) -> Result<()> {
        only_one.try_lock()?;
        let mut repack = Command::new("git");
        repack.arg("--git-dir").arg(self.repository.path()).args(["repack", "-dqln", "--geometric=2", "--threads=1"]);
        // As its input, the lock lasts for as long as git does.
        let mut git = repack.stdin(only_one).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        std::thread::Builder::new().spawn(move || git.wait())?;
        Ok(())
    }
}
