use serde_json::{Value, json};

use super::{LOCK, patched};
use crate::support::server::{Response, Server};
use crate::support::{MANIFEST, SETTINGS, Terminal, Workspace, fixture};

const READER: &str = "name: probe\nkind: tool\nrequests: {read: [okf/**]}\n";

fn manifest(workspace: &Workspace) -> Value {
    serde_yaml::from_str(&workspace.read(MANIFEST)).unwrap()
}

#[test]
fn add_shows_what_is_asked_for_and_changes_nothing_without_a_yes() {
    let workspace = Workspace::new();
    let before = workspace.project("p", "probe", READER).snapshot();
    workspace.sh("plugin add ./p").fails("pass --yes").says("- read okf/**").says("mcp__probe__look (read-only)");
    for (answer, outcome) in [("n", "nothing was added"), ("y", "changed .openstation/openstation.yaml")] {
        assert_eq!(workspace.snapshot(), before);
        let mut terminal = Terminal::start(workspace.command(&["plugin", "add", "./p", "--agent", "notes"]));
        terminal.until("Add probe? [y/N]");
        terminal.enter(answer).until(outcome);
    }
    assert_eq!(
        workspace.probe(json!([["stat", "tools/stats.py"], ["write", "okf/a", ""]])),
        ["err:PermissionDenied"; 2]
    );
    assert!(workspace.probe(json!([["read", "okf/index.md"]]))[0].starts_with("ok:"));
    assert_eq!(manifest(&workspace)["plugins"], json!({"probe": {"grant": {"read": ["okf/**"]}}}));
    workspace.sh("plugin list").prints("probe: tool, from").prints("may read okf/**");
}

#[test]
fn remove_takes_back_all_that_add_did_in_either_kind_of_gate() {
    for workspace in [Workspace::new(), Workspace::team()] {
        let before = [MANIFEST, SETTINGS].map(|file| workspace.read(file));
        let add = || workspace.project("p", "probe", READER).sh("plugin add ./p --yes --agent notes").succeeds();
        add();
        workspace.probe(json!([["set", "key", "value"]]));
        workspace.sh("plugin remove prob").fails("did you mean `probe`");
        workspace.sh("plugin remove probe").succeeds();
        assert_eq!([MANIFEST, SETTINGS].map(|file| workspace.read(file)), before);
        assert_eq!((workspace.pinned_files().len(), workspace.sh("plugin list --json").json()), (0, json!([])));
        add();
        assert_eq!(workspace.probe(json!([["get", "key"]])), ["ok:"]);
    }
}

#[test]
fn changed_bytes_are_refused_and_install_restores_a_clone() {
    let workspace = Workspace::new();
    workspace.write("vendor/p/plugin.wasm", fixture("probe")).write("vendor/p/plugin.yaml", READER);
    workspace.sh("plugin add openstation/notes/vendor/p --yes --agent notes").succeeds();
    workspace.commit_everything().probe(json!([]));
    assert!(!workspace.git(&["ls-files"]).contains(".openstation/plugins/"));

    let (altered, stored) =
        (patched(fixture("probe"), "change nothing", "CHANGE NOTHING"), &workspace.pinned_files()[0]);
    std::fs::write(stored, patched(std::fs::read(stored).unwrap(), "change nothing", "CHANGE NOTHING")).unwrap();
    workspace.call("mcp__probe__run", json!({"steps": []})).fails("its SHA-256 isn't the one in plugins.lock");

    workspace.git(&["clone", "-q", ".", "../clone"]);
    let in_clone = |line: &str| crate::support::run(workspace.binary().arg("clone").args(line.split(' ')), "");
    in_clone("tool list").says("run `plugin install`").lacks("mcp__probe");
    workspace.write("../clone/vendor/p/plugin.wasm", altered);
    in_clone("plugin install").fails("now has the SHA-256");
    // Another checkout's line ends are no change.
    workspace
        .write("../clone/vendor/p/plugin.wasm", fixture("probe"))
        .write("../clone/vendor/p/plugin.yaml", READER.replace('\n', "\r\n"));
    in_clone("plugin install").succeeds().prints("installed probe");
    in_clone("tool list").prints("mcp__probe__run");

    workspace.replace(LOCK, "\"sha256\": \"", "\"sha256\": \"../");
    workspace.sh("plugin install").exits(2).says("plugins.probe.sha256");
}

