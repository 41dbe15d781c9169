use serde_json::json;

use super::patched;
use crate::support::{Workspace, fixture};

#[test]
fn each_kind_of_broken_component_is_named_with_its_fix_and_harms_no_other() {
    let workspace = Workspace::wide_open();
    let (small, whole) = (|| fixture("v1/whole-tool"), fixture("probe"));
    let cases: [(_, _, &[&str]); 7] = [
        ("tool", b"\0asm\x01\0\0\0".to_vec(), &["it is a core module", "build it as a program"]),
        ("tool", b"<html>Not found</html>".to_vec(), &["it is not WebAssembly"]),
        ("tool", whole[..whole.len() / 2].to_vec(), &["cut short or damaged", "download it again"]),
        (
            "tool",
            patched(small(), "plugin/progress", "plugin/teleport"),
            &["needs openstation:plugin/teleport@1.0.0", "without that import"],
        ),
        (
            "tool",
            patched(small(), "@1.0.0", "@1.3.0"),
            &["@1.3.0, and this OpenStation has openstation:plugin@1.2.0; upgrade"],
        ),
        (
            "connector",
            fixture("one-case-short"),
            &["another shape for openstation:plugin/", "@1.0.0 than openstation:plugin@1.2.0", "plugin build"],
        ),
        ("tool", Vec::new(), &["it is over 128 MiB", "build it for release"]),
    ];
    for (kind, wasm, words) in cases {
        workspace.write("faulty/plugin.yaml", format!("kind: {kind}")).write("faulty/plugin.wasm", &wasm);
        if wasm.is_empty() {
            std::fs::File::create(workspace.path("faulty/plugin.wasm")).unwrap().set_len(129 << 20).unwrap();
        }
        let refusal = workspace.sh("plugin add openstation/notes/faulty --yes").fails("faulty");
        let report = workspace
            .configure("plugins.faulty", "{path: faulty}")
            .sh("doctor")
            .prints("the plugin faulty is left out");
        words.iter().fold((refusal, report), |(refusal, report), words| (refusal.says(words), report.prints(words)));
        assert!(workspace.pinned_files().is_empty() && workspace.probe(json!([["get", "key"]])) == ["ok:"]);
    }
}

#[test]
fn a_tool_with_a_bad_schema_is_left_out_and_the_host_loads_nothing_for_it() {
    let workspace = Workspace::wide_open();
    let list = || workspace.sh("tool list").succeeds().prints("mcp__probe__run");
    list().says(r#"the tool "remote" of the plugin probe is left out: mend its schema: its `$ref` to "file:///"#);
    list().says(r#""endless" of the plugin probe is left out: mend its schema: it refers to itself"#);
    list().says(r#""misspelt" of the plugin probe is left out: mend its schema: properties/path/type"#);
}

#[test]
fn every_built_in_fits_its_own_host() {
    let workspace = Workspace::absent();
    workspace.sh("init").succeeds();
    let folder = crate::support::repository().join("host/builtin").read_dir().unwrap();
    let components: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|it| it.extension().is_some_and(|it| it == "yaml")).collect();
    assert!(components.len() >= 11);
    for manifest in components {
        let wasm = zstd::decode_all(std::fs::File::open(manifest.with_extension("wasm.zst")).unwrap()).unwrap();
        workspace.write("copy/plugin.wasm", wasm).write("copy/plugin.yaml", std::fs::read(manifest).unwrap());
        workspace.sh("plugin inspect openstation/notes/copy").succeeds().lacks("left out");
    }
}
