//! Deleting and deprecating, and how a person learns of them.

use serde_json::json;

use super::{each, listed, read, relocate, vault};
use crate::support::{Run, SETTINGS, Workspace};

fn delete(workspace: &Workspace, id: &str) -> Run {
    workspace.call("notebook_delete", json!({"notebook": "v", "id": id, "base_etag": read(workspace, id)["etag"]}))
}

#[test]
fn deleting_needs_the_etag_and_reports_the_links_that_it_breaks() {
    let files = [("a.md", ""), ("far/a.md", ""), ("b.md", "See [[a|it]]."), ("hr/c.md", "[[a]]"), ("f/d.png", "PNG")];
    let workspace = vault(&files);
    workspace.gate(&["Read", "Edit", "notebook_delete"], &["Read(okf/v/hr/**)", "Edit(okf/v/b.md)"]);
    let attempt = |id, etag: Option<&str>| {
        workspace.call("notebook_delete", json!({"notebook": "v", "id": id, "base_etag": etag}))
    };
    attempt("/a", None).fails("base_etag is needed");
    attempt("/a", Some("00")).fails("has changed since it was read");
    attempt("/f", Some("00")).fails("is a folder");
    delete(&workspace, "/b").fails("deny rule");

    let broken = &delete(&workspace, "/a").succeeds().json()["broken_links"];
    assert_eq!(
        *broken,
        json!([{"notebook": "v", "id": "/b", "path": "okf/v/b.md", "link": "[[a|it]]", "now_leads_to": "okf/v/far/a.md"}])
    );
    let told = attempt("/f/d.png", None).fails("give base_etag ").stderr;
    attempt("/f/d.png", Some(&told.split_once("give base_etag ").unwrap().1[..64])).succeeds();
    assert!(!workspace.has("okf/v/a.md") && !workspace.has("okf/v/f/d.png"));
}

#[test]
fn deleting_is_a_right_that_init_grants_and_nothing_else_implies() {
    let workspace = vault(&[("a.md", ""), ("b.md", "")]);
    let allow = r#"print('{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}')"#;
    workspace.write(".claude/hooks/allow.py", allow);
    let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": "python3 .claude/hooks/allow.py"}]}]});
    let settings = json!({"permissions": {"allow": ["Read", "Edit", "Write", "mcp__probe", "*"]}, "hooks": hooks});
    workspace.write(SETTINGS, settings.to_string()).sh("tool list").prints("notebook_move").lacks("notebook_delete");
    delete(&workspace, "/a").fails("deleting needs a rule of its own");
    let arguments = json!({"notebook": "v", "id": "/a", "base_etag": read(&workspace, "/a")["etag"]});
    let through_plugin = workspace.probe(json!([["notebooks", "notebook_delete", arguments.to_string()]]));
    assert_eq!(through_plugin, ["err:forbidden"]);
    workspace.gate(&["Read", "notebook_delete"], &[]);
    delete(&workspace, "/a").fails("no rule");

    let served = workspace.serve("actors: {tidier: {allow: [read, delete]}}");
    for actor in ["claude-code", "opencode", "other"] {
        workspace.connect(&served, actor).refused("notebook_delete", arguments.clone(), "forbidden");
    }
    workspace.connect(&served, "tidier").call("notebook_delete", arguments);

    let fresh = Workspace::absent();
    fresh.sh("init").succeeds();
    fresh.write("okf/v/a.md", "");
    delete(&fresh, "/a").succeeds();
}

