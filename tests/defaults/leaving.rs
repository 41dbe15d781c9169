//! What leaves the machine.

use super::Init;
use crate::support::{MANIFEST, PEOPLE, Workspace, clones_of, run};

pub fn dot_env_is_ignored_in_a_project_with_its_own_gitignore(init: Init) {
    for own in ["target/", "\u{feff}target/\r\n", ".env\n!.env\n", "# .env\n"] {
        let workspace = Workspace::absent();
        workspace.write(".gitignore", own).write("README.md", "Ours.").git(&["init", "-q"]);
        let workspace = init.run_in(workspace);
        workspace.write(".env", "TELEGRAM_BOT_TOKEN=dummy-credential").sh("log").succeeds();
        assert!(workspace.read(".gitignore").starts_with(own));
        let [_ours, clone] = clones_of(workspace);
        assert!(clone.has(MANIFEST) && !clone.has(".env") && !clone.has("var"), "{own:?}");
    }
}

pub fn sync_neither_pushes_nor_pulls_credentials_or_state(init: Init) {
    let [ours, theirs] = init.clones();
    let published = ours.head();
    for file in [".env", "var/state.db", "var/dev-history", "deploy/id_rsa"] {
        if !ours.has(file) {
            ours.write(file, "CANARY");
        }
        ours.git(&["add", "-f", file]);
        ours.git(&["commit", "-qm", "Add"]);
        // It is still in the history that would be pushed.
        ours.git(&["rm", "-q", "--cached", file]);
        ours.git(&["commit", "-qm", "Remove"]);
        ours.sh("sync").fails(&format!("holds {file}, which is private"));
        assert!(ours.git(&["ls-remote", "origin", "HEAD"]).starts_with(&published));
        ours.git(&["reset", "-q", &published]);
    }

    theirs.write(".env", "ANTHROPIC_BASE_URL=http://127.0.0.1:1").git(&["add", "-f", ".env"]);
    theirs.commit_everything().git(&["push", "-q"]);
    std::fs::remove_file(ours.path(".env")).unwrap();
    ours.sh("sync").fails("the remote has .env");
    assert!(!ours.has(".env"));
}

pub fn init_commits_its_files_and_sync_names_uncommitted_configuration(init: Init) {
    let workspace = Workspace::absent();
    workspace.write("mine.txt", "Not init's.");
    let workspace = init.run_in(workspace);
    // That one makes no repository.
    if init == Init::ToolsOnly {
        assert!(!workspace.has(".git"));
    } else {
        assert_eq!(workspace.git(&["status", "--porcelain"]), "?? mine.txt");
        assert!(workspace.git(&["ls-files"]).contains(MANIFEST));
    }

    let [ours, _] = init.clones();
    ours.sh("sync").succeeds().lacks("isn't committed");
    ours.sh("members add kim").succeeds();
    init.add_rule(&ours, "deny", "Skill");
    ours.sh("sync").succeeds().says("isn't committed").says(PEOPLE).says(&init.gate());
}

#[test]
fn the_rest_of_a_larger_repository_is_checked_and_the_advice_keeps_the_file() {
    let [project, _] = Init::Notes.clones();
    let inside = |command: &str| run(project.binary().args(["openstation/notes/inner", command]), "");
    let git = |arguments: &str| {
        let editor = ["-C", "inner", "-c", "sequence.editor=sed -i.old 1s/pick/edit/"];
        project.git(&Vec::from_iter(editor.into_iter().chain(arguments.split_whitespace())))
    };
    inside("init").succeeds();
    project.write("prod.env", "CANARY");
    for is_last_commit in [true, false] {
        project.commit_everything();
        if !is_last_commit {
            project.write("README.md", "Later.").commit_everything();
        }
        let advice = inside("sync").fails("holds prod.env").stderr;
        let steps = advice.split('`').filter(|it| it.starts_with("git r")).flat_map(|it| it.split(" && "));
        steps.for_each(|step| _ = git(step.trim_start_matches("git")));
        inside("sync").succeeds();
        assert_eq!(project.read("prod.env"), "CANARY");
    }
}

#[test]
fn doctor_says_if_git_would_publish_dot_env() {
    let workspace = Workspace::new();
    workspace.write(".env", "A=b").sh("doctor").lacks(".env: git");
    workspace.write(".gitignore", "").sh("doctor").prints(".env: git doesn't ignore it");
    workspace.commit_everything().write(".gitignore", ".env").sh("doctor").prints(".env: git tracks it");
}
