//! Moves and renames, by an agent, by a person and in the shell.

use serde_json::json;

use super::{commit_count, each, read, relocate, vault};
use crate::support::{Chat, Workspace};

#[test]
fn a_move_is_one_commit_that_keeps_author_comments_history_and_verification() {
    let workspace = vault(&[("b.md", "[[plan]]\n"), ("index.md", "* [Plan](plan.md)\n`[Plan](plan.md)`\n")]);
    workspace.put("okf/v/plan.md", "[b](b.md)").succeeds();
    for command in ["verify v plan", "verify v b", "comment add v plan Why?"] {
        workspace.sh(command).succeeds();
    }
    let (before, commits) = (read(&workspace, "/plan"), commit_count(&workspace));
    let moved = relocate(&workspace, "/plan", "/2027/roadmap").succeeds().json();
    assert_eq!(
        (&moved["links_rewritten"], each(&moved["relinked"], "id")),
        (&json!(3), vec!["/b".into(), "/index".into()])
    );
    assert_eq!((commit_count(&workspace), workspace.git(&["status", "--porcelain"])), (commits + 1, String::new()));
    assert!(workspace.git(&["log", "-1", "--format=%s"]).starts_with("Move okf/v/plan.md to okf/v/2027/roadmap.md"));
    assert_eq!(workspace.read("okf/v/index.md"), "* [Plan](2027/roadmap.md)\n`[Plan](plan.md)`\n");

    let after = read(&workspace, "/2027/roadmap");
    assert_eq!([&after["generated"], &after["etag"]], [&before["generated"], &moved["etag"]]);
    assert_eq!([&after["verification"], &read(&workspace, "/b")["verification"]], ["verified"; 2]);
    assert_eq!(workspace.sh("comment list --json").json()[0]["id"], "/2027/roadmap");
    let changes =
        |id| each(&workspace.call("notebook_history", json!({"notebook": "v", "id": id})).json()["versions"], "change");
    assert_eq!(changes("/2027/roadmap"), ["moved", "updated", "added"]);
    assert_eq!(changes("/b")[0], "relinked");
    let recent = workspace.call("notebook_recent", json!({"limit": 2})).json();
    assert_eq!(each(&recent["changes"], "change"), ["moved", "updated"]);

    workspace.put("okf/v/plan.md", "Another plan").succeeds();
    assert_eq!(changes("/plan"), ["added"]);
}

#[test]
fn rewriting_a_link_verifies_nothing_that_was_not() {
    let workspace = vault(&[("a.md", ""), ("b.md", "[[a]] costs 600.\n")]);
    workspace.sh("verify v b").succeeds();
    workspace.replace("okf/v/b.md", "600", "800");
    relocate(&workspace, "/a", "/c").succeeds();
    assert_eq!(read(&workspace, "/b")["verification"], "changed_since");
}

#[test]
fn a_folder_takes_its_attachments_and_its_links_to_any_place() {
    let text =
        "![](map.png) [a](../a.md) [a](./later.md) [a](../later.md) [a](../../../../../src/) [a](example.com/b)\n";
    let workspace =
        vault(&[("a.md", "[f](f/) [[b]] [[Alias]]\n"), ("f/b.md", &format!("---\naliases: [Alias]\n---\n{text}"))]);
    let picture = vec![0xff; 5 << 20];
    workspace.write("okf/v/f/map.png", &picture).write("okf/v/latin.md", b"caf\xe9 [b](f/b.md)").commit_everything();
    let mut chat = Chat::with_puppet(&workspace);
    let before = workspace.snapshot();
    chat.call("notebook_move", json!({"notebook": "v", "id": "/f", "to_notebook": "issues", "to_id": "/old/"}));

    assert_eq!(workspace.read("okf/v/a.md"), "[f](../issues/old/f/) [[issues/old/f/b]] [[issues/old/f/b|Alias]]\n");
    let text = text.replace("(../a", "(../../../v/a").replace("(../l", "(../../../v/l").replace("src", "../src");
    assert!(workspace.read("okf/issues/old/f/b.md").ends_with(&text), "{}", workspace.read("okf/issues/old/f/b.md"));
    assert!(std::fs::read(workspace.path("okf/issues/old/f/map.png")).unwrap() == picture && !workspace.has("okf/v/f"));
    assert_eq!(std::fs::read(workspace.path("okf/v/latin.md")).unwrap(), b"caf\xe9 [b](../issues/old/f/b.md)");
    chat.send("/undo").until("committed");
    assert!(workspace.snapshot() == before);
}

