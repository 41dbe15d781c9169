//! Detects changes to a file without reading it. It uses the change time (ctime), which users can't set.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, PartialEq, Clone, Copy)]
pub struct FileStamp {
    device: u64,
    inode: u64,
    length: u64,
    changed: Duration,
}

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        let stat = path.metadata().ok()?;
        let changed = Duration::new(stat.ctime().unsigned_abs(), stat.ctime_nsec() as u32);
        Some(Self { device: stat.dev(), inode: stat.ino(), length: stat.len(), changed })
    }

    /// Whether every write at or after `moment` is sure to alter the stamp. A write in the same clock tick as the last
    /// change might not.
    pub fn had_settled_by(&self, moment: SystemTime) -> bool {
        moment.duration_since(UNIX_EPOCH).is_ok_and(|moment| self.changed + self.tick() < moment)
    }

    /// A duration that is longer than one tick of the filesystem's clock.
    pub fn tick(&self) -> Duration {
        let counts_whole_seconds = self.changed.subsec_nanos() == 0;
        Duration::from_millis(if counts_whole_seconds { 2000 } else { 100 })
    }
}

/// A device and an inode. It stays the same while a file is written to, and differs once the file is replaced.
pub type FileId = (u64, u64);

pub fn file_id(path: &Path) -> std::io::Result<FileId> {
    path.metadata().map(|stat| (stat.dev(), stat.ino()))
}
