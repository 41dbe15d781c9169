//! `sync`, against a remote where someone else always got there first.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::Workspace;

#[test]
fn a_push_is_tried_three_times() {
    const HOOK: &str = "../../bare.git/hooks/pre-receive";
    let mut workspace = Workspace::new();
    workspace.set_env("PATH", &std::env::var("PATH").unwrap());
    workspace.commit_everything().git(&["init", "-q", "--bare", "../../bare.git"]);
    workspace.git(&["remote", "add", "origin", "../../bare.git"]);
    workspace.write(HOOK, "#!/bin/sh\necho push >> pushes\necho 'cannot lock ref' >&2\nexit 1\n");
    set_permissions(workspace.path(HOOK), Permissions::from_mode(0o755)).unwrap();
    workspace.sh("sync").fails("cannot lock ref");
    assert_eq!(workspace.read("../../bare.git/pushes"), "push\n".repeat(3));
}
