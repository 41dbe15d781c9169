//! Repositories in formats that libgit2 can't use.

use std::io::Write;

use crate::support::Workspace;

const FORMATS: [(&str, &str); 2] = [
    ("--ref-format=reftable", "git refs migrate --ref-format=files"),
    ("--object-format=sha256", "git init --object-format=sha1"),
];

/// Says that it is skipped if this git is too old to make one.
fn can_init(workspace: &Workspace, format: &str, folder: &str) -> bool {
    let is_known = !workspace.try_git(&format!("init -q {format} {folder}")).contains("unknown option");
    if !is_known {
        let _ = writeln!(std::io::stderr(), "SKIPPED {format}: this git doesn't have it");
    }
    is_known
}

#[test]
fn init_doctor_and_a_write_name_a_fix_that_works() {
    for (format, fix) in FORMATS {
        let workspace = Workspace::without_git();
        if !can_init(&workspace, format, ".") {
            continue;
        }
        workspace.commit_everything().sh("init").fails(fix).lacks("is ready");
        workspace.sh("doctor").prints(fix).lacks("ready to take");
        workspace.put("okf/a", "a").succeeds().says("saved but not committed").says(fix);

        let advice = workspace.sh("init").stderr;
        let remake = advice.split('`').find(|part| part.starts_with("mv ")).unwrap();
        workspace.git(&["-c", &format!("alias.remake=!{remake}"), "remake"]);
        workspace.dev(&[]).succeeds();
        assert_eq!(workspace.git(&["log", "--format=%s"]), "Add okf/a\nStart");
        assert_eq!(workspace.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_new_workspace_gets_a_repository_that_works_whatever_is_around_it() {
    for (format, _) in FORMATS {
        let mut workspace = Workspace::absent();
        workspace.set_env("GIT_DEFAULT_HASH", "sha256").set_env("GIT_DEFAULT_REF_FORMAT", "reftable");
        workspace.write("../../.gitconfig", "[init]\ndefaultObjectFormat = sha256\ndefaultRefFormat = reftable\n");
        if can_init(&workspace, format, "..") {
            workspace.sh("init").succeeds().prints("created .git\n");
            workspace.put("okf/a", "a").succeeds().says("committed").lacks("not committed");
        }
    }
}
