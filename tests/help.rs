//! `--help` and shell completions.

use std::process::Command;

use crate::support::{Workspace, run};

#[test]
fn a_commands_help_ends_with_its_own_examples() {
    let help = Workspace::absent().sh("token --help").succeeds();
    help.prints("Examples:\n  openstation notes token create --actor").lacks("notes dev");
}

#[test]
fn bash_completes_a_flag_with_or_without_a_workspace() {
    let workspace = Workspace::absent();
    workspace.symlink("bin/openstation", env!("CARGO_BIN_EXE_openstation"));
    for words in ["notes token create --ac", "token create --ac"] {
        let script = format!(
            "PATH=bin; source <(openstation completions bash); COMP_WORDS=(openstation {words}); COMP_CWORD={}
             $(complete -p openstation | {{ read -ra words; echo ${{words[-2]}}; }}) openstation --ac; echo $COMPREPLY",
            words.split(' ').count()
        );
        run(Command::new("bash").env_clear().current_dir(&workspace.root), &script).prints("--actor\n");
    }
}
