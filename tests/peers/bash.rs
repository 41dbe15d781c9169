//! The same command lines, through the gate and through real bash with the GNU tools.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{StdioClient, Workspace, copy_tree, repository, run, shared};

/// The lines under a heading of `shell_lines.txt`.
fn lines_under(heading: &str) -> Vec<String> {
    let section =
        include_str!("../data/shell_lines.txt").split("\n\n").find_map(|it| it.strip_prefix(heading)).unwrap();
    section.replace("\n\t", "\0").lines().map(|line| line.replace('\0', "\n")).collect()
}

/// Returns the lines that differ. `fill` is called for two workspaces, since some lines write.
fn differences(lines: &[String], fill: impl Fn(&Workspace)) -> Vec<String> {
    let (ours, theirs) = (Workspace::new(), Workspace::without_git());
    [&ours, &theirs].into_iter().for_each(fill);
    fs::remove_dir_all(theirs.path(".openstation")).unwrap();
    let mut client = StdioClient::connect(ours.configure("timezone", "UTC"));
    // The shell can't see `var/`, which makes `ls` differ by design.
    assert!(!theirs.has("var"));

    let differs = |line: &&String| {
        let text = client.call("Bash", json!({"command": line})).replace(ours.root.to_str().unwrap(), "ROOT");
        let failed = text.split_once("the command exited with status ").filter(|_| text.starts_with("error: "));
        let (status, output) = failed.map_or(("0", &*text), |(_, rest)| rest.split_once('\n').unwrap_or((rest, "")));
        let got = (status.parse().ok(), if output == "(no output)" { "" } else { output.trim_end_matches('\n') });

        let mut bash = Command::new("bash");
        bash.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC")]);
        bash.env("HOME", &theirs.home).env("TMPDIR", &theirs.home).current_dir(&theirs.root);
        // `rg` would search a pipe on its standard input, instead of the folder.
        let real = run(bash.args(["-c", &format!("exec 2>&1 </dev/null; {line}")]), "");
        let real_output = real.stdout.replace(theirs.root.to_str().unwrap(), "ROOT");
        assert!(!real_output.contains("command not found"), "install what this needs: {real_output}");
        let wanted = (real.code, real_output.trim_end_matches('\n'));
        if got != wanted {
            eprintln!(
                "DIFFERS: {line}\n--- ours {:?}\n{:.600}\n--- bash {:?}\n{:.600}\n",
                got.0, got.1, wanted.0, wanted.1
            );
        }
        got != wanted
    };
    lines.iter().filter(differs).cloned().collect()
}

#[test]
#[ignore = "needs the programs that .ci/run installs"]
fn everyday_lines_give_what_real_bash_gives_and_the_docs_list_those_that_dont() {
    let Some(bundle) = shared("bundles/knowledge-catalog") else { return };
    let (on_notes, on_code) = (lines_under("[notes]\n"), lines_under("[code]\n"));
    let mut different = differences(&on_notes, |workspace| copy_tree(&bundle, &workspace.path("okf")));
    different.extend(differences(&on_code, |workspace| {
        // A deny rule has the host judge each command, so these lines take the shell's other path.
        workspace.gate(&["Read", "Edit(okf/**)", "Bash"], &["Bash(git push *)"]);
        for folder in ["host/gate", "host/access", "host/errors", "schemas"] {
            copy_tree(&repository().join(folder), &workspace.path(folder));
        }
        workspace.write("Cargo.toml", fs::read(repository().join("Cargo.toml")).unwrap());
    }));

    let total = on_notes.len() + on_code.len();
    eprintln!("{} of {total} lines gave the same output and status", total - different.len());
    assert!(total >= 200 && different.len() * 20 <= total);
    let docs = fs::read_to_string(repository().join("docs/reference/shell.md")).unwrap().replace("\\|", "|");
    different.retain(|line| !docs.contains(line));
    assert_eq!(different, [""; 0], "list these in docs/reference/shell.md");
}
