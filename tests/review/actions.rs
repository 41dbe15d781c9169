//! What the pages' forms do.

use serde_json::json;

use super::{NEXT_PAGE, NOTE, with_note};
use crate::support::Workspace;

fn replace(workspace: &Workspace, old: &str, new: &str) {
    workspace.call("Edit", json!({"file_path": NOTE, "old_string": old, "new_string": new})).succeeds();
}

#[test]
fn verifying_is_for_the_text_that_was_shown_and_a_later_edit_shows_as_a_diff() {
    let workspace = with_note("Ship on Friday.");
    let mut review = workspace.review();
    let form = review.form("/", "verify", &[]);
    replace(&workspace, "Friday", "Monday");
    let refusal = review.send("verify", &form);
    assert!(
        refusal.status == 409
            && refusal.body.contains("has changed since it was shown")
            && !workspace.read(NOTE).contains("verified")
    );

    assert!(review.verify(NOTE).page("/").contains("Nothing is waiting"));
    replace(&workspace, "Monday", "Tuesday");
    replace(&workspace, "Tuesday", "Sunday");
    let inbox = review.page("/");
    assert!(inbox.contains("on <del>Monday</del><ins>Sunday</ins>.") && inbox.matches("<ins").count() == 1, "{inbox}");
}

#[test]
fn the_inbox_has_stale_notes_until_renewed_and_nothing_deprecated_or_archived() {
    let workspace = with_note("");
    workspace.replace(NOTE, "type:", "stale_after: 2020-01-01\ntype:").sh("verify issues /plan").succeeds();
    workspace.note("okf/issues/old.md", "Old", "").note("okf/attic/a.md", "Attic", "").note(
        "okf/issues/long.md",
        "Long",
        &"word ".repeat(2000),
    );
    let mut review = workspace.review();
    review.act("/", "mark", &[("path", "okf/issues/old.md"), ("status", "deprecated")]).act(
        "/notebooks",
        "archive",
        &[("notebook", "attic")],
    );
    let inbox = review.page("/");
    assert!(inbox.contains("Verify for 90 more days") && !inbox.contains("old.md<") && !inbox.contains("Attic"));
    assert_eq!(
        (inbox.matches("\"verify\"").count(), inbox.matches("Read it in full").count()),
        (1, 1),
        "only what is shown can be verified"
    );

    review.verify(NOTE).act("/notebooks", "restore", &[("notebook", "attic")]);
    let inbox = review.page("/");
    assert!(!inbox.contains(">Plan<") && inbox.contains("Attic"));
}

