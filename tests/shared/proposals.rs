//! New notebooks and types, and the person's answer.

use serde_json::{Value, json};

use super::each;
use crate::support::{Client, SHARING, Workspace, ranked};

/// Unlike any other slug's.
fn proposal(slug: &str) -> Value {
    let words = |stem: &str| Vec::from_iter((0..10).map(|number| format!("{stem}{slug}{number}"))).join(" ");
    json!({"slug": slug, "name": format!("{slug}{slug}"), "description": words("d"), "scope": words("s"), "rationale": "why", "preset": "core"})
}

fn new_type(name: &str) -> Value {
    json!({"notebook": "issues", "name": name, "description": "A kind.", "required": ["owner"], "stale_after": "30d", "rationale": "why"})
}

fn slugs(client: &mut Client) -> Value {
    each(&client.call("notebooks_list", json!({"include_own_proposed": true}))["notebooks"], "slug")
}

#[test]
fn a_proposal_is_its_authors_alone_until_it_is_approved() {
    let workspace = Workspace::wide_open();
    let served = workspace.serve("actors: {opencode: {claudeSettings: notes}}");
    let (mut author, mut other) = (workspace.connect(&served, "claude-code"), workspace.connect(&served, "opencode"));
    assert_eq!(author.call("notebook_create", proposal("ops"))["status"], "proposed");
    assert_eq!(author.write("ops", "CANARY", "zebra CANARY")["id"], "/decisions/canary");
    workspace.sh("comment add ops /decisions/canary CANARY").succeeds();
    assert_eq!((slugs(&mut author), slugs(&mut other)), (json!(["issues", "ops"]), json!(["issues"])));
    assert_eq!(author.call("notebooks_list", json!({}))["count"], 1);

    let note = json!({"notebook": "ops", "id": "/decisions/canary"});
    for tool in ["notebook_read", "notebook_history", "notebook_validate", "comments_list"] {
        other.refused(tool, note.clone(), "not_found");
    }
    other.refused("notebook_read", json!({"notebook": "", "id": "/ops/decisions/canary"}), "invalid");
    other.refused("notebook_update", json!({"notebook": "ops", "id": "/decisions/canary", "append": "x"}), "not_found");
    let mut alike = proposal("ops");
    alike["slug"] = json!("mine");
    assert_eq!(
        other.refused("notebook_create", alike, "similar_exists")["candidates"],
        json!([{"status": "proposed"}])
    );
    let seen = json!([
        (["notebook_list", "notebook_recent", "notebook_validate", "comments_list"]
            .map(|tool| other.call(tool, json!({})))),
        [
            other.call("notebook_search", json!({"query": "zebra"})),
            other.call("Grep", json!({"pattern": "zebra|why", "path": "okf/"}))
        ],
        workspace.python("import glob; print(glob.glob('okf/**', recursive=True))").succeeds().stdout,
        workspace.puppet(&[json!([["system"]])]).stdout,
    ]);
    assert!(!seen.to_string().to_lowercase().contains("canary") && !seen.to_string().contains("ops"), "{seen}");
    workspace.get("okf/ops/decisions/canary.md").fails("someone else's proposal");
    workspace.put("okf/ops/a.txt", "a").fails("someone else's proposal");
    workspace.replace("okf/ops/.notebook.yaml", "scope:", "scpe:").get("okf/ops/.notebook.yaml").fails("proposal");

    workspace
        .replace("okf/ops/.notebook.yaml", "scpe:", "scope:")
        .sh("notebook pending")
        .prints("notebook ops, proposed by claude-code");
    workspace.sh("notebook approve ops").succeeds().says("committed");
    assert_eq!(ranked(&other.call("notebook_search", json!({"query": "zebra"}))), ["okf/ops/decisions/canary.md"]);
    assert_eq!(other.call("notebook_history", note)["count"], 1);
    workspace.sh("notebook approve ops").fails("ops is active");
}

