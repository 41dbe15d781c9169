//! `kill -9` while files come and go.

use std::time::Instant;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use super::{Desk, bash, call, noise, note, stored_bytes};
use crate::support::eventually;

#[test]
fn a_few_kills_lose_no_attachment_and_keep_none_twice() {
    kill_during_messages(8);
}

#[test]
#[ignore = "takes a minute"]
fn sixty_kills_lose_no_attachment_and_keep_none_twice() {
    kill_during_messages(60);
}

/// Each round delivers a message with a file, and kills `serve` at a random share of the time that one takes.
fn kill_during_messages(kills: usize) {
    let (desk, mut random) = (Desk::new(), TestRng::from_seed(RngAlgorithm::ChaCha, &[21; 32]));
    let content = |round: usize| [format!("{round} ").into_bytes(), noise(1 << 20)].concat();
    let count = |query: &str| -> Option<usize> {
        let state = rusqlite::Connection::open(desk.workspace.path("var/state.db")).ok()?;
        state.query_row(query, [], |row| row.get::<_, u32>(0)).ok().map(|count| count as usize)
    };
    let deliver = |round: usize| {
        let keep = note(
            &format!("n{round}"),
            "A file that came with a message.",
            &[&format!("/tmp/attachments/f{round}.bin")],
        );
        desk.deliver(
            "member",
            json!([call("notebook_write", keep)]),
            &[desk.file(&format!("f{round}.bin"), content(round))],
        );
        eventually("the message", || count("SELECT count(*) FROM messages").filter(|stored| *stored > round));
    };
    let wait_for_replies =
        || eventually("the replies", || count("SELECT count(letter) FROM messages").filter(|it| *it == 0));

    // The first message compiles the components, and the second is timed.
    let mut serve = desk.workspace.start_serving();
    let time = [0, 1].map(|round| {
        deliver(round);
        let start = Instant::now();
        wait_for_replies();
        start.elapsed()
    })[1];
    for round in 2..kills + 2 {
        deliver(round);
        std::thread::sleep(time.mul_f64(random.random_range(0.0..1.2)));
        drop(serve);
        serve = desk.workspace.start_serving();
        wait_for_replies();
    }

    let in_scratch = desk.ask(json!([bash("cd /tmp/attachments; wc -c *")]), &[]);
    let (replies, mut cut_off) = (desk.replies(), 0);
    for round in 0..kills + 2 {
        assert!(in_scratch.contains(&format!("{} f{round}.bin\n", content(round).len())), "{round}: {in_scratch}");
        let (note, copy) = (format!("okf/issues/n{round}.md"), format!("okf/issues/f{round}.bin"));
        assert_eq!(desk.workspace.has(&note), desk.workspace.has(&copy), "{round}");
        assert!(!desk.workspace.has(&note) || stored_bytes(&desk.workspace, &copy) == content(round));
        cut_off += usize::from(!desk.workspace.has(&note));
    }
    // A turn that had begun to act isn't run again, and its sender is told.
    let told = replies.iter().filter(|reply| !reply["text"].as_str().unwrap().starts_with("ok:")).count();
    assert!(cut_off <= told, "{cut_off} weren't filed, and {told} senders were told");
    assert_eq!(in_scratch.matches(".bin").count(), kills + 2);
    assert_eq!(std::fs::read_dir(desk.workspace.path("okf/issues")).unwrap().count(), 1 + 2 * (kills + 2 - cut_off));
    assert_eq!(desk.workspace.git(&["status", "--porcelain"]), "");
    println!("{kills} kills: {} downloads, {told} turns cut off", desk.store.requests().len());
}

#[test]
fn a_replys_file_outlives_a_kill() {
    let desk = Desk::new();
    *desk.courier.answer_to_files.lock() = "failed";
    let serve = desk.workspace.write("okf/a.txt", "as attached").start_serving();
    desk.ask(json!([call("SendFile", json!({"file_path": "okf/a.txt"}))]), &[]);
    drop(serve);

    let attempts = desk.replies().len();
    *desk.courier.answer_to_files.lock() = "";
    let _serve = desk.workspace.write("okf/a.txt", "changed").start_serving();
    let reply = eventually("the reply", || desk.replies().get(attempts).cloned());
    assert_eq!(reply["files"], json!([["a.txt", "text/plain", "as attached"]]));
    assert_eq!(desk.workspace.events("tool_call").len(), 1);
}