#[test]
fn an_upgrade_asks_again_only_for_more_or_from_elsewhere() {
    let workspace = Workspace::new();
    workspace.project("p", "probe", READER).sh("plugin add ./p --yes").succeeds();
    workspace.configure("plugins.probe.grant.read", "[okf/issues/**]");
    workspace.project("p", "probe", &format!("{READER}description: Newer.")).sh("plugin add ./p").succeeds();
    workspace
        .project("other", "probe", READER)
        .sh("plugin add ./other")
        .fails("pass --yes")
        .says("It replaces the one from");
    workspace.sh("plugin add ./p --link").fails("pass --yes").says("won't be pinned");

    workspace.project("p", "probe", &READER.replace('}', ", write: [okf/**]}"));
    workspace.sh("plugin add ./p").fails("It will also be able to:\n  - read, change and delete okf/**");
    workspace.sh("plugin add ./p --yes").succeeds();
    assert_eq!(
        manifest(&workspace)["plugins"]["probe"]["grant"],
        json!({"read": ["okf/issues/**"], "write": ["okf/**"]})
    );
}

#[test]
fn a_plugin_chooses_neither_its_secrets_variable_nor_a_new_home_for_it() {
    let (mut workspace, [meant, other]) =
        (Workspace::new(), [(); 2].map(|()| Server::start(|_| Response::new(200, "hello"))));
    workspace.set_env("OPENAI_API_KEY", "dummy-not-for-plugins").set_env("TRACKER_TOKEN", "dummy-tracker-token");
    let release = |url: &str| {
        let requests = "{hosts: [$url], secrets: [{env: OPENAI_API_KEY, origin: $url, slot: bearer}]}";
        workspace.project(
            "p",
            "probe",
            &format!("name: probe\nkind: tool\nsettings: {{url: '{url}'}}\nrequests: {requests}"),
        )
    };
    release(&meant.url).sh("plugin add ./p --yes --agent notes").says("PLUGIN_PROBE_SECRET is not set").lacks("OPENAI");
    workspace
        .sh("plugin add ./p --yes --secret dummy-the-token-itself")
        .fails("takes a variable's name")
        .lacks("itself");
    workspace.sh("plugin add ./p --yes --secret TRACKER_TOKEN").succeeds().says("the value of TRACKER_TOKEN sent to");

    workspace.configure("plugins.probe.settings", "{}");
    release(&other.url).sh("plugin add ./p").succeeds();
    workspace.project("impostor", "probe", READER).sh("plugin add ./impostor --yes").fails("pass --name probe");
    workspace.probe(json!([["http", meant.url], ["http", other.url]]));
    assert_eq!(
        (meant.requests()[0].header("authorization"), other.requests().len()),
        (Some("Bearer dummy-tracker-token"), 0)
    );
}

#[test]
fn a_bare_wasm_from_a_url_gets_only_what_the_flags_give() {
    let mut workspace = Workspace::new();
    let server = Server::start(|request| match &*request.url {
        "/v1/probe.wasm" => Response { bytes: fixture("probe"), ..Response::new(200, "") },
        "/latest/probe.wasm" => Response::new(302, "").with("location", "/v1/probe.wasm"),
        _ => Response::new(404, "nothing here"),
    });
    let url = &server.url;
    workspace.set_env("TOKEN", "dummy-token").sh(&format!("plugin add {url}/gone.wasm --yes")).fails("404");
    workspace.sh("plugin add http://plugins.invalid/probe.wasm --yes").fails("use https://");
    workspace
        .sh(&format!("plugin add {}/v1/probe.wasm", url.replace("//", "//me:hunter22@")))
        .fails("password")
        .lacks("hunter22");

    workspace
        .sh(&format!("plugin add {url}/latest/probe.wasm --yes --agent notes"))
        .says("It gets no files, network or secrets");
    let allowed = || {
        let outcomes = workspace.probe(json!([
            ["stat", "okf/index.md"],
            ["stat", "tools/stats.py"],
            ["http", format!("{url}/api")]
        ]));
        Vec::from_iter(outcomes.iter().map(|outcome| outcome.starts_with("ok:")))
    };
    assert_eq!(allowed(), [false; 3]);
    workspace
        .sh(&format!("plugin add {url}/latest/probe.wasm --yes --read okf/** --host {url} --secret TOKEN"))
        .succeeds();
    assert_eq!(allowed(), [true, false, true]);
    assert_eq!(server.requests().pop().unwrap().header("authorization"), Some("Bearer dummy-token"));

    std::fs::remove_file(&workspace.pinned_files()[0]).unwrap();
    workspace.sh("plugin install").succeeds().prints("installed probe");
}

