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
    workspace
        .write("../../it/README.md", "More.")
        .write("../../it/logs/.gitignore", "*")
        .write("../../it/logs/a", "")
        .sh("plugin test it")
        .succeeds();
    workspace.sh("plugin inspect it").prints(&format!("sha256: {}", workspace.digest_of("it/plugin.wasm")));
    workspace.sh("plugin add it --yes").succeeds();

    let is_refused = |reason: &str| {
        for command in [
            "test it",
            "inspect ./it",
            "call it run",
            "add it --yes",
            "update it",
            "sign it --key key",
            "push it localhost:1/it:1",
        ] {
            workspace.sh(&format!("plugin {command}")).fails(&format!("out of date, as {reason} has changed"));
        }
    };
    workspace.replace("../../it/plugin.yaml", "okf/**", "'**'");
    is_refused("plugin.yaml");
    workspace.sh("plugin build it").succeeds();
    for file in ["lib/target/more.tsx", "data/words.txt", "vendor/mine.js"] {
        workspace.write(&format!("../../it/{file}"), "").sh("plugin test it").fails("the code has changed");
        workspace.sh("plugin build it").succeeds();
    }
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
    workspace
        .project("it", "probe", "kind: tool\nrequests: {write: [okf/**], hosts: [example.com]}")
        .write("../../it/tests.yaml", cases);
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

#[test]
fn a_strangers_project_cant_have_a_file_outside_it_replaced_or_read() {
    let mut workspace = Workspace::new();
    workspace.set_env("PATH", "/nonexistent").sh("plugin new it --lang python").succeeds();
    workspace.write("../../mine/other.wasm", "MINE").symlink("../../it/.link", "../mine");
    let code = workspace.read("../../it/plugin.py");
    for component in ["../mine/other.wasm", ".link/other.wasm", "plugin.py"] {
        workspace.write("../../it/plugin.yaml", format!("kind: tool\ncomponent: {component}"));
        for command in ["call it count", "test it", "build it"] {
            workspace.sh(&format!("plugin {command}")).fails("isn't a .wasm file inside this folder");
        }
    }
    assert_eq!([workspace.read("../../mine/other.wasm"), workspace.read("../../it/plugin.py")], ["MINE".into(), code]);

    workspace.write("../../it/plugin.yaml", "kind: tool");
    for (text, problem) in [("six\nSix==1", "six is named twice"), ("openstation", "is built in")] {
        workspace.write("../../it/requirements.txt", text).sh("plugin inspect ./it").exits(2).says(problem);
    }
    std::fs::remove_file(workspace.home.join("it/requirements.txt")).unwrap();
    workspace.symlink("../../it/requirements.txt", "../mine/other.wasm");
    workspace.sh("plugin inspect ./it").exits(2).says("a link can't be part of a plugin").lacks("MINE");
}

#[test]
fn a_misnamed_file_is_pointed_out_and_a_bare_component_can_be_called_on_the_notes() {
    let workspace = Workspace::absent();
    workspace.sh("plugin test it").exits(2).says("nor is there a folder it");
    workspace.write("../../it/plugin.yml", "kind: tool").sh("plugin call it run").exits(2).says("rename plugin.yml");
    workspace.write("../../it/plugin.yaml", "kind: tool").sh("plugin call it run").fails("has no plugin.py, plugin.js");
    workspace.write("../../it/Plugin.py", "").sh("plugin call it run").fails("rename Plugin.py");

    workspace.write("../../typed.wasm", fixture("typed"));
    workspace.sh(r#"plugin call typed.wasm read-file {"path":"okf/index.md"}"#).succeeds().prints("# Notes");
}

#[test]
fn push_uploads_nothing_while_it_cant_tell_whether_the_version_is_published() {
    let registry =
        Server::start(|request| Response::new(if request.url.contains("/manifests/") { 500 } else { 200 }, "{}"));
    let workspace = Workspace::absent();
    workspace.project("it", "probe", "kind: tool\nversion: 1.0.0");
    workspace.sh(&format!("plugin push it 127.0.0.1:{}/team/it", registry.port)).fails("can't push");
    assert!(registry.requests().iter().all(|request| !request.url.contains("/blobs/")));
}
