//! Getting, pinning and losing the sentence model.

use std::fs;

use crate::support::Workspace;
use crate::support::sentence_model::{COMMIT, files, hub, write_to};

const PIN: &str = ".openstation/model.lock";

fn with_a_note() -> Workspace {
    let workspace = Workspace::new();
    workspace.note("okf/issues/a.md", "A", "An outage, CANARY.");
    workspace
}

#[test]
fn only_embed_downloads_and_a_clone_gets_the_pinned_bytes_or_nothing() {
    let mut workspace = with_a_note();
    let server = hub(&mut workspace, files());
    workspace.sh("doctor").succeeds().prints("run `embed`");
    assert!(workspace.search("incident").is_empty() && server.requests().is_empty());

    workspace.sh("embed").succeeds().prints(PIN).prints("all-MiniLM-L6-v2: 1 passage embedded");
    workspace.sh("embed").succeeds().lacks(PIN);
    assert!(workspace.read(PIN).contains(COMMIT) && workspace.search("incident").len() == 1);
    assert!(server.requests().len() == 4 && !format!("{:?}", server.requests()).contains("CANARY"));

    let mut clone = with_a_note();
    clone.write(PIN, format!("\u{feff}{}", workspace.read(PIN).replace('\n', "\r\n")));
    let mut changed = files();
    changed.get_mut("config.json").unwrap().push(b' ');
    let other_server = hub(&mut clone, changed);
    clone.sh("search outage").succeeds().prints("/a").says("it isn't installed here; run `embed`");
    assert!(other_server.requests().is_empty());
    clone.sh("embed").fails("its config.json isn't the pinned one");
    assert!(!clone.has("var/model") && !clone.has("var/model.new"));
    clone.set_env("HF_ENDPOINT", &server.url).sh("embed").succeeds();
    let pin = clone.read(PIN);
    assert_eq!(clone.embed().read(PIN), pin, "a folder with the same bytes must leave the pin alone");
    assert!(server.requests()[4].url.ends_with(COMMIT) && clone.search("incident").len() == 1);
}

#[test]
fn a_damaged_model_or_pin_leaves_words_working_and_says_so() {
    let mut workspace = with_a_note();
    let _server = hub(&mut workspace, files());
    let mut flipped = files()["model.safetensors"].clone();
    *flipped.last_mut().unwrap() ^= 1;
    for (file, content, cause) in [
        ("var/model/model.safetensors", Some(flipped), "its model.safetensors isn't the pinned one"),
        ("var/model/tokenizer.json", None, "its tokenizer.json is missing"),
        (PIN, Some("{".into()), "model.lock: EOF while parsing"),
    ] {
        workspace.sh("embed english").succeeds();
        assert_eq!(workspace.search("incident").len(), 1);
        match content {
            Some(content) => _ = workspace.write(file, content),
            None => fs::remove_file(workspace.path(file)).unwrap(),
        }
        workspace.sh("search outage").succeeds().prints("/a").says(cause);
        workspace.sh("search outage --json").succeeds().prints(r#""rule":"model""#);
        workspace.sh("doctor").succeeds().prints(cause);
        assert!(workspace.review().page("/notes?q=outage").contains("only words were searched"));
        workspace.file_note("Written", "A write needs no model at all.").succeeds();
    }
    workspace.sh("embed --off").succeeds();
    assert!(!workspace.has(PIN) && !workspace.has("var/model"));
}

#[test]
fn a_model_that_cannot_be_had_or_run_is_explained_and_the_one_in_use_is_kept() {
    let mut workspace = with_a_note();
    let pin = workspace.embed().read(PIN);
    workspace.sh("embed").succeeds();
    workspace.sh("embed multilingual").fails("check the network");
    workspace.sh("embed ./absent").exits(2).says("isn't a folder");
    workspace.sh("embed .").fails("it has no config.json or tokenizer.json or model.safetensors");

    let folder = workspace.home.join("other");
    let config = String::from_utf8(files()["config.json"].clone()).unwrap();
    for (file, content, cause) in [
        ("config.json", config.replace("bert", "mpnet"), r#"model_type is "mpnet""#),
        ("config.json", config.replace(r#""hidden_size":8"#, r#""hidden_size":4000000000"#), "has the shape"),
        ("config.json", config.replace(r#"heads":2"#, r#"heads":0"#), "num_attention_heads"),
        ("tokenizer.json", "[]".into(), "tokenizer.json"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1".into(), "git lfs pull"),
        ("model.safetensors", String::new(), "cut short"),
    ] {
        fs::write(write_to(&folder).join(file), content).unwrap();
        workspace.sh("embed other").fails(cause);
    }

    let mut of_another_kind = files();
    of_another_kind.insert("config.json".into(), config.replace("bert", "t5").into());
    let server = hub(&mut workspace, of_another_kind);
    workspace.sh("embed nobody/nothing").fails("check the name");
    workspace.sh("embed some/t5").fails(r#"model_type is "t5""#);
    assert!(!server.requests().iter().any(|request| request.url.ends_with("safetensors")));
    assert!(workspace.read(PIN) == pin && workspace.search("incident").len() == 1);
}

#[test]
fn another_model_replaces_the_vectors_of_the_first() {
    let workspace = with_a_note();
    let tokenizer = write_to(&workspace.embed().home.join("other")).join("tokenizer.json");
    let swapped = fs::read_to_string(&tokenizer).unwrap().replace("outage", "x").replace("wage", "outage");
    fs::write(tokenizer, swapped).unwrap();
    workspace.sh("embed other").succeeds();
    assert!(workspace.search("incident").is_empty() && workspace.search("salary").len() == 1);
}