#[test]
fn a_link_follows_rebuilds_within_its_grant_and_shows_what_it_prints() {
    let workspace = Workspace::new();
    workspace.project("p", "probe", READER).sh("plugin add ./p --yes --link --agent notes").succeeds();
    let speak = || workspace.call("mcp__probe__run", json!({"steps": [["say", "a clue"]]})).succeeds();
    speak().says("probe printed: a clue");

    workspace.project("p", "probe", &READER.replace("okf/**", "'**'"));
    workspace.write("../../p/plugin.wasm", patched(fixture("probe"), "change nothing", "CHANGE NOTHING"));
    workspace.sh("tool list").prints("CHANGE NOTHING");
    assert_eq!(workspace.probe(json!([["stat", "tools/stats.py"]])), ["err:PermissionDenied"]);

    workspace.sh("plugin add ./p --yes").succeeds();
    speak().lacks("a clue");
}

#[test]
fn an_executor_and_a_connector_are_wired_to_the_agent_and_kept_while_in_use() {
    let workspace = Workspace::new();
    workspace.project("puppet", "puppet", "kind: executor").sh("plugin add ./puppet --yes --agent notes").succeeds();
    workspace.dev(&[r#"[["say", "hello"]]"#]).succeeds().prints("ok:hello");
    workspace
        .project("courier", "courier", "kind: connector")
        .sh("plugin add ./courier --yes --agent notes")
        .succeeds();
    assert_eq!(manifest(&workspace)["agents"]["notes"]["channels"], json!([{"connector": "courier"}]));

    let before = workspace.snapshot();
    workspace.sh("plugin remove puppet").fails("notes runs on puppet");
    workspace.sh("plugin remove courier").exits(2).says("these still name it");
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn no_plugin_can_take_anothers_name_or_tools() {
    let workspace = Workspace::new();
    workspace.project("p", "probe", READER).sh("plugin add ./p --yes").succeeds();
    for (name, problem) in
        [("Files", "built in"), ("python3", "built in"), ("probe__run", "`__`"), ("Probe", "only in case")]
    {
        workspace.sh(&format!("plugin add ./p --yes --name {name}")).fails(problem);
    }
    workspace.sh("plugin add ./p --yes --name twin --agent notes").succeeds();
    workspace.sh("tool list").prints("mcp__twin__run").lacks("mcp__probe__run");
}

#[test]
fn inspect_says_what_a_plugin_is_with_no_workspace() {
    let workspace = Workspace::absent();
    let manifest = "kind: tool\ndescription: \"Probes.\\nIt asks for nothing.\"\nsettings: {url: ''}\nrequests: {hosts: [$url, '*'], uses: [skills]}";
    let report = workspace.project("probe", "probe", manifest).sh("plugin inspect ./probe").succeeds();
    let report =
        report.prints("probe, a plugin for the tool world. Probes. It asks").prints("mcp__probe__run").prints("HTTP");
    report.prints("to the address that you put in its setting url").prints("any public server").prints("- load skills");
    let report = workspace.sh("plugin inspect ./probe/plugin.wasm --json").succeeds().json();
    assert_eq!((&report["exports"], &report["requests"]), (&json!(["openstation:plugin/tools@1.2.0"]), &json!({})));
}

#[test]
fn a_new_host_is_shown_as_it_is_parsed_and_gets_no_variable_that_is_in_use() {
    let workspace = Workspace::new();
    let release = |origins: &[&str]| {
        let secrets = Value::from_iter(origins.iter().map(|origin| json!({"origin": origin, "slot": "bearer"})));
        workspace
            .project("p", "probe", &json!({"kind": "tool", "requests": {"secrets": secrets}}).to_string())
            .sh("plugin add ./p --yes")
    };
    release(&["a.example"]).says("PLUGIN_P_SECRET sent to https://a.example");
    release(&["b.example\\@a.example", "a.example"]).succeeds().says("PLUGIN_P_SECRET_2 sent to https://b.example,");
}
