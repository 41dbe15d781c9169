//! The review pages over plain HTTP. `peers/review` has them in browsers.

mod access;
mod actions;
mod activity;
mod authority;
mod changes;
mod pages;
mod reverting;

use crate::support::Workspace;

const NOTE: &str = "okf/issues/plan.md";
const NEXT_PAGE: &str = r#"class="more"><a class="button" href=""#;

fn with_note(body: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.note(NOTE, "Plan", body).commit_everything();
    workspace
}
