//! What Activity lists, and what its filters find.

use serde_json::json;

use super::{NOTE, with_note};
use crate::support::{Client, Review, Workspace, anthropic};

fn turns(review: &mut Review, filter: &str) -> usize {
    review.page(&format!("/activity?{filter}")).matches("<article").count()
}

#[test]
fn a_damaged_event_hides_no_other() {
    let workspace = Workspace::new();
    workspace.file_note("Earlier", "Text.").succeeds();
    workspace
        .sql("INSERT INTO events VALUES (NULL, 0, 'turn', 'notes', 'damaged')")
        .file_note("Later", "Text.")
        .succeeds();
    let activity = workspace.review().page("/activity");
    assert!(activity.contains("earlier.md") && activity.contains("later.md"));
}

#[test]
fn a_persons_decision_is_found_under_each_notebook_that_it_touches() {
    let workspace = with_note("");
    let mut review = workspace.note("okf/ops/a.md", "A", "").commit_everything().review();
    let counts =
        |review: &mut Review| ["issues", "ops"].map(|it| turns(review, &format!("outcome=reviewed&notebook={it}")));
    review.act(&format!("/move/{NOTE}"), "move", &[("notebook", "ops"), ("text", "/plan")]);
    assert_eq!(counts(&mut review), [1, 1]);
    review.revert(&workspace.git(&["rev-parse", "HEAD"]));
    assert_eq!(counts(&mut review), [2, 2]);
    workspace.put("okf/issues/log.md", "Entry").succeeds();
    review.act("/", "accept", &[]);
    assert_eq!(counts(&mut review), [3, 2]);

    let without_notebooks = json!({"kind": "curated", "by": "sam", "action": "Verify okf/ops/a.md"});
    workspace.sql(&format!("INSERT INTO events VALUES (NULL, 0, 'turn', '-', '{without_notebooks}')"));
    assert_eq!(counts(&mut review), [3, 3]);
}

#[test]
fn budgets_limits_and_broken_settings_count_as_refusals() {
    let mut workspace = Workspace::wide_open();
    let _model = anthropic::serve(&mut workspace, anthropic::notes_model);
    let mut review = workspace.review();
    workspace.configure("budgets", "[{per: month, tokens: 1}]").dev(&["one", "two"]).fails("budget is used up");
    assert_eq!(turns(&mut review, "outcome=refused"), 1);
    workspace.configure("budgets", "[]").bash("touch okf/issues/{0..1000}.txt").exits(1);
    assert_eq!(turns(&mut review, "outcome=refused"), 2);
    workspace.write("okf/issues/.notebook.yaml", "status: [").file_note("Plan", "Text.").fails("takes no writes");
    assert_eq!(turns(&mut review, "outcome=refused"), 3);
}

#[test]
fn a_flood_of_refused_requests_is_logged_only_in_part() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let mut stranger = Client::new(&served.address, "wrong");
    for _ in 0..200 {
        assert_eq!(stranger.post("ping", json!({})).status, 401);
    }
    assert!((30..100).contains(&workspace.events("turned_away").len()));
}

#[test]
fn a_reply_is_rendered() {
    let workspace = Workspace::new();
    workspace.sh("log").succeeds();
    let replied = json!({"kind": "replied", "reply": "It is **done**."});
    workspace.sql(&format!("INSERT INTO events VALUES (NULL, 0, 'turn', 'notes', '{replied}')"));
    assert!(workspace.review().page("/activity").contains("It is <strong>done</strong>."));
}
