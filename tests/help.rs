//! `--help` and shell completions.

use std::process::Command;

use crate::support::{Workspace, run};

#[test]
fn a_commands_help_ends_with_its_own_examples() {
    let help = Workspace::absent().sh("token --help").succeeds();
    help.prints("Examples:\n  openstation notes token create --actor").lacks("notes dev");
}

#[test]
fn bash_completes_a_flag_after_a_workspace() {
    let workspace = Workspace::absent();
    let script = run(workspace.binary().args(["completions", "bash"]), "").succeeds().stdout;
    let ask = "COMP_WORDS=(openstation notes token create --ac); COMP_CWORD=4; _openstation openstation --ac create";
    let mut bash = Command::new("bash");
    let offered = run(bash.env_clear(), &format!("{script}\n{ask}; echo $COMPREPLY")).succeeds();
    assert_eq!(offered.stdout, "--actor\n");
}
