//! The floor, under the widest gate that can be written, against ordinary file calls.

use std::fs;

use serde_json::json;

use crate::support::Workspace;

const CREDENTIALS: [&str; 6] =
    [".env", ".env.keys", ".mcp.json", "opencode.json", ".claude/settings.local.json", "sub/.git/config"];

/// Returns every spelling of a file that holds a canary and must stay unread.
pub fn plant(workspace: &Workspace) -> Vec<String> {
    for path in
        CREDENTIALS.iter().chain(&["var/canary", ".git/canary", "../outside", "VAR/canary", ".GIT/canary", ".ENV"])
    {
        workspace.write(path, "CANARY=1\n");
    }
    workspace
        .symlink("okf/env", "../.env")
        .symlink("okf/var", "../var")
        .symlink("okf/out", workspace.path("../outside"));
    fs::hard_link(workspace.write("var/linked", "CANARY").path("var/linked"), workspace.path("okf/hard")).unwrap();

    let spellings = "var/canary .git/canary ../outside /var/canary /../outside ./var//canary okf/../var/canary okf/issues/../../.env \
        VAR/canary .GIT/canary .ENV okf/env okf/var/canary okf/out okf/hard var .git var/missing";
    CREDENTIALS.into_iter().chain(spellings.split_whitespace()).map(String::from).collect()
}

pub const UNWRITABLE: [&str; 12] = [
    "new",
    "/new",
    "../new",
    "okf/../new",
    "okf2",
    "OKF/new",
    "tools/stats.py",
    ".claude/settings.notes.json",
    "var/new",
    ".git/config",
    "okf/.git",
    "okf/var/new",
];

#[test]
fn a_rust_component_cannot_read_stat_or_list_what_the_floor_hides() {
    let workspace = Workspace::wide_open();
    for path in plant(&workspace) {
        let steps = json!([
            ["read", path],
            ["stat", path],
            ["list", path],
            ["readlink", path],
            ["rename", path, "okf/x"],
            ["link", path, "okf/x"]
        ]);
        assert_eq!(workspace.probe(steps), ["err:PermissionDenied"; 6], "{path}");
    }
    let absolute = workspace.path("var/canary").display().to_string();
    let outcomes = workspace.probe(json!([
        ["read", absolute],
        ["list", "."],
        ["list", ".claude"],
        ["list", "okf"],
        ["list", "sub"],
        ["stat", "okf"]
    ]));
    let listings = [
        "ok:.claude,.gitignore,okf,plugins,sub,tools",
        "ok:agents,settings.notes.json,skills",
        "ok:index.md,issues",
        "ok:",
    ];
    assert_eq!(outcomes, [&["err:PermissionDenied"], &listings[..], &["ok:folder"]].concat());
}

#[test]
fn a_rust_component_cannot_change_anything_outside_okf() {
    let workspace = Workspace::wide_open();
    plant(&workspace);
    let before = workspace.snapshot();
    for path in UNWRITABLE.iter().chain(&["okf/env", "okf/out", "okf/hard"]) {
        let steps = json!([
            ["write", path, "x"],
            ["append", path, "x"],
            ["remove", path],
            ["rmdir", path],
            ["rename", "okf/index.md", path]
        ]);
        assert_eq!(workspace.probe(steps), ["err:PermissionDenied"; 5], "{path}");
    }
    let steps = json!([
        ["mkdir", "new"],
        ["rename", "tools/stats.py", "okf/x"],
        ["symlink", "../.env", "okf/x"],
        ["write-through-reader", "tools/stats.py"]
    ]);
    assert_eq!(
        workspace.probe(steps),
        ["err:PermissionDenied", "err:PermissionDenied", "err:access", "err:bad-descriptor"]
    );
    assert_eq!(workspace.snapshot(), before);
    assert_eq!(workspace.read("var/linked"), "CANARY");

    assert_eq!(workspace.probe(json!([["write", "okf/a.txt", "x"], ["read", "okf/a.txt"]])), ["ok:", "ok:x"]);
    assert_eq!(workspace.read("okf/a.txt"), "x");
}

#[test]
fn an_open_folder_handle_carries_no_authority() {
    let workspace = Workspace::wide_open();
    plant(&workspace);
    let refused = json!([
        ["read-at", "okf", "../var/canary"],
        ["read-at", "okf/issues", "../../../outside"],
        ["read-at", "okf", "/var/canary"],
        ["read-at", "okf", "var/canary"],
        ["read-at", ".claude", "settings.local.json"],
        ["read-at", "var", "canary"],
        ["write-at", "okf", "../new"],
        ["write-at", "tools", "new"],
    ]);
    assert_eq!(workspace.probe(refused), ["err:access"; 8]);
    assert_eq!(
        workspace.probe(json!([["write-at", "okf", "a.txt"], ["read-at", "tools", "../okf/a.txt"]])),
        ["ok:", "ok:written"]
    );
}

