//! Reading a team's own notes as their editor does, and keeping them in order.

mod asking;
mod many;
mod moving;
mod random_moves;
mod retiring;
mod spellings;
mod vault;

use serde_json::{Value, json};

use crate::support::{Run, Workspace};

/// A committed notebook `v` with these files, which the agent and the puppet may change.
fn vault(files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::wide_open();
    for (path, text) in files {
        workspace.write(&format!("okf/v/{path}"), text);
    }
    workspace.gate(&["Read", "Edit", "Bash", "notebook_delete", "mcp__probe"], &[]).commit_everything();
    workspace
}

fn read(workspace: &Workspace, id: &str) -> Value {
    workspace.call("notebook_read", json!({"notebook": "v", "id": id})).succeeds().json()
}

fn relocate(workspace: &Workspace, id: &str, to_id: &str) -> Run {
    workspace.call("notebook_move", json!({"notebook": "v", "id": id, "to_id": to_id}))
}

/// One key of each item in a list.
fn each(items: &Value, key: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap_or("none").into()).collect()
}

fn listed(workspace: &Workspace, mut filters: Value) -> Vec<String> {
    filters["notebook"] = json!("v");
    each(&workspace.call("notebook_list", filters).succeeds().json()["items"], "id")
}

fn commit_count(workspace: &Workspace) -> usize {
    workspace.git(&["rev-list", "--count", "HEAD"]).trim().parse().unwrap()
}
