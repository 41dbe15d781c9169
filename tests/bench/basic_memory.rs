//! The shared notebooks beside basic-memory, both over HTTP.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::corpus::{NOTE_BYTES, body, filled};
use crate::measure::{compare, peer, report};
use crate::notebook_calls::{read, search, timed, write};
use crate::support::{Chat, Client, Workspace, copy_tree};

const NOTES: usize = 1000;
pub const ADDRESS: &str = "127.0.0.1:18790";
const SWITCHES: &str = "BASIC_MEMORY_AUTO_UPDATE=false BASIC_MEMORY_NO_PROMOS=1 BASIC_MEMORY_FORCE_LOCAL=true \
    BASIC_MEMORY_DEFAULT_SEARCH_TYPE=text BASIC_MEMORY_LOGFIRE_ENABLED=false HF_HUB_OFFLINE=1 \
    FASTMCP_CHECK_FOR_UPDATES=off LITELLM_LOCAL_MODEL_COST_MAP=True";

pub fn run() {
    let Some(program) = peer("OPENSTATION_BENCH_BASIC_MEMORY") else { return };
    let workspace = filled(NOTES, NOTE_BYTES);
    workspace.commit_everything();
    let (_peer, their_time) = start_and_index(&program, &workspace);
    let start = Instant::now();
    workspace.sh("search zebra").succeeds().prints("note-9");
    let time = start.elapsed();
    let figures =
        format!("The first indexing of {NOTES} notes, against basic-memory: {time:.2?} against {their_time:.2?}");
    report(&figures, time.div_duration_f64(their_time), 0.01);

    let served = workspace.serve("");
    let (mut ours, mut theirs) = (workspace.connect(&served, "opencode"), Client::new(ADDRESS, ""));
    theirs.initialize("1");
    let their_read = |number| ("read_note", json!({"identifier": format!("note-{}", number % 100 + 10)}), "horse");
    compare("A read, against basic-memory", 0.05, || timed(&mut ours, 40, read), || timed(&mut theirs, 10, their_read));
    let their_search = |_| ("search_notes", json!({"query": "zebra"}), "note-9");
    compare(
        "A search, against basic-memory",
        0.05,
        || timed(&mut ours, 40, search),
        || timed(&mut theirs, 10, their_search),
    );
    let their_write = |number| {
        let (title, content) = (format!("New {number}"), body(number + 10, NOTE_BYTES));
        ("write_note", json!({"title": title, "content": content, "directory": "new"}), "Created")
    };
    compare(
        "A write and its commit, against basic-memory",
        0.1,
        || timed(&mut ours, 10, write),
        || timed(&mut theirs, 10, their_write),
    );
}

/// It rewrites each note that it indexes, so it gets a copy, and that is how its progress shows.
fn start_and_index(program: &Path, workspace: &Workspace) -> (Chat, Duration) {
    let copy = notes_folder(workspace);
    copy_tree(&workspace.path("okf/issues/part0"), &copy);
    let peer = serve(command(program, workspace));

    let start = Instant::now();
    let is_indexed = |entry: walkdir::DirEntry| {
        std::fs::read_to_string(entry.path()).map_or(true, |text| text.contains("permalink"))
    };
    while !walkdir::WalkDir::new(&copy).into_iter().flatten().all(is_indexed) {
        std::thread::sleep(Duration::from_secs(1));
    }
    let time = start.elapsed();
    let_it_settle();
    (peer, time)
}

pub fn notes_folder(workspace: &Workspace) -> PathBuf {
    workspace.home.join("peer")
}

pub fn command(program: &Path, workspace: &Workspace) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", &workspace.home).env("BASIC_MEMORY_HOME", notes_folder(workspace));
    command.envs(SWITCHES.split_whitespace().filter_map(|switch| switch.split_once('='))).current_dir(&workspace.home);
    command
}

pub fn serve(mut command: Command) -> Chat {
    let (host, port) = ADDRESS.split_once(':').unwrap();
    command.args(["mcp", "--transport", "streamable-http", "--host", host, "--port", port]);
    let mut peer = Chat::start(command);
    peer.until("running on");
    peer
}

/// What it goes on doing in the background mustn't slow either side.
pub fn let_it_settle() {
    std::thread::sleep(Duration::from_secs(30));
}