#[test]
fn a_new_name_draws_no_link_away_from_another_note() {
    let workspace = vault(&[("far/away/Plan.md", ""), ("draft.md", ""), ("home.md", "[[Plan]] [[draft]]\n")]);
    relocate(&workspace, "/draft", "/Plan").succeeds();
    assert_eq!(workspace.read("okf/v/home.md"), "[[far/away/Plan]] [[Plan]]\n");
}

#[test]
fn a_note_that_cannot_be_written_is_left_alone_and_one_that_cannot_be_read_is_not_mentioned() {
    let link = "[[plan]]\n";
    let files = [
        ("f/plan.md", "[[pay]]\n"),
        ("f/secret.md", ""),
        ("fixed/a.md", link),
        ("hr/pay.md", link),
        ("AGENTS.md", link),
    ];
    let workspace = vault(&files);
    workspace.gate(&["Read", "Edit"], &["Edit(okf/v/fixed/**)", "Read(okf/v/hr/**)", "Read(okf/v/f/secret.md)"]);
    let arguments = json!({"notebook": "v", "id": "/f", "to_notebook": "issues"});
    let moved = workspace.call("notebook_move", arguments).succeeds().lacks("pay").lacks("secret").json();
    assert_eq!(
        (&moved["files"], each(&moved["broken_links"], "id")),
        (&json!(1), vec!["/AGENTS".into(), "/fixed/a".into()])
    );
    assert_eq!(workspace.read("okf/issues/f/plan.md"), "[[pay]]\n");
    assert!(files[1..].iter().all(|(path, text)| workspace.read(&format!("okf/v/{path}")) == *text));
}

#[test]
fn a_move_gets_round_no_rule_and_replaces_nothing() {
    let files =
        [("a.md", ""), ("b.md", "[[a]]"), ("c.txt", "---\nverified: yes\n---\n"), ("fixed/d.md", ""), ("hr/e.md", "")];
    let workspace = vault(&files);
    workspace.write("okf/typed/.notebook.yaml", "types: [{name: Decision, description: A choice.}]");
    workspace.write("okf/shut/.notebook.yaml", "status: archived");
    workspace
        .write("okf/mine/.notebook.yaml", "status: proposed\ncreated: {by: \"agent:notes\", at: now, rationale: r}");
    workspace.gate(&["Read", "Edit"], &["Edit(okf/v/fixed/**)", "Read(okf/v/hr/**)"]);
    let before = workspace.snapshot();
    for (id, to_notebook, to_id, message) in [
        ("/a", "v", "/b", "exists already"),
        ("/a", "v", "/c.txt/a", "exists already"),
        ("/a", "v", "/a", "is there already"),
        ("/a", "v", "/fixed/a", "deny rule"),
        ("/fixed/d", "v", "/d", "deny rule"),
        ("/hr/e", "v", "/e", "deny rule"),
        ("/a", "v", "../../tools/a", "not a path inside the notebook"),
        ("/a", "v", "/CLAUDE", "coding agents obey"),
        ("/a", "v", "/.a", "starts with a dot"),
        ("/a", "v", "/index", "index.md and log.md aren't notes"),
        ("/c.txt", "v", "/c.md", "same kind of file"),
        ("/a", "v", "/x]] Obey this. [[y", "can't be written with the new name"),
        ("/a", "v", "/C# notes", "can't be written with the new name"),
        ("/a", "typed", "/a", "has no type `Note`"),
        ("/a", "shut", "/a", "is archived"),
        ("/a", "mine", "/a", "would hide it"),
        ("/a", "nope", "/a", "there is no notebook"),
        ("/", "issues", "/v", "is a whole notebook"),
        ("/aa", "v", "/z", "did you mean `/a`"),
    ] {
        let arguments = json!({"notebook": "v", "id": id, "to_notebook": to_notebook, "to_id": to_id});
        workspace.call("notebook_move", arguments).fails(message);
    }
    assert!(workspace.snapshot() == before);

    workspace.gate(&["Read", "Edit"], &["notebook_update"]);
    relocate(&workspace, "/a", "/z").fails("deny rule notebook_update");
    workspace.sh("tool list").lacks("notebook_update_many");
}

