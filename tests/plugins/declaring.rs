//! A third party's tool gets what a built-in gets, by declaring what it does in `plugin.yaml`.

use serde_json::json;

use crate::support::{Chat, Workspace, fixture};

fn probe_declaring(tools: &str) -> Workspace {
    let workspace = Workspace::wide_open();
    let manifest = workspace.read("plugins/probe/plugin.yaml");
    workspace.write("plugins/probe/plugin.yaml", format!("{manifest}tools: {tools}\n")).write("okf/a.txt", "one");
    workspace
}

#[test]
fn a_file_counts_as_read_only_if_the_tool_declares_that_it_shows_text() {
    for (tools, outcome) in [("{}", "err:conflict"), ("{run: [shows-text]}", "ok:Wrote")] {
        let workspace = probe_declaring(tools);
        let mut chat = Chat::with_puppet(&workspace);
        assert!(chat.call("mcp__probe__run", json!({"steps": [["read", "okf/a.txt"]]})).contains("ok:one"));
        let written = chat.call("Write", json!({"file_path": "okf/a.txt", "content": "two"}));
        assert!(written.contains(outcome), "{tools}: {written}");
    }
}

#[test]
fn a_tool_that_declares_that_it_replaces_text_is_held_to_what_the_conversation_has_read() {
    let replace = json!({"steps": [["write", "okf/a.txt", "two"]]});
    let undeclared = probe_declaring("{}");
    Chat::with_puppet(&undeclared).call("mcp__probe__run", replace.clone());
    assert_eq!(undeclared.read("okf/a.txt"), "two");

    let workspace = probe_declaring("{run: [replaces-text]}");
    let mut chat = Chat::with_puppet(&workspace);
    assert!(chat.call("mcp__probe__run", replace.clone()).contains("okf/a.txt already exists and hasn't been read"));
    assert_eq!(workspace.read("okf/a.txt"), "one");
    chat.call("Read", json!({"file_path": "okf/a.txt"}));
    chat.call("mcp__probe__run", replace);
    assert_eq!(workspace.read("okf/a.txt"), "two");
}

#[test]
fn a_tool_that_checks_its_own_arguments_is_handed_them_unchecked() {
    for (tools, complaint) in
        [("{}", "bad arguments for mcp__probe__run"), ("{run: [checks-arguments]}", "bad arguments for run")]
    {
        probe_declaring(tools).call("mcp__probe__run", json!({"steps": "a, b"})).fails(complaint);
    }
}

#[test]
fn no_declaration_stands_in_for_an_allow_rule() {
    let workspace = probe_declaring("{run: [checks-arguments, shows-text, replaces-text]}");
    workspace.gate(&["Read", "Edit(okf/**)"], &[]);
    workspace.call("mcp__probe__run", json!({"steps": []})).fails("refused to call mcp__probe__run");
}

#[test]
fn a_misspelt_declaration_is_reported() {
    for (tools, advice) in
        [("{rum: [shows-text]}", "did you mean `run`?"), ("{run: [show-text]}", "did you mean `shows-text`?")]
    {
        let listed = probe_declaring(tools).sh("tool list").succeeds();
        assert!(listed.stderr.contains(advice), "{}", listed.stderr);
    }
}

#[test]
fn the_notebook_tools_keep_to_a_narrower_grant() {
    let workspace = Workspace::new();
    workspace.note("okf/issues/a.md", "Walrus", "One.").note("okf/private/b.md", "Walrus", "Two.");
    assert_eq!(workspace.search("walrus").len(), 2);

    workspace.configure("plugins.notebooks.grant", "{read: [okf/issues/**], uses: [notebooks]}");
    assert_eq!(workspace.search("walrus"), ["okf/issues/a.md"]);
    workspace.file_note("New", "It may only read, so this is refused.").fails("the plugin doesn't hold that path");

    workspace.configure("plugins.notebooks.grant", "{read: [okf/**]}");
    workspace.call("notebook_search", json!({"query": "walrus"})).fails("refused to use notebooks");
}

#[test]
fn an_upgrade_that_changes_a_declaration_needs_the_operators_consent() {
    let workspace = Workspace::new();
    let release = |tools: &str| {
        workspace.write("next/plugin.yaml", format!("name: probe\nkind: tool\ntools: {tools}\n"));
        workspace.write("next/plugin.wasm", fixture("probe"))
    };
    let add = |flag: &str| workspace.run(&["plugin", "add", workspace.root.join("next").to_str().unwrap(), flag]);
    release("{run: [replaces-text]}");
    add("--yes").succeeds().says("mcp__probe__run (replaces-text)");

    release("{run: [shows-text]}");
    let refused = add("--yes-unless-more").fails("wants more");
    refused.says("declare `shows-text` for mcp__probe__run").says("stop declaring `replaces-text`");
}

#[test]
fn a_notebook_tools_error_is_cut_like_a_plugins() {
    let failed =
        Workspace::new().call("notebook_list", json!({"limit": "\u{7f}".repeat(50_000)})).fails("bad arguments");
    assert!(failed.stdout.len() + failed.stderr.len() < 200_000);
}

#[test]
fn the_notebook_tools_store_fields_in_one_order() {
    let workspace = Workspace::new();
    let fields = json!({"zebra": 1, "apple": 2});
    let note = json!({"notebook": "issues", "type": "Note", "title": "A", "description": "B.", "body": "C.", "fields": fields});
    workspace.note("okf/issues/first.md", "First", "One.").call("notebook_write", note).succeeds();
    assert!(workspace.read("okf/issues/a.md").contains("apple: 2\nzebra: 1\n"));
}

#[test]
fn a_path_for_the_notebook_tools_leaves_only_them_out() {
    let workspace = Workspace::new();
    let listed = workspace.configure("plugins.notebooks.path", "nowhere").sh("tool list").succeeds();
    assert!(listed.stderr.contains("the plugin notebooks is left out"), "{}", listed.stderr);
    assert!(listed.stdout.contains("Read") && !listed.stdout.contains("notebook_read"), "{}", listed.stdout);
}
