//! This build beside an earlier one, with no sentence model, to show what a change has cost.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::corpus::{NOTE_BYTES, QUESTION, filled};
use crate::cranfield::Cranfield;
use crate::measure::{compare, peer, report, resident_mb, times};
use crate::support::{StdioClient, Workspace, ranked};

const NOTES: usize = 10_000;
/// Two runs of one build differ by about this much.
const AS_BEFORE: f64 = 1.1;

pub fn run() {
    let Some(earlier) = peer("OPENSTATION_BENCH_EARLIER") else { return };
    let programs = [Path::new(env!("CARGO_BIN_EXE_openstation")), &earlier];
    let builds = programs.map(|program| with_copy_of(program, filled(NOTES, NOTE_BYTES)));
    let [ours, theirs] = &builds;
    let start_up = |workspace| times(10, || drop(start(workspace)));
    compare("Starting, against the earlier build", AS_BEFORE, || start_up(ours), || start_up(theirs));

    let mut clients = builds.each_ref().map(start);
    std::thread::sleep(Duration::from_secs(5));
    let [size, their_size] = clients.each_ref().map(|client| resident_mb(&client.chat));
    report(&format!("Idle memory: {size:.1} MB against {their_size:.1} MB"), size / their_size, AS_BEFORE);

    let search = |client: &mut StdioClient, query: &str| {
        assert!(client.call("notebook_search", json!({"query": query})).contains(r#""count":10"#));
    };
    let [time, their_time] = clients.each_mut().map(|client| {
        let start = Instant::now();
        search(client, "zebra");
        start.elapsed()
    });
    let figures = format!("The first indexing of {NOTES} notes: {time:.2?} against {their_time:.2?}");
    report(&figures, time.div_duration_f64(their_time), AS_BEFORE);
    let [ours, theirs] = &mut clients;
    for (work, query) in [("A search with ten hits", "zebra"), ("A question", QUESTION)] {
        compare(work, AS_BEFORE, || times(100, || search(ours, query)), || times(100, || search(theirs, query)));
    }

    let Some(cranfield) = Cranfield::load() else { return };
    let [ours, theirs] = programs.map(|program| {
        let workspace = with_copy_of(program, Workspace::new());
        cranfield.write_to(&workspace, "okf/issues/abstracts");
        let mut client = start(&workspace);
        let mut search = |question: &str| client.call("notebook_search", json!({"query": question}));
        cranfield.score(|question| ranked(&serde_json::from_str(&search(question)).unwrap()))
    });
    report(&format!("Cranfield: {ours}, against {theirs}"), ours.time.div_duration_f64(theirs.time), AS_BEFORE);
}

/// Copies that were made together are equally much in the page cache, which decides how much of each is mapped.
fn with_copy_of(program: &Path, workspace: Workspace) -> Workspace {
    std::fs::copy(program, workspace.home.join("program")).unwrap();
    workspace
}

fn start(workspace: &Workspace) -> StdioClient {
    let mut command = Command::new(workspace.home.join("program"));
    command.env_clear().envs(workspace.binary().get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(["notes", "mcp"]);
    let mut client = StdioClient::start(command);
    client.request("tools/list", json!({}));
    client
}
