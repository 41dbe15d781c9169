//! Notebooks and their types.

use serde_json::{Value, json};

use super::{Case, KIB, accents, assert_cases, call, letters, result, words};
use crate::support::{SHARING, StdioClient, Workspace, unmarked};

fn with_direct_creation() -> Workspace {
    let workspace = Workspace::wide_open();
    workspace.write(SHARING, "notebook_creation: {default: direct}").configure("autoCommit", "false");
    workspace
}

/// Each key gets a notebook of its own.
fn notebook_with(key: &str, value: impl Into<Value>) -> Value {
    let mut notebook = json!({
        "slug": key, "name": "Name", "description": letters(40), "scope": "All", "rationale": "Why",
        "types": [{"name": "Note"}], "confirm_distinct": true,
    });
    notebook[key] = value.into();
    notebook
}

fn type_with(key: &str, value: impl Into<Value>) -> Value {
    let mut definition = json!({"notebook": "issues", "name": key, "description": "A kind.", "rationale": "Why"});
    definition[key] = value.into();
    definition
}

#[test]
fn a_new_notebook() {
    const TOOL: &str = "notebook_create";
    let workspace = with_direct_creation();
    assert_cases(
        &workspace,
        &[
            (56, "slug takes", TOOL, |size| notebook_with("slug", letters(size))),
            (80, "name must have from 3 to 80", TOOL, |size| notebook_with("name", accents(size))),
            (300, "description must have from 40 to 300", TOOL, |size| notebook_with("description", accents(size))),
            (1000, "scope must have from 1 to 1000", TOOL, |size| notebook_with("scope", accents(size))),
            (1000, "rationale must have from 1 to 1000", TOOL, |size| notebook_with("rationale", accents(size))),
            (12, "give from 1 to 12", TOOL, |count| {
                notebook_with("types", Value::from_iter(words(count).iter().map(|name| json!({"name": name}))))
            }),
        ],
    );
    workspace.call(TOOL, notebook_with("name", "ab")).fails("from 3 to 80");
    workspace.call(TOOL, notebook_with("description", letters(39))).fails("from 40 to 300");
    workspace.call("notebook_type_define", type_with("notebook", "types")).fails("has 12 types, the most allowed");
}

#[test]
fn a_new_type() {
    const TOOL: &str = "notebook_type_define";
    let cases: [Case; 4] = [
        (64, "up to 64 letters", TOOL, |size| type_with("name", letters(size))),
        (300, "description must have from 1 to 300", TOOL, |size| type_with("description", accents(size))),
        (32, "up to 32 plain keys", TOOL, |count| type_with("fields", words(count))),
        (64, "plain keys", TOOL, |size| type_with("required", [letters(size)])),
    ];
    assert_cases(&with_direct_creation(), &cases);
}

#[test]
fn open_requests() {
    let workspace = Workspace::wide_open();
    let mut client = StdioClient::connect(workspace.write(SHARING, "notebook_creation: {default: proposal}"));
    let mut propose = |name| call(&mut client, "notebook_type_define", type_with("name", name));
    ["A", "B", "C"].into_iter().for_each(|name| propose(name).unwrap());
    assert!(propose("D").unwrap_err().contains("you have 3 open requests, the most allowed"));
}

#[test]
fn notebooks_by_default() {
    let workspace = with_direct_creation();
    // With the example's own, these make 29.
    words(28).iter().for_each(|slug| _ = workspace.note(&format!("okf/{slug}/a.md"), "A", ""));
    workspace.call("notebook_create", notebook_with("slug", "last")).succeeds();
    workspace
        .call("notebook_create", notebook_with("slug", "over"))
        .fails("at most 30 notebooks (limits.max_notebooks)");
    assert!(!workspace.has("okf/over"));
}

#[test]
fn a_notebooks_description() {
    let workspace = Workspace::wide_open();
    workspace.write("okf/issues/a.md", format!("---\ntype: Note\ntags: {:?}\n---\n", words(21)));
    workspace.write("okf/issues/index.md", letters(32 * KIB + 1));
    let described = result(&mut StdioClient::connect(&workspace), "notebook_describe", json!({"notebook": "issues"}));
    assert_eq!(described["top_tags"].as_array().unwrap().len(), 20);
    assert_eq!(unmarked(&described["index_md"]).len(), 32 * KIB);
    assert_eq!(
        described["truncated"],
        json!(["top_tags was cut to the first 20 of 21 items", "index_md was cut to the first 32768 of 32769 bytes"])
    );
}

#[test]
fn long_tags_and_many_types_in_a_description_and_long_titles_in_a_list() {
    let workspace = Workspace::wide_open();
    for (number, word) in words(201).iter().enumerate() {
        let (tag, title) = (letters(if number < 20 { 60 * KIB } else { 0 }), "\\x01".repeat(1000));
        let text = format!("---\ntype: {word}\ntitle: \"{title}\"\ntags: [a{word}{tag}]\n---\n");
        workspace.write(&format!("okf/many/{word}.md"), text);
    }
    let mut client = StdioClient::connect(&workspace);
    let described = result(&mut client, "notebook_describe", json!({"notebook": "many"}));
    assert_eq!(described["top_tags"][0]["tag"].as_str().unwrap().len(), 200);
    assert_eq!(described["types"].as_array().unwrap().len(), 200);
    assert!(
        ["types was cut", "a tag in top_tags was cut"].iter().all(|it| described["truncated"].to_string().contains(it))
    );

    let first = result(&mut client, "notebook_list", json!({"limit": 200}));
    let second = result(&mut client, "notebook_list", json!({"limit": 200, "cursor": first["next_cursor"]}));
    let counts = [first, second].map(|page| page["items"].as_array().unwrap().len());
    assert!(counts[0] < 200 && counts[0] + counts[1] == 201, "{counts:?}");
}

#[test]
fn an_agent_is_listed_200_violations_and_a_person_all() {
    let workspace = Workspace::wide_open();
    words(201).iter().for_each(|word| _ = workspace.write(&format!("okf/issues/{word}.md"), "No frontmatter."));
    let report = workspace.call("notebook_validate", json!({})).json();
    assert_eq!((report["violations"].as_array().unwrap().len(), &report["error_count"]), (200, &json!(201)));
    assert!(report["truncated"][0].as_str().unwrap().starts_with("violations was cut to the first 200"));
    assert_eq!(workspace.sh("validate").stdout.matches("okf/issues/w").count(), 201);
}

#[test]
fn entries_in_a_generated_log() {
    let workspace = Workspace::wide_open();
    words(501).iter().for_each(|word| _ = workspace.note(&format!("okf/issues/{word}.md"), word, ""));
    workspace.commit_everything().sh("notebook index issues").succeeds();
    assert_eq!(workspace.read("okf/issues/log.md").matches(".md)").count(), 500);
}
