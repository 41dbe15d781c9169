//! What one heavy caller costs the others.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::corpus::{NOTE_BYTES, body, filled};
use crate::measure::{NO_TARGET, compare, median, report, times};
use crate::notebook_calls::{Call, read, timed, write};
use crate::support::{Client, StdioClient, Workspace};

const ADOPTED_NOTES: usize = 5700;

pub fn run() {
    pasted_log();
    adoption();
    held_state();
    large_rewrites();
}

fn pasted_log() {
    let workspace = filled(1000, NOTE_BYTES);
    for (word, lines) in [("timeout", 1000), ("refused", 10_000)] {
        workspace.note(
            &format!("okf/issues/{lines}.md"),
            "A log",
            &format!("12:00:01 worker 7: connection {word}\n").repeat(lines),
        );
    }
    let served = workspace.serve("");
    let [mut first, mut second] = [(); 2].map(|()| workspace.connect(&served, "opencode"));
    let search =
        |query: &'static str| move |_| -> Call { ("notebook_search", json!({"query": query}), r#""count":1,"#) };
    let work = "A search of a note with 10,000 matches, against 1,000";
    compare(work, 15.0, || timed(&mut first, 20, search("refused")), || timed(&mut second, 20, search("timeout")));

    let alone = median(timed(&mut second, 200, read));
    let beside =
        median(while_running(|| _ = timed(&mut first, 200, search("refused")), || timed(&mut second, 1, read)));
    report(
        &format!("A read during such searches: {beside:.2?} against {alone:.2?}"),
        beside.div_duration_f64(alone),
        NO_TARGET,
    );
}

fn adoption() {
    let workspace = Workspace::new();
    for number in 0..ADOPTED_NOTES {
        // Half lie in one large folder, and half in many small ones.
        let folder = if number % 2 == 0 { 0 } else { number / 20 };
        workspace.note(&format!("../../vault/{folder}/{number}.md"), "A note", &body(number, NOTE_BYTES));
    }
    let served = workspace.commit_everything().serve("");
    let mut client = workspace.connect(&served, "opencode");
    timed(&mut client, 1, write);
    let start = Instant::now();
    let waits = while_running(|| _ = workspace.sh("notebook adopt vault").succeeds(), || timed(&mut client, 1, write));
    let (whole, slowest) = (start.elapsed(), waits.iter().max().unwrap());
    let figures = format!(
        "The slowest of {} writes while {ADOPTED_NOTES} notes are adopted in {whole:.1?}: {slowest:.2?} of 2 s",
        waits.len()
    );
    report(&figures, slowest.as_secs_f64() / 2.0, 1.0);
}

fn held_state() {
    let workspace = filled(200, NOTE_BYTES);
    let served = workspace.serve("");
    let mut clients = Vec::from_iter((0..20).map(|_| workspace.connect(&served, "opencode")));
    timed(&mut clients[0], 1, read);
    let holder = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let waits = std::thread::scope(|scope| {
        clients.iter_mut().for_each(|client| _ = scope.spawn(|| timed(client, 1, read)));
        let hold = move || (std::thread::sleep(Duration::from_secs(12)), drop(holder)).0;
        while_running(hold, || {
            std::thread::sleep(Duration::from_millis(50));
            times(1, || assert_eq!(Client::new(&served.address, "").http("GET /healthz", "").status, 200))
        })
    });
    println!(
        "The slowest /healthz while state.db is held for 12 s, with 20 calls waiting: {:.2?}",
        waits.iter().max().unwrap()
    );
}

fn large_rewrites() {
    let workspace = Workspace::wide_open();
    let script = "import sys\nfor name in 'abc': open(f'okf/{name}.txt', 'w').write(sys.argv[1].ljust(4 << 20))";
    let mut client = StdioClient::connect(workspace.write("tools/rewrite.py", script).commit_everything());
    for number in 0..20 {
        let answer = client.call("Bash", json!({"command": format!("python3 tools/rewrite.py {number}")}));
        assert!(!answer.starts_with("error"), "{answer}");
    }
    let files = walkdir::WalkDir::new(workspace.path("var")).into_iter().flatten();
    let bytes: u64 = files.map(|file| file.metadata().unwrap().len()).sum();
    println!("var/ after twenty rewrites of 12 MiB: {} MB", bytes / 1_000_000);
}

/// Takes samples for as long as `work` runs.
fn while_running(work: impl FnOnce() + Send, mut sample: impl FnMut() -> Vec<Duration>) -> Vec<Duration> {
    std::thread::scope(|scope| {
        let worker = scope.spawn(work);
        std::iter::from_fn(|| (!worker.is_finished()).then(&mut sample)).flatten().collect()
    })
}
