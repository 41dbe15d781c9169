//! A whole turn, beside `claude -p`.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;
use wait4::Wait4;

use crate::measure::{ROUNDS, median, peer, report};
use crate::support::anthropic::one_call;
use crate::support::{Workspace, claude};

/// From process start to exit, against a model that answers at once.
pub fn run() {
    if peer("OPENSTATION_TEST_CLAUDE").is_none() {
        return;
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
