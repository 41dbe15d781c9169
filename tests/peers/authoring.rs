//! Plugins built from source by each language's real toolchain, and shipped through a real registry.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::server::{Response, Server};
use crate::support::{Chat, Run, Workspace, copy_tree, eventually, fixture, repository, run};

/// `script` in the empty home, with the binary and the toolchains on its PATH, and no `claude`.
pub fn shell(workspace: &Workspace, script: &str) -> Run {
    let bin = workspace.home.join("bin");
    std::fs::create_dir_all(&bin).unwrap();
    let outer: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let tools = ["cargo", "rustc", "ssh-keygen", "jco", "node", "cc", "ld", "as", "git", "sh"];
    let found = tools.iter().filter_map(|tool| outer.iter().map(|folder| folder.join(tool)).find(|path| path.exists()));
    for tool in found.chain([env!("CARGO_BIN_EXE_openstation").into()]) {
        let _ = std::os::unix::fs::symlink(&tool, bin.join(tool.file_name().unwrap()));
    }
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(workspace.binary().get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Cargo's own say where crates come from. One target folder builds the SDK once.
    shell.envs(std::env::vars().filter(|(name, _)| ["CARGO_HOME", "RUSTUP_HOME", "SSL_CERT_FILE"].contains(&&**name)));
    shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins")).env("PATH", bin);
    run(shell.current_dir(&workspace.home).args(["-exc", script]), "")
}

struct Registry {
    _process: Chat,
    address: String,
}

impl Registry {
    fn start(workspace: &Workspace) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let settings = json!({"version": 0.1, "storage": {"inmemory": {}}, "http": {"addr": address}});
        std::fs::write(workspace.home.join("registry.yaml"), settings.to_string()).unwrap();
        let mut registry = Command::new("/usr/bin/docker-registry");
        registry.env_clear().current_dir(&workspace.home).args(["serve", "registry.yaml"]);
        let process = Chat::start(registry);
        eventually("the registry", || TcpStream::connect(&address).ok());
        Self { _process: process, address }
    }
}