#[test]
fn proposals_and_threads_are_answered_from_the_inbox_and_a_refusal_keeps_what_was_typed() {
    let workspace = with_note("We **chose** [intervals](https://example.com), not cron.");
    let served = workspace.serve("");
    let (mut client, mut review) = (workspace.connect(&served, "opencode"), workspace.review());
    for (slug, description) in [
        ("ops", "Steps for whoever is on call, one page for each alert."),
        ("food", "Recipes that the kitchen has tried, and would cook again."),
    ] {
        client.call("notebook_create", json!({"slug": slug, "name": slug, "description": description, "scope": slug, "rationale": "New", "preset": "core"}));
    }
    let mut client = workspace.connect(&served, "claude-code");
    for name in ["Risk", "Rumour"] {
        client.call(
            "notebook_type_define",
            json!({"notebook": "issues", "name": name, "description": "One of them.", "rationale": "Needed"}),
        );
    }
    assert_eq!(review.page("/").matches("Reject with this reason").count(), 4);
    assert_eq!(review.attempt("/", "reject", &[("notebook", "food"), ("text", " ")]).status, 400);
    let stale = review.form("/", "approve", &[("notebook", "food")]);
    review.act("/", "approve", &[("notebook", "ops")]).act(
        "/",
        "reject",
        &[("notebook", "food"), ("text", "Off topic")],
    );
    assert_eq!(review.send("approve", &stale).status, 409, "from a page loaded before the rejection");
    review.act("/", "approve-type", &[("notebook", "issues"), ("name", "Risk")]);
    let stale = review.form("/", "approve-type", &[("name", "Rumour")]);
    review.act("/", "reject-type", &[("notebook", "issues"), ("name", "Rumour"), ("text", "No")]);
    assert_eq!(review.send("approve-type", &stale).status, 409, "the proposal has been rejected");
    client.call(
        "notebook_type_define",
        json!({"notebook": "issues", "name": "Rumour", "description": "Something else.", "rationale": "Needed"}),
    );
    assert_eq!(review.send("approve-type", &stale).status, 409, "the proposal has been replaced");
    review.act("/", "reject-type", &[("notebook", "issues"), ("name", "Rumour"), ("text", "Still no")]);
    assert!(
        workspace.sh("notebook pending --json").json() == json!([]) && review.page("/notebooks").contains("Off topic")
    );

    let refusal =
        review.attempt("/", "comment", &[("path", NOTE), ("quote", "not in it"), ("text", "My long comment")]);
    assert!(refusal.status == 400 && refusal.body.contains("My long comment"));
    review.act("/", "comment", &[("path", NOTE), ("quote", "chose intervals, not"), ("text", "Why?")]);
    let own_place = review.find("/", r#"class="head" id=""#).unwrap();
    assert_eq!(review.form("/", "comment", &[])["back"], format!("#{own_place}"), "a comment returns to its note");
    assert!(review.page("/").contains("<blockquote>chose intervals, not</blockquote>"));
    review.act("/", "resolve", &[("thread", "1"), ("text", "Never mind.")]);
    assert!(!review.page("/").contains("Why?") && review.page(&format!("/{NOTE}")).contains("Never mind."));
}

#[test]
fn every_form_about_a_note_acts_only_on_its_version_and_only_once() {
    let (page, editor) = (format!("/{NOTE}"), format!("edit/{NOTE}"));
    for (page, action, fields) in [
        (&*page, "verify", &[][..]),
        (&page, "mark", &[("status", "deprecated")]),
        (&page, "comment", &[("text", "Why?")]),
        (&format!("/{editor}"), &editor, &[("text", "Mine")]),
        (&format!("/move/{NOTE}"), "move", &[("notebook", "issues"), ("text", "/other")]),
        (&format!("/delete/{NOTE}"), "delete", &[]),
    ] {
        let workspace = with_note("Friday");
        let mut review = workspace.review();
        let state = || (workspace.snapshot(), workspace.git(&["log"]), workspace.sh("comment list").stdout);
        let mut stale = review.form(page, action, fields);
        replace(&workspace, "Friday", "Monday");
        let before = state();
        assert_eq!(review.send(action, &stale).status, 409, "{action}");
        stale.shift_remove("version");
        assert_eq!((review.send(action, &stale).status, state()), (409, before.clone()), "{action}");

        let fresh = review.form(page, action, fields);
        let (first, after) = (review.send(action, &fresh), state());
        assert!(first.status == 303 && after != before, "{action}: {}", first.body);
        assert_eq!((review.send(action, &fresh).header("location"), state()), (first.header("location"), after));
    }
}

#[test]
fn an_edit_keeps_the_files_bom_and_line_ends_and_cannot_break_it() {
    let workspace = Workspace::new();
    workspace.write(NOTE, "\u{feff}---\r\ntype: Note\r\n---\r\nOne\r\n").commit_everything();
    let (mut review, editor) = (workspace.review(), format!("edit/{NOTE}"));
    let mut save = |text| review.attempt(&format!("/{editor}"), &editor, &[("text", text)]);
    let refusal = save("---\r\ntype: [\r\n---\r\nMy words");
    assert!(refusal.status == 400 && refusal.body.contains("My words") && workspace.read(NOTE).contains("One"));
    assert_eq!(save("---\r\ntype: Note\r\n---\r\nTwo\r\n").status, 303);
    assert_eq!(workspace.read(NOTE), "\u{feff}---\r\ntype: Note\r\n---\r\nTwo\r\n");
}

#[test]
fn undoing_a_verification_never_takes_a_later_edit_with_it() {
    let workspace = with_note("Friday");
    let mut review = workspace.review();
    let notice = review.attempt("/", "verify", &[]).header("location").unwrap().replace(&review.home, "");
    let undo = review.form(notice.split('#').next().unwrap(), "undo", &[]);
    let verified = workspace.read(NOTE);
    replace(&workspace, "Friday", "Monday");
    assert!(review.send("undo", &undo).status == 409 && workspace.read(NOTE).contains("Monday"));
    workspace.write(NOTE, verified).commit_everything();
    assert!(review.send("undo", &undo).status == 303 && !workspace.read(NOTE).contains("verified"));
    assert!(review.post("undo", &[("confirmation", &undo["confirmation"])]).body.contains("can no longer be undone"));
}

#[test]
fn a_reply_is_for_the_thread_as_it_was_shown_and_reopens_it_once() {
    let workspace = with_note("Friday");
    workspace.sh("comment add issues plan Why?").succeeds();
    let (mut review, page) = (workspace.review(), format!("/{NOTE}"));
    let stale = review.form(&page, "reply", &[("text", "Too early.")]);
    workspace.sh("comment resolve 1").succeeds();
    assert_eq!(review.send("reply", &stale).status, 409);

    let fresh = review.form(&page, "reply", &[("text", "Not settled.")]);
    assert_eq!([(); 2].map(|()| review.send("reply", &fresh).status), [303, 303]);
    let inbox = review.page("/");
    assert_eq!(["Too early.", "Not settled."].map(|text| inbox.matches(text).count()), [0, 1]);
}

#[test]
fn what_agents_have_changed_outlasts_a_persons_other_actions_and_can_be_quoted() {
    let workspace = with_note("Ship 600 units on Friday.");
    let (mut review, page) = (workspace.review(), format!("/{NOTE}"));
    replace(&workspace, "Friday", "Monday");
    review.act(&page, "mark", &[("status", "stable")]).verify(NOTE);
    assert!(!review.page(&page).contains("<del>"));
    review.revert(&workspace.git(&["rev-parse", "HEAD"]));
    replace(&workspace, "600", "800");
    let inbox = review.page("/");
    assert!(inbox.contains("<del>600</del>") && inbox.contains("<del>Friday</del>"), "{inbox}");
    review.act("/", "comment", &[("quote", "Friday"), ("text", "Why not?")]);
}

#[test]
fn an_answer_comes_before_newer_threads_and_a_thread_says_that_its_note_is_gone() {
    let workspace = with_note("Text.");
    for number in 1..=12 {
        workspace.sh(&format!("comment add issues plan Question-{number}?")).succeeds();
    }
    workspace.call("comment_reply", json!({"thread_id": 1, "body": "Because."})).succeeds();
    let mut review = workspace.review();
    let first = review.page("/");
    assert!(first.split_once("Because.").unwrap().1.contains("Question-12?") && !first.contains("Question-3?"));
    assert_eq!(review.find("/", NEXT_PAGE).unwrap(), "?threads=10#item:1");
    assert_eq!(review.page("/?threads=10").matches("Question-").count(), 2);

    assert!(review.page(&format!("/delete/{NOTE}")).contains("12 open threads") && !first.contains("was deleted"));
    assert!(review.act(&format!("/delete/{NOTE}"), "delete", &[]).page("/").contains("Its note was deleted"));
}

#[test]
fn a_move_offers_only_active_notebooks_and_is_mended_in_its_form() {
    let workspace = with_note("Text.");
    workspace.note("okf/ops/taken.md", "Taken", "").note("okf/attic/old.md", "Old", "").commit_everything();
    workspace.sh("notebook archive attic").succeeds();
    let (mut review, form) = (workspace.review(), format!("/move/{NOTE}"));
    assert!(!review.page(&form).contains(">attic<") && review.page("/okf/attic/old.md").contains("archived notebook"));

    let refusal = review.attempt(&form, "move", &[("notebook", "ops"), ("text", "/taken")]).body;
    for kept in ["It isn't moved", "<option selected>ops<", r#"name="text" value="/taken""#] {
        assert!(refusal.contains(kept), "{refusal}");
    }
    review.act(&form, "move", &[("notebook", "ops"), ("text", "/plan")]);
    assert!(review.page("/activity").contains("Move okf/issues/plan.md to okf/ops/plan.md"));
}
