//! Components and programs that were written for other hosts.

use serde_json::{Value, json};

use crate::support::{Workspace, copy_tree, fixture, repository};

fn with_typed(flags: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("../../typed.wasm", fixture("typed"));
    workspace.sh(format!("plugin add typed.wasm --yes --agent notes {flags}").trim()).succeeds();
    workspace
}

fn everything() -> Value {
    json!({
        "yes": true, "unsigned": [255, 65535, u32::MAX, u64::MAX], "signed": [-128, -32768, i32::MIN, i64::MIN],
        "floats": [0.1, "-inf"], "letter": "🦀", "text": "a\u{0}\"b", "bytes": [0, 7], "colour": "dark-green",
        "rights": ["read", "share"],
        "figures": [{"tag": "nothing"}, {"tag": "dot", "val": {"x": 1, "y": -2}}, {"tag": "line", "val": [{"x": 0, "y": 0}, {"x": 3, "y": 4}]}],
        "maybe": null, "nested": [null, {"some": null}, {"some": 5}],
        "outcomes": [{"err": "no"}, {"ok": null}, {"ok": 1}, {"err": null}],
    })
}

#[test]
fn every_wit_type_reaches_the_component_as_meant_and_comes_back_the_same() {
    let workspace = with_typed("");
    assert_eq!(workspace.call("mcp__typed__values_echo", json!({"all": everything()})).succeeds().json(), everything());
    let seen = workspace.call("mcp__typed__values_debug", json!({"all": everything()})).succeeds();
    let parts =
        ["18446744073709551615", "(0.1, -inf)", "DarkGreen", "READ | SHARE", "[None, Some(None), Some(Some(5))]"];
    parts.iter().fold(seen, |seen, part| seen.prints(part)).prints(r#"(Err("no"), Ok(()), Ok(1), Err(()))"#);

    let sum = workspace.sh(r#"tool call mcp__typed__add {"left":2} --json"#).succeeds().json();
    assert_eq!(sum["result"]["structured"], json!({"result": 3}));
    workspace.call("mcp__typed__nothing", json!({})).succeeds().prints("Done.");
    for (key, value) in [("letter", json!("ab")), ("colour", json!("blue")), ("signed", json!([0, 0, 0, u64::MAX]))] {
        let mut all = everything();
        all[key] = value;
        workspace.call("mcp__typed__values_echo", json!({"all": all})).fails("bad arguments").says(key);
    }
}

#[test]
fn a_function_is_held_by_the_grant_the_gate_and_the_limits() {
    let workspace = with_typed("--read ** --write okf/issues/**");
    workspace.write("okf/secrets/key.txt", "CANARY").write("okf/a.txt", "TEXT");
    let read = |path: &str| workspace.call("mcp__typed__read-file", json!({"path": path})).lacks("CANARY");
    read("okf/a.txt").succeeds().prints("TEXT");
    read("okf/secrets/key.txt").fails("deny rule");
    read("var/state.db").fails("the floor");

    let write = |path: &str, fail| {
        workspace.call("mcp__typed__write-file", json!({"path": path, "text": "a", "then-fail": fail}))
    };
    write("okf/b.txt", false).fails("the plugin doesn't hold that path");
    write("okf/issues/dropped.txt", true).fails("write-file failed with 2");
    write("okf/issues/kept.txt", false).succeeds();
    assert_eq!(workspace.git(&["ls-files"]), "okf/issues/kept.txt");
    assert!(!workspace.has("okf/issues/dropped.txt"));

    workspace.call("mcp__typed__crash", json!({})).fails("as asked");
    workspace.call("mcp__typed__zeros", json!({"count": 600_000})).fails("returned more than");
    workspace.call("mcp__typed__zeros", json!({"count": 100_000_000})).exits(1);
    workspace
        .gate(&["mcp__typed"], &["mcp__typed__add"])
        .call("mcp__typed__add", json!({"left": 1}))
        .fails("deny rule");
}

#[test]
fn comments_become_descriptions_and_a_function_with_a_resource_is_named_and_left_out() {
    let workspace = Workspace::absent();
    copy_tree(&repository().join("plugins/fixtures/typed/wit"), &workspace.home.join("typed/wit"));
    workspace.project("typed", "typed", "kind: tool").sh("plugin build typed").succeeds();
    let inspected = workspace.sh("plugin inspect typed/plugin.wasm").succeeds();
    inspected
        .prints("mcp__plugin__add: Adds two numbers.")
        .prints("mcp__plugin__values_echo: Gives back what it is given.")
        .prints("val x: From the left.")
        .says(r#""values_peek" of the plugin plugin is left out: its parameter `counter` holds a resource"#)
        .says(r#""values_[constructor]counter" of the plugin plugin is left out: its result holds a resource"#);
}

#[test]
fn a_type_that_doubles_at_each_level_is_left_out() {
    let levels = String::from_iter((1..16).map(|level| format!("(type $t{level} (tuple $t{0} $t{0}))", level - 1)));
    let text = format!(
        r#"(component
            (core module $m (memory (export "memory") 1) (func (export "f") (result i32) i32.const 0))
            (core instance $i (instantiate $m))
            (type $t0 (tuple u8 u8)) {levels}
            (func (export "huge") (result $t15) (canon lift (core func $i "f") (memory (core memory $i "memory"))))
            (func (export "small") (result u32) (canon lift (core func $i "f"))))"#
    );
    let workspace = Workspace::absent();
    workspace.write("../../wide.wasm", wat::parse_str(text).unwrap());
    workspace.sh("plugin call wide.wasm small").succeeds().prints("0").says("takes its signature past 1000 types");
}

#[test]
fn interfaces_of_one_name_are_told_apart_and_a_toolchains_own_exports_arent_tools() {
    let component = |names: &[String]| {
        let export = |name: &String| format!(r#"(export "{name}" (instance $api))"#);
        let text = format!(
            r#"(component
                (core module $m (func (export "f") (result i32) i32.const 7))
                (core instance $i (instantiate $m))
                (func $f (result u32) (canon lift (core func $i "f")))
                (instance $api (export "get" (func $f))) {})"#,
            String::from_iter(names.iter().map(export))
        );
        wat::parse_str(text).unwrap()
    };
    let workspace = Workspace::absent();
    workspace.write("../../it.wasm", component(&["x:one/api", "x:two/api", "x:two/more", "exports"].map(String::from)));
    let tools = workspace.sh("plugin inspect it.wasm --json").succeeds().json()["tools"].take();
    let names = Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| &tool["name"]));
    assert_eq!(names, ["mcp__it__x_one_api_get", "mcp__it__x_two_api_get", "mcp__it__more_get"]);
    workspace.sh("plugin call it.wasm x_two_api_get").succeeds().prints("7");

    workspace.write("../../it.wasm", component(&Vec::from_iter((0..257).map(|number| format!("api{number}")))));
    workspace.sh("plugin inspect it.wasm").fails("exports over 256 functions");
}

/// It prints up to 1,000 bytes of the file that its one argument names, or exits with the error's number.
const PREVIEW_1_CAT: &str = r#"(module
    (import "wasi_snapshot_preview1" "args_get" (func $arguments (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 1)
    (data (i32.const 32) "\00\10\00\00\e8\03\00\00")
    (func (export "_start") (local $error i32)
        (drop (call $sizes (i32.const 0) (i32.const 4)))
        (drop (call $arguments (i32.const 8) (i32.const 256)))
        (local.set $error (call $open (i32.const 3) (i32.const 0) (i32.load (i32.const 12))
            (i32.sub (i32.add (i32.const 255) (i32.load (i32.const 4))) (i32.load (i32.const 12)))
            (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 16)))
        (if (local.get $error) (then (call $exit (local.get $error))))
        (drop (call $read (i32.load (i32.const 16)) (i32.const 32) (i32.const 1) (i32.const 36)))
        (drop (call $write (i32.const 1) (i32.const 32) (i32.const 1) (i32.const 0)))))"#;

#[test]
fn a_preview_1_program_is_pinned_as_it_is_and_held_by_the_gate() {
    let (workspace, wasm) = (Workspace::new(), wat::parse_str(PREVIEW_1_CAT).unwrap());
    workspace.write("../../show.wasm", &wasm).write("okf/a.txt", "TEXT").write("okf/secrets/key.txt", "CANARY");
    workspace
        .sh("plugin add show.wasm --yes --agent notes")
        .succeeds()
        .says("--read and --write give it")
        .lacks("--host");
    workspace.sh("plugin configure show --read ** --yes").succeeds();
    assert_eq!(std::fs::read(&workspace.pinned_files()[0]).unwrap(), wasm);
    workspace.bash("show okf/a.txt").succeeds().prints("TEXT");
    workspace.bash("show okf/secrets/key.txt").fails("deny rule").lacks("CANARY");
    workspace.bash("show var/state.db").fails("the floor");

    let needs_a_browser =
        r#"(module (import "env" "alert" (func)) (memory (export "memory") 1) (func (export "_start")))"#;
    workspace.write("../../other.wasm", wat::parse_str(needs_a_browser).unwrap());
    workspace.sh("plugin add other.wasm --yes").fails("can't be adapted").says("env");
}
