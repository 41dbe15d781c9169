//! Creates a folder that only the current user can write to.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Makes the folder if need be, and fails if another user could change what it holds.
pub fn ensure(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let found = made.and_then(|()| Ok((folder.symlink_metadata()?, folder.metadata()?)));
    let (link, target) = found.with_context(|| format!("can't create {}", folder.display()))?;
    let user = rustix::process::geteuid().as_raw();
    let is_ours = link.uid() == user && target.uid() == user && target.mode() & 0o022 == 0;
    ensure!(is_ours, "other users can write to {}", folder.display());
    Ok(())
}
