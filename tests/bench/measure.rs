//! Timing two sides, and saying how they compare.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::Chat;

/// The two sides take turns, so that a slow spell on the machine hits both.
pub const ROUNDS: usize = 5;
pub const NO_TARGET: f64 = f64::INFINITY;

pub fn times(count: usize, mut work: impl FnMut()) -> Vec<Duration> {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..count).map(once).collect()
}

pub fn median<T: Ord + Copy>(mut samples: Vec<T>) -> T {
    samples.sort();
    samples[samples.len() / 2]
}

pub fn medians(mut ours: impl FnMut() -> Vec<Duration>, mut theirs: impl FnMut() -> Vec<Duration>) -> [Duration; 2] {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (ours(), theirs())).unzip();
    [ours, theirs].map(|rounds| median(rounds.concat()))
}

pub fn compare(work: &str, target: f64, ours: impl FnMut() -> Vec<Duration>, theirs: impl FnMut() -> Vec<Duration>) {
    let [ours, theirs] = medians(ours, theirs);
    report(&format!("{work}: {ours:.2?} against {theirs:.2?}"), ours.div_duration_f64(theirs), target);
}

pub fn report(figures: &str, ratio: f64, target: f64) {
    let verdict = format!(" (target {target}: {})", if ratio < target { "met" } else { "MISSED" });
    println!("{figures}, ratio {ratio:.4}{}", if target == NO_TARGET { "" } else { &verdict });
}

/// The peer that `variable` names, or `None` after saying that it is skipped.
pub fn peer(variable: &str) -> Option<PathBuf> {
    let found = std::env::var_os(variable).map(PathBuf::from);
    if found.is_none() {
        println!("SKIPPED a comparison: {variable} isn't set; `.ci/bench` sets it");
    }
    found
}

/// A program from this process's PATH, with nothing else of its environment.
pub fn bare(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn resident_mb(process: &Chat) -> f64 {
    megabytes(process, 1)
}

pub fn megabytes(process: &Chat, statm_field: usize) -> f64 {
    proc_field(process, "statm", statm_field) * rustix::param::page_size() as f64 / 1e6
}

/// From Linux's `/proc`.
pub fn proc_field(process: &Chat, file: &str, index: usize) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", process.id())).unwrap();
    text.split(' ').nth(index).unwrap().parse().unwrap()
}
