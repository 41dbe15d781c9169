use super::{NOTHING, Shell};
use crate::support::Workspace;

#[test]
fn a_runaway_line_is_stopped_with_a_clear_error_and_nothing_is_lost() {
    let workspace = Workspace::new();
    let before = workspace.configure("limits.toolSeconds", "3").write("okf/a.txt", "a").snapshot();
    let mut shell = Shell::open(&workspace);
    shell.prints("echo kept > /tmp/kept", NOTHING);
    for (line, error) in [
        // With only two calls in it, a fast machine reaches the end of this before the time limit.
        (":(){ :|:|:& };:", "was stopped"),
        ("f() { f; }; f", "was stopped"),
        ("yes", "yes: output limit"),
        ("while true; do :; done", "limits.toolSeconds"),
        ("sleep 100", "limits.toolSeconds"),
        ("python3 -c 'while True: pass'", "limits.toolSeconds"),
        ("python3 -c 'while True: print(\"x\" * 99999)' | wc -c", "printed more than"),
        ("s=xxxxxxxx; while true; do s=$s$s; done", "was stopped"),
    ] {
        shell.fails(&format!("rm okf/a.txt /tmp/kept; {line}"), error).prints("cat /tmp/kept", "kept");
        assert_eq!(workspace.snapshot(), before, "{line}");
    }
}

#[test]
fn full_scratch_space_stops_the_line_and_can_be_emptied() {
    let fill = |name: &str| format!("python3 -c \"open('/tmp/{name}', 'wb').write(bytes(40 << 20))\"");
    Shell::open(&Workspace::new())
        .prints(&fill("a"), NOTHING)
        .fails(&fill("b"), "filled /tmp, which holds 64 MB")
        .prints("ls /tmp; rm /tmp/a", "a")
        .prints(&fill("b"), NOTHING)
        .fails("python3 -c \"for n in range(10001): open(f'/tmp/{n}', 'w').close()\"", "10000 files")
        .prints("ls /tmp", "b");
}

#[test]
fn large_streams_pass_whole_between_commands_and_only_what_is_shown_is_cut() {
    let workspace = Workspace::new();
    workspace.write("big.txt", "a line of some length\n".repeat(150_000));
    let mut shell = Shell::open(&workspace);
    for filter in ["cat", "sort", "sed s/a/b/", "awk '{print}'", "grep line", "rg line", "tr a b", "cut -c1-", "tac"] {
        shell.prints(&format!("cat big.txt | {filter} | wc -l"), "150000");
    }
    let shown = shell.run("cat big.txt; echo end");
    assert!(shown.len() < 31_000 && shown.contains("bytes left out") && shown.ends_with("end\n"));
}