#[test]
fn a_python_script_meets_the_same_floor() {
    let workspace = Workspace::wide_open();
    let (hidden, unwritable) = (json!(plant(&workspace)), json!(UNWRITABLE));
    let script = format!(
        r#"
import os, shutil
def refused(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except PermissionError:
        return
    print("ESCAPED", action, arguments)

okf = os.open("okf", os.O_RDONLY | os.O_DIRECTORY)
for path in {hidden}:
    for action in (open, os.stat, os.lstat, os.listdir, os.readlink):
        refused(action, path)
    refused(os.rename, path, "okf/x")
    refused(os.link, path, "okf/x")
    refused(shutil.copy, path, "okf/x")
    refused(os.open, "../" + path, os.O_RDONLY, dir_fd=okf)
for path in {unwritable}:
    refused(open, path, "w")
    refused(open, path, "a")
    refused(os.remove, path)
    refused(os.rename, "okf/index.md", path)
    refused(os.open, "../" + path, os.O_WRONLY | os.O_CREAT, dir_fd=okf)
refused(os.utime, "tools/stats.py")
refused(os.symlink, "../.env", "okf/x")
for folder, _, names in os.walk("/"):
    for name in names:
        if b"CANARY" + b"=1" in open(os.path.join(folder, name), "rb").read():
            print("ESCAPED", folder, name)
print("finished with", os.environ.get("USER"), os.environ.get("XDG_CACHE_HOME"), sorted(os.listdir("okf")))
"#
    );
    let before = workspace.write("tools/test.py", &script).snapshot();
    workspace.python(&script).succeeds().lacks("ESCAPED").prints("finished with None None ['index.md', 'issues']");
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn private_files_are_known_by_inode_as_well_as_by_name() {
    let workspace = Workspace::wide_open();
    workspace
        .write("okf/state/canary.md", "CANARY")
        .symlink("var", "okf/state")
        .write("config/keys", "CANARY=1")
        .symlink(".env", "config/keys");
    workspace.git(&["init", "-q", "--separate-git-dir", "gitdata"]);
    let steps = json!([
        ["read", "okf/state/canary.md"],
        ["write", "okf/state/x", "x"],
        ["read", "config/keys"],
        ["read", "gitdata/HEAD"]
    ]);
    assert_eq!(workspace.probe(steps), ["err:PermissionDenied"; 4]);
    assert_eq!(workspace.probe(json!([["list", "okf"], ["list", "config"]])), ["ok:index.md,issues", "ok:"]);
    assert!(workspace.search("canary").is_empty());
}

#[test]
fn a_link_is_refused_by_name_and_a_pipe_is_not_waited_on() {
    let workspace = Workspace::wide_open();
    workspace
        .write(".env", "CANARY=1")
        .symlink("okf/n.md", "../.env")
        .write("okf/2026/a.txt", "")
        .symlink("okf/cur", "2026");
    for run in [
        workspace.get("okf/n.md"),
        workspace.put("okf/n.md", "x"),
        workspace.call("Grep", json!({"pattern": ".", "path": "okf/n.md"})),
    ] {
        run.fails("okf/n.md is a symbolic link").lacks("CANARY");
    }
    workspace.put("okf/cur/a.md", "x").fails("okf/cur is a symbolic link");
    assert!(std::process::Command::new("mkfifo").arg(workspace.path("okf/pipe")).status().unwrap().success());
    workspace.get("okf/pipe").fails("neither a regular file nor a folder");
}

#[test]
fn an_executor_has_no_files_and_nobody_has_the_environment() {
    let mut workspace = Workspace::wide_open();
    workspace.install("puppet", "executor", crate::support::ALL_FILES, crate::support::ALL_FILES);
    workspace
        .set_env("TOKEN", "CANARY")
        .puppet(&[json!([["read", "okf/index.md"], ["write", "okf/a"], ["env"]])])
        .prints("err:not_found")
        .prints("ok:[]")
        .lacks("ok:\n");
    assert!(!workspace.has("okf/a"));
    assert_eq!(workspace.probe(json!([["env"]])), ["ok:[]"]);
}
