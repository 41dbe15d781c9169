use crate::support::Workspace;

#[test]
fn explain_gives_the_verdict_that_a_line_gets() {
    let workspace = Workspace::new();
    workspace.gate(&["Read", "Edit(okf/**)", "Bash(python3 tools/stats.py *)", "Bash(cp *)"], &["Bash(sort *)"]);
    workspace.write("okf/x.txt", "x");
    for (line, verdict) in [
        ("python3 tools/stats.py | head -1 > /tmp/a", "allow"),
        ("cd okf && cp x.txt issues", "allow"),
        ("grep -r var okf || true", "allow"),
        ("python3 tools/stats.py; rm okf/x.txt", "deny"),
        ("python3 tools/stats.py > okf/a.txt", "deny"),
        ("echo $(python3 -c 1)", "deny"),
        ("ls okf | xargs sort", "deny"),
        ("bash -c 'find okf -name x.txt -exec sort {} +'", "deny"),
        ("cp okf/x.txt tools", "deny"),
        ("cat var/state.db", "deny"),
        ("git status", "deny"),
    ] {
        let explained = workspace.run(&["gates", "explain", "Bash", line, "--json"]).succeeds().json();
        assert_eq!(explained["verdict"], verdict, "{line}: {explained}");
        assert_eq!(workspace.bash(line).code == Some(0), verdict == "allow", "{line}");
    }
    let explain = |line| workspace.run(&["gates", "explain", "Bash", line]);
    explain("ls; rm okf/x.txt").prints("allow:   ls  (").prints("deny:    rm okf/x.txt  (no rule");
    explain("$c okf").prints("judged when the line runs");
    explain("echo 'a").exits(2).says("can't be read");
}
