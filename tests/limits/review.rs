//! The review pages.

use super::{KIB, assert_limit, letters, words};
use crate::support::Workspace;

#[test]
fn files_in_a_commit_that_is_reverted() {
    let workspace = Workspace::new();
    let commits = [200, 201].map(|count| {
        workspace.write("okf/issues/start", count.to_string()).commit_everything();
        words(count).iter().for_each(|word| _ = workspace.write(&format!("okf/issues/{count}-{word}"), word));
        workspace.commit_everything().git(&["rev-parse", "HEAD"])
    });
    let mut review = workspace.review();
    assert_limit(&workspace, 200, "it changes over 200 files", |count| {
        let answer = review.post("revert", &[("commit", &commits[count - 200])]);
        if answer.status == 303 { Ok(()) } else { Err(answer.body) }
    });
    assert!(!workspace.has("okf/issues/200-w199"));
}

#[test]
fn a_search_its_results_and_a_notes_backlinks() {
    let workspace = Workspace::new();
    for (number, word) in words(301).iter().enumerate() {
        let link = if number < 51 { "[A](a.md)" } else { "" };
        workspace.note(&format!("okf/issues/{word}.md"), word, &format!("zebra {link}"));
    }
    let mut review = workspace.note("okf/issues/a.md", "A", "").review();
    assert!(review.page("/okf/issues/a.md").contains("and 1 more"));
    let has_more = [240, 270].map(|skip| review.page(&format!("/notes?q=zebra&skip={skip}")).contains("More notes"));
    assert_eq!(has_more, [true, false]);
    assert_limit(&workspace, 4 * KIB, "the search is over 4096 bytes", |size| {
        let answer = review.get(&format!("/notes?q={}", letters(size)));
        if answer.status == 200 { Ok(()) } else { Err(answer.body) }
    });
}

#[test]
fn how_far_back_a_verified_version_is_looked_for() {
    const NOTE: &str = "okf/issues/a.md";
    let workspace = Workspace::new();
    let mut review = workspace.note(NOTE, "A", "ORIGINAL").commit_everything().review();
    review.verify(NOTE);
    let mut shows_diff_after = |edits: std::ops::Range<usize>| {
        for edit in edits {
            let text = workspace.read(NOTE).replace("ORIGINAL", "Changed.");
            workspace.write(NOTE, format!("{text}{edit}\n")).git(&["commit", "-qam", "Edit"]);
        }
        review.page(&format!("/{NOTE}")).contains("ORIGINAL")
    };
    assert_eq!([shows_diff_after(0..48), shows_diff_after(48..49), shows_diff_after(49..50)], [true, true, false]);
}

#[test]
fn events_shown_for_a_turn_and_their_text() {
    let workspace = Workspace::wide_open();
    let padding = " ".repeat(600);
    workspace
        .puppet(&[format!(r#"[["time", "Read", {{"file_path": "okf/index.md"}}, 100]{padding}]"#).into()])
        .succeeds();
    let page = workspace.review().page("/activity");
    assert_eq!(page.matches("<dt>").count(), 100);
    assert!(page.contains("The log command has the rest"));
    assert!(
        page.contains(&format!(
            "100]{}…",
            &padding[r#"[["time", "Read", {"file_path": "okf/index.md"}, 100]"#.len()..]
        ))
    );
}
