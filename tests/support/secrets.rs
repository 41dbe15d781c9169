//! Looks for credentials wherever one could have ended up.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::Workspace;

/// Wasmtime follows each linear memory with gigabytes that can't be touched.
const GUARD_BYTES: u64 = 3 << 30;

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

/// The linear memories of every guest in a process that this test started. It needs Linux's `/proc`.
pub fn guest_memory(process: u32) -> Vec<u8> {
    let (memory, maps) =
        (File::open(format!("/proc/{process}/mem")).unwrap(), fs::read_to_string(format!("/proc/{process}/maps")));
    let (mut all, mut writable) = (Vec::new(), 0..0);
    for line in maps.unwrap().lines() {
        let words: Vec<_> = line.splitn(4, ['-', ' ']).collect();
        let [start, end] = [words[0], words[1]].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        if words[2].starts_with("rw") {
            writable = if writable.end == start { writable.start..end } else { start..end };
        } else if end - start > GUARD_BYTES && writable.end == start {
            let mut bytes = vec![0; (writable.end - writable.start) as usize];
            all.extend(memory.read_exact_at(&mut bytes, writable.start).map_or(Vec::new(), |()| bytes));
        }
    }
    all
}

/// Every file under the home, `var/` included, and every object in git.
pub fn stored(workspace: &Workspace) -> Vec<u8> {
    let files =
        walkdir::WalkDir::new(&workspace.home).into_iter().flatten().filter_map(|entry| fs::read(entry.path()).ok());
    files.chain([workspace.git(&["cat-file", "--batch-all-objects", "--batch"]).into_bytes()]).flatten().collect()
}
