//! Keeps `.git` small by packing its objects. Each commit stores the whole listing of every folder that it changes, and
//! libgit2 never packs.

use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::Result;
use git2::{ObjectType, OdbLookupFlags, Oid, Repository};

use super::{Git, is_stored_as_it_is};

/// Loose objects are spread evenly over 256 folders, so this many in one folder means about 3,000 in all, or 500
/// commits.
const MAX_IN_ONE_FOLDER: usize = 12;

/// From this many new files on, one pack is quicker to write than an object for each.
const MANY: usize = 32;
/// Packing compares each file with others, which is slow for large ones.
const MAX_PACKED_BYTES: usize = 64 << 10;

impl Git {
    /// If there are many of these contents, stores them in one pack. That takes one sync, and each object would take
    /// two. Storing them afterwards only finds them.
    pub fn store_together<'a>(&self, contents: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let contents =
            Vec::from_iter(contents.filter(|content| content.len() <= MAX_PACKED_BYTES && is_stored_as_it_is(content)));
        if contents.len() < MANY {
            return Ok(());
        }
        // Whatever is written through this second handle stays in memory.
        let repository = Repository::open(self.repository.path())?;
        let objects = repository.odb()?;
        objects.add_new_mempack_backend(i32::MAX)?;
        let mut pack = repository.packbuilder()?;
        for content in contents {
            let id = Oid::hash_object(ObjectType::Blob, content)?;
            if !objects.exists_ext(id, OdbLookupFlags::NO_REFRESH) {
                pack.insert_object(objects.write(ObjectType::Blob, content)?, None)?;
            }
        }
        if pack.object_count() > 0 {
            pack.write(&self.repository.commondir().join("objects/pack"), 0)?;
        }
        Ok(())
    }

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
