//! One note, its comments and its history.

use serde_json::{Value, json};

use super::{KIB, MIB, accents, assert_cases, assert_limit, call, letters, outcome, result, words};
use crate::support::{Chat, SHARING, StdioClient, Workspace, unmarked};

fn note_with(key: &str, value: impl Into<Value>) -> Value {
    let mut note = json!({"notebook": "issues", "type": "Note", "title": "A", "description": "B", "body": "C"});
    note[key] = value.into();
    note
}

fn with_note() -> Workspace {
    let workspace = Workspace::wide_open();
    workspace.note("okf/issues/a.md", "A", "Text.");
    workspace
}

#[test]
fn a_notes_parts() {
    let workspace = with_note();
    words(101).iter().for_each(|word| _ = workspace.note(&format!("okf/issues/{word}.md"), word, ""));
    assert_cases(
        &workspace,
        &[
            (200, "from 1 to 200 characters", "notebook_write", |size| note_with("title", accents(size))),
            (100, "at most 100 links", "notebook_write", |count| note_with("links", words(count))),
            (100, "at most 100 fields", "notebook_write", |count| {
                note_with("fields", Value::from_iter(words(count).into_iter().map(|key| (key, 1))))
            }),
        ],
    );
}

#[test]
fn a_note_that_an_agent_writes() {
    for (settings, limit) in [("{}", 64 * KIB), ("limits: {max_concept_bytes: 1000}", 1000)] {
        let workspace = with_note();
        let mut client = StdioClient::connect(workspace.write(SHARING, settings));
        let mut write = |name: &str, size| {
            let content = format!("---\ntype: Note\ntitle: B\n---\n{}\n", letters(size));
            call(&mut client, "Write", json!({"file_path": format!("okf/issues/{name}.md"), "content": content}))
        };
        // The limit is on the note as it is stored, with what the host adds.
        write("b", 1).unwrap();
        let frame = workspace.read("okf/issues/b.md").len() - 1;
        assert_limit(&workspace, limit, &format!("over the limit of {limit}"), |size| write("c", size - frame));
        assert_eq!(workspace.read("okf/issues/c.md").len(), limit);
    }
}

#[test]
fn a_note_too_large_to_read_is_found_by_name() {
    let workspace = Workspace::wide_open();
    for (name, size) in [("whole", MIB), ("over", MIB + 1)] {
        let start = "---\ntype: Note\n---\nzebra";
        workspace.write(&format!("okf/issues/{name}.md"), start.to_owned() + &" ".repeat(size - start.len()));
    }
    assert_eq!(workspace.search("zebra"), ["okf/issues/whole.md"]);
    assert_eq!(workspace.search("over"), ["okf/issues/over.md"]);
    workspace.call("notebook_read", json!({"notebook": "issues", "id": "over"})).fails("larger than the limit");
}

#[test]
fn comments() {
    let workspace = with_note();
    workspace.sh("comment add issues a Why?").succeeds();
    let reply = |size| json!({"thread_id": 1, "body": accents(size)});
    assert_cases(&workspace, &[(4000, "from 1 to 4000 characters", "comment_reply", reply)]);

    let mut client = StdioClient::connect(&workspace);
    (3..=50).for_each(|_| call(&mut client, "comment_reply", reply(1)).unwrap());
    assert!(call(&mut client, "comment_reply", reply(1)).unwrap_err().contains("has 50 comments, the most allowed"));
    outcome(workspace.sh("comment reply 1 Mine.")).unwrap();
    let listed = result(&mut client, "comments_list", json!({}));
    assert_eq!(listed["threads"][0]["comments"].as_array().unwrap().len(), 51);
}

#[test]
fn an_agents_list_of_threads_ends_with_the_one_that_passes_its_size() {
    let workspace = with_note();
    let mut client = StdioClient::connect(&workspace);
    for _ in 0..2 {
        workspace.sh("comment add issues a Why?").succeeds();
    }
    let counts = (0..25).map(|_| {
        call(&mut client, "comment_reply", json!({"thread_id": 2, "body": letters(4000)})).unwrap();
        let listed = result(&mut client, "comments_list", json!({}));
        (listed["threads"][0].to_string().len() < 100_000, listed["count"].as_u64().unwrap())
    });
    let mut counts = Vec::from_iter(counts);
    counts.dedup();
    assert_eq!(counts, [(true, 2), (false, 1)]);
    assert_eq!(workspace.sh("comment list").stdout.matches("Why?").count(), 2);
}

