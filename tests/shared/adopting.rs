//! `notebook adopt` and `notebook index`.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Workspace, ranked, shared};

fn files_in(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().strip_prefix(folder).unwrap().into(), std::fs::read(file.path()).unwrap())).collect()
}

#[test]
fn real_bundles_come_in_byte_for_byte_and_each_valid_note_can_be_edited() {
    let Some(bundles) = shared("bundles") else { return };
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    let (mut edited, mut reported, mut total) = (0, 0, 0);
    for (bundle, query) in [
        ("knowledge-catalog/acme_retail", "margin"),
        ("knowledge-catalog/crypto_bitcoin", "blocks"),
        ("knowledge-catalog/ga4", "events"),
        ("knowledge-catalog/stackoverflow", "posts"),
        ("okf-studio/docs", "graph"),
    ] {
        let (source, slug) = (bundles.join(bundle), bundle.rsplit('/').next().unwrap().replace('_', "-"));
        workspace.run(&["notebook", "adopt", source.to_str().unwrap()]).succeeds().says("committed");
        let files = files_in(&source);
        assert!(files == files_in(&workspace.path(&format!("okf/{slug}"))), "{bundle}");
        assert!(!ranked(&client.call("notebook_search", json!({"query": query, "notebook": slug}))).is_empty());

        let all = json!({"notebook": slug, "limit": 200, "status": ["draft", "stable", "deprecated"]});
        let items = client.call("notebook_list", all)["items"].take();
        let is_note = |file: &&(PathBuf, _)| !file.0.ends_with("index.md") && !file.0.ends_with("log.md");
        assert_eq!(items.as_array().unwrap().len(), files.iter().filter(is_note).count(), "{bundle}");
        let violations = client.call("notebook_validate", json!({"notebook": slug}))["violations"].take();
        for id in items.as_array().unwrap().iter().map(|item| &item["id"]) {
            match client.attempt("notebook_update", json!({"notebook": slug, "id": id, "append": "Checked."})) {
                Ok(_) => edited += 1,
                Err(error) => {
                    let is_it =
                        |it: &serde_json::Value| it["id"] == *id && it["rule"] == error["violations"][0]["rule"];
                    assert!(violations.as_array().unwrap().iter().any(is_it), "{error}");
                    reported += 1;
                }
            }
        }
        // Offered as new text, none of it looks like a secret.
        assert!(!violations.to_string().contains(r#""rule":"secret""#), "{violations}");
        total += files.len();
    }
    println!("{total} files: {edited} notes edited, {reported} reported");
    assert_eq!(workspace.git(&["status", "--porcelain", "--", "okf", ":!okf/issues", ":!okf/index.md"]), "");
}

#[test]
fn a_vault_comes_in_without_its_hidden_files_or_links_and_the_index_is_only_a_cache() {
    let workspace = Workspace::new();
    workspace
        .write("../../My Vault/Daily/План.md", "zebra\r\n")
        .write("../../My Vault/bad.md", "---\na: b: c\n---\nzebra");
    workspace
        .write("../../My Vault/.obsidian/app.json", "{}")
        .write("../../My Vault/pic.png", [0, 255])
        .symlink("../../My Vault/link.md", "bad.md");
    let adopt = |more: &[&str]| workspace.run(&[&["notebook", "adopt", "My Vault"], more].concat());
    adopt(&[])
        .succeeds()
        .prints("adopted 3 files as okf/my-vault")
        .says("left out link.md")
        .says("bad.md: the frontmatter");
    assert_eq!(workspace.git(&["ls-files"]), "okf/my-vault/Daily/План.md\nokf/my-vault/bad.md\nokf/my-vault/pic.png");
    adopt(&[]).fails("--slug");
    workspace.run(&["notebook", "adopt", workspace.root.to_str().unwrap()]).fails("holds this workspace's notes");
    adopt(&["--slug", "again", "--scope", "Copies"]).succeeds();

    let answers = || {
        ["search zebra --json --notebook again", "notebook list --json", "tool call notebook_recent"]
            .map(|it| workspace.sh(it).succeeds().stdout)
    };
    let before = answers();
    assert!(before[0].contains(r#""count":2"#) && before[1].contains("Copies"));
    std::fs::remove_file(workspace.path("var/index-8.db")).unwrap();
    assert_eq!(answers(), before);
}

#[test]
fn index_writes_listings_that_name_nothing_denied_and_spares_a_persons() {
    let workspace = Workspace::team();
    workspace
        .note("okf/issues/a b.md", "'[A]'", "")
        .note("okf/issues/secrets/c.md", "CANARY", "")
        .write("okf/reviews/index.md", "# Mine");
    workspace.write("okf/plan/.notebook.yaml", "status: proposed\nname: CANARY").commit_everything();
    workspace.sh("notebook index").succeeds().says("okf/reviews/index.md is a person's");
    assert!(workspace.read("okf/issues/index.md").starts_with("# Note\n\n* [\\[A\\]](a%20b.md)\n"));
    let written = workspace.git(&["show", "HEAD"]);
    assert!(
        written.contains("was added by Tester") && !["CANARY", "secrets", "plan"].iter().any(|it| written.contains(it)),
        "{written}"
    );
    workspace.sh("notebook index").lacks("committed");
    workspace.sh("notebook index reviews --force").succeeds().says("committed");
    workspace.sh("validate").succeeds();
}
