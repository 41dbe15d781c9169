//! The review pages.

use super::{KIB, assert_limit, letters, words};
use crate::support::Workspace;

#[test]
fn the_size_of_a_commit_that_is_reverted() {
    let workspace = Workspace::new();
    // Git keeps one copy of content, however many files have it.
    let blob = workspace.git_with_input(&["hash-object", "-w", "--stdin"], &letters(KIB * KIB));
    let entries = words(513).into_iter().map(|word| format!("100644 {blob}\tokf/issues/{word}\n"));
    workspace.commit_everything().git_with_input(&["update-index", "--index-info"], &String::from_iter(entries));
    workspace.git(&["commit", "-qm", "Add"]);
    let answer = workspace.review().post("revert", &[("commit", &workspace.git(&["rev-parse", "HEAD"]))]);
    assert!(answer.status == 400 && answer.body.contains("over 512 MiB"), "{}", answer.body);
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