#[test]
fn the_diffs_in_a_history() {
    let workspace = with_note();
    let mut client = StdioClient::connect(&workspace);
    let mut diff_of = |id: &str, size| {
        workspace.write(&format!("okf/issues/{id}.md"), letters(size) + "\n").commit_everything();
        let mut history = result(&mut client, "notebook_history", json!({"notebook": "issues", "id": id}));
        assert_eq!(history["versions"].as_array().unwrap().len(), 1);
        history["versions"][0]["diff"].take()
    };
    // A diff's heading takes up the difference.
    assert!(diff_of("b", 199_900).is_string() && diff_of("c", 200_000).is_null());
}

#[test]
fn undo_reaches_back_over_the_last_200_changes() {
    let workspace = with_note();
    let mut chat = Chat::with_puppet(workspace.configure("autoCommit", "false"));
    for path in ["okf/first", "okf/second"] {
        chat.call("Write", json!({"file_path": path, "content": "text"}));
    }
    let append = json!({"steps": [["append", "okf/later", "x"]]});
    workspace.puppet(&[json!([["time", "mcp__probe__run", append, 199]])]).prints("ok:[");
    let said = chat.send("/undo").send("/undo").send("/help").until("Ctrl-C cancels");
    assert!(workspace.has("okf/first") && !workspace.has("okf/second"), "{said}");
}

#[test]
fn a_notes_links_and_a_note_too_large_for_a_result() {
    let workspace = with_note();
    let mut client = StdioClient::connect(&workspace);
    let mut read = |id: &str| result(&mut client, "notebook_read", json!({"notebook": "issues", "id": id}));
    for count in [200, 201] {
        let links: String = words(count).iter().map(|word| format!("[{word}]({word}.md)\n")).collect();
        words(count)
            .iter()
            .for_each(|word| _ = workspace.note(&format!("okf/issues/{word}.md"), word, "[Hub](hub.md)"));
        workspace.note("okf/issues/hub.md", "Hub", &links);
        let hub = read("/hub");
        let notices = ["outgoing", "incoming"].map(|side| {
            assert_eq!(hub["links"][side].as_array().unwrap().len(), 200);
            format!("links.{side} was cut to the first 200 of 201 items")
        });
        assert_eq!(hub["truncated"], json!((count > 200).then_some(notices)));
    }

    let tags = Vec::from_iter(words(20).iter().map(|word| word.clone() + &letters(30 * KIB)));
    workspace.write("okf/issues/large.md", format!("---\ntype: Note\ntags: {tags:?}\n---\n{}", "\"".repeat(400 * KIB)));
    let large = read("/large");
    assert!(unmarked(&large["body"]).len() > 200 * KIB && large["etag"].as_str().unwrap().len() == 64);
    assert!(["body was cut", "frontmatter.tags was cut"].iter().all(|it| large["truncated"].to_string().contains(it)));
}

#[test]
fn a_list_that_stops_at_its_limit_says_that_there_is_more() {
    let workspace = with_note();
    for text in ["one", "two"] {
        workspace.call("notebook_update", json!({"notebook": "issues", "id": "/a", "append": text})).succeeds();
        workspace.run(&["comment", "add", "issues", "a", text]).succeeds();
    }
    for tool in ["notebook_recent", "notebook_history", "comments_list"] {
        let mut arguments = json!({"notebook": "issues", "limit": 1});
        if tool != "notebook_recent" {
            arguments["id"] = "/a".into();
        }
        workspace.call(tool, arguments.clone()).prints("was cut to the first 1 items, and there are more");
        arguments["limit"] = 3.into();
        workspace.call(tool, arguments).succeeds().lacks("truncated");
    }
}
