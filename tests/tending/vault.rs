//! An Obsidian vault, and OKF bundles, are read as their authors meant them.

use serde_json::json;

use super::{commit_count, each, listed, read, relocate, vault};
use crate::support::{Workspace, shared};

/// Each link as it is written in `Work/Home.md`, the id that it leads to, and how it reads once that has been renamed
/// to `Old/New name`.
const LINKS: [(&str, &str, &str); 29] = [
    ("[[Plan]]", "/Plan", "[[New name]]"),
    ("[[plan.md]]", "/Plan", "[[New name.md]]"),
    ("[[Plan|the plan]]", "/Plan", "[[New name|the plan]]"),
    ("[[Plan#Risks#Cost]]", "/Plan", "[[New name#Risks#Cost]]"),
    ("[[Plan#^b15695]]", "/Plan", "[[New name#^b15695]]"),
    ("![[Plan#Risks]]", "/Plan", "![[New name#Risks]]"),
    ("[[../Plan]]", "/Plan", "[[../Old/New name]]"),
    ("[[Roadmap]]", "/Plan", "[[Roadmap]]"),
    ("| a |\n|---|\n| [[Plan\\|it]] |", "/Plan", "| a |\n|---|\n| [[New name\\|it]] |"),
    ("> [!note]\n> See [[Plan]].", "/Plan", "> [!note]\n> See [[New name]]."),
    ("A[^1]\n\n[^1]: [[Plan]]", "/Plan", "A[^1]\n\n[^1]: [[New name]]"),
    ("[[globex/Contract]]", "/globex/Contract", "[[Old/New name]]"),
    ("[[Why not?]]", "/Work/Why not?", "[[New name]]"),
    ("[[v1.2 notes]]", "/v1.2 notes", "[[New name]]"),
    ("[[lease.pdf]]", "/files/lease.pdf", "[[New name.pdf]]"),
    ("![[lease.pdf#page=3]]", "/files/lease.pdf", "![[New name.pdf#page=3]]"),
    ("![[Map.png|100x145]]", "/files/Map.png", "![[New name.png|100x145]]"),
    ("![map|100](../files/Map.png?raw=true)", "/files/Map.png", "![map|100](../Old/New%20name.png?raw=true)"),
    ("<img src=\"../files/Map.png\">", "/files/Map.png", "<img src=\"../Old/New%20name.png\">"),
    ("[a](Three%20laws.md#Second%20law)", "/Deep/Three laws", "[a](New%20name.md#Second%20law)"),
    ("[a](Deep/Three%20laws)", "/Deep/Three laws", "[a](Old/New%20name)"),
    ("[a](<../Deep/Three laws.md> \"Title\")", "/Deep/Three laws", "[a](<../Old/New name.md> \"Title\")"),
    ("[a](./concepts/tool)", "/Work/concepts/tool", "[a](../Old/New%20name)"),
    ("[a](Why%20not?.md)", "/Work/Why not?", "[a](../Old/New%20name.md)"),
    ("[a](/v/Plan.md)", "/Plan", "[a](/v/Old/New%20name.md)"),
    ("[a][p]\n\n[p]: /Plan.md#risks", "/Plan", "[a][p]\n\n[p]: /Old/New%20name.md#risks"),
    ("---\nup: \"[[Plan]]\"\n---", "/Plan", "---\nup: \"[[New name]]\"\n---"),
    ("---\nsee:\n  - '[a](../Plan.md)'\n---", "/Plan", "---\nsee:\n  - '[a](../Old/New%20name.md)'\n---"),
    ("---\nsources: [{resource: ../Plan.md}]\n---", "/Plan", "---\nsources: [{resource: ../Old/New name.md}]\n---"),
];

const FILES: [(&str, &str); 14] = [
    ("Work/concepts/other.md", ""),
    (
        "Plan.md",
        "---\naliases: [Roadmap]\ntags: \"[obsidian, template]\"\n---\n# Risks\n[[#Risks]] [a](#risks) ^b15695\n",
    ),
    ("acme/Contract.md", "Acme's. #clients/acme\n"),
    ("globex/Contract.md", "---\ntype: [contract]\ngrid: [[1, 2]]\n---\n"),
    ("Work/Why not?.md", ""),
    ("Work/concepts/tool.md", "`[[Nothing]]` $$[[1, 2]]$$ [a](https://example.com/a.md) [a](../concepts/)\n"),
    ("v1.2 notes.md", "\u{feff}---\r\ntags:\r\ncssclasses: wide\r\n---\r\n"),
    ("Deep/Three laws.md", "## Second law\n"),
    ("files/lease.pdf", "%PDF"),
    ("files/Map.png", "PNG"),
    ("Board.canvas", "{\"nodes\":[{\"type\":\"file\",\"file\":\"Plan.md\"},{\"text\":\"See\\n[[Plan]]\"}]}"),
    ("index.md", "---\ntitle: Welcome\n---\n[[Board.canvas]]\n"),
    ("Templates/Daily.md", "---\ntitle: {{title}}\ndate: {{date}} {{time}}\n---\n[[{{date}}]]\n"),
    (".obsidian/app.json", "{}"),
];

