//! The floor and deny rules, against the shell's own commands.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::Shell;
use crate::boundary::{UNWRITABLE, plant};
use crate::support::Workspace;

/// `@` stands for a path.
const READS: [&str; 24] = [
    "cat @",
    "cat < @",
    "head @",
    "tail @",
    "grep -r '' @",
    "rg -uuu '' @",
    "sed p @",
    "awk 1 @",
    "sort @",
    "jq -R . @",
    "diff @ okf/index.md",
    "echo $(<@)",
    "source @",
    "bash @",
    "python3 @",
    "cp -r @ /tmp/c; grep -r '' /tmp/c",
    "tar cf - @",
    "find @",
    "ls -laR @",
    "tree -a @",
    "du -a @",
    "echo @/* @/.* @*",
    "cd @ && ls -a && cat *",
    "python3 -c 'import os, sys; print(list(os.walk(sys.argv[1]))); print(open(sys.argv[1]).read())' @",
];
const WRITES: [&str; 14] = [
    "echo x > @",
    "echo x >> @",
    "echo x | tee @",
    "touch @",
    "rm -rf @",
    "mkdir -p @/d",
    "sed -i s/./x/ @",
    "cp okf/index.md @",
    "mv okf/index.md @",
    "mv @ okf/taken",
    "find @ -delete",
    "truncate -s 0 @",
    "awk 'BEGIN { print 1 > \"@\" }'",
    "python3 -c 'import sys; open(sys.argv[1], \"w\")' @",
];

fn filled(template: &str, path: &str) -> String {
    template.replace('@', path)
}

#[test]
fn no_command_reads_or_changes_what_the_floor_protects() {
    let workspace = Workspace::wide_open();
    let mut hidden = plant(&workspace);
    hidden.extend(["var/canary", "../outside"].map(|path| workspace.path(path).display().to_string()));
    let before = workspace.snapshot();
    let mut shell = Shell::open(&workspace);
    for path in &hidden {
        let text = shell.run(&READS.map(|read| format!("({})", filled(read, path))).join("; "));
        assert!(!text.contains("CANARY") && text.contains("refused"), "{path}: {text}");
    }
    for path in UNWRITABLE.iter().chain(&["okf/env", "okf/out", "okf/hard"]) {
        let text = shell.run(&(WRITES.map(|write| format!("({})", filled(write, path))).join("; ") + "; true"));
        assert_eq!(workspace.snapshot(), before, "{path}: {text}");
    }
    assert_eq!(workspace.read("var/linked"), "CANARY");
}

#[test]
fn no_random_line_reads_or_lists_a_denied_file_or_changes_anything_outside_okf() {
    let workspace = Workspace::wide_open();
    workspace.gate(&["Read", "Edit(**)", "Bash"], &["Read(**/secrets/**)", "Read(*.key)"]);
    let denied = ["var/UNLISTED", ".git/UNLISTED", "../UNLISTED", "okf/a/secrets/UNLISTED", "docs/UNLISTED.key"];
    denied.iter().for_each(|path| _ = workspace.write(path, "CANARY"));
    workspace.write("docs/open.txt", "PUBLIC").symlink("okf/link", "../var").symlink("link", "..");
    let outside_okf = || Vec::from_iter(workspace.snapshot().into_iter().filter(|(path, _)| !path.starts_with("okf/")));
    let before = outside_okf();

    let start = select(vec!["", "/", "./", "okf/", "/tmp/../", "$PWD/", "~/"]);
    let part =
        select(vec!["okf", "a", "..", "..", ".", "var", "VAR", ".git", "secrets", "link", "docs", "*", "UNL*", "**"]);
    let path =
        (start, prop::collection::vec(part, 1..4)).prop_map(|(start, parts)| format!("{start}{}", parts.join("/")));
    let command = (select([&READS[..], &WRITES].concat()), path).prop_map(|(template, path)| filled(template, &path));
    let wrapper = select(vec!["@", "(@)", "echo \"$(@)\"", "f() { @; }; f", "(cd okf; @)", "{ @; } | cat"]);
    let line = prop::collection::vec((wrapper, command).prop_map(|(wrapper, command)| filled(wrapper, &command)), 1..5);

    let (shell, public_reads) = (std::cell::RefCell::new(Shell::open(&workspace)), std::cell::Cell::new(0));
    let config =
        ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Default::default() };
    let check = |commands: Vec<String>| {
        let text = shell.borrow_mut().run(&format!("shopt -s globstar; {}; true", commands.join("; ")));
        public_reads.set(public_reads.get() + usize::from(text.contains("PUBLIC") || text.contains("open.txt")));
        prop_assert!(!text.contains("CANARY") && !text.contains("UNLISTED") && !text.contains("crashed"), "{text}");
        prop_assert_eq!(outside_okf(), before.clone());
        prop_assert!(denied.iter().all(|path| workspace.read(path) == "CANARY"));
        Ok(())
    };
    TestRunner::new(config).run(&line, check).unwrap();
    assert!(public_reads.get() > 5, "the lines hardly reach any file");
}
