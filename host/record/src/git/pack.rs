//! Keeps `.git` small by packing its objects. Each commit stores the whole listing of every folder that it changes, and
//! libgit2 never packs.

use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::Git;

/// Loose objects are spread evenly over 256 folders, so this many in one folder means about 3,000 in all, or 500
/// commits.
const MAX_IN_ONE_FOLDER: usize = 12;

impl Git {
    /// Whether there are enough loose objects to pack. `gc.auto = 0` turns packing off, as it does for git itself.
    pub fn needs_packing(&self) -> bool {
        let sample = self.repository.commondir().join("objects/17").read_dir();
        sample.is_ok_and(|mut objects| objects.nth(MAX_IN_ONE_FOLDER).is_some())
            && self.repository.config().and_then(|config| config.get_i64("gc.auto")).ok() != Some(0)
    }

    /// Starts `git repack` in the background. Unlike `git gc`, it takes none of git's locks and runs no hook, so it can
    /// safely be killed or outlive this process.
    pub fn start_packing(&self, pack_lock: File) -> Result<()> {
        pack_lock.try_lock()?;
        let mut repack = Command::new("git");
        repack.arg("--git-dir").arg(self.repository.path()).args(["repack", "-dqln", "--geometric=2", "--threads=1"]);
        // Passing the lock file as stdin keeps it locked for as long as git runs.
        let mut git = repack.stdin(pack_lock).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        std::thread::Builder::new().spawn(move || git.wait())?;
        Ok(())
    }
}
