//! The shared notebooks over HTTP: beside basic-memory, and as they grow.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Chat, Client, Served, Workspace};
use crate::{ROUNDS, compare, median, report};

/// basic-memory takes minutes to index a thousand.
const NOTES_BESIDE_PEER: usize = 200;
const PEER_ADDRESS: &str = "127.0.0.1:18790";

pub fn run() {
    growth();
    match std::env::var_os("OPENSTATION_BENCH_BASIC_MEMORY") {
        Some(program) => beside_basic_memory(program.as_ref()),
        None => println!("SKIPPED basic-memory: set OPENSTATION_BENCH_BASIC_MEMORY to its program"),
    }
}

/// About 2 KB. The first ten notes, and no others, mention a zebra.
pub fn body(number: usize) -> String {
    let words = (0..300).map(|index| format!("w{}", (number * 31 + index * index * 7) % 5000));
    format!("{} {}", if number < 10 { "zebra" } else { "horse" }, Vec::from_iter(words).join(" "))
}

/// A thousand to a folder, as `notebook_write` would leave them.
fn filled(count: usize) -> (Workspace, Served) {
    let workspace = Workspace::new();
    for number in 0..count {
        workspace.note(
            &format!("okf/issues/part{}/note-{number}.md", number / 1000),
            &format!("Note {number}"),
            &body(number),
        );
    }
    let served = workspace.commit_everything().serve("");
    (workspace, served)
}

fn timed(
    client: &std::cell::RefCell<Client>,
    count: usize,
    call: impl Fn(usize) -> (&'static str, Value),
    holds: &str,
) -> Vec<Duration> {
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let once = |_| {
        let (tool, arguments) = call(NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        let start = Instant::now();
        let result = client.borrow_mut().call(tool, arguments);
        let time = start.elapsed();
        assert!(result.to_string().contains(holds), "{result}");
        time
    };
    (0..count).map(once).collect()
}

fn read(number: usize) -> (&'static str, Value) {
    ("notebook_read", json!({"notebook": "issues", "id": format!("/part0/note-{}", number % 100 + 10)}))
}

fn search(_: usize) -> (&'static str, Value) {
    ("notebook_search", json!({"query": "zebra"}))
}

fn write(number: usize) -> (&'static str, Value) {
    (
        "notebook_write",
        json!({"notebook": "issues", "type": "Note", "title": format!("New {number}"), "description": "D", "body": body(number + 10)}),
    )
}

fn growth() {
    let stores = [1000, 10_000].map(filled);
    let clients = stores.each_ref().map(|(workspace, served)| workspace.connect(served, "opencode").into());
    for (work, call, holds, count) in [
        ("read", read as fn(_) -> _, "horse", 100),
        ("search", search, r#""count":10"#, 100),
        ("write", write, "etag", 10),
    ] {
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| clients.each_ref().map(|client| timed(client, count, call, holds))).collect();
        let [few, many] = [0, 1].map(|size| median(rounds.iter().flat_map(|round| round[size].clone()).collect()));
        let figures = format!("A {work} among 10,000 notes: {many:.2?} against {few:.2?} among 1,000");
        if work == "write" { println!("{figures}") } else { report(&figures, many.div_duration_f64(few), 2.0) }
    }
}

fn beside_basic_memory(program: &Path) {
    let (workspace, served) = filled(NOTES_BESIDE_PEER);
    let copy = workspace.home.join("peer");
    crate::support::copy_tree(&workspace.path("okf/issues/part0"), &copy);
    let mut command = Command::new(program);
    command.env_clear().env("HOME", &workspace.home).env("BASIC_MEMORY_HOME", &copy).current_dir(&workspace.home);
    let switches = "BASIC_MEMORY_AUTO_UPDATE=false BASIC_MEMORY_NO_PROMOS=1 BASIC_MEMORY_FORCE_LOCAL=true \
        BASIC_MEMORY_DEFAULT_SEARCH_TYPE=text BASIC_MEMORY_LOGFIRE_ENABLED=false HF_HUB_OFFLINE=1 \
        FASTMCP_CHECK_FOR_UPDATES=off LITELLM_LOCAL_MODEL_COST_MAP=True";
    command.envs(switches.split_whitespace().filter_map(|switch| switch.split_once('=')));
    let (host, port) = PEER_ADDRESS.split_once(':').unwrap();
    command.args(["mcp", "--transport", "streamable-http", "--host", host, "--port", port]);
    let mut peer = Chat::start(command);
    peer.until("running on");

    // It indexes in the background, and is timed only once it has finished and is idle.
    let is_indexed = |entry: walkdir::DirEntry| {
        std::fs::read_to_string(entry.path()).map_or(true, |text| text.contains("permalink"))
    };
    while !walkdir::WalkDir::new(&copy).into_iter().flatten().all(is_indexed) {
        std::thread::sleep(Duration::from_secs(1));
    }
    std::thread::sleep(Duration::from_secs(30));

    let mut theirs = Client::new(PEER_ADDRESS, "");
    theirs.initialize("1");
    let (ours, theirs) = (workspace.connect(&served, "opencode").into(), theirs.into());
    let their_read = |number| ("read_note", json!({"identifier": format!("note-{}", number % 100 + 10)}));
    compare(
        "A read, against basic-memory",
        0.05,
        || timed(&ours, 40, read, "horse"),
        || timed(&theirs, 10, their_read, "horse"),
    );
    let their_search = |_| ("search_notes", json!({"query": "zebra"}));
    compare(
        "A search, against basic-memory",
        0.05,
        || timed(&ours, 40, search, "note-9"),
        || timed(&theirs, 10, their_search, "note-9"),
    );
    let their_write = |number| {
        ("write_note", json!({"title": format!("New {number}"), "content": body(number + 10), "directory": "new"}))
    };
    compare(
        "A write and its commit, against basic-memory",
        0.1,
        || timed(&ours, 10, write, "etag"),
        || timed(&theirs, 10, their_write, "Created"),
    );
}
