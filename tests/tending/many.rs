//! One call changes the tags or fields of many notes.

use serde_json::{Value, json};

use super::{commit_count, each, listed, read, vault};
use crate::support::{Run, Workspace};

fn update(workspace: &Workspace, mut arguments: Value) -> Run {
    arguments["notebook"] = json!("v");
    workspace.call("notebook_update_many", arguments)
}

#[test]
fn forty_notes_are_retagged_in_one_commit_and_those_that_cannot_be_are_named() {
    let tagged = "---\ntags: [db, ops]\n---\nText\n";
    let workspace = vault(&[
        ("fixed.md", tagged),
        ("hr/a.md", tagged),
        ("broken.md", "---\ntags: [db]\na: [\n---\n"),
        ("z.md", ""),
    ]);
    for number in 0..40 {
        workspace.write(&format!("okf/v/{number}.md"), tagged);
    }
    workspace.gate(&["Read", "Edit"], &["Edit(okf/v/fixed.md)", "Read(okf/v/hr/**)"]).commit_everything();
    workspace.sh("verify v 7").succeeds();
    let commits = commit_count(&workspace);
    let changes =
        json!({"where": {"tags": ["DB"]}, "remove_tags": ["db"], "add_tags": ["data"], "fields": {"owner": "ana"}});
    let result =
        update(&workspace, changes).succeeds().lacks("/hr").prints("1 of these notes had been verified").json();
    assert_eq!(
        (&result["count"], each(&result["skipped"], "id")),
        (&json!(40), vec!["/broken".into(), "/fixed".into()])
    );
    assert_eq!(commit_count(&workspace), commits + 1);
    let note = read(&workspace, "/7");
    assert_eq!([&note["frontmatter"]["tags"], &note["frontmatter"]["owner"]], [&json!(["ops", "data"]), &json!("ana")]);
    assert_eq!([&note["verification"], &note["status"]], ["unverified", "draft"]);

    let again =
        update(&workspace, json!({"ids": ["/7", "7.md", "/z"], "remove_tags": ["db"], "fields": {"due": null}}));
    assert_eq!(again.json()["unchanged"], 2);
    assert_eq!((commit_count(&workspace), workspace.read("okf/v/z.md")), (commits + 1, String::new()));
    for (arguments, message) in [
        (json!({"add_tags": ["a"]}), "exactly one of ids and where"),
        (json!({"where": {}}), "give add_tags"),
        (json!({"where": {"tags": ""}, "add_tags": ["a"]}), "the filters in `where` are empty"),
        (json!({"where": {}, "rename_tags": {"a": "b c"}}), "can't be written as a #tag"),
        (json!({"where": {"tag": "a"}, "add_tags": ["a"]}), "unknown field `tag`"),
        (json!({"where": {}, "fields": {"verified": true}}), "can't set `verified`"),
        (json!({"where": {}, "fields": {"status": "stable"}}), "anything but deprecated"),
        (json!({"ids": ["/1", "/none"], "add_tags": ["a"]}), "has no note `/none`"),
        (json!({"ids": ["/fixed"], "add_tags": ["a"]}), "no note could be changed"),
    ] {
        update(&workspace, arguments).fails(message);
    }
    let served = workspace.serve("actors: {blind: {allow: [write]}}");
    let guess = json!({"notebook": "v", "where": {"fields": {"owner": "ana"}}, "add_tags": ["a"]});
    workspace.connect(&served, "blind").refused("notebook_update_many", guess, "forbidden");
}

#[test]
fn a_person_renames_and_removes_tags_in_the_body_too() {
    let workspace = vault(&[
        ("a.md", "The #db/pg is #slow. `#db` #dba\r\n"),
        ("b.md", "---\ntags: \"#db\" \nkeep: 'this'\nstatus: deprecated\n---\n"),
    ]);
    workspace.sh("update v --rename-tag db=data --remove-tag slow").prints("updated 2 notes");
    assert_eq!(workspace.read("okf/v/a.md"), "The #data/pg is slow. `#db` #dba\r\n");
    workspace.sh("update v b --set version=1.10 --set rank=2 --set type=Plan").succeeds();
    let expected =
        "---\ntags: [\"data\"]\nkeep: 'this'\nstatus: deprecated\nversion: \"1.10\"\nrank: 2\ntype: \"Plan\"\n---\n";
    assert_eq!(workspace.read("okf/v/b.md"), expected);
    workspace.sh("update v --remove-tag data --add-tag all").fails("choose the notes");
    workspace.sh("update v --tag dba --add-tag x,y").succeeds();
    assert_eq!(listed(&workspace, json!({"tags": ["x", "y", "data"]})), ["/a"]);
}

#[test]
fn a_folders_notes_get_a_successor_or_a_status_and_a_list_keeps_its_layout() {
    let listed = "---\r\ntags:\r\n  - db\r\n  - ops\r\n---\r\n";
    let workspace = vault(&[("old/a.md", listed), ("old/deep/b.md", ""), ("older.md", ""), ("new.md", "")]);
    workspace.sh("update v --folder old --add-tag no --set status=done").prints("updated 2 notes");
    let expected = listed.replace("ops\r\n", "ops\r\n  - \"no\"\r\nstatus: \"done\"\r\n");
    assert_eq!(workspace.read("okf/v/old/a.md"), expected);
    workspace.sh("update v --folder olf --add-tag a").fails("there is no folder okf/v/olf");

    assert_eq!(update(&workspace, json!({"rename_tags": {"db": "data"}})).json()["count"], 1);
    update(&workspace, json!({"ids": [], "where": {"folder": "/old/"}, "fields": {"superseded_by": "new"}})).succeeds();
    let note = read(&workspace, "/old/deep/b");
    assert_eq!([&note["status"], &note["superseded_by"]["id"]], ["deprecated", "/new"]);
}
