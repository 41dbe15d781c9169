//! A write with its commit, beside git's own; and what many writes leave on disk.

use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use crate::corpus::{NOTE_BYTES, body, filled};
use crate::measure::{compare, median, report, times};
use crate::notebook_calls::{timed, write};
use crate::support::Workspace;

const MANY_WRITES: usize = 10_000;

pub fn run() {
    for count in [1000, 10_000] {
        let [ours, theirs] = [(); 2].map(|()| filled(count, NOTE_BYTES));
        for workspace in [&ours, &theirs] {
            // Or git's own upkeep would start in the background, and slow both sides.
            workspace.git(&["config", "gc.auto", "0"]);
            workspace.commit_everything().git(&["gc", "--quiet"]);
            workspace.git(&["config", "--unset", "gc.auto"]);
        }
        let served = ours.serve("");
        let (mut client, mut number) = (ours.connect(&served, "opencode"), 0);
        let by_git = || {
            let once = |_| {
                number += 1;
                let path = format!("okf/issues/new-{number}.md");
                theirs.note(&path, "New", &body(number, NOTE_BYTES));
                times(1, || {
                    theirs.git(&["-c", "core.fsync=all", "add", &path]);
                    theirs.git(&["-c", "core.fsync=all", "commit", "-qm", "Add"]);
                })
            };
            (0..20).flat_map(once).collect()
        };
        let work = format!("A write and its commit among {count} notes, against git add and commit");
        compare(&work, 1.0, || timed(&mut client, 20, write), by_git);
    }
    many_writes();
}

fn many_writes() {
    let workspace = Workspace::new();
    let served = workspace.commit_everything().serve("");
    let (mut client, start) = (workspace.connect(&served, "opencode"), Instant::now());
    let mut samples = timed(&mut client, MANY_WRITES, write);
    let whole = start.elapsed();
    samples.sort();
    let (slow, slowest) = (samples[MANY_WRITES * 99 / 100], samples[MANY_WRITES - 1]);
    println!(
        "{MANY_WRITES} writes: {whole:.0?}; median {:.1?}, 99% in {slow:.1?}, all in {slowest:.1?}",
        median(samples)
    );

    let megabytes = |folder| {
        let files = walkdir::WalkDir::new(workspace.path(folder)).into_iter().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.blocks() * 512)).sum::<u64>() as f64 / 1e6
    };
    let [git, var, okf] = [".git", "var", "okf"].map(megabytes);
    report(&format!("They leave okf/ {okf:.0} MB, var/ {var:.0} MB, .git {git:.0} MB of 200"), git / 200.0, 1.0);
}
