//! Agents' changes that leave no note to verify.

use super::{NOTE, with_note};
use crate::support::Workspace;

fn with_shell() -> Workspace {
    let workspace = with_note("Text.");
    workspace.sh("verify issues plan").succeeds();
    workspace.gate(&["Read", "Edit", "Bash"], &[]).commit_everything();
    workspace
}

#[test]
fn a_proposed_notebook_is_no_place_to_hide_a_file() {
    let workspace = with_shell();
    let settings = "status: proposed\ncreated: {by: \"agent:notes\", at: now, rationale: r}";
    workspace.write("okf/mine/.notebook.yaml", settings).write("okf/issues/log.md", "Log").commit_everything();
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
}