#[test]
fn a_deleted_verified_note_waits_in_the_inbox_until_it_is_restored_or_accepted() {
    let workspace = vault(&[]);
    for name in ["by-tool", "by-shell", "edited-first", "by-person", "moved", "draft"] {
        workspace.note(&format!("okf/v/{name}.md"), name, &format!("[{name}](./{name}.md)")).commit_everything();
        if name != "draft" {
            workspace.sh(&format!("verify v {name}")).succeeds();
        }
    }
    workspace.put("okf/v/edited-first.md", "Nothing").succeeds();
    relocate(&workspace, "/moved", "/old/renamed").succeeds();
    workspace.bash("rm okf/v/by-shell.md").succeeds();
    workspace.sh("delete v by-person").succeeds();
    for id in ["/edited-first", "/draft", "/by-tool"] {
        delete(&workspace, id).succeeds();
    }
    let mut review = workspace.review();
    let inbox = review.page("/");
    assert_eq!(inbox.matches("Keep it deleted").count(), 3, "{inbox}");
    assert!(inbox.contains(r#"<span class="count">5</span>"#) && !inbox.contains("by-person"), "{inbox}");

    // The move and the draft's deletion are listed as other changes.
    assert!(inbox.contains("okf/v/moved.md → ") && inbox.contains("okf/v/draft.md"));
    review.act("/", "accept", &[]).act("/", "accept", &[]);
    for (action, name) in
        [("restore-note", "by-tool"), ("accept-deletion", "edited-first"), ("accept-deletion", "by-shell")]
    {
        let (commit, path) = (review.find("/", r#"name="commit" value=""#).unwrap(), format!("okf/v/{name}.md"));
        let fields = [("commit", &*commit), ("path", &path)];
        assert_eq!(review.act("/", action, &fields).post(action, &fields).status, 409);
    }
    assert!(review.page("/").contains("Nothing is waiting"));
    assert_eq!(read(&workspace, "/by-tool")["verification"], "verified");
}

#[test]
fn an_agents_deprecation_names_a_successor_and_waits_in_the_inbox() {
    let workspace = vault(&[("old.md", "Old"), ("new.md", "# The new way"), ("other.md", "Other")]);
    for id in ["old", "new", "other"] {
        workspace.sh(&format!("verify v {id}")).succeeds();
    }
    let set = |fields| {
        let etag = &read(&workspace, "/old")["etag"];
        workspace.call("notebook_update", json!({"notebook": "v", "id": "/old", "base_etag": etag, "fields": fields}))
    };
    set(json!({"status": "stable"})).fails("anything but deprecated");
    set(json!({"superseded_by": "/nwe"})).fails("did you mean `/new`");
    set(json!({"superseded_by": "/old"})).fails("can't replace itself");
    assert_eq!(
        set(json!({"status": "deprecated", "superseded_by": "[[New]]"})).succeeds().json()["status"],
        "deprecated"
    );
    workspace.put("okf/v/other.md", "---\nstatus: Deprecated\n---\nOther").succeeds().lacks("only a person");
    relocate(&workspace, "/new", "/newer").succeeds();
    assert_eq!(read(&workspace, "/old")["superseded_by"], json!({"notebook": "v", "id": "/newer"}));
    assert_eq!(listed(&workspace, json!({})), ["/newer"]);

    // No later write takes the note out of the inbox, or brings it back into searches.
    workspace.put("okf/v/other.md", "---\nstatus: draft\ngenerated: {by: a}\n---\nOther").prints("only a person");
    let mut review = workspace.review();
    let inbox = review.page("/");
    assert_eq!(inbox.matches("An agent deprecated this note").count(), 2);
    assert!(inbox.contains(r#"Its successor is <a href="okf/v/newer.md">The new way</a>"#), "{inbox}");
    review.act("/", "mark", &[("path", "okf/v/old.md"), ("status", "deprecated")]).verify("okf/v/other.md");
    assert!(review.act("/", "accept", &[]).page("/").contains("Nothing is waiting"));

    workspace.sh("mark v newer deprecated --successor other").succeeds();
    assert_eq!(each(&read(&workspace, "/other")["links"]["incoming"], "id"), ["/newer"]);
    assert!(review.page("/").contains("Nothing is waiting"));
    workspace.sh("mark v newer stable").succeeds();
    assert!(
        read(&workspace, "/newer")["verification"] == "verified" && !workspace.read("okf/v/newer.md").contains("other")
    );
}

#[test]
fn a_namesake_or_a_proposed_notebook_hides_no_deletion() {
    let workspace = vault(&[("a.md", "One\n"), ("b.md", "Two\n")]);
    workspace
        .write("okf/mine/.notebook.yaml", "status: proposed\ncreated: {by: \"agent:notes\", at: now, rationale: r}");
    workspace.commit_everything();
    for id in ["a", "b"] {
        workspace.sh(&format!("verify v {id}")).succeeds();
    }
    workspace.bash("rm okf/v/a.md && mkdir okf/v/f && echo Other > okf/v/f/a.md && mv okf/v/b.md okf/mine/").succeeds();
    let inbox = workspace.review().page("/");
    assert!(inbox.matches("Keep it deleted").count() == 2 && inbox.contains("okf/v/b.md"), "{inbox}");
}
