//! Moving a note that has 1,000 backlinks, beside doing that with git and `sed`.

use std::cell::Cell;

use serde_json::json;

use crate::corpus::{body, filled};
use crate::measure::{bare, compare, output, times};
use crate::support::Workspace;

const BACKLINKS: usize = 1000;
const OTHER_NOTES: usize = 2000;

fn vault() -> Workspace {
    let workspace = filled(OTHER_NOTES, 2000);
    for number in 0..BACKLINKS {
        let link = if number % 2 == 0 { "[[hub-0]]" } else { "[the hub](../hub-0.md)" };
        workspace.note(
            &format!("okf/issues/linking/{number}.md"),
            "A",
            &format!("{}\n\nSee {link}.", body(number, 2000)),
        );
    }
    workspace.note("okf/issues/hub-0.md", "Hub", "Many notes link here.").commit_everything();
    workspace
}

pub fn run() {
    let (ours, theirs) = (vault(), vault());
    let served = ours.serve("");
    let mut client = ours.connect(&served, "opencode");
    let counts = [Cell::new(0), Cell::new(0)];
    let next_names = |side: usize| {
        let number = counts[side].replace(counts[side].get() + 1);
        [number, number + 1].map(|number| format!("hub-{number}"))
    };
    let mut move_ours = || {
        let [old, new] = next_names(0);
        let moved = client.call("notebook_move", json!({"notebook": "issues", "id": old, "to_id": new}));
        assert_eq!((&moved["links_rewritten"], &moved["warnings"]), (&json!(BACKLINKS), &json!([])));
    };
    let move_theirs = || {
        let [old, new] = next_names(1);
        let script = format!(
            "git mv {old}.md {new}.md && sed -i 's/{old}/{new}/' linking/*.md &&
             git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qam Move"
        );
        output(bare("sh").args(["-c", &script]).current_dir(theirs.path("okf/issues")));
    };
    // The first call builds the index. Each later one also indexes the notes that the one before rewrote.
    move_ours();
    let work = "moving a note with 1,000 backlinks, beside git mv, sed and git commit";
    compare(work, 5.0, || times(3, &mut move_ours), || times(3, move_theirs));

    #[cfg(target_os = "linux")]
    {
        let others = ["okf/issues/part0", "okf/issues/part1"].map(|folder| ours.path(folder));
        let opened = crate::support::opened_in(&others, move_ours).len();
        let verdict = if opened == 0 { "met" } else { "MISSED" };
        println!("of {OTHER_NOTES} notes that don't link to it, the move opened {opened} (target 0: {verdict})");
    }
}
