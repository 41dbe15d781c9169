use std::fs;

use serde_json::{Value, json};

use super::{NOTHING, Shell};
use crate::support::{Workspace, fixture, repository};

#[test]
fn ls_shows_the_workspace_and_nothing_imaginary() {
    let workspace = Workspace::new();
    workspace.write("tmp/own.txt", "own tmp").write("bin/cat", "own bin").write("etc/passwd", "own etc");
    let root = workspace.root.display();
    Shell::open(&workspace)
        .prints("ls", "bin\netc\nokf\ntmp\ntools")
        .prints("pwd", &root.to_string())
        .prints("\u{feff}cd /tmp\r\nls\r\n", NOTHING)
        .prints("ls tmp bin etc | wc -l; cat tmp/own.txt bin/cat etc/passwd", "8\nown tmpown binown etc")
        .prints(&format!("cat {root}/tmp/own.txt; cd {root}/okf && ls /okf/issues -A"), "own tmp.notebook.yaml")
        .prints(
            "python3 -c \"print(open('tmp/own.txt').read(), len(open('/okf/index.md').read()) > 0)\"",
            "own tmp True",
        );
}

#[test]
fn writes_are_kept_only_if_the_line_ends_with_status_zero() {
    let workspace = Workspace::new();
    workspace.write("okf/f.txt", "a\n").commit_everything();
    let mut shell = Shell::open(&workspace);
    shell.prints("grep -q x okf/f.txt || echo y >> okf/f.txt", NOTHING);
    shell.prints("python3 -c 'exit(1)'; echo z >> okf/f.txt", NOTHING);
    assert_eq!(
        (workspace.read("okf/f.txt"), workspace.git(&["status", "--porcelain"])),
        ("a\ny\nz\n".into(), "".into())
    );

    let before = workspace.snapshot();
    shell.fails(
        "echo b > okf/new.txt; rm okf/f.txt; false",
        "dropped, and these are as they were: okf/f.txt, okf/new.txt",
    );
    shell.fails("python3 -c \"open('okf/p.txt', 'w').write('x'); 1/0\"", "as they were: okf/p.txt");
    shell.fails("echo x > README.md", "okf/");
    assert!(!shell.run("grep -q x okf/f.txt").contains("dropped"));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn the_replaced_commands_give_the_right_result_where_bashkits_own_dont() {
    let workspace = Workspace::new();
    workspace.write("bytes", [0xff, 0, 0xfe]).configure("timezone", "Asia/Kolkata");
    Shell::open(&workspace)
        .prints(
            "cd /tmp; mkdir d e; echo 1 > a; echo 22 > b; mv -n a b; cp -t d a b; mv -t e b; cat a e/b; ls -rS d",
            "1\n22\na\nb",
        )
        .prints("cd /tmp; cp -r d/. e; cp --parents d/a e; diff -rq d e || true", "Only in e: d")
        .fails("cp -r /tmp/d /tmp/d/x", "inside it")
        .prints("cd /tmp; wc -l * 2>/dev/null; ls a nothing 2>/dev/null; true", "1 a\n1 total\na")
        .prints("cd /tmp; tree -I 'a|d' --noreport", ".\n└── e\n    └── b")
        .prints("tee /tmp/copy < bytes | cmp - bytes && cmp bytes /tmp/copy", NOTHING)
        .prints("realpath --relative-to=okf/issues okf/index.md okf/issues", "../index.md\n.")
        .prints("find bytes -newermt 2001-01-01", "bytes")
        .prints("diff <(seq 6000) <(seq 6001) || true", "6000a6001\n> 6001")
        .prints(
            "diff -wU0 --label a --label b <(echo 'x y'; echo 1) <(echo xy; printf 2) || true",
            "--- a\n+++ b\n@@ -2 +2 @@\n-1\n+2\n\\ No newline at end of file",
        )
        .prints(
            "date -d '2026-01-15 +1 month' +%F%z; date -u -d @0 -Iseconds",
            "2026-02-15+0530\n1970-01-01T00:00:00+00:00",
        )
        .prints("[ $(stat -c %y bytes | cut -c1-4) -gt 2000 ] && ls -l bytes | awk '{print NF, $5}'", "9 3");
    assert!(workspace.events("refusal").is_empty());
}

#[test]
fn a_slip_that_real_tools_refuse_removes_nothing() {
    let workspace = Workspace::new();
    workspace.write("okf/p/a.txt", "a").write("okf/p/secrets/b.txt", "b").write("okf/q/c.txt", "c");
    let before = workspace.snapshot();
    let mut shell = Shell::open(&workspace);
    for slip in [
        "rm -rf \"$UNSET\"",
        "rm -rf .",
        "rm -rf ../q/.",
        "rm -i c.txt <<< n",
        "find '' -delete",
        "mv '' ../r",
        "mv c.txt ''",
        "cp -r '' ../r",
        "mv ../p ../r",
    ] {
        let text = shell.run(&format!("cd okf/q; {slip}; true"));
        assert_eq!(workspace.snapshot(), before, "{slip}: {text}");
    }
}

#[test]
fn the_first_file_can_be_written_to_a_workspace_that_has_no_okf_yet() {
    let workspace = Workspace::new();
    fs::remove_dir_all(workspace.path("okf")).unwrap();
    workspace.bash("echo a > okf/a.txt").succeeds();
    assert_eq!(workspace.read("okf/a.txt"), "a\n");
}

#[test]
fn grep_finds_the_same_with_and_without_its_prefilter() {
    let workspace = Workspace::new();
    workspace.write("d/a.md", "one\nTwo words\n\n").write("d/b.txt", "two\r\nlast").write("d/c.md", b"caf\xe9 two\n");
    workspace.write("d/e/f.md", "one\0two\n").write("d/e/g.md", "É\n").write("d/e/h.md", "");
    let mut shell = Shell::open(&workspace);
    for options in [
        "two",
        "-i two",
        "-w word",
        "-x one",
        "'^$'",
        "'last$'",
        "-F '.'",
        "-i é",
        "-a 'caf. '",
        "''",
        "absent",
        "-E 'one|last'",
        "-z 'one.Two'",
        "'\\`Two'",
        "-m1 -n o",
        "-A1 Two",
        "-l --include='*.md' o",
        "-l --include='[ab].*' o",
        "-c two",
        "'absent\\|last'",
        "-h 'Twoo* wx\\?ords'",
        "-E 'Tx?wo+ words$'",
        "-Hhn 'T.o'",
        "-E 'absent|'",
        "-I two",
        "-L two",
    ] {
        let mut grep = |paths| shell.run(&format!("grep {options} {paths} 2>&1; echo $?"));
        assert_eq!(grep("-r d"), grep("-r d --exclude=turns-off-the-filter"), "{options}");
    }
    shell.prints("grep -rl one d | grep -v /e/", "d/a.md");
    shell.prints(
        "printf 'last\\nÉ\\n' | while read -r word; do grep -rl $word d; grep -c Two d/a.md; done",
        "d/b.txt\n1\nd/e/g.md\n1",
    );
}

#[test]
fn a_refusal_is_explained_even_if_the_line_succeeds() {
    Workspace::new().bash("cat var/state.db; echo after").succeeds().prints("after").prints("read var/state.db");
}

#[test]
fn a_missing_command_says_what_to_use_and_mentions_no_rule() {
    let workspace = Workspace::new();
    for gate in ["Bash", "Bash(python3 tools/stats.py)"] {
        workspace.gate(&["Read", gate], &[]);
        for (line, advice) in [("git log", "notebook_history"), ("curl example.com", "no network"), ("make", "python3")]
        {
            workspace.bash(line).fails("isn't in the sandbox").says(advice).says("status 127").lacks("rule");
        }
    }
}

#[test]
fn an_installed_program_takes_part_in_a_pipeline_within_its_own_grant() {
    let workspace = Workspace::new();
    workspace.write("../../scribe.wasm", fixture("scribe")).write("okf/issues/a.txt", "b\na\n");
    workspace.sh("plugin add scribe.wasm --yes --read okf/**").succeeds();
    workspace.sh("tool list --json").prints("Other programs: scribe.");
    Shell::open(&workspace)
        .prints("scribe okf/issues/a.txt | sort", "a\nb")
        .prints("cd okf/issues && scribe a.txt | head -1", "b")
        .prints("echo piped | scribe - | tr a-z A-Z", "PIPED")
        .prints("export WORD=set; scribe '$WORD'", "set")
        .fails("scribe tools/stats.py", "the plugin doesn't hold that path")
        .fails("scribe okf/issues/a.txt okf/b.txt", "the plugin doesn't hold that path")
        .prints("scribe okf/issues/a.txt > okf/b.txt; cat tools/stats.py | wc -l | scribe - > /dev/null", NOTHING);
    assert_eq!(workspace.read("okf/b.txt"), "b\na\n");

    workspace.sh("plugin add scribe.wasm --yes --name tr").succeeds();
    workspace.bash("echo piped | tr -").succeeds().prints("piped");
}

#[test]
fn the_shell_works_as_a_third_partys_plugin_and_lists_the_tool_that_is_built_in() {
    let (workspace, builtin) = (Workspace::new(), repository().join("host/builtin"));
    let component = zstd::decode_all(fs::File::open(builtin.join("bash.wasm.zst")).unwrap()).unwrap();
    workspace.write("plugins/sh/plugin.wasm", component);
    workspace.write("plugins/sh/plugin.yaml", fs::read(builtin.join("bash.yaml")).unwrap());
    workspace.configure("plugins.sh", "{path: plugins/sh, grant: {read: ['**'], write: ['okf/**'], uses: [commands]}}");
    workspace.gate(&["Read", "Bash", "mcp__sh"], &[]);
    workspace
        .call("mcp__sh__Bash", json!({"command": "ls okf | python3 -c 'print(input())'"}))
        .succeeds()
        .prints("index.md");

    workspace.configure("plugins.sh.grant.uses", "[]");
    workspace.call("mcp__sh__Bash", json!({"command": "python -c 'print(1)'"})).fails("commands");

    let listed = workspace.sh("tool list --json").json();
    let mut tool = listed.as_array().unwrap().iter().find(|tool| tool["name"] == "mcp__sh__Bash").unwrap().clone();
    tool["name"] = "Bash".into();
    let file = builtin.join("bash.tools.json");
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(&file, format!("{:#}\n", json!([tool]))).unwrap();
    }
    let embedded: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_eq!(embedded, json!([tool]), "run this test with UPDATE_GENERATED=1");
}

#[test]
fn a_call_that_uses_no_shell_or_python_compiles_neither() {
    let workspace = Workspace::new();
    let mut read = workspace.command(&["tool", "call", "Read", r#"{"file_path": "okf/index.md"}"#]);
    crate::support::run(read.env("XDG_CACHE_HOME", workspace.home.join("cache")), "").succeeds();
    let files = walkdir::WalkDir::new(workspace.home.join("cache")).into_iter().map(Result::unwrap);
    let bytes: u64 = files.map(|file| file.metadata().unwrap().len()).sum();
    assert!((100_000..12_000_000).contains(&bytes), "{bytes}");
}
