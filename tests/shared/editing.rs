//! `notebook_write` and `notebook_update`, alone and in a crowd.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{each, on};
use crate::support::{Client, Workspace, unmarked};

#[test]
fn a_stale_rewrite_is_a_conflict_that_carries_the_current_version() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let (mut a, mut b) = (workspace.connect(&served, "claude-code"), workspace.connect(&served, "opencode"));
    let etag = a.write("issues", "Plan", "one")["etag"].take();
    let appended = b.call("notebook_update", on("/plan", json!({"append": "two"})));

    for change in [json!({"body": "mine"}), json!({"fields": {"tags": ["a"]}})] {
        let mut change = on("/plan", change);
        assert!(
            a.refused("notebook_update", change.clone(), "invalid")["message"].as_str().unwrap().contains("base_etag")
        );
        change["base_etag"] = etag.clone();
        let current = a.refused("notebook_update", change, "conflict")["current"].take();
        assert_eq!((unmarked(&current["body"]), &current["etag"]), ("one\n\ntwo", &appended["etag"]));
    }
    // Sent back with its markers on, as models do.
    let read = a.read("issues", "/plan");
    let merged = read["body"].as_str().unwrap().replace("two", "three");
    let updated = a.call("notebook_update", on("/plan", json!({"body": merged, "base_etag": read["etag"]})));
    assert!(workspace.read("okf/issues/plan.md").ends_with("---\n\none\n\nthree\n"));
    assert_eq!(updated["etag"], a.read("issues", "/plan")["etag"]);

    workspace.replace("okf/issues/plan.md", "three", "by hand");
    a.refused("notebook_update", on("/plan", json!({"body": "late", "base_etag": updated["etag"]})), "conflict");
}

#[test]
fn an_update_keeps_the_bytes_that_it_does_not_touch() {
    for (bom, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let (workspace, kept) = (Workspace::new(), "---\n# why\ntype:  'Issue'\ndue: 2026-05-02\nlist:\n- \"x\"\n");
        let spelt = |text: String| format!("{bom}{}", text.replace('\n', newline));
        workspace.write("okf/issues/a.md", spelt(format!("{kept}Owner: a\ntags: old\n---\n- one\n- one"))).note(
            "okf/issues/b.md",
            "B",
            "",
        );
        let served = workspace.serve("");
        let mut client = workspace.connect(&served, "opencode");
        let mut update = |mut change: Value| {
            change["base_etag"] = client.read("issues", "/a")["etag"].take();
            client.call("notebook_update", on("/a", change))
        };
        update(json!({"append": "- two\r\n- three"}));
        update(json!({"replace": {"old_string": "one\n- two", "new_string": "1\n- 2"}}));
        update(json!({"fields": {"links": ["/a"]}}));
        let at = update(json!({"fields": {"tags": ["ops"], "links": ["b"], "custom": {"owner": null, "size": 1}}}))["generated"]["at"].take();

        let stamp = format!(
            "status: draft\ngenerated: {{ by: \"opencode/1.2.3\", at: {at}, outside: [\"actor:opencode\"] }}\n"
        );
        let body = "- one\n- 1\n- 2\n- three\n\n## Related\n\n* [B](b.md)\n";
        assert_eq!(
            workspace.read("okf/issues/a.md"),
            spelt(format!("{kept}tags: [\"ops\"]\n{stamp}size: 1\n---\n{body}"))
        );
    }
}

