//! Text files, tables and PDFs are searched, with the place of the match.

use serde_json::{Value, json};

use crate::support::media::{locked_pdf, pdf};
use crate::support::{Workspace, unmarked};

fn best(workspace: &Workspace, query: &str) -> Value {
    workspace.call("notebook_search", json!({"query": query})).succeeds().json()["groups"][0]["results"][0].take()
}

#[test]
fn each_kind_is_found_with_its_page_row_or_line_and_can_then_be_read() {
    let workspace = Workspace::new();
    workspace
        .write("okf/issues/Contract.PDF", pdf(&["The parties.", "Notice takes ninety days.", "Ninety signatures."]));
    workspace.write("okf/issues/staff.csv", format!("name,city\n{}\"Ek, Bo\",Tromsø\n", "Ann,Oslo\n".repeat(900)));
    workspace.write("okf/issues/tools.csv", "tool,renewal\nFigma,June\nDatadog,May\n");
    workspace.write("okf/issues/boot.log", "\u{feff}started\r\n\r\ndiskQuota exceeded\r\n");

    for (query, id, key, number, snippet) in [
        ("ninety days notice", "/Contract.PDF", "page", 2, "Notice takes ninety days."),
        ("who is in tromso", "/staff.csv", "row", 902, "name | city › Ek, Bo | Tromsø"),
        ("Datadog renewal", "/tools.csv", "row", 3, "tool | renewal › Datadog | May"),
        ("quota", "/boot.log", "line", 3, "started diskQuota exceeded"),
    ] {
        let hit = best(&workspace, query);
        assert_eq!((&hit["id"], &hit[key], &hit["type"]), (&json!(id), &json!(number), &json!("Attachment")));
        assert_eq!(unmarked(&hit["snippet"]), snippet);
    }
    assert_eq!(workspace.search("ninety"), ["okf/issues/Contract.PDF"]);
    workspace.sh("search ninety days").succeeds().prints("Contract.PDF (attachment, page 2)");
    let read = workspace.call("notebook_read", json!({"notebook": "issues", "id": "/Contract.PDF"}));
    read.succeeds().prints(r"[page 2]\nNotice takes ninety days.");
    assert!(workspace.review().page("/notes?q=notice").contains("page 2"));

    workspace.write("okf/issues/boot.log", "all is well");
    assert!(workspace.search("quota").is_empty());
    let only_notes = workspace.call("notebook_search", json!({"query": "ninety", "types": ["Note"]}));
    assert_eq!(only_notes.json()["count"], 0);
}

#[test]
fn a_pdf_that_cannot_be_opened_is_found_by_name_and_stops_nothing() {
    let workspace = Workspace::new();
    workspace.write("okf/issues/zebra.pdf", locked_pdf()).write("okf/issues/junk.pdf", "%PDF-1.7 zebra");
    workspace.note("okf/issues/a.md", "A", "zebra");
    workspace.write("okf/issues/excel.csv", b"name;city\nRen\xe9;Paris\n");
    let doctor = workspace.sh("doctor").succeeds().prints("excel.csv: it is not UTF-8");
    assert_eq!(workspace.search("paris"), ["okf/issues/excel.csv"]);
    doctor.prints("zebra.pdf: only its name is searched: it is locked").prints("junk.pdf: only its name is searched");
    assert_eq!(workspace.search("zebra"), ["okf/issues/zebra.pdf", "okf/issues/a.md"]);
}

#[test]
fn a_denied_attachment_is_neither_found_nor_read() {
    let workspace = Workspace::new();
    workspace.write("okf/issues/pay.csv", "name,pay\nzebra,90000\n").gate(&["Read"], &["Read(**/pay.csv)"]);
    workspace.write("okf/issues/credentials.json", r#"{"key": "zebra"}"#).write("okf/issues/.secret.txt", "zebra");
    workspace.write("okf/issues/.obsidian/data.json", "zebra");
    workspace.sh("search 90000").succeeds().prints("pay.csv");
    assert_eq!(workspace.search("zebra"), [""; 0]);
    let served = workspace.serve("");
    assert_eq!(workspace.connect(&served, "opencode").call("notebook_search", json!({"query": "key"}))["count"], 0);
    for id in ["/pay.csv", "/credentials.json", "/.secret.txt", "/.obsidian/data.json"] {
        workspace.call("notebook_read", json!({"notebook": "issues", "id": id})).exits(1).lacks("zebra");
    }
}
