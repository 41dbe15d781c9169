//! Full, read-only and unreadable disks. A test that mounts one runs again in a namespace of its own.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{assert_settled, files_in, own_cache, read_with_cache};
use crate::support::{Workspace, copy_tree, repository, run};

const MARK: &str = "OPENSTATION_TEST_MAY_MOUNT";
const PAGE: u64 = 4096;

/// False if this is the run in the namespace.
fn reran_with_own_mounts() -> bool {
    if std::env::var_os(MARK).is_some() {
        return false;
    }
    let (mut unshare, test) = (Command::new("unshare"), std::thread::current());
    unshare.arg("-rm").arg(std::env::current_exe().unwrap()).env(MARK, "1");
    run(unshare.args([test.name().unwrap(), "--exact", "--ignored"]), "").succeeds().prints("1 passed");
    true
}

struct Mount(PathBuf);

impl Mount {
    fn small_disk(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs"]).arg(folder), "").succeeds();
        Self(folder.into())
    }

    /// Permissions wouldn't do, since they don't bind root.
    fn read_only(folder: &Path) -> Self {
        run(Command::new("mount").args(["--bind", "-o", "ro"]).args([folder, folder]), "").succeeds();
        Self(folder.into())
    }

    /// The space comes back when the file is dropped.
    fn fill_but_for(&self, pages: u64) -> File {
        let mut filler = tempfile::tempfile_in(&self.0).unwrap();
        let full = filler.write_all(&vec![1; 8 << 20]).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
        filler.set_len(filler.metadata().unwrap().len() - pages * PAGE).unwrap();
        filler
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn on_small_disk() -> (Workspace, Mount) {
    let workspace = Workspace::absent();
    let disk = Mount::small_disk(&workspace.root);
    copy_tree(&repository().join("examples/notes-agent"), &workspace.root);
    workspace.git(&["init", "-q"]);
    workspace.write("okf/a.txt", "first").commit_everything().sh("log").succeeds();
    (workspace, disk)
}

/// A few pages, even after git has compressed it.
fn text(seed: u64) -> String {
    (0..300).map(|line| hex::encode(Sha256::digest(format!("{seed} {line}"))) + "\n").collect()
}

#[test]
#[ignore = "needs unshare"]
fn wherever_the_disk_fills_a_write_is_kept_or_refused_and_says_which() {
    if reran_with_own_mounts() {
        return;
    }
    let (mut places, mut faults) = (BTreeSet::new(), Vec::new());
    for pages in 0.. {
        let (workspace, disk) = on_small_disk();
        let filler = disk.fill_but_for(pages);
        let put = workspace.put("okf/a.txt", &text(pages));
        assert!(["first", &text(pages)].contains(&&*workspace.read("okf/a.txt")), "torn with {pages} pages free");
        drop(filler);
        workspace.dev(&[]).succeeds().lacks("not committed");
        assert_settled(&workspace);

        // Whoever hears of a failure tries again, so a change that is kept mustn't be called one.
        let is_kept = workspace.read("okf/a.txt") != "first";
        let is_told = is_kept == (put.code == Some(0) || put.stderr.contains("will be completed"));
        if put.code == Some(0) && !put.stderr.contains("not committed") {
            assert!(is_kept);
            break;
        }
        let place = ["can't write okf/a.txt", "var/state.db", "saved but not committed"];
        let place = place.into_iter().find(|place| put.stderr.contains(place));
        let mut problems = put.stderr.lines().filter(|line| line.contains("error:") || line.contains("warning:"));
        let is_true = is_kept || !put.stderr.contains("saved");
        if !(is_told && is_true && place.is_some() && problems.all(|line| line.contains("free some space"))) {
            faults.push(format!("{pages} pages free, kept: {is_kept}, exit {:?}: {}", put.code, put.stderr));
        }
        places.extend(place);
    }
    assert!(faults.is_empty(), "{}", faults.concat());
    assert_eq!(places.len(), 3, "{places:?}");
}

#[test]
#[ignore = "needs unshare"]
fn a_server_outlives_a_full_disk() {
    if reran_with_own_mounts() {
        return;
    }
    let (workspace, disk) = on_small_disk();
    let served = workspace.note("okf/issues/a.md", "A", "zebra").serve("");
    let mut client = workspace.commit_everything().connect(&served, "claude-code");
    let mut append =
        |text: &str| client.attempt("notebook_update", json!({"notebook": "issues", "id": "/a", "append": text}));
    let outcomes = Vec::from_iter((0..50).map(|pages| {
        let _filler = disk.fill_but_for(pages);
        append(&format!("Entry {pages}."))
    }));
    assert_eq!(append("Last.").unwrap()["warnings"], json!([]));
    assert_settled(&workspace);

    let note = workspace.read("okf/issues/a.md");
    for (pages, outcome) in outcomes.iter().enumerate() {
        let is_kept = outcome.as_ref().err().is_none_or(|error| error.to_string().contains("will be completed"));
        assert_eq!(note.matches(&format!("Entry {pages}.")).count(), usize::from(is_kept), "{pages}: {outcome:?}");
    }
    assert!(outcomes[0].as_ref().unwrap_err().to_string().contains("free some space"), "{:?}", outcomes[0]);
    assert_eq!(client.call("notebook_search", json!({"query": "last"}))["count"], 1);
}

#[test]
#[ignore = "needs unshare"]
fn a_full_or_read_only_cache_costs_only_time() {
    if reran_with_own_mounts() {
        return;
    }
    let workspace = Workspace::new();
    let disk = Mount::small_disk(&workspace.home.join("cache"));
    let cache = own_cache(&workspace, &disk.0);
    let lists = files_in(&cache);
    let read_only = Mount::read_only(&cache);
    read_with_cache(&workspace, &cache).says("compiling");
    let doctor = run(workspace.command(&["doctor"]).env("XDG_CACHE_HOME", &disk.0), "");
    drop(read_only);

    let filler = disk.fill_but_for(10);
    read_with_cache(&workspace, &cache).says("compiling");
    let is_litter = |(name, bytes): &(PathBuf, Vec<u8>)| !lists.contains_key(name) && !bytes.is_empty();
    assert_eq!(files_in(&cache).into_iter().find(is_litter).map(|(name, _)| name), None);
    drop(filler);
    read_with_cache(&workspace, &cache).says("compiling");
    read_with_cache(&workspace, &cache).lacks("compiling");
    doctor.prints("every start is slow").prints(cache.to_str().unwrap());
}

#[test]
#[ignore = "needs unshare"]
fn a_read_only_notebook_refuses_a_whole_change_and_can_still_be_read() {
    if reran_with_own_mounts() {
        return;
    }
    let workspace = Workspace::wide_open();
    workspace.note("okf/issues/a.md", "A", "zebra").write("okf/a.txt", "first").commit_everything();
    let before = workspace.snapshot();
    let steps = json!({"steps": [["write", "okf/a.txt", "second"], ["write", "okf/issues/b.txt", "b"]]});
    let refusals = [("okf/issues", "okf/issues/b.txt"), ("okf", "okf/a.txt")].map(|(folder, file)| {
        let _mount = Mount::read_only(&workspace.path(folder));
        assert_eq!(workspace.search("zebra"), ["okf/issues/a.md"]);
        workspace.call("mcp__probe__run", steps.clone()).fails(&format!("can't write {file}"))
    });
    workspace.dev(&[]).succeeds();
    assert_eq!(workspace.snapshot(), before);
    workspace.call("mcp__probe__run", steps).succeeds();
    assert_settled(&workspace);
    refusals.into_iter().for_each(|refusal| _ = refusal.says("Read-only file system").says("make it writable"));
}

#[test]
#[ignore = "needs unshare"]
fn with_a_read_only_repository_a_note_waits_for_its_commit() {
    if reran_with_own_mounts() {
        return;
    }
    let workspace = Workspace::new();
    let mount = Mount::read_only(&workspace.commit_everything().path(".git"));
    let put = workspace.put("okf/a", "a").succeeds();
    drop(mount);
    workspace.dev(&[]).succeeds();
    assert_eq!(workspace.git(&["log", "-1", "--format=%an: %s"]), "notes: Add okf/a");
    assert_settled(&workspace);
    put.says("saved but not committed").says(".git").says("Read-only file system");
}

#[test]
#[ignore = "needs unshare"]
fn a_read_only_var_or_workspace_is_named_and_nothing_is_written() {
    if reran_with_own_mounts() {
        return;
    }
    let workspace = Workspace::new();
    workspace.commit_everything();
    let refusal = |folder| {
        let _mount = Mount::read_only(&workspace.path(folder));
        workspace.put("okf/a", "a").fails("var/state.db")
    };
    let never_opened = refusal("");
    workspace.put("okf/b", "b").succeeds();
    let refusals = [never_opened, refusal("var"), refusal("")];
    workspace.dev(&[]).succeeds();
    assert!(!workspace.has("okf/a"));
    assert_settled(&workspace);
    refusals.into_iter().for_each(|refusal| _ = refusal.says("Read-only file system").says("make it writable"));
}

#[test]
#[ignore = "needs unshare"]
fn a_change_that_was_cut_off_waits_while_its_file_cant_be_read() {
    let workspace = Workspace::new();
    workspace.write("okf/a", "first").commit_everything();
    workspace.write(".git/index.lock", "").put("okf/a", "second").succeeds().says("saved but not committed");
    // As if it had died before it touched the file.
    let state = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    state.execute("UPDATE changes SET stage = 'promised'", []).unwrap();
    fs::remove_file(workspace.write("okf/a", "first").path(".git/index.lock")).unwrap();
    let set_mode = |mode| fs::set_permissions(workspace.path("okf/a"), Permissions::from_mode(mode)).unwrap();

    set_mode(0o000);
    // In a namespace that maps no user, permissions bind root too.
    let (dev, mut unshare) = (workspace.command(&["dev"]), Command::new("unshare"));
    unshare.env_clear().envs(dev.get_envs().map(|(name, value)| (name, value.unwrap())));
    let blocked = run(unshare.arg("-U").arg(dev.get_program()).args(dev.get_args()), "");
    blocked.says("can't complete an earlier change to okf/a: Permission denied").says("give this user access");

    set_mode(0o644);
    workspace.dev(&[]).succeeds();
    assert_eq!(workspace.read("okf/a"), "second");
    assert_settled(&workspace);
}
