//! `plugin test`, and what `new` and `build` do without a toolchain.

use crate::support::server::{Response, Server};
use crate::support::{Run, Workspace};

fn test(cases: &str) -> Run {
    let workspace = Workspace::absent();
    let requests = "{write: [okf/**], hosts: [$url], secrets: [{origin: $url, slot: bearer}]}";
    workspace.project(
        "probe",
        "probe",
        &format!("kind: tool\nsettings: {{url: 'http://127.0.0.1:1'}}\nrequests: {requests}"),
    );
    workspace.write("../../probe/tests.yaml", cases).sh("plugin test probe")
}

#[test]
fn cases_can_expect_results_files_refusals_and_requests() {
    let cases = r#"
- {name: reads, files: {okf/a.txt: hello}, call: run, arguments: {steps: [[read, okf/a.txt]]}, expect: {json: {outcomes: ["ok:hello"]}}}
- {name: writes, call: run, arguments: {steps: [[write, okf/b.txt, kept]]}, expect: {files: {okf/b.txt: kept, okf/a.txt: null}}}
- {name: is denied, deny: [Edit(okf/**)], call: run, arguments: {steps: [[write, okf/b.txt, x]]}, expect: {refused: write okf/b.txt}}
- {name: is checked, call: run, expect: {error: invalid, text: steps}}
- name: calls out
  http: [{url: "http://127.0.0.1:1/a", headers: {authorization: Bearer dummy-secret}, body: canned}]
  call: run
  arguments: {steps: [[http, "http://127.0.0.1:1/a"], [say, a clue]]}
  expect: {text: canned}
"#;
    test(cases)
        .succeeds()
        .prints("5 passed, 0 failed")
        .prints("probe printed: a clue")
        .prints("refused to write okf/b.txt");
}

#[test]
fn each_way_of_falling_short_fails_its_case_and_no_request_leaves() {
    let server = Server::start(|_| Response::new(200, "real"));
    let idle = "call: run, arguments: {steps: []}";
    let cases = [
        (format!("{idle}, expect: {{text: other}}"), "expected text with \"other\""),
        (format!("{idle}, expect: {{json: {{outcomes: [x]}}}}"), "expected JSON with"),
        (format!("{idle}, expect: {{error: forbidden}}"), "and it succeeded"),
        (format!("{idle}, expect: {{refused: read}}"), "there was none"),
        (format!("{idle}, expect: {{files: {{okf/a: x}}}}"), "expected okf/a with"),
        (format!("{idle}, http: [{{url: 'http://127.0.0.1:1/'}}]"), "it never sent GET"),
        (format!("{idle}, files: {{../outside: x}}, expect: {{text: outcomes}}"), "files: ../outside"),
        (format!("{idle}, files: {{.env: x}}, expect: {{text: outcomes}}"), "the host's own"),
        ("call: rum, expect: {error: not_found}".into(), "did you mean"),
        ("call: run, arguments: {steps: [[nonsense]]}, expect: {text: x}".into(), "no such step"),
        (
            format!(
                "settings: {{url: '{0}'}}, call: run, arguments: {{steps: [[http, '{0}']]}}, expect: {{text: outcomes}}",
                server.url
            ),
            "nothing under `http` fits GET",
        ),
    ];
    let report = test(&String::from_iter(cases.iter().map(|(case, _)| format!("- {{name: a case, {case}}}\n"))));
    cases.iter().fold(report.exits(1).prints("0 passed, 11 failed"), |report, (_, problem)| report.prints(problem));
    assert!(server.requests().is_empty());
}

#[test]
fn a_connectors_case_reaches_no_mail_server() {
    let (workspace, server) = (Workspace::absent(), Server::start(|_| Response::new(200, "real")));
    let (url, mailbox) = (&server.url, server.url.replace("http", "imap+insecure"));
    let manifest =
        format!("kind: connector\nsettings: {{colour: '{url}'}}\nrequests: {{hosts: [$colour, '{mailbox}']}}");
    workspace.project("courier", "courier", &manifest);
    let step = format!("{{method: POST, url: '{url}/check', body: [imap, '{mailbox}']}}");
    let case = format!("- {{name: a, call: check, http: [{step}], expect: {{text: can't reach a mail server}}}}");
    workspace.write("../../courier/tests.yaml", case).sh("plugin test courier").succeeds().prints("1 passed");
}

#[test]
fn a_case_that_could_not_fail_is_a_mistake() {
    test("- {name: idle, call: run}").exits(2).says("tests.yaml: case 1 needs");
    test("- {name: idle, call: run, expect: {txt: a}}").exits(2).says("did you mean `text`");
    test("[]").exits(2).says("it has no cases");
}

#[test]
fn a_missing_toolchain_gets_its_install_command_and_new_overwrites_nothing() {
    let mut workspace = Workspace::absent();
    workspace.set_env("PATH", "/nonexistent");
    for (language, command) in [("rust", "sh.rustup.rs"), ("js", "npm install --global")] {
        workspace.sh(&format!("plugin new {language} --lang {language}")).succeeds();
        workspace.sh(&format!("plugin build {language}")).fails(command);
        workspace.sh(&format!("plugin test {language}")).fails("`plugin build` makes it");
        workspace.sh(&format!("plugin new {language}")).fails("is there already");
    }
    workspace.sh("plugin new chatty --kind connector --lang js").exits(2).says("--lang rust");
    workspace.sh("plugin new slack").exits(2).says("built in");
}

#[test]
fn a_case_cannot_start_claude_code() {
    let mut workspace = Workspace::absent();
    let bin = workspace.symlink("bin/claude", "/usr/bin/false").path("bin").display().to_string();
    workspace.set_env("PATH", &bin).project("puppet", "puppet", "kind: executor\nrequests: {uses: [claude-code]}");
    workspace.write(
        "../../puppet/tests.yaml",
        r#"- {name: tries, prompt: '[["claude", {}]]', expect: {text: a test can't start}}"#,
    );
    workspace.sh("plugin test puppet").succeeds();
}
