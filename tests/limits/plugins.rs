//! A third party's component: what it may declare and answer, and fetching it.

use serde_json::{Value, json};

use super::canned_tools::CannedTools;
use super::{KIB, MIB, assert_limit, letters, outcome, words};
use crate::support::server::{Response, Server};
use crate::support::{Run, Workspace, fixture};

const ANY: &str = r#"{"type":"object"}"#;

/// A limit, what its refusal says, and a plugin of a given size.
type Case = (usize, &'static str, fn(usize) -> CannedTools);

fn one_tool(schema: impl ToString) -> CannedTools {
    CannedTools { tools: vec![("w0".into(), schema.to_string())], ..CannedTools::default() }
}

fn call_first(workspace: &Workspace, plugin: &CannedTools) -> Run {
    workspace.write("canned/plugin.wasm", plugin.component()).write("canned/plugin.yaml", "kind: tool");
    workspace.configure("plugins.canned", "{path: canned}").gate(&["mcp__canned"], &[]);
    workspace.call(&format!("mcp__canned__{}", plugin.tools[0].0), json!({}))
}

#[test]
fn what_a_component_declares_and_returns() {
    let cases: [Case; 8] = [
        (256, "listed over 256 tools", |count| CannedTools {
            tools: words(count).into_iter().map(|name| (name, ANY.into())).collect(),
            ..CannedTools::default()
        }),
        (MIB, "or 1048576 bytes", |size| one_tool(ANY.to_owned() + &" ".repeat(size - ANY.len() - "w0".len()))),
        (64, "must be at most 64 letters", |size| CannedTools {
            tools: vec![(letters(size - "mcp__canned__".len()), ANY.into())],
            ..CannedTools::default()
        }),
        // The schema, its type and the list are values too.
        (5000, "over 5000 values", |count| one_tool(json!({"type": "object", "examples": vec![0; count - 3]}))),
        (64, "or 64 levels", |depth| {
            one_tool(json!({"type": "object", "default": (1..depth).fold(json!(0), |inner, _| json!([inner]))}))
        }),
        (200, "over 200 regular expressions", |count| {
            let patterns = Value::from_iter(words(count).into_iter().map(|pattern| (pattern, true)));
            one_tool(json!({"type": "object", "patternProperties": patterns}))
        }),
        (50_000, "table", |count| CannedTools { table_entries: count as u64, ..one_tool(ANY) }),
        (MIB, "returned more than 1048576 bytes", |size| CannedTools { answer: letters(size), ..one_tool(ANY) }),
    ];
    let workspace = Workspace::new();
    for (limit, message, plugin) in cases {
        assert_limit(&workspace, limit, message, |size| outcome(call_first(&workspace, &plugin(size))));
    }
}

#[test]
fn an_errors_message_is_cut_short() {
    let plugin = CannedTools { answer: "z".repeat(64 * KIB + 1), fails: true, ..one_tool(ANY) };
    assert_eq!(call_first(&Workspace::new(), &plugin).exits(1).stderr.matches('z').count(), 64 * KIB);
}

#[test]
fn what_a_plugin_prints_is_cut_short() {
    let workspace = Workspace::wide_open();
    let shown = |steps: Value| workspace.call("mcp__probe__run", json!({"steps": steps})).stderr;
    let lines = shown(json!([["say", words(201).join("\n")]]));
    assert!(lines.contains("printed: w199") && !lines.contains("printed: w200"), "{lines}");
    assert_eq!(shown(json!([["say", "§".repeat(1001)]])).matches('§').count(), 1000);

    let report = shown(json!([["say", letters(2001)], ["panic"]]));
    let last_words = report[report.find("xxx").unwrap()..].trim_end();
    // The line break that ends them is trimmed.
    assert!(last_words.contains("no such step") && last_words.len() == 2000 - 1, "{report}");
}

#[test]
fn a_components_size() {
    let workspace = Workspace::new();
    workspace.write("large/plugin.yaml", "kind: tool");
    std::fs::File::create(workspace.path("large/plugin.wasm")).unwrap().set_len(128 * MIB as u64 + 1).unwrap();
    workspace.sh("plugin inspect openstation/notes/large").fails("it is over 128 MiB");
}

#[test]
fn redirects_in_a_download() {
    let server = Server::start(|request| match request.url[1..].trim_end_matches(".wasm").parse().unwrap() {
        0_usize => Response { bytes: fixture("scribe"), ..Response::new(200, "") },
        left => Response::new(302, "").with("location", &format!("/{}.wasm", left - 1)),
    });
    let workspace = Workspace::new();
    assert_limit(&workspace, 10, "too often", |count| {
        outcome(workspace.sh(&format!("plugin inspect {}/{count}.wasm", server.url)))
    });
}
