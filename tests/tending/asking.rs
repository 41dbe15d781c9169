//! A team's questions: who wrote what, and what is due.

use serde_json::{Value, json};

use super::{each, listed, vault};

#[test]
fn changes_are_found_by_who_asked_a_page_at_a_time() {
    let mut workspace = vault(&[("by-hand.md", "")]);
    for (person, name) in [("kim", "a"), ("lee", "b"), ("kim", "c"), ("lee", "a"), ("kim", "a")] {
        workspace.set_env("USER", person).bash(&format!("echo {person} >> okf/v/{name}.md")).succeeds();
    }
    let pages = |tool: &str, list: &str, mut arguments: Value, key: &str| {
        let mut found = Vec::new();
        (arguments["notebook"], arguments["limit"]) = (json!("v"), json!(2));
        loop {
            let page = workspace.call(tool, arguments.clone()).succeeds().json();
            found.extend(each(&page[list], key));
            arguments["cursor"] = page["next_cursor"].clone();
            if arguments["cursor"].is_null() {
                return found;
            }
        }
    };
    let recent = |arguments, key| pages("notebook_recent", "changes", arguments, key);
    assert_eq!(recent(json!({}), "asked_by"), ["kim", "lee", "kim", "lee", "kim", "none"]);
    assert_eq!(recent(json!({"asked_by": "Kim", "since": "7d"}), "id"), ["/a", "/c", "/a"]);
    assert_eq!(recent(json!({"by": "lee"}), "id"), ["/a", "/b"]);
    assert_eq!(recent(json!({"by": "notes", "asked_by": "cli:lee"}), "by"), ["notes"; 2]);
    let author = workspace.git(&["log", "-1", "--format=%an", "okf/v/by-hand.md"]);
    assert_eq!(recent(json!({"asked_by": author}), "id"), ["/by-hand"]);

    let history = |arguments| pages("notebook_history", "versions", arguments, "asked_by");
    assert_eq!(history(json!({"id": "/a"})), ["kim", "lee", "kim"]);
    assert_eq!(history(json!({"id": "/a", "asked_by": "lee"})), ["lee"]);
    workspace.call("notebook_recent", json!({"cursor": "two"})).fails("next_cursor");
}

#[test]
fn fields_are_compared_and_sorted_as_dates_and_numbers_and_the_rest_is_refused() {
    let workspace = vault(&[
        ("a.md", "---\ndue: 2027-01-15T16:00:00\ncost: 10\n---\n"),
        ("b.md", "---\nDue: 3 Jan 2027\ncost: \"9\"\n---\n"),
        ("c.md", "---\ndue: 2027/02/01\ncost: 9.5\n---\n"),
        ("d.md", "---\ndue: 01/02/2027\n---\n"),
        ("e.md", "---\ndue:\n---\n"),
    ]);
    for (fields, expected) in [
        (json!({"due": {"$lt": "2027-01-15"}}), &["/b"][..]),
        (json!({"due": {"$lte": "2027-01-15"}}), &["/a", "/b"]),
        (json!({"due": {"$gt": "2027-01-15T12:00:00", "lt": "Feb 1, 2027"}}), &["/a"]),
        (json!({"due": ">= 2027-01-16"}), &["/c"]),
        (json!({"due": "2027-01-03"}), &["/b"]),
        (json!({"cost": {"$gte": "9.5"}}), &["/a", "/c"]),
        (json!({"cost": {"$nin": [9, 10], "$exists": true}}), &["/c"]),
        (json!({"due": {"$exists": false}}), &["/e"]),
    ] {
        assert_eq!(listed(&workspace, json!({"fields": fields})), expected, "{fields}");
    }
    let list = |arguments| workspace.call("notebook_list", arguments);
    list(json!({"fields": {"due": {"$lt": "2027-06-01"}}})).prints("01/02/2027").prints("okf/v/d.md");
    list(json!({"fields": {"due": {"$regex": "2027"}}})).fails("fields.due: `$regex` isn't supported");
    list(json!({"fields": {"due": {"$lt": "soon"}}})).fails("takes a number, or a date");
    list(json!({"sort": "deadline"})).fails("none of these notes has `deadline`");

    assert_eq!(listed(&workspace, json!({"sort": "due"})), ["/b", "/a", "/c", "/d", "/e"]);
    let first = list(json!({"sort": "-cost", "limit": 2})).json();
    assert_eq!(first["items"][1]["fields"], json!({"cost": 9.5}));
    // The page's last note leaves its place, as when a caller works through a list.
    workspace.write("okf/v/c.md", "---\ncost: 99\n---\n");
    assert_eq!(listed(&workspace, json!({"sort": "cost desc", "cursor": first["next_cursor"]})), ["/b", "/d", "/e"]);
}