#[test]
fn three_requests_are_the_most_even_in_a_race_and_a_rejection_has_a_reason() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let mut author = workspace.connect(&served, "claude-code");
    assert_eq!(author.call("notebook_type_define", new_type("Risk"))["status"], "proposed");
    let racers: Vec<_> =
        ["aa", "bb", "cc", "dd", "ee"].map(|slug| (slug, workspace.connect(&served, "claude-code"))).into();
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads = racers
            .into_iter()
            .map(|(slug, mut client)| scope.spawn(move || client.attempt("notebook_create", proposal(slug))));
        Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let won: Vec<_> = outcomes.iter().flatten().map(|result| result["slug"].as_str().unwrap()).collect();
    assert!(
        won.len() == 2 && outcomes.iter().filter_map(|it| it.as_ref().err()).all(|it| it["code"] == "limit_exceeded"),
        "{outcomes:?}"
    );
    author.refused("notebook_type_define", new_type("Other"), "limit_exceeded");
    let mut other = workspace.connect(&served, "opencode");
    other.call("notebook_create", proposal("zz"));

    workspace.run(&["notebook", "reject", won[0], "--reason", "Use issues: it fits"]).succeeds();
    let about = json!({"notebook": won[0]});
    assert_eq!(author.call("notebook_describe", about.clone())["rejection_reason"], "Use issues: it fits");
    other.refused("notebook_describe", about, "not_found");
    other.refused("notebook_create", proposal(won[0]), "conflict");
    author.refused(
        "notebook_write",
        json!({"notebook": won[0], "type": "Term", "title": "A", "description": "B", "body": "C"}),
        "forbidden",
    );
    author.call("notebook_create", proposal(won[0]));
}

#[test]
fn a_proposed_type_is_hidden_and_unusable_until_it_is_approved() {
    let workspace = Workspace::new();
    workspace.write("okf/issues/.notebook.yaml", "# mine\nname: Issues\n");
    let served = workspace.serve("");
    let (mut author, mut other) = (workspace.connect(&served, "claude-code"), workspace.connect(&served, "opencode"));
    let describe = |client: &mut Client| client.call("notebook_describe", json!({"notebook": "issues"}));
    let mut unexplained = new_type("Risk");
    unexplained["rationale"].take();
    author.refused("notebook_type_define", unexplained, "invalid");
    for name in ["Risk", "Fad"] {
        author.call("notebook_type_define", new_type(name));
    }
    assert!(
        !describe(&mut other).to_string().contains("Risk")
            && !workspace.read("okf/issues/.notebook.yaml").contains("Risk")
    );
    other.refused("notebook_type_define", new_type("risk"), "conflict");

    workspace.sh("type reject issues fad --reason passing").succeeds();
    workspace.sh("type approve issues risk").succeeds();
    assert_eq!(workspace.sh("notebook pending --json").json(), json!([]));
    assert_eq!(each(&describe(&mut author)["own_type_proposals"], "rejection_reason"), json!(["passing"]));
    assert!(workspace.read("okf/issues/.notebook.yaml").starts_with("# mine\nname: Issues\n"));

    let mut risk = json!({"notebook": "issues", "type": "Risk", "title": "A", "description": "B", "body": "C"});
    assert_eq!(other.refused("notebook_write", risk.clone(), "invalid")["violations"][0]["rule"], "required-field");
    risk["fields"] = json!({"owner": "ops"});
    other.call("notebook_write", risk);
    assert!(other.read("issues", "/a")["frontmatter"]["stale_after"].as_str().unwrap().ends_with('Z'));
    other.write("issues", "Any other type still fits", "text");
}

#[test]
fn direct_creation_takes_presets_and_stops_at_likeness_and_the_limit() {
    let workspace = Workspace::new();
    workspace.write(".openstation/presets/lab.yaml", "types: [{name: Trial}]");
    let served = workspace.serve("notebook_creation: {default: off}\nlimits: {max_notebooks: 3}\nactors: {claude-code: {notebook_creation: direct}}");
    let mut client = workspace.connect(&served, "claude-code");
    workspace.connect(&served, "opencode").refused("notebook_create", proposal("aa"), "forbidden");
    assert_eq!(each(&client.call("presets_list", json!({}))["presets"], "name"), json!(["core", "lab"]));
    let with = |key: &str, value: Value| {
        let mut changed = proposal("aa");
        changed[key] = value;
        changed
    };
    for (key, value) in [
        ("slug", "../x"),
        ("slug", ".a"),
        ("description", "short"),
        ("preset", "cor"),
        ("scope", "token: a1b2c3d4e5f6g7h8i9"),
    ] {
        client.refused("notebook_create", with(key, json!(value)), "invalid");
    }
    client.refused("notebook_create", with("slug", json!("issues")), "conflict");

    let mut alike = with("scope", json!("Decisions, open problems and facts about our team's work"));
    assert_eq!(client.refused("notebook_create", alike.clone(), "similar_exists")["candidates"][0]["slug"], "issues");
    alike["confirm_distinct"] = json!(true);
    assert_eq!(client.call("notebook_create", alike)["status"], "created");
    assert_eq!(client.call("notebook_type_define", new_type("Risk"))["status"], "defined");
    client.call("notebook_create", proposal("bb"));
    client.refused("notebook_create", proposal("cc"), "limit_exceeded");
}