#[test]
fn a_bad_update_names_its_rule_and_changes_nothing() {
    let workspace = Workspace::new();
    workspace.note("okf/issues/retries.md", "A", "same same").write("okf/issues/broken.md", "---\na: b: c\n---\n");
    let served = workspace.serve("limits: {max_concept_bytes: 500}");
    let mut client = workspace.connect(&served, "opencode");
    let (before, etag) = (workspace.snapshot(), client.read("issues", "/retries")["etag"].take());
    let replace = |old: &str| json!({"replace": {"old_string": old, "new_string": "new"}});
    for (change, said) in [
        (json!({}), "exactly one"),
        (json!({"body": "a", "append": "b"}), "exactly one"),
        (json!({"appnd": "a"}), "unknown field"),
        (json!({"append": "x".repeat(500)}), r#""rule":"size""#),
        (json!({"append": "password = a1b2c3d4e5f6g7h8i9"}), r#""rule":"secret""#),
        (json!({"fields": {"status": "stable"}}), r#""rule":"forbidden-field""#),
        (json!({"fields": {"custom": {"Verified": "me"}}}), r#""rule":"forbidden-field""#),
        (json!({"fields": {"stale_after": "soon"}}), r#""rule":"stale-after""#),
        (json!({"fields": {"links": ["/gone"]}}), r#""rule":"link""#),
        (json!({"fields": {"description": "password: \"Zx9Qw8Er7Ty6Ui5Op4\""}}), r#""rule":"secret""#),
        (json!({"fields": {"custom": {"a": [format!("x\nghp_{}", "a1".repeat(18))]}}}), r#""rule":"secret""#),
        (replace("same"), "occurs 2 times"),
        (replace("title"), "isn't in the note's body"),
    ] {
        let mut change = on("/retries", change);
        change["base_etag"] = etag.clone();
        let error = client.refused("notebook_update", change, "invalid");
        assert!(error.to_string().contains(said) && error["hint"].is_string(), "{error}");
    }
    assert!(
        client
            .refused("notebook_update", on("/retris", json!({"append": "a"})), "not_found")
            .to_string()
            .contains("mean `/retries`")
    );
    assert_eq!(
        client.refused("notebook_update", on("/broken", json!({"append": "a"})), "invalid")["violations"][0]["rule"],
        "yaml"
    );
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn links_never_cost_a_body_its_own_lines_and_a_missed_commit_is_said() {
    let (workspace, own) =
        (Workspace::without_git(), "## Related\n\n* [RFC](https://example.org/a.md)\n* [ ] ask (urgent)");
    let served = workspace.note("okf/issues/b.md", "B", "").serve("");
    let mut client = workspace.connect(&served, "opencode");
    let written = client.write("issues", "A", own);
    assert_eq!(each(&written["warnings"], "rule"), json!(["not-committed"]));
    client.call(
        "notebook_update",
        on("okf/issues/a.md", json!({"fields": {"links": ["/b"]}, "base_etag": written["etag"]})),
    );
    assert!(workspace.read("okf/issues/a.md").ends_with(&format!("{own}\n\n* [B](b.md)\n")));
}

#[test]
fn a_full_folder_overflows_into_one_for_the_month() {
    let workspace = Workspace::new();
    (1..1000).for_each(|number| _ = workspace.write(&format!("okf/issues/{number}.txt"), ""));
    let served = workspace.serve("");
    let written = workspace.connect(&served, "opencode").write("issues", "Late", "ok");
    assert_eq!(written["id"], format!("/{}/late", &written["generated"]["at"].as_str().unwrap()[..7]));
    assert_eq!(each(&written["warnings"], "rule"), json!(["short-body"]));
}

/// Reads, adds a line and writes back until it wins. Gives how many conflicts it was told of.
fn rewrite(line: &str, mut call: impl FnMut(&str, Value) -> Result<Value, Value>) -> usize {
    let attempts = std::iter::repeat_with(|| {
        let read = call("notebook_read", on("/diary", json!({}))).unwrap();
        call(
            "notebook_update",
            on("/diary", json!({"body": format!("{}\n{line}", unmarked(&read["body"])), "base_etag": read["etag"]})),
        )
    });
    attempts.map_while(Result::err).inspect(|error| assert_eq!(error["code"], "conflict", "{error}")).count()
}

#[test]
fn thirty_two_clients_and_a_second_process_lose_and_double_nothing() {
    let workspace = &Workspace::new();
    let served = workspace.serve("");
    let token = workspace.commit_everything().token("opencode");
    Client::new(&served.address, &token).initialize("1").write("issues", "Diary", "- start");

    let work = |name: String, call: &mut dyn FnMut(&str, Value) -> Result<Value, Value>| {
        call("notebook_update", on("/diary", json!({"append": format!("- {name} first")}))).unwrap();
        let conflicts = rewrite(&format!("- {name} rewrote"), &mut *call);
        call("notebook_update", on("/diary", json!({"append": format!("- {name} last")}))).unwrap();
        call(
            "notebook_write",
            json!({"notebook": "issues", "type": "Note", "title": "Daily", "description": "D", "body": name}),
        )
        .unwrap();
        conflicts
    };
    let conflicts: usize = std::thread::scope(|scope| {
        let client = |number| {
            let mut client = Client::new(&served.address, &token);
            scope.spawn(move || work(format!("client{number}"), &mut |tool, arguments| client.attempt(tool, arguments)))
        };
        let clients: Vec<_> = (0..32).map(client).collect();
        let by_command = work("process".into(), &mut |tool, arguments| {
            let mut report = workspace.run(&["tool", "call", tool, &arguments.to_string(), "--json"]).json();
            if report["ok"] == true { Ok(report["result"]["structured"].take()) } else { Err(report["error"].take()) }
        });
        by_command + clients.into_iter().map(|client| client.join().unwrap()).sum::<usize>()
    });

    let log = workspace.read("okf/issues/diary.md");
    let lines: Vec<_> = log.lines().filter(|line| line.starts_with("- ")).collect();
    assert_eq!((lines.len(), BTreeSet::from_iter(&lines).len()), (1 + 33 * 3, 1 + 33 * 3));
    assert!(conflicts > 0, "the clients never met");
    assert_eq!(workspace.git(&["ls-files", "okf/issues/daily*"]).lines().count(), 33);
    assert_eq!(workspace.git(&["rev-list", "--count", "HEAD"]), (2 + 33 * 4).to_string());
    assert_eq!(workspace.git(&["status", "--porcelain"]) + &workspace.git(&["fsck", "--strict", "--no-dangling"]), "");
}
