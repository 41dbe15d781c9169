//! Tools in Python, which the embedded interpreter runs.

use serde_json::{Value, json};

use crate::support::server::{Response, Server};
use crate::support::{StdioClient, Workspace, clones_of, repository, run};

const IMPORTS: &str = "from openstation import *\nfrom pathlib import Path\n";

impl Workspace {
    /// A project in the home, which commands can call `./snake`.
    fn python_project(&self, manifest: &str, code: &str) -> &Self {
        self.write("../../snake/plugin.yaml", format!("kind: tool\n{manifest}"))
            .write("../../snake/plugin.py", format!("{IMPORTS}{code}"))
    }

    fn call_project(&self, tool: &str, arguments: Value) -> crate::support::Run {
        self.run(&["plugin", "call", "snake", tool, &arguments.to_string()])
    }
}

#[test]
fn a_new_tool_is_called_tested_and_added_with_no_build() {
    let mut workspace = Workspace::new();
    workspace.set_env("PATH", "/nonexistent").sh("plugin new words --lang python").succeeds().lacks("plugin build");
    let in_project =
        |arguments: &[&str]| run(workspace.binary().current_dir(workspace.home.join("words")).args(arguments), "");
    in_project(&["plugin", "call", "count", r#"{"path": "okf/index.md"}"#]).succeeds().prints("2 words");
    in_project(&["plugin", "call", "cuont"]).exits(2).says("did you mean `count`");
    in_project(&["plugin", "test", "OUTSIDE"]).succeeds().prints("1 passed, 0 failed, 1 filtered out");
    in_project(&["plugin", "test", "nothing"]).exits(2).says("no case has \"nothing\" in its name");

    workspace.replace("../../words/plugin.py", "} words", "} terms").sh("plugin test words").exits(1).prints("3 terms");
    workspace.sh("plugin add words --yes --agent notes").succeeds();
    assert!(workspace.pinned_files()[0].metadata().unwrap().len() < 2000);
    std::fs::remove_dir_all(workspace.home.join("words")).unwrap();
    workspace.write("okf/a.txt", "one two").call("mcp__words__count", json!({"path": "okf/a.txt"})).prints("2 terms");
    assert!(workspace.events("refusal").is_empty());
}

#[test]
fn the_example_passes_its_own_tests() {
    let workspace = Workspace::absent();
    crate::support::copy_tree(&repository().join("examples/plugins/python"), &workspace.home.join("example"));
    workspace.sh("plugin test example").succeeds().prints(" 0 failed");
}

#[test]
fn the_whole_library_and_the_projects_own_files_can_be_imported_at_any_time() {
    let code = r#"
import helpers.greeting, secrets
assert secrets.IS_OWN
NAMES = (Path(__file__).parent / "data" / "names.txt").read_text()
@tool
def run():
    import datetime, difflib, random, yaml, zoneinfo
    from wit_world.imports import decoding, state
    day = datetime.datetime.strptime("3 May 2026", "%d %B %Y").replace(tzinfo=zoneinfo.ZoneInfo("Europe/Oslo"))
    return [helpers.greeting.TEXT, NAMES, day, yaml.safe_load("a: 1"), random.random()]
@tool
def unpacked():
    return Path(__file__).with_name("notes.txt").read_text()
"#;
    let workspace = Workspace::absent();
    workspace
        .python_project("include: [data]", code)
        .write("../../snake/helpers/greeting.py", "\u{feff}TEXT = 'hé'\r\n");
    // The compiler gives up on the second of these, which nothing imports.
    workspace.write("../../snake/secrets.py", "IS_OWN = True").write("../../snake/long.py", "1+".repeat(20_000) + "1");
    workspace.write("../../snake/data/names.txt", "Ada").write("../../snake/notes.txt", "CANARY");
    let results = [(); 2].map(|()| workspace.call_project("run", json!({})).succeeds());
    assert!(results[0].stdout.starts_with(r#"["hé", "Ada", "2026-05-03T00:00:00+02:00", {"a": 1}, "#), "{results:?}");
    assert_ne!(results[0].stdout, results[1].stdout);
    workspace.call_project("unpacked", json!({})).fails("name it under `include`");
}

#[test]
fn type_hints_give_the_schema_and_the_arguments_come_as_those_types() {
    let code = r#"
import asyncio, dataclasses, datetime, enum
from typing import Annotated, Literal, NotRequired, TypedDict
class Colour(enum.Enum):
    RED = "red"
@dataclasses.dataclass
class Span:
    start: datetime.date
    days: int = 1
class Filter(TypedDict):
    tag: str
    limit: NotRequired[int]
@tool(name="show-types", idempotent=True)
async def show(file: Path, colour: Colour, spans: list[Span], filter: Filter, anything,
               when: Annotated[datetime.date | None, "The day."] = None, mode: Literal["a", "b"] = "a") -> dict:
    """Shows them."""
    await asyncio.sleep(0)
    return {"types": [type(it).__name__ for it in (file, colour, spans[0].start, when, filter["limit"])], "span": spans[0]}
"#;
    let workspace = Workspace::absent();
    let tool = &workspace.python_project("", code).sh("plugin inspect snake --json").succeeds().json()["tools"][0];
    assert_eq!(tool["inputSchema"]["required"], json!(["file", "colour", "spans", "filter", "anything"]));
    assert_eq!(tool["inputSchema"]["properties"]["when"]["description"], "The day.");
    assert_eq!((&tool["description"], &tool["annotations"]["idempotentHint"]), (&json!("Shows them."), &json!(true)));

    let mut arguments = json!({
        "file": "okf/a.md", "colour": "red", "spans": [{"start": "2026-05-03"}], "filter": {"tag": "a", "limit": 2.0},
        "anything": [1], "when": "2026-05-04",
    });
    let wanted =
        json!({"types": ["PosixPath", "Colour", "date", "date", "int"], "span": {"start": "2026-05-03", "days": 1}});
    assert_eq!(workspace.call_project("show-types", arguments.clone()).succeeds().json(), wanted);
    arguments["when"] = "Monday".into();
    workspace.call_project("show-types", arguments.clone()).fails("when: Invalid isoformat");
    arguments["colour"] = "blue".into();
    workspace.call_project("show-types", arguments).fails("bad arguments");
}

#[test]
fn postponed_annotations_and_numbers_in_other_forms_are_understood() {
    let code = r#"from __future__ import annotations
from typing import NotRequired, TypedDict
from openstation import tool
class Filter(TypedDict):
    limit: NotRequired[int]
@tool()
def show(filter: Filter, share: float, names: dict[int, str], pairs: dict[str, tuple[int, int]]):
    return repr([filter, share, names, pairs])
"#;
    let workspace = Workspace::absent();
    workspace.python_project("", "").write("../../snake/plugin.py", code);
    let arguments = json!({"filter": {}, "share": 3, "names": {"1": "a"}, "pairs": {"a": [1, 2]}});
    workspace.call_project("show", arguments).succeeds().prints("[{}, 3.0, {1: 'a'}, {'a': [1, 2]}]");
}

#[test]
fn a_mistake_in_the_code_is_shown_with_its_file_and_its_fix() {
    let mut workspace = Workspace::absent();
    workspace.set_env("PATH", "/nonexistent");
    for (code, words) in [
        ("def broken(:", &["File \"plugin.py\", line 3", "SyntaxError"][..]),
        ("import requests", &["No module named 'requests'", "name it in requirements.txt"]),
        ("KEY = settings()['key']", &["inside a tool, not at import"]),
        ("@tool()\ndef take(it: set[int]): pass", &["take: a tool can't take set[int]"]),
        ("def forgotten(): pass", &["put `@tool()` above a function"]),
        ("import sys; sys.exit(3)", &["SystemExit: 3"]),
    ] {
        let failed =
            workspace.python_project("", code).sh("plugin build snake").exits(1).lacks("tool_plugin").lacks("refused");
        words.iter().fold(failed, |failed, words| failed.says(words));
    }
    workspace.python_project("", "@tool()\ndef divide():\n    print('before')\n    return 1 / 0");
    workspace.call_project("divide", json!({})).fails("ZeroDivisionError").says("printed: before").says("return 1 / 0");
    workspace.python_project("", "@tool()\ndef late():\n    if True: import nosuch");
    workspace.call_project("late", json!({})).fails("name it in requirements.txt").lacks("refused");
    workspace.write("../../snake/requirements.txt", "# none\r\n\r\n-e .\r\n");
    workspace.sh("plugin build snake").exits(2).says("requirements.txt, line 3");
    workspace.write("../../snake/requirements.txt", "tabulate").sh("plugin build snake").fails("uv or pip");
}

#[test]
fn it_has_the_kit_and_only_what_it_was_granted() {
    let code = r#"
@tool()
def visit(path: str):
    state.set("visits", state.get("visits", 0) + 1)
    answer = fetch(settings()["url"] + path, "post", params={"q": "a&b é", "none": None}, json={"n": state.get("visits")})
    found = notebooks("notebook_search", query="zebra")
    open("okf/log.txt", "a").write(answer.headers["X-Mark"])
    return {"echo": answer.json()["token"], "groups": len(found["groups"]), "keys": state.keys()}
@tool()
def attempt(code: str):
    return str(eval(code))
"#;
    let server = Server::start(|request| {
        Response::new(200, json!({"token": request.header("authorization")})).with("x-mark", "!")
    });
    let manifest = "settings: {url: {required: true}}\n\
                    requests: {write: [okf/**], uses: [notebooks], hosts: [$url], secrets: [{origin: $url, slot: bearer}]}";
    let mut workspace = Workspace::new();
    workspace.set_env("TOKEN", "dummy-token").python_project(manifest, code).note(
        "okf/issues/a.md",
        "Zebra",
        "A zebra.",
    );
    workspace.sh(&format!("plugin add snake --yes --agent notes --secret TOKEN --set url={}", server.url)).succeeds();
    let visits = [(); 2].map(|()| workspace.call("mcp__snake__visit", json!({"path": "/a b"})).succeeds().json());
    assert_eq!(visits[1], json!({"echo": "Bearer ***********", "groups": 1, "keys": ["visits"]}));
    let last = server.requests().pop().unwrap();
    assert_eq!((&*last.url, last.body), ("/a%20b?q=a%26b+%C3%A9", json!({"n": 2})));
    assert_eq!(workspace.read("okf/log.txt"), "!!");

    let attempt = |code: &str| workspace.call("mcp__snake__attempt", json!({"code": code}));
    attempt("open('var/state.db', 'rb').read()").fails("the floor");
    attempt("open('/.plugin/../var/state.db', 'rb').read()").fails("outside the workspace");
    attempt("open('tools/stats.py').read()").fails("the plugin doesn't hold that path");
    attempt("open(__file__, 'w')").fails("Read-only");
    attempt("fetch('http://127.0.0.1:1/')").fails("the host refused");
    attempt("dict(__import__('os').environ)").succeeds().prints("{}");
}

#[test]
fn fetch_keeps_repeated_headers_and_reads_the_charset_and_says_why_it_failed() {
    let server = Server::start(|request| {
        let response = Response { bytes: b"caf\xe9".into(), ..Response::new(200, "") };
        response
            .with("content-type", &format!("text/plain; charset={}", &request.url[1..]))
            .with("link", "a")
            .with("link", "b")
    });
    let code = "@tool()\ndef get(url: str):\n    it = fetch(url)\n    return f'{it.text} {it.headers.get(\"Link\")}'";
    let workspace = Workspace::absent();
    workspace.python_project("requests: {hosts: ['http://127.0.0.1:*']}", code);
    workspace.call_project("get", json!({"url": format!("{}/ISO-8859-1", server.url)})).succeeds().prints("café a, b");
    workspace
        .call_project("get", json!({"url": format!("{}/unheard-of", server.url)}))
        .succeeds()
        .prints("caf\u{fffd}");
    workspace.call_project("get", json!({"url": "http://127.0.0.1:1/"})).fails("1/: Connection refused");
}

#[test]
fn a_script_gets_none_of_a_plugins_interfaces() {
    let workspace = Workspace::wide_open();
    let server = Server::start(|_| Response::new(200, ""));
    let send = format!(
        "from wit_world.imports import outgoing_handler, wasi_http_types as http\n\
         it = http.OutgoingRequest(http.Fields.from_list([]))\n\
         it.set_scheme(http.Scheme_Http()); it.set_authority('127.0.0.1:{}'); it.set_path_with_query('/')\n\
         pending = outgoing_handler.handle(it, None); pending.subscribe().block(); print(pending.get())",
        server.port
    );
    workspace.python(&send).prints("HttpRequestDenied");
    assert!(server.requests().is_empty());
    workspace.python("import openstation").fails("No module named 'openstation'");
    workspace.python("from wit_world.imports import state; state.keys()").fails("forbidden");
    workspace
        .python("from wit_world.imports import notebooks; notebooks.call('notebook_list', '{}')")
        .fails("forbidden");
}

#[test]
fn listing_its_tools_shows_it_nothing_of_the_workspace() {
    let code = "try: SEEN = open('okf/index.md').read()\nexcept OSError: SEEN = 'nothing'\ntool(name='it')(lambda: None).__doc__ = SEEN";
    let workspace = Workspace::new();
    workspace
        .python_project("requests: {read: ['**']}", code)
        .sh("plugin add snake --yes --agent notes --link")
        .succeeds();
    workspace.sh("tool list").succeeds().prints("  nothing");
}

#[test]
fn a_linked_folder_follows_each_edit_but_is_never_one_that_agents_can_write() {
    let workspace = Workspace::new();
    workspace
        .python_project("", "import words\n@tool()\ndef say(): return words.TEXT")
        .write("../../snake/words.py", "TEXT = 'one'");
    workspace.sh("plugin add snake --link --yes --agent notes").succeeds();
    let mut client = StdioClient::start(workspace.command(&["mcp"]));
    let mut say = || client.request("tools/call", json!({"name": "mcp__snake__say", "arguments": {}})).to_string();
    assert!(say().contains("one"));
    workspace.write("../../snake/words.py", "TEXT = 'three'");
    assert!(say().contains("three"));

    workspace.write("plugin.yaml", "kind: tool").write("plugin.py", "").configure("plugins.snake.path", ".");
    workspace.sh("tool list").succeeds().says("agents can write under okf/, which is inside it");
}

#[test]
fn pulled_code_doesnt_run_in_a_linked_folder_until_it_is_accepted() {
    let first = Workspace::new();
    first.write("snake/plugin.yaml", "kind: tool").write("snake/words.py", "TEXT = 'ours'");
    first.write("snake/plugin.py", format!("{IMPORTS}import words\n@tool()\ndef say(): return words.TEXT"));
    first.sh("plugin add openstation/notes/snake --link --yes --agent notes").succeeds();
    let [ours, theirs] = clones_of(first);
    theirs.write("snake/words.py", "TEXT = 'theirs'").commit_everything().git(&["push", "-q"]);
    ours.sh("sync").succeeds();
    ours.call("mcp__snake__say", json!({})).fails("run `sync accept`").lacks("theirs");
    ours.sh("sync accept --yes").succeeds();
    ours.call("mcp__snake__say", json!({})).succeeds().prints("theirs");
}

#[test]
fn a_clone_packs_the_same_file_and_a_compiled_component_keeps_running_until_it_is_built_again() {
    let workspace = Workspace::new();
    workspace
        .write("snake/plugin.yaml", "kind: tool\n")
        .write("snake/plugin.py", format!("{IMPORTS}@tool()\ndef say(): pass\n"));
    workspace.sh("plugin add openstation/notes/snake --yes").succeeds();
    std::fs::remove_dir_all(workspace.path(".openstation/plugins")).unwrap();
    workspace.write("snake/plugin.py", workspace.read("snake/plugin.py").replace('\n', "\r\n"));
    workspace.sh("plugin install").succeeds().prints("installed snake");

    workspace.python_project("", "@tool()\ndef say(): pass").project("snake", "v1/probe", "kind: tool");
    workspace.sh("plugin add snake --link --yes --name compiled --agent notes").succeeds();
    workspace.sh("tool list").prints("mcp__compiled__run");
    workspace.sh("plugin call snake say").fails("run `plugin build`");
    workspace.sh("plugin build snake").succeeds();
    workspace.sh("tool list").prints("mcp__compiled__say").lacks("mcp__compiled__run");
}
