//! Each review page among 10,000 notes, commits and turns, beside the same among 1,000.

use std::time::Instant;

use serde_json::json;

use crate::corpus::{NOTE_BYTES, body, path};
use crate::measure::{ROUNDS, bare, median, report};
use crate::support::{Review, Workspace, run as run_command};

pub fn run() {
    let mut sites = [1000, 10_000].map(filled);
    for (name, address) in [
        ("Inbox", "/"),
        ("Notes", "/notes"),
        ("Notes with a rare tag", "/notes?tag=rare&verified=no"),
        ("A search with ten hits", "/notes?q=zebra"),
        ("A search that a tenth of the notes match", "/notes?q=schedule"),
        ("A note", "/okf/issues/part0/note-5.md"),
        ("Its history", "/history/okf/issues/part0/note-5.md"),
        ("History", "/history"),
        ("History of one agent in one notebook", "/history?agent=notes&notebook=issues"),
        ("History with no match", "/history?agent=notes&outcome=verified"),
        ("A commit", "/commit/HEAD"),
        ("Notebooks", "/notebooks"),
        ("Activity", "/activity"),
        ("Activity of one person in one notebook", "/activity?person=sam&notebook=issues"),
        ("Activity with no match", "/activity?agent=notes&outcome=refused"),
        ("The editor", "/edit/okf/issues/part0/note-5.md"),
        ("Authority", "/authority"),
    ] {
        let time = |(_, review, head): &mut (Workspace, Review, String)| {
            let (address, start) = (address.replace("HEAD", head), Instant::now());
            review.page(&address);
            start.elapsed()
        };
        let (few, many): (Vec<_>, Vec<_>) =
            (0..10 * ROUNDS).map(|_| <(_, _)>::from(sites.each_mut().map(time))).unzip();
        let [few, many] = [few, many].map(median);
        report(
            &format!("{name}: {many:.2?} among 10,000 against {few:.2?} among 1,000"),
            many.div_duration_f64(few),
            3.0,
        );
    }
}

/// Each note is unverified, and has a commit and a turn of its own.
fn filled(count: usize) -> (Workspace, Review, String) {
    let workspace = Workspace::new();
    workspace.commit_everything().sh("log").succeeds();
    let (branch, mut script) = (workspace.git(&["symbolic-ref", "HEAD"]), String::new());
    let mut database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    let transaction = database.transaction().unwrap();
    for number in 0..count {
        let (path, tag) = (path(number), if number < 10 { "rare" } else { "usual" });
        let text = format!("---\ntype: Note\ntitle: Note {number}\ntags: [{tag}]\n---\n{}\n", body(number, NOTE_BYTES));
        let parent = if number == 0 { format!("from {branch}^0\n") } else { String::new() };
        script += &format!(
            "commit {branch}\ncommitter notes <notes@agents.openstation.invalid> {} +0000\ndata 3\nAdd\n{parent}",
            1_700_000_000 + number
        );
        script += &format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
        for event in [
            json!({"kind": "tool_call", "by": "cli:sam", "tool": "Write", "arguments": {}}),
            json!({"kind": "changed", "paths": [path]}),
        ] {
            let insert = "INSERT INTO events (at, turn, agent, event) VALUES (0, ?, 'notes', ?)";
            transaction.execute(insert, [number.to_string(), event.to_string()]).unwrap();
        }
    }
    transaction.commit().unwrap();
    let mut import = bare("git");
    import.current_dir(&workspace.root).args(["fast-import", "--quiet"]);
    run_command(&mut import, &script).succeeds();
    workspace.git(&["reset", "-q", "--hard"]);
    let (start, review, head) = (Instant::now(), workspace.review(), workspace.git(&["rev-parse", "HEAD"]));
    println!("The first start, with {count} notes and commits to index: {:.1?}", start.elapsed());
    (workspace, review, head)
}