/// Every `sh` block of a guide, in order.
pub fn guide(file: &str) -> String {
    let guide = std::fs::read_to_string(repository().join("docs/guides").join(file)).unwrap();
    guide.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

fn follow_the_guide(language: &str) -> Workspace {
    let workspace = Workspace::absent();
    let (script, registry) = (guide("writing-a-plugin.md"), Registry::start(&workspace));
    let build = if language == "python" { "" } else { "\nopenstation plugin build words" };
    let script = script
        .replace("--lang python", &format!("--lang {language}{build}"))
        .replace("localhost:5000", &registry.address);
    let done = shell(&workspace, &script).succeeds().prints("2 passed, 0 failed").prints("pushed ").prints("signed by");
    assert_eq!(
        done.stdout.lines().filter(|line| line.ends_with(" words") && line.starts_with(char::is_numeric)).count(),
        3,
        "{done:?}"
    );
    workspace
}

fn test_example(name: &str) -> Workspace {
    let workspace = Workspace::new();
    for file in ["plugin.yaml", "tests.yaml", "Cargo.toml", "plugin.py", "plugin.js"] {
        let text = std::fs::read(repository().join("examples/plugins").join(name).join(file));
        text.into_iter().for_each(|text| _ = workspace.write(&format!("../../example/{file}"), text));
    }
    let source = repository().join("examples/plugins").join(name).join("src");
    source.exists().then(|| copy_tree(&source, &workspace.home.join("example/src")));
    shell(&workspace, "cd example; openstation plugin build; openstation plugin test").succeeds().prints(" 0 failed");
    workspace
}

#[test]
#[ignore = "needs the wasm32-wasip2 target and docker-registry"]
fn the_guide_works_in_rust() {
    follow_the_guide("rust");
}

#[test]
#[ignore = "needs ssh-keygen and docker-registry"]
fn the_guide_works_in_python() {
    follow_the_guide("python");
}

#[test]
#[ignore = "needs jco and docker-registry"]
fn the_guide_works_in_javascript() {
    follow_the_guide("js");
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn the_rust_example_calls_a_tracker_with_a_secret_that_it_never_sees() {
    let mut workspace = test_example("rust");
    let tracker = Server::start(|request| {
        Response::new(200, json!({"title": request.header("authorization"), "state": "open", "html_url": ""}))
    });
    let add = format!(
        "plugin add example --yes --agent notes --secret TOKEN --set repository=a/b --set apiUrl={}",
        tracker.url
    );
    workspace.set_env("TOKEN", "dummy-token").sh(&add).succeeds();
    workspace.call("mcp__tracker__get_issue", json!({"number": 3})).succeeds().prints("Bearer ***********");
    workspace.call("mcp__tracker__which_repository", json!({})).succeeds().prints("a/b");
    assert_eq!(tracker.requests()[0].url, "/repos/a/b/issues/3");
}

#[test]
#[ignore = "needs jco"]
fn the_javascript_example_passes() {
    test_example("js");
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn a_new_connector_and_a_new_executor_carry_a_turn() {
    let mut workspace = Workspace::new();
    let said = json!([{"id": 1, "user": "someone", "room": "general", "text": "schedules"}]);
    let service = Server::start(move |request| {
        Response::new(200, if request.url.ends_with("after=0") { said.clone() } else { json!([]) })
    });
    for (name, kind, flags) in
        [("chatty", "connector", format!("--set url={}", service.url)), ("clerk", "executor", String::new())]
    {
        let steps = format!(
            "openstation plugin new {name} --kind {kind}; openstation plugin build {name}; openstation plugin test {name}"
        );
        shell(&workspace, &format!("{steps}; openstation notes plugin add {name} --yes --agent notes {flags}"))
            .succeeds();
    }
    workspace.note("okf/issues/a.md", "Schedules", "Intervals.");
    workspace.sh("members add kim --contact chatty:someone").succeeds();
    let _serve = workspace.set_env("PLUGIN_CHATTY_SECRET", "dummy-token").start_serving();
    let reply = eventually("a reply", || service.requests().into_iter().find(|request| request.url == "/replies"));
    assert_eq!(reply.body, json!({"room": "general", "text": "These notes match:\n\n- `okf/issues/a.md`"}));
}

#[test]
#[ignore = "needs docker-registry"]
fn a_clone_gets_the_pinned_bytes_from_a_registry_after_the_tag_has_moved() {
    let workspace = Workspace::new();
    let registry = Registry::start(&workspace);
    let reference = format!("{}/team/probe:latest", registry.address);
    let release = |manifest: &str| {
        workspace.write("../../probe/plugin.wasm", fixture("probe")).write("../../probe/plugin.yaml", manifest);
        workspace
            .sh(&format!("plugin push probe {reference}"))
            .succeeds()
            .stdout
            .rsplit(' ')
            .next()
            .unwrap()
            .trim()
            .to_owned()
    };
    workspace.sh(&format!("plugin add {reference}")).fails("check the reference");
    let first = release("kind: tool");
    workspace.sh(&format!("plugin add {reference} --yes --agent notes")).succeeds();
    assert_ne!(release("kind: tool\nrequests: {read: ['**']}"), first);

    std::fs::remove_dir_all(workspace.path(".openstation/plugins")).unwrap();
    workspace.sh("plugin install").succeeds();
    let listed = &workspace.sh("plugin list --json").json()[0];
    assert_eq!((&listed["sha256"], &listed["problem"]), (&json!(first), &json!(null)));
    workspace.sh(&format!("plugin add oci://{reference}")).fails("It will also be able to");
}

#[test]
#[ignore = "needs docker-registry"]
fn tags_follow_versions_in_push_add_and_update() {
    let workspace = Workspace::new();
    let registry = Registry::start(&workspace);
    for version in ["1.2", "1.10", "1.9", "2.0-beta"] {
        workspace.write("../../probe/plugin.wasm", fixture("probe"));
        workspace.write("../../probe/plugin.yaml", format!("kind: tool\nversion: {version}"));
        workspace.sh(&format!("plugin push probe {}/team/probe:{version}", registry.address)).succeeds();
    }
    workspace.sh(&format!("plugin add {}/team/probe:1.2 --yes", registry.address)).succeeds();
    workspace.sh("plugin update").succeeds().says("version: 1.2 → 1.10");
    workspace.sh("plugin list").prints("team/probe:1.10,");
    workspace.sh("plugin update").succeeds().prints("up to date");

    let (push, manifest) = (format!("plugin push probe {}/team/probe", registry.address), "../../probe/plugin.yaml");
    workspace.write(manifest, "kind: tool\nversion: 1.11.0").sh(&format!("{push}:1.10")).fails("says version 1.11.0");
    workspace.sh(&push).succeeds().prints("team/probe:1.11.0");
    workspace.write(manifest, "kind: tool\nversion: 1.11.0\ndescription: Other.").sh(&push).fails("raise `version`");
    workspace.sh(&format!("{push} --force")).succeeds();
    workspace.sh(&format!("plugin add {}/team/probe --yes", registry.address)).succeeds().says("1.10 → 1.11.0");
}

#[test]
#[ignore = "needs the wasm32-wasip2 target"]
fn a_rust_project_with_a_wit_of_its_own_keeps_its_comments() {
    let workspace = Workspace::absent();
    copy_tree(&repository().join("plugins/fixtures/typed"), &workspace.home.join("typed"));
    let cargo = "[package]\nname = 'typed'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n[dependencies]\nwit-bindgen = '0.61'";
    workspace.write("../../typed/Cargo.toml", cargo).write("../../typed/plugin.yaml", "kind: tool");
    shell(&workspace, "openstation plugin build typed; openstation plugin inspect typed")
        .succeeds()
        .prints("Adds two numbers.");
}

#[test]
#[ignore = "needs the wasm32-wasip1 and wasm32-wasip2 targets, and crates.io"]
fn a_program_from_crates_io_runs_unchanged_and_is_held_by_the_gate() {
    ["wasm32-wasip1", "wasm32-wasip2"].into_iter().for_each(run_pulldown_cmark);
}

fn run_pulldown_cmark(target: &str) {
    let workspace = Workspace::new();
    let install = format!("cargo install --locked pulldown-cmark@0.13.6 --target {target} --root tools");
    let add = "openstation notes plugin add tools/bin/pulldown-cmark.wasm --yes --agent notes --read '**'";
    shell(&workspace, &format!("{install}; {add}")).succeeds();
    workspace.write("okf/a.md", "~~old~~").write("okf/secrets/b.md", "CANARY").write(".env", "KEY=CANARY");
    let bash = |arguments: &str| workspace.call("Bash", json!({"command": format!("pulldown-cmark {arguments}")}));
    bash("--enable-strikethrough okf/a.md").succeeds().prints("<del>old</del>");
    bash("okf/secrets/b.md").fails("deny rule Read(**/secrets/**)").lacks("CANARY");
    bash(".env").fails("the floor").lacks("CANARY");
    bash("--no-such-flag").fails("exited with status 1");
}