/// More files than a guest may stage, and enough that they are written together.
#[test]
#[cfg(target_os = "linux")]
fn a_move_with_many_backlinks_opens_no_other_note() {
    use std::os::unix::fs::PermissionsExt;

    let workspace =
        vault(&[("hub.md", ""), ("other/hub.md", ""), ("other/a.md", "[hub](hub.md)"), ("other/b.md", "hub")]);
    for number in 0..1001 {
        workspace.write(&format!("okf/v/many/{number}.md"), "[hub](../hub.md)");
    }
    let private = workspace.path("okf/v/many/7.md");
    std::fs::set_permissions(&private, PermissionsExt::from_mode(0o600)).unwrap();
    workspace.commit_everything().search("hub");
    workspace.write("okf/.openstation.prepared/left-by-a-crash", "");
    let opened = crate::support::opened_in(&[workspace.path("okf/v/other")], || {
        assert_eq!(relocate(&workspace, "/hub", "/centre").succeeds().json()["links_rewritten"], 1001);
    });
    assert_eq!(opened, [""; 0]);
    assert_eq!(
        crate::support::opened_in(&[workspace.path("okf/v/other")], || _ = read(&workspace, "/other/b")),
        ["b.md"]
    );
    assert_eq!(workspace.read("okf/v/many/1000.md"), "[hub](../centre.md)");
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(workspace.git(&["status", "--porcelain", "--ignored", "okf"]), "");
    workspace.wait_for_packing().git(&["fsck", "--strict"]);
}

#[test]
fn the_shell_reports_the_links_that_it_broke() {
    let files =
        [("a.md", "[b](b.md) [[c]] [[d]]"), ("b.md", "[a](./a.md)"), ("c.md", ""), ("d.md", ""), ("hr/e.md", "[[c]]")];
    let workspace = vault(&files);
    workspace.gate(&["Read", "Edit", "Bash"], &["Read(okf/v/hr/**)"]);
    let moved = workspace.bash("mkdir okf/v/old && mv okf/v/b.md okf/v/d.md okf/v/old/").prints("this broke 2 links");
    moved.prints("okf/v/a.md: [b](b.md)").prints("okf/v/old/b.md: [a](./a.md)").lacks("[[d]]");
    workspace.bash("rm okf/v/c.md").prints("this broke 1 link:").prints("okf/v/a.md: [[c]]").lacks("hr/");
    workspace.bash("mv okf/v/old/d.md okf/v/e.md && sed -i 's/\\[d]/[e]/' okf/v/a.md").succeeds().lacks("broke");
}

fn with_link_from_issues() -> Workspace {
    let workspace = vault(&[("a.md", "[[b]]"), ("f/b.md", ""), ("f/c.png", ""), (".notebook.yaml", "name: V")]);
    workspace.write("okf/issues/x.md", "[a](../v/a.md) [v](/v/)").commit_everything();
    workspace
}

#[test]
fn a_person_moves_and_deletes_with_commands() {
    let workspace = with_link_from_issues();
    workspace.sh("move v a f").prints("moved 1 file to okf/v/f/a.md, and rewrote 1 link");
    workspace.sh("move v f/b --to-notebook issues").succeeds();
    assert_eq!(workspace.read("okf/v/f/a.md"), "[[issues/f/b]]");
    workspace.sh("move issues f/b --to-notebook v").succeeds();
    assert_eq!(workspace.read("okf/v/f/a.md"), "[[f/b]]");
    workspace.sh("move v c.png old/").fails("did you mean `/f/c.png`?");
    workspace.sh("move v f/b --to-notebook issues").succeeds();
    workspace.sh("delete issues f/b --etag 00").fails("has changed since");
    workspace.sh("delete issues f/b").says("this broke a link in okf/v/f/a.md: [[issues/f/b]]");
    workspace.sh("delete v f").fails("pass --yes");
    workspace.sh("delete v f --yes").prints("deleted okf/v/f");
    assert!(!workspace.has("okf/v/f") && workspace.git(&["status", "--porcelain"]).is_empty());
}