#[test]
fn no_file_tool_or_script_gets_round_the_creation_policy() {
    let workspace = Workspace::wide_open();
    let served = workspace.write("okf/issues/a.txt", "a").serve("actors: {opencode: {claudeSettings: notes}}");
    let mut client = workspace.connect(&served, "opencode");
    for steps in [
        json!([["mkdir", "okf/new"]]),
        json!([["mkdir", "okf/Issues"], ["rename", "okf/issues/a.txt", "okf/Issues/a.txt"]]),
    ] {
        client.refused("mcp__probe__run", json!({"steps": steps}), "forbidden");
    }
    client.refused("Write", json!({"file_path": "okf/new/a.md", "content": "a"}), "forbidden");

    workspace.put("okf/resident/a.md", "a").succeeds();
    workspace.write(SHARING, "limits: {max_notebooks: 2}").put("okf/new/a.md", "a").fails("at most 2 notebooks");
    workspace
        .write(SHARING, "notebook_creation: {default: proposal}")
        .python("import os; os.mkdir('okf/new')")
        .fails("notebook_create");
    assert_eq!(workspace.call("notebook_create", proposal("new")).json()["status"], "proposed");
    workspace.put("okf/new/.notebook.yaml", "status: active").exits(1);
    assert!(workspace.read("okf/new/.notebook.yaml").contains("status: proposed"));
}

#[test]
fn an_archived_notebook_takes_no_write_and_is_found_only_by_name() {
    let workspace = Workspace::wide_open();
    workspace.sh("notebook create ops --preset core --scope Operations").succeeds();
    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    client.write("ops", "Old", "zebra");
    workspace.sh("notebook archive ops").succeeds();
    workspace.sh("notebook list").prints("ops       archived  1");

    let append = json!({"notebook": "ops", "id": "/decisions/old", "append": "more"});
    client.refused("notebook_update", append.clone(), "forbidden");
    workspace.python("open('okf/ops/a.txt', 'w')").fails("is archived");
    let counts = [json!({"query": "zebra"}), json!({"query": "zebra", "notebook": "ops"})]
        .map(|it| client.call("notebook_search", it)["count"].take());
    assert_eq!((json!(counts), slugs(&mut client)), (json!([0, 1]), json!(["issues"])));
    workspace.sh("notebook restore ops").succeeds();
    client.call("notebook_update", append);
}

#[test]
fn a_proposal_stays_hidden_with_unreadable_settings_and_after_its_slug_is_reused() {
    let workspace = Workspace::new();
    let served = workspace.serve("");
    let (mut author, mut other) = (workspace.connect(&served, "claude-code"), workspace.connect(&served, "opencode"));
    author.call("notebook_create", proposal("hr"));
    author.write("hr", "Pay", "CANARY");
    let padded =
        json!({"notebook": "hr", "name": "A", "description": "B", "stale_after": format!("1d{}", " ".repeat(999))});
    author.refused("notebook_type_define", padded, "invalid");
    let note = json!({"notebook": "hr", "id": "/decisions/pay"});
    workspace.write("okf/hr/.notebook.yaml", workspace.read("okf/hr/.notebook.yaml") + &"#".repeat(2 << 20));
    other.refused("notebook_read", note.clone(), "not_found");

    std::fs::remove_dir_all(workspace.path("okf/hr")).unwrap();
    workspace.commit_everything();
    other.call("notebook_create", proposal("hr"));
    other.refused("notebook_history", note, "not_found");
    assert_eq!(other.call("notebook_recent", json!({}))["count"], 0);
}
