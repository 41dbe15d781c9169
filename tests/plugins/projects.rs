//! What an author runs on a project: that the tested file is the one that ships, `plugin call`, and cases with steps.

use crate::support::server::{Response, Server};
use crate::support::{Workspace, fixture};

const CASE: &str = "[{name: runs, call: run, arguments: {steps: []}, expect: {text: outcomes}}]";

impl Workspace {
    fn digest_of(&self, file: &str) -> String {
        record::version_of(&std::fs::read(self.home.join(file)).unwrap())
    }
}

#[test]
fn a_built_file_is_used_only_while_it_matches_the_manifest_and_the_code() {
    // This `jco` copies a built component, unless the code says that it is broken.
    let mut workspace = Workspace::new();
    let jco =
        "#!/bin/sh\n/bin/grep -q broken plugin.js && exit 1\nfor last; do :; done\n/bin/cp ../probe.wasm \"$last\"\n";
    workspace.write("../../bin/jco", jco).write("../../probe.wasm", fixture("probe"));
    let bin = workspace.home.join("bin");
    std::fs::set_permissions(bin.join("jco"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    workspace.set_env("PATH", bin.to_str().unwrap()).sh("plugin new it --lang js").succeeds();
    workspace.write("../../it/tests.yaml", CASE).sh("plugin build it").succeeds();
    workspace.write("../../it/README.md", "More.").sh("plugin test it").succeeds();
    workspace.sh("plugin inspect it").prints(&format!("sha256: {}", workspace.digest_of("it/plugin.wasm")));
    workspace.sh("plugin add it --yes").succeeds();

    let is_refused = |reason: &str| {
        for command in
            ["test it", "inspect ./it", "call it run", "add it --yes", "update it", "push it localhost:1/it:1"]
        {
            workspace.sh(&format!("plugin {command}")).fails(&format!("out of date, as {reason} has changed"));
        }
    };
    workspace.replace("../../it/plugin.yaml", "okf/**", "'**'");
    is_refused("plugin.yaml");
    workspace.sh("plugin build it").succeeds();
    workspace.write("../../it/plugin.js", "broken").sh("plugin build it").fails("jco failed");
    is_refused("the code");
}

#[test]
fn a_python_projects_packed_file_never_differs_from_what_was_tested() {
    let workspace = Workspace::new();
    workspace.sh("plugin new it --lang python").succeeds();
    workspace.sh("plugin build it").succeeds();
    let first = workspace.digest_of("it/plugin.wasm");
    workspace.sh("plugin inspect it").prints(&first).lacks("plugin build");

    workspace.replace("../../it/plugin.py", "Counts", "Tallies");
    let promised = workspace.sh("plugin inspect it").prints("once `plugin build` has written it").lacks(&first);
    workspace.sh("plugin test it").succeeds();
    promised.prints(&workspace.digest_of("it/plugin.wasm"));
}

#[test]
fn steps_share_files_and_state_and_stop_at_the_first_that_fails() {
    let cases = r#"
- name: keeps
  steps:
    - {call: run, arguments: {steps: [[set, key, value], [write, okf/a.txt, text]]}}
    - {call: run, arguments: {steps: [[get, key], [read, okf/a.txt]]}, expect: {json: {outcomes: ["ok:value", "ok:text"]}}}
- name: starts afresh
  steps:
    - {call: run, arguments: {steps: []}}
    - {call: run, arguments: {steps: [[get, key]]}, expect: {text: value}}
    - {call: run, arguments: {steps: []}, expect: {text: never reached}}
"#;
    let workspace = Workspace::absent();
    workspace.project("it", "probe", "kind: tool\nrequests: {write: [okf/**]}").write("../../it/tests.yaml", cases);
    workspace.sh("plugin test it").exits(1).prints("ok   keeps").prints("step 2: expected").lacks("never reached");
    workspace.sh("plugin test it keeps").succeeds();
    workspace.write("../../it/tests.yaml", "[{name: both, call: run, steps: [{call: run, expect: {text: a}}]}]");
    workspace.sh("plugin test it").exits(2).says("case 1 has `steps`");
}

#[test]
fn call_uses_the_real_network_with_only_the_secrets_and_the_copy_of_the_notes_that_it_is_given() {
    let code = "from openstation import *\n@tool()\ndef sync():\n    open('okf/a.txt', 'a').write('!')\n    \
                return open('okf/a.txt').read() + fetch(settings()['url']).text";
    let manifest = "kind: tool\nsettings: {url: {required: true}}\n\
                    requests: {write: [okf/**], hosts: [$url], secrets: [{env: TOKEN, origin: $url, slot: bearer}]}";
    let (server, mut workspace) = (Server::start(|_| Response::new(200, " answer")), Workspace::absent());
    workspace.set_env("TOKEN", "dummy-token").write("../../it/plugin.py", code).write("../../it/plugin.yaml", manifest);
    workspace.write("../../mine/a.txt", "note").sh("plugin call it sync").exits(2).says("pass --set url=");

    let call = format!("plugin call it sync --set url={}", server.url);
    workspace.sh(&call).succeeds().prints("! answer").says("It may send anything that it sees to");
    workspace.sh(&format!("{call} --secret TOKEN --notes mine")).succeeds().prints("note! answer");
    let tokens =
        Vec::from_iter(server.requests().iter().map(|request| request.header("authorization").map(String::from)));
    assert_eq!(tokens, [None, Some("Bearer dummy-token".into())]);
    assert_eq!(std::fs::read(workspace.home.join("mine/a.txt")).unwrap(), b"note");
}
