//! `mcp`, beside the reference filesystem server, ripgrep and sandbox-runtime.

use std::path::Path;

use serde_json::json;

use crate::corpus::{NOTE_BYTES, filled, path};
use crate::measure::{NO_TARGET, ROUNDS, bare, compare, medians, megabytes, output, peer, report, resident_mb, times};
use crate::support::{Chat, StdioClient, Workspace};

pub fn run() {
    grep();
    let Some(modules) = peer("OPENSTATION_BENCH_MODULES") else { return };
    let workspace = filled(100, NOTE_BYTES);
    beside_filesystem_server(&workspace, &modules);
    beside_sandbox_runtime(&workspace, &modules);
}

fn beside_filesystem_server(workspace: &Workspace, modules: &Path) {
    let ours = || listed(StdioClient::connect(workspace), "Read");
    let theirs = || {
        let mut node = bare("node");
        node.env("HOME", &workspace.home).arg(modules.join("@modelcontextprotocol/server-filesystem/dist/index.js"));
        node.arg(&workspace.root);
        listed(StdioClient::start(node), "read_text_file")
    };
    let starts = |start: &dyn Fn() -> StdioClient| {
        let mut running = Vec::new();
        (0..4).flat_map(|_| (running.clear(), times(1, || running.push(start()))).1).collect()
    };
    compare("Start to tools/list, against the filesystem server", 0.1, || starts(&ours), || starts(&theirs));

    let mut pairs = [(); ROUNDS].map(|()| [ours(), theirs()]);
    compare_memory("at that point", &pairs);
    let reads = |client: &mut StdioClient, tool, key: &str| {
        let mut files = (10..100).cycle().map(|number| json!({key: workspace.path(&path(number))}));
        times(400, || assert!(client.call(tool, files.next().unwrap()).contains("horse")))
    };
    let [[ours, theirs], others @ ..] = &mut pairs;
    compare(
        "Read of 2 KB over stdio, against the filesystem server",
        1.0,
        || reads(ours, "Read", "file_path"),
        || reads(theirs, "read_text_file", "path"),
    );
    for [ours, theirs] in others {
        medians(|| reads(ours, "Read", "file_path"), || reads(theirs, "read_text_file", "path"));
    }
    compare_memory("after those reads", &pairs);
}

fn compare_memory(when: &str, pairs: &[[StdioClient; 2]; ROUNDS]) {
    let middles = |measure: fn(&Chat) -> f64| {
        [0, 1].map(|side| {
            let mut sizes = pairs.each_ref().map(|pair| measure(&pair[side].chat));
            sizes.sort_by(f64::total_cmp);
            sizes[ROUNDS / 2]
        })
    };
    let [ours, theirs] = middles(resident_mb);
    report(&format!("Memory {when}: {ours:.1} MB against {theirs:.1} MB"), ours / theirs, 0.333);
    let [ours, theirs] = middles(|process| resident_mb(process) - megabytes(process, 2));
    println!("Of that, not mapped from a file: {ours:.1} MB against {theirs:.1} MB");
}

fn listed(mut client: StdioClient, tool: &str) -> StdioClient {
    let tools = client.request("tools/list", json!({}))["result"]["tools"].take();
    assert!(tools.as_array().unwrap().iter().any(|it| it["name"] == tool));
    client
}

/// Both from process start to exit.
fn beside_sandbox_runtime(workspace: &Workspace, modules: &Path) {
    let mut cat = bare("node");
    cat.env("HOME", &workspace.home)
        .arg(modules.join(".bin/srt"))
        .args(["cat", &path(10)])
        .current_dir(&workspace.root);
    compare(
        "One sandboxed read from the command line, against sandbox-runtime",
        NO_TARGET,
        || times(4, || _ = workspace.get(&path(10)).prints("horse")),
        || times(2, || assert!(output(&mut cat).contains("horse"))),
    );
}

fn grep() {
    let workspace = filled(5000, 7000);
    let (mut client, mut ripgrep) = (StdioClient::connect(&workspace), bare("rg"));
    ripgrep.args(["-j1", "-l", "zebra", "okf"]).current_dir(&workspace.root);
    let search = json!({"pattern": "zebra", "path": "okf"});
    compare(
        "Grep over 5,000 notes of 7 KB, against rg -j1",
        3.0,
        || times(5, || assert_eq!(client.call("Grep", search.clone()).lines().count(), 10)),
        || times(5, || assert_eq!(output(&mut ripgrep).lines().count(), 10)),
    );
}