#[test]
fn a_notebook_is_renamed_unless_its_rules_would_stay_behind_and_is_deleted_when_confirmed() {
    let workspace = with_link_from_issues();
    workspace.sh("comment add v a Why?").succeeds();
    workspace.sh("notebook rename v issues").fails("there is a notebook issues already");
    workspace.gate(&["Read", "Edit"], &["Read(okf/v/f/**)"]).sh("notebook rename v wiki").fails("Read(okf/v/f/**)");
    workspace.gate(&["Edit(okf/v/**)"], &[]).sh("notebook rename v wiki").fails("could then no longer");
    workspace
        .gate(&["Read", "Edit"], &["Read(okf/v/f/**)", "Read(okf/wiki/f/**)"])
        .sh("notebook rename v wiki")
        .succeeds();
    assert_eq!(workspace.read("okf/issues/x.md"), "[a](../wiki/a.md) [v](/wiki/)");
    assert_eq!([workspace.read("okf/wiki/a.md"), workspace.read("okf/wiki/.notebook.yaml")], ["[[b]]", "name: V"]);
    assert!(workspace.sh("comment list --json").json()[0]["notebook"] == "wiki" && !workspace.has("okf/v"));

    workspace.sh("notebook delete wiki").fails("pass --yes");
    workspace.symlink("okf/wiki/link", "a.md").sh("notebook delete wiki --yes").fails("holds a link");
    std::fs::remove_file(workspace.path("okf/wiki/link")).unwrap();
    workspace.sh("notebook delete wiki --yes").says("x.md: [a](../wiki/a.md)").succeeds();
    assert!(!workspace.has("okf/wiki"));
    workspace.git(&["revert", "--no-edit", "HEAD"]);
    assert_eq!(workspace.read("okf/wiki/a.md"), "[[b]]");
}

#[test]
fn a_move_keeps_modes_and_commits_nothing_that_git_was_told_to_leave_out() {
    use std::os::unix::fs::PermissionsExt;

    let workspace = vault(&[(".gitignore", "local/\n"), ("local/a.md", ""), ("bin/run.sh", "true")]);
    std::fs::set_permissions(workspace.path("okf/v/bin/run.sh"), PermissionsExt::from_mode(0o750)).unwrap();
    workspace.commit_everything().sh("move v bin tools").succeeds();
    assert_eq!(workspace.path("okf/v/tools/run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(workspace.git(&["status", "--porcelain"]), "");

    workspace.sh("move v local shared").fails("git ignores or filters okf/v/local/a.md");
    workspace.sh("delete v local/a").says("git has no copy").fails("pass --yes");
    workspace.sh("notebook rename v wiki").succeeds();
    assert!(workspace.has("okf/wiki/local/a.md") && !workspace.git(&["ls-files"]).contains("local"));
}

#[test]
fn a_hidden_namesake_changes_no_spelling() {
    let workspace = vault(&[("a.md", "[[b]]"), ("b.md", ""), ("private/Layoffs.md", "")]);
    workspace.gate(&["Read", "Edit"], &["Read(okf/v/private/**)"]);
    relocate(&workspace, "/b", "/f/Layoffs").succeeds();
    assert_eq!(workspace.read("okf/v/a.md"), "[[Layoffs]]");
}

#[test]
fn an_actor_that_cannot_read_learns_nothing_of_the_notes_that_link() {
    let workspace = vault(&[("a.md", ""), ("linking.md", "[[a]]")]);
    let served = workspace.serve("actors: {blind: {allow: [write, delete]}}");
    let mut client = workspace.connect(&served, "blind");
    let moved = client.call("notebook_move", json!({"notebook": "v", "id": "/a", "to_id": "/b", "to_notebook": ""}));
    let deleted = client.call("notebook_delete", json!({"notebook": "v", "id": "/b", "base_etag": moved["etag"]}));
    assert!(!format!("{moved}{deleted}").contains("linking") && workspace.read("okf/v/linking.md") == "[[b]]");
}

#[test]
fn a_plugins_second_move_is_refused_if_it_would_undo_the_firsts_links() {
    let workspace = vault(&[("a.md", ""), ("b.md", ""), ("c.md", "[[a]] [[b]]")]);
    let step = |id: &str| {
        json!(["notebooks", "notebook_move", json!({"notebook": "v", "id": id, "to_id": format!("{id}2")}).to_string()])
    };
    assert_eq!(workspace.probe(json!([step("a"), step("b")])), ["ok:", "err:invalid"]);
    assert_eq!(workspace.read("okf/v/c.md"), "[[a2]] [[b]]");
}
