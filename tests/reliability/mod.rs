//! Kills, full and read-only disks, damaged files, unusual repositories, and the loss of `var/`.

mod damage;
mod disks;
mod kills;
mod reminders;
mod repositories;
mod state;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::support::{Run, Workspace, run};

/// Every file below `folder`, with its bytes.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().strip_prefix(folder).unwrap().into(), fs::read(file.path()).unwrap())).collect()
}

/// All is committed under its own author, in a sound repository, and no scratch file is left.
#[track_caller]
fn assert_settled(workspace: &Workspace) {
    assert_eq!(workspace.git(&["status", "--porcelain", "--ignored", "okf"]), "");
    assert_eq!(workspace.git(&["status", "--porcelain"]), "");
    assert_eq!(workspace.git(&["log", "--oneline", "--grep=by hand"]), "");
    workspace.git(&["fsck", "--strict"]);
}

/// Makes a compile cache in `base`. With the tool lists in it, only what runs is compiled.
fn own_cache(workspace: &Workspace, base: &Path) -> PathBuf {
    workspace.sh("tool list").succeeds();
    let (shared, own) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("openstation"), base.join("openstation"));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&own).unwrap();
    for name in fs::read_dir(&shared).unwrap().map(|entry| entry.unwrap().file_name()) {
        if name.to_str().unwrap().ends_with(".listed.json") {
            fs::copy(shared.join(&name), own.join(&name)).unwrap();
        }
    }
    own
}

/// Reads a file, with the compile cache that `own_cache` made.
#[track_caller]
fn read_with_cache(workspace: &Workspace, cache: &Path) -> Run {
    let mut read = workspace.command(&["tool", "call", "Read", r#"{"file_path": "okf/index.md"}"#]);
    run(read.env("XDG_CACHE_HOME", cache.parent().unwrap()), "").succeeds().prints("# Notebooks")
}
