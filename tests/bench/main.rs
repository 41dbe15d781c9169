//! `cargo bench`: sandboxed work beside its native twin, in one run. See `docs/performance.md`.

#[path = "../support/mod.rs"]
mod support;

mod notebooks;
mod plugins;
mod review;
mod scale;
mod serving;

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::anthropic::one_call;
use support::{Workspace, claude};
use wait4::Wait4;

/// The two sides take turns, so that a slow spell on the machine hits both.
const ROUNDS: usize = 5;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let has_peer = claude::program().is_some() || std::env::var_os("OPENSTATION_BENCH_BASIC_MEMORY").is_some();
    // Only the parts that start a peer leave the network: Dovecot can't change user in that namespace.
    let ran_offline = |name| has_peer && ["turn", "notebooks"].contains(&name) && claude::reran_offline(&[name]);
    for (name, part) in [
        ("tools", tools as fn()),
        ("turn", whole_turn),
        ("teams", scale::run),
        ("notebooks", notebooks::run),
        ("serve", serving::run),
        ("plugins", plugins::run),
        ("review", review::run),
    ] {
        if (wanted.is_empty() || wanted.iter().any(|it| it == name)) && !ran_offline(name) {
            part();
        }
    }
}

fn tools() {
    let workspace = Workspace::new();
    workspace.install("puppet", "executor", "{}", "{}").configure("limits.steps", "1000");
    for number in 0..20 {
        workspace.note(
            &format!("okf/issues/{number}.md"),
            "A note",
            &"A line of an ordinary note, of no great length.\n".repeat(42),
        );
    }

    let read = json!({"file_path": "okf/issues/0.md"});
    compare(
        "Read of 2 KB, against spawning cat",
        0.2,
        || sandboxed(&workspace, "Read", &read, 400),
        || native(&workspace, &program(&["sh", "-c", "command -v cat"]), "okf/issues/0.md", 100),
    );
    // The interpreter itself, not a version manager's launcher; or the system's, if that is faster.
    let pythons = [program(&["python3", "-c", "import sys; print(sys.executable)"]), "/usr/bin/python3".into()];
    let installed = pythons.into_iter().filter(|python| std::path::Path::new(python).exists());
    let python =
        installed.min_by_key(|python| native(&workspace, python, "tools/stats.py", 5).into_iter().min()).unwrap();
    compare(
        &format!("stats.py on 20 notes, against {python}"),
        0.5,
        || sandboxed(&workspace, "Bash", &json!({"command": "python3 tools/stats.py"}), 40),
        || native(&workspace, &python, "tools/stats.py", 20),
    );
}

/// From process start to exit, against a model that answers at once.
fn whole_turn() {
    if claude::program().is_none() {
        return println!("SKIPPED the turn against `claude -p`: set OPENSTATION_TEST_CLAUDE to Claude Code's binary");
    }
    let mut workspace = Workspace::new();
    let read = json!({"file_path": workspace.path("okf/index.md")});
    let _server = claude::serve(&mut workspace, one_call("Read", read));
    workspace.configure("agents.notes.executor", "anthropic").write("../input", "/new\nread it\n");

    let measure = |mut command: Command| {
        command.stdin(File::open(workspace.path("../input")).unwrap()).stdout(Stdio::piped()).stderr(Stdio::null());
        let start = Instant::now();
        let mut child = command.spawn().unwrap();
        let output = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
        let ended = child.wait4().unwrap();
        assert!(ended.status.success() && output.contains("okf_version"), "{output}");
        (start.elapsed(), ended.rusage.maxrss)
    };
    let round = |_| (measure(workspace.command(&["dev"])), measure(claude::plain(&workspace, "read it")));
    // The first round fills both sides' caches.
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..=4 * ROUNDS).map(round).collect::<Vec<_>>().into_iter().skip(1).unzip();
    let [(time, memory), (their_time, their_memory)] = [ours, theirs].map(|samples| {
        let (times, sizes) = samples.into_iter().unzip();
        (median(times), median(sizes) as f64 / f64::from(1 << 20))
    });
    let work = "A one-tool turn, against claude -p";
    report(&format!("{work}: {time:.2?} against {their_time:.2?}"), time.div_duration_f64(their_time), 0.1);
    report(&format!("{work}: {memory:.1} MiB against {their_memory:.1} MiB"), memory / their_memory, 0.333);
}

fn median<T: Ord + Copy>(mut samples: Vec<T>) -> T {
    samples.sort();
    samples[samples.len() / 2]
}

fn report(figures: &str, ratio: f64, target: f64) {
    println!("{figures}, ratio {ratio:.3} (target {target}: {})", if ratio < target { "met" } else { "MISSED" });
}

fn compare(work: &str, target: f64, ours: impl Fn() -> Vec<Duration>, theirs: impl Fn() -> Vec<Duration>) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (ours(), theirs())).unzip();
    let [ours, theirs] = [ours, theirs].map(|rounds| median(rounds.concat()));
    report(&format!("{work}: {ours:.2?} against {theirs:.2?}"), ours.div_duration_f64(theirs), target);
}

/// Timed by an executor, so each sample has the gate, a fresh instance, the log and the line in the chat.
fn sandboxed(workspace: &Workspace, tool: &str, arguments: &Value, count: u32) -> Vec<Duration> {
    let output = workspace.puppet(&[json!([["time", tool, arguments, count]])]).succeeds().prints("ok:");
    let samples: Vec<u64> = serde_json::from_str(output.stdout.trim_start_matches("ok:")).unwrap();
    samples.into_iter().map(Duration::from_nanos).collect()
}

fn native(workspace: &Workspace, program: &str, argument: &str, count: u32) -> Vec<Duration> {
    let once = |_| {
        let start = Instant::now();
        assert!(Command::new(program).arg(workspace.path(argument)).env_clear().output().unwrap().status.success());
        start.elapsed()
    };
    (0..count).map(once).collect()
}

fn program(finder: &[&str]) -> String {
    String::from_utf8(Command::new(finder[0]).args(&finder[1..]).output().unwrap().stdout).unwrap().trim().into()
}
