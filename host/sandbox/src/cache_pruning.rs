//! Deletes cache entries that haven't been used lately. Each upgrade, and each build of a plugin, leaves some behind.
//!
//! Deleting is safe: a process that has mapped a file keeps its copy, and an entry that is needed again is rebuilt.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

const DAY: Duration = Duration::from_secs(24 * 3600);
const MAX_UNUSED: Duration = DAY.saturating_mul(30);
const MAX_BYTES: u64 = 1 << 30;
/// The file whose modification time says when the cache was last pruned.
const STAMP: &str = "pruned";

/// Prunes at most once a day, so that most starts don't pay for it.
pub fn prune_if_due(folder: &Path) {
    let age = folder.join(STAMP).metadata().ok().and_then(|stamp| stamp.modified().ok()?.elapsed().ok());
    if age.is_none_or(|age| age > DAY) {
        prune(folder);
    }
}

pub fn prune(folder: &Path) {
    prune_to(folder, MAX_BYTES);
    let _ = fs::File::create(folder.join(STAMP)).and_then(|stamp| stamp.set_modified(SystemTime::now()));
}

fn prune_to(folder: &Path, max_bytes: u64) {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((Reverse(file.accessed().ok()?.max(file.modified().ok()?)), file.len(), entry.path()))
    };
    let mut files: Vec<_> = folder.read_dir().into_iter().flatten().flatten().filter_map(describe).collect();
    files.sort();
    let mut bytes = 0;
    for (Reverse(used), size, path) in files {
        let is_old = used.elapsed().is_ok_and(|unused| unused > MAX_UNUSED);
        let is_code = path.extension().is_some_and(|extension| extension == "cwasm");
        // A seal is needed for as long as its code is, however long ago it was written.
        let seal_stem = path.to_str().and_then(|path| path.strip_suffix(".seal.json"));
        let is_needed = seal_stem.is_some_and(|stem| Path::new(&format!("{stem}.cwasm")).exists());
        bytes += if is_code { size } else { 0 };
        if (is_old && !is_needed) || (is_code && bytes > max_bytes) {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_old_goes_and_then_the_least_used_code_until_the_rest_fits() {
        let folder = tempfile::tempdir().unwrap();
        let days_unused = [
            ("a.cwasm", 0),
            ("a.seal.json", 99),
            ("b.cwasm", 1),
            ("c.cwasm", 29),
            ("d.listed.json", 29),
            ("e.listed.json", 31),
        ];
        for (name, days) in days_unused {
            let (path, time) = (folder.path().join(name), SystemTime::now() - DAY * days);
            fs::write(&path, [0; 10]).unwrap();
            fs::File::open(path)
                .unwrap()
                .set_times(fs::FileTimes::new().set_accessed(time).set_modified(time))
                .unwrap();
        }
        prune_to(folder.path(), 20);
        let kept = days_unused.map(|(name, _)| folder.path().join(name).exists());
        assert_eq!(kept, [true, true, true, false, true, false]);
    }
}