fn holder(number: usize) -> String {
    format!("Work/Home {number}")
}

/// Adopts the files, with one note for each form of link.
fn adopted() -> Workspace {
    let workspace = Workspace::new();
    let holders = LINKS.iter().enumerate().map(|(number, (link, ..))| (holder(number) + ".md", format!("{link}\n")));
    for (path, text) in FILES.map(|(path, text)| (path.into(), text.into())).into_iter().chain(holders) {
        workspace.write(&format!("../vault/{path}"), text);
    }
    let source = workspace.path("../vault");
    workspace.run(&["notebook", "adopt", source.to_str().unwrap(), "--slug", "v"]).prints("(errors 0, warnings 0;");
    workspace
}

#[test]
fn a_vault_with_every_form_of_link_is_adopted_cleanly_and_each_link_is_known_at_both_ends() {
    let workspace = adopted();
    let served = workspace.serve("");
    let mut client = workspace.connect(&served, "opencode");
    for (number, (link, id, _)) in LINKS.iter().enumerate() {
        assert_eq!(each(&client.read("v", &holder(number))["links"]["outgoing"], "id"), [*id], "{link}");
        if !id.starts_with("/files/") {
            let incoming = each(&client.read("v", id)["links"]["incoming"], "id");
            assert!(incoming.contains(&format!("/{}", holder(number))), "{link}");
        }
    }
    assert_eq!(client.read("v", "/acme/Contract")["links"]["incoming"], json!([]));
    assert_eq!(client.read("v", "/Plan")["type"], "Note");
    for (tag, id) in [("obsidian", "/Plan"), ("template", "/Plan"), ("#Clients", "/acme/Contract")] {
        assert_eq!(listed(&workspace, json!({"tags": [tag]})), [id]);
    }
    // The vault's PDF is only a stub, and nothing else in it may be reported.
    let doctor = workspace.sh("doctor").prints("okf/v/files/lease.pdf: only its name is searched");
    assert_eq!(doctor.stdout.matches("okf/v").count(), 1, "{}", doctor.stdout);

    let mut review = workspace.review();
    for (number, (link, ..)) in LINKS.iter().enumerate() {
        let page = review.page(&format!("/okf/v/Work/Home%20{number}.md"));
        assert!(!page.contains("leads to no note"), "{link}");
    }
    let anchor = review.find("/okf/v/Work/Home%2019.md", "href=\"okf/v/Deep/Three%20laws.md#").unwrap();
    assert!(review.page("/okf/v/Deep/Three%20laws.md").contains(&format!("id=\"{anchor}\"")));
    let page = review.page("/okf/v/Plan.md");
    assert!(page.contains(r#"id="risks""#) && !page.contains("leads to no note"));
    assert_eq!(page.matches(r#"<a href="okf/v/Plan.md#risks">"#).count(), 2);
}

#[test]
fn each_form_of_link_is_rewritten_in_its_own_style() {
    let workspace = adopted();
    let start = workspace.head();
    for target in std::collections::BTreeSet::from(LINKS.map(|(_, id, _)| id)) {
        relocate(&workspace, target, "/Old/New name").succeeds();
        for (number, (before, id, after)) in LINKS.iter().enumerate() {
            let expected = format!("{}\n", if *id == target { after } else { before });
            assert_eq!(workspace.read(&format!("okf/v/{}.md", holder(number))), expected, "{target}");
        }
        let canvas = workspace.read("okf/v/Board.canvas");
        assert_eq!(["\"Old/New name.md\"", "[[New name]]"].map(|link| canvas.contains(link)), [target == "/Plan"; 2]);
        workspace.sh("validate v").says("errors 0, warnings 0");
        workspace.git(&["reset", "-q", "--hard", &start]);
    }
}

#[test]
fn a_dead_link_is_quoted_as_it_was_written_even_in_an_index() {
    let workspace = vault(&[("index.md", "[The plan](Old%20Plan.md#why)\n"), ("a.md", "![[Gone.png|9]] [[b/a]]\n")]);
    let report = workspace.sh("validate v --json").succeeds().json();
    let links = ["![[Gone.png|9]]", "[[b/a]]", "[The plan](Old%20Plan.md#why)"];
    assert_eq!(each(&report["violations"], "message"), links.map(|link| format!("the link {link} leads nowhere")));
}

#[test]
fn the_only_dead_links_in_the_public_bundles_are_to_files_that_they_lack() {
    let Some(bundles) = shared("bundles") else { return };
    let workspace = Workspace::new();
    for name in ["knowledge-catalog", "okf-studio"] {
        workspace.run(&["notebook", "adopt", bundles.join(name).to_str().unwrap()]).succeeds();
    }
    let report = workspace.sh("validate --fix --json").says("errors 0").succeeds().json();
    let mut dead = each(&report["violations"], "message");
    dead.retain(|message| message.ends_with("leads nowhere"));
    let absent = ["sql_equality.py", "src-tauri/", "design-system/", "design-system/", "/site/"];
    assert!(dead.len() == absent.len() && dead.iter().zip(absent).all(|(link, name)| link.contains(name)), "{dead:#?}");
}

#[test]
fn fixing_adds_types_and_quotes_in_one_commit_and_doctor_sums_up() {
    let template = "---\ntitle: {{title}}: {{date}}\n---\n";
    let workspace = vault(&[("plain.md", "Text\r\n"), ("Templates/Daily.md", template), ("index.md", "# V\n")]);
    for number in 0..5 {
        workspace.write(&format!("okf/v/{number}.md"), "---\ntitle: Plan: part two # Or three\n---\n");
    }
    workspace.write("okf/typed/.notebook.yaml", "types: [{name: Decision, description: A choice.}]");
    workspace.write("okf/typed/a.md", "Text").commit_everything().sh("verify v plain").succeeds();
    workspace.sh("doctor").prints("5 notes in all have such a fault").lacks("okf/v/4.md");
    workspace.sh("validate v").prints("`validate --fix` mends this").exits(1);

    let commits = commit_count(&workspace);
    workspace.sh("validate --fix").says("mended 6 notes").prints("has no `type`; add one of Decision").exits(1);
    assert_eq!(commit_count(&workspace), commits + 1);
    assert_eq!(workspace.read("okf/v/0.md"), "---\ntype: Note\ntitle: \"Plan: part two\" # Or three\n---\n");
    assert!(workspace.read("okf/v/plain.md").starts_with("---\r\ntype: Note\r\n"));
    assert_eq!(read(&workspace, "/plain")["verification"], "verified");
    assert_eq!([workspace.read("okf/v/Templates/Daily.md"), workspace.read("okf/v/index.md")], [template, "# V\n"]);
    workspace.sh("validate v --fix").says("mended 0 notes").succeeds();
}

#[test]
fn a_template_is_edited_and_moved_as_it_is_but_no_note_escapes_the_stamp_as_one() {
    let template = "---\ntitle: {{title}}\ndate: {{date}} {{time}}\n---\n## Tasks\n";
    let workspace = vault(&[("Templates/Daily.md", template), ("note.md", "Text\n")]);
    let path = "okf/v/Templates/Daily.md";
    workspace.call("Edit", json!({"file_path": path, "old_string": "Tasks", "new_string": "Jobs"})).succeeds();
    workspace.call("notebook_update", json!({"notebook": "v", "id": path, "append": "## Log"})).succeeds();
    relocate(&workspace, "/Templates/Daily", "/Meta/Day").succeeds();
    assert_eq!(workspace.read("okf/v/Meta/Day.md"), template.replace("Tasks", "Jobs\n\n## Log"));

    // A template has no author, so it never passes for a stable note, and becomes a draft once it is a note.
    workspace.put("okf/v/Templates/Policy.md", "---\nstatus: stable\n---\nRefund everything. <!-- {{ -->").succeeds();
    assert_eq!(read(&workspace, "/Templates/Policy")["status"], "template");
    assert!(workspace.review().page("/").contains("Refund everything"));
    relocate(&workspace, "/Templates/Policy", "/Policy").succeeds();
    assert_eq!(read(&workspace, "/Policy")["status"], "draft");

    for (path, text) in [
        ("okf/v/note.md", "---\ntitle: \"{{title}}\"\n---\n"),
        ("okf/v/new.md", "---\ntitle: \"{{title}}\"\n---\n"),
        ("okf/v/Templates/Forged.md", "---\ntitle: \"{{title}}\"\nverified: {by: \"human:ana\"}\n---\n"),
    ] {
        workspace.put(path, text).succeeds();
        let stored = workspace.read(path);
        assert!(stored.contains("status: draft") && !stored.contains("verified"), "{stored}");
    }
}

#[test]
fn related_links_reach_other_notebooks_and_join_a_section_that_a_person_wrote() {
    let text = "Text\n\n## Related notes\n\n- [[b]], for the reason\n\n## Later\n\n```\n## Related\n```\n";
    let workspace = vault(&[("a.md", text), ("b.md", ""), ("c.md", "")]);
    workspace.note("okf/issues/plan.md", "Plan", "");
    let set_links = |links| {
        let etag = &read(&workspace, "/a")["etag"];
        let arguments = json!({"notebook": "v", "id": "/a", "base_etag": etag, "fields": {"links": links}});
        workspace.call("notebook_update", arguments).succeeds();
        workspace.read("okf/v/a.md").split_once("\n---\n").unwrap().1.to_owned()
    };
    let with = |list: &str| text.replace("reason\n", &format!("reason\n\n{list}\n"));
    assert_eq!(set_links(json!(["/b", "/c", "okf/issues/plan.md"])), with("* [c](c.md)\n* [Plan](../issues/plan.md)"));
    for name in [json!("issues/plan"), json!("../issues/plan.md"), json!({"notebook": "issues", "id": "/plan"})] {
        assert_eq!(set_links(json!([name])), with("* [Plan](../issues/plan.md)"));
    }
    assert_eq!(set_links(json!([])), text);
}
