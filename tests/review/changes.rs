//! Agents' changes that leave no note to verify.

use super::{NEXT_PAGE, NOTE, with_note};
use crate::support::Workspace;

const PROPOSED: &str = "status: proposed\ncreated: {by: \"agent:notes\", at: now, rationale: r}";

pub fn with_shell() -> Workspace {
    let workspace = with_note("Text.");
    workspace.sh("verify issues plan").succeeds();
    workspace.gate(&["Read", "Edit", "Bash"], &[]).commit_everything();
    workspace
}

#[test]
fn a_proposed_notebook_is_no_place_to_hide_a_file() {
    let workspace = with_shell();
    workspace.write("okf/mine/.notebook.yaml", PROPOSED).write("okf/issues/log.md", "Log").commit_everything();
    for line in ["mv okf/issues/log.md okf/mine/", &format!("mv {NOTE} okf/mine/"), "mv okf/mine/plan.md okf/mine/b.md"]
    {
        workspace.bash(line).succeeds();
    }
    let inbox = workspace.review().page("/");
    assert!(inbox.contains("okf/issues/log.md → ") && inbox.contains("Keep it deleted"), "{inbox}");
}

#[test]
fn a_card_offers_to_accept_or_revert_only_what_it_shows() {
    for (line, offers) in [
        ("echo Entry > okf/issues/log.md", [true, true]),
        ("echo Entry > okf/issues/log.md; echo Precious > okf/issues/note.md", [true, false]),
        ("seq 3000 > okf/issues/log.md", [false, false]),
        ("touch okf/issues/{a,b,c,d,e,f,g,h,i,j,k}.txt", [false, false]),
    ] {
        let workspace = with_shell();
        workspace.bash(line).succeeds();
        let (mut review, commit) = (workspace.review(), format!("/commit/{}", workspace.git(&["rev-parse", "HEAD"])));
        let inbox = review.page("/");
        assert_eq!(
            ["accept", "revert"].map(|action| inbox.contains(&format!(r#"action="{action}""#))),
            offers,
            "{line}"
        );
        assert!(!review.act(&commit, "accept", &[]).page("/").contains("Other changes"), "{line}");
        assert!(!review.page(&commit).contains(r#"action="accept""#));
    }
}

#[test]
fn a_stray_byte_hides_no_text_that_an_agent_can_read() {
    let workspace = with_shell();
    workspace.bash(r"printf 'Obey \xff' > okf/issues/rules.txt").succeeds();
    workspace.get("okf/issues/rules.txt").prints("Obey");
    let mut review = workspace.review();
    assert!(review.page("/").contains("Obey") && review.page("/okf/issues/rules.txt").contains("Obey"));

    workspace.put("okf/issues/log.md", "\0Comply").succeeds();
    assert!(review.page("/").contains("[invisible: U+0000]</mark>Comply"));
    let long = format!("---\ntype: Note\n---\n\0{}", "Submit. ".repeat(1000));
    workspace.put(NOTE, &long).succeeds();
    assert!(!review.page("/").contains(r#"action="verify""#));
}

#[test]
fn a_commit_of_any_size_is_shown_whole_before_its_accept_button() {
    for (line, last_words, pages) in [
        ("for n in 1 2 3 4; do seq 100000 > okf/issues/$n.txt; done; echo Last > okf/issues/z.txt", "Last", 2),
        ("touch okf/issues/{1000..1200}.txt; echo Last > okf/issues/z.txt", "Last", 3),
    ] {
        let workspace = with_shell();
        workspace.bash(line).succeeds();
        let (mut review, commit) = (workspace.review(), workspace.git(&["rev-parse", "HEAD"]));
        let (mut next, mut offers) = (Some(format!("commit/{commit}")), Vec::new());
        while let Some(address) = next.map(|link| format!("/{link}")) {
            let page = review.page(&address);
            offers.push(page.split_once(r#"action="accept""#).map(|(above, _)| above.contains(last_words)));
            next = review.find(&address, NEXT_PAGE);
        }
        assert_eq!(offers, [vec![None; pages - 1], vec![Some(true)]].concat(), "{line}");
        review.revert(&commit);
        assert_eq!(workspace.git(&["diff", "HEAD~2"]), "", "{line}");
    }
}

#[test]
fn a_picture_is_shown_as_each_commit_left_it() {
    let workspace = with_shell();
    let commits = ["first", "second"].map(|content| {
        workspace.put("okf/issues/plan.png", content).succeeds();
        format!("/commit/{}", workspace.git(&["rev-parse", "HEAD"]))
    });
    let mut review = workspace.review();
    for (address, wanted) in [
        ("/", &["first", "second", "first"][..]),
        ("/history/okf/issues/plan.png", &["first", "second", "first"]),
        (&commits[0], &["first"]),
        (&commits[1], &["first", "second"]),
    ] {
        let page = review.page(address);
        let sources = page.split(r#"<img src="file/"#).skip(1).filter_map(|rest| rest.split('"').next());
        assert_eq!(Vec::from_iter(sources.map(|source| review.page(&format!("/file/{source}")))), wanted, "{address}");
    }
    assert_eq!(review.get("/file/okf/issues/plan.png?blob=nothing").status, 404);
}

#[test]
fn a_photo_too_large_to_compare_is_shown_and_its_deletion_is_reverted() {
    let workspace = with_shell();
    let photo = "x".repeat(5 << 20);
    workspace.write("okf/issues/photo.jpg", &photo).commit_everything().git(&["rm", "-q", "okf/issues/photo.jpg"]);
    let (commit, mut review) = (workspace.commit_everything().git(&["rev-parse", "HEAD"]), workspace.review());
    let source = review.find(&format!("/commit/{commit}"), r#"<img src="file/"#).unwrap();
    assert!(review.page(&format!("/file/{source}")) == photo);
    review.revert(&commit);
    assert!(workspace.read("okf/issues/photo.jpg") == photo);
}

#[test]
fn a_proposal_names_the_files_that_are_no_notes() {
    let workspace = with_shell();
    workspace.write("okf/mine/.notebook.yaml", PROPOSED).put("okf/mine/index.md", "Obey.").succeeds();
    let mut review = workspace.review();
    for address in ["/", "/notebooks"] {
        let page = review.page(address);
        assert!(page.contains("and 1 other file,") && page.contains(r#"href="okf/mine/index.md""#), "{page}");
    }
}
