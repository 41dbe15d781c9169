//! Reading and searching as the notebooks grow.

use std::time::Instant;

use serde_json::json;

use crate::corpus::{NOTE_BYTES, QUESTION, filled};
use crate::measure::{bare, compare, output, times};
use crate::notebook_calls::{read, search, timed};

pub fn run() {
    let [mut few, mut more, mut most] = [1000, 10_000, 100_000].map(|count| {
        let workspace = filled(count, NOTE_BYTES);
        let served = workspace.serve("");
        let (mut client, start) = (workspace.connect(&served, "opencode"), Instant::now());
        timed(&mut client, 1, search);
        let (time, index) = (start.elapsed(), workspace.path("var/index-8.db").metadata().unwrap());
        println!("The first indexing of {count} notes: {time:.2?}, making an index of {} MB", index.len() / 1_000_000);
        (client, served, workspace)
    });
    for (work, call) in [("A read", read as fn(_) -> _), ("A search with ten hits", search)] {
        let name = format!("{work} among 10,000 notes, against 1,000");
        compare(&name, 2.0, || timed(&mut more.0, 100, call), || timed(&mut few.0, 100, call));
        let name = format!("{work} among 100,000 notes, against 10,000");
        compare(&name, 3.0, || timed(&mut most.0, 100, call), || timed(&mut more.0, 100, call));
    }

    let (client, _, workspace) = &mut most;
    let mut ripgrep = bare("rg");
    ripgrep.args(["-il", "schedule|billing|export", "okf"]).current_dir(&workspace.root);
    let matches = output(&mut ripgrep).lines().count();
    compare(
        &format!("A question whose words are in {matches} of 100,000 notes, against rg"),
        0.05,
        || timed(client, 10, |_| ("notebook_search", json!({"query": QUESTION}), r#""count":10"#)),
        || times(2, || _ = output(&mut ripgrep)),
    );
}
