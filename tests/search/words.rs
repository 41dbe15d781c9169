//! Every word that a note holds is found, with no model.

use serde_json::json;

use crate::support::{StdioClient, Workspace, ranked, unmarked};

fn found(client: &mut StdioClient, query: &str) -> Vec<String> {
    ranked(&serde_json::from_str(&client.call("notebook_search", json!({"query": query}))).unwrap())
}

#[test]
fn aliases_and_other_values_are_searched_but_not_what_the_host_stamps() {
    let workspace = Workspace::new();
    let fields = "aliases: [payroll migration]\nowner: {team: Falcons}\nticket: 4711\nstatus: blocked";
    workspace.write("okf/issues/a.md", format!("---\ntitle: Project K\n{fields}\n---\nText."));
    workspace.note("okf/issues/b.md", "Other", "The payroll migration is mentioned here.");
    workspace.file_note("Stamped", "Written by an agent, and so a first version.").succeeds();
    let mut client = StdioClient::connect(&workspace);
    assert_eq!(found(&mut client, "payroll migration"), ["okf/issues/a.md", "okf/issues/b.md"]);
    for query in ["falcons", "4711", "blocked"] {
        assert_eq!(found(&mut client, query), ["okf/issues/a.md"], "{query}");
    }
    assert_eq!(found(&mut client, "draft owner generated"), [""; 0]);
}

#[test]
fn a_word_is_found_however_it_is_joined_cased_or_encoded() {
    let cases = [
        ("`getUserProfile()`", "profile|user profiles|get_user_profile|GETUSERPROFILE"),
        ("MAX_RETRY_COUNT", "retries|maxRetryCount|max-retry-count"),
        ("useGitHubToken", "github|GitHub"),
        ("XMLHttpRequest", "xml|http request"),
        ("an e-mail in utf8 from Node.js", "email|UTF-8|nodejs"),
        ("C++", "c++"),
        ("C# at login", "C#|log in"),
        ("the payroll", "pay roll|pay-roll|PayRoll"),
        ("cafe\u{301} in Straße", "café|CAFE|STRASSE"),
        ("Łódź, ﬁnal, hy\u{ad}phen, ＷＩＤＥ", "lodz|final|hyphen|wide"),
        ("ΟΔΌΣ Ёлка İstanbul", "οδος|елка|istanbul"),
        ("\u{1112}\u{116c}\u{110b}\u{1174}에서", "회의"),
        ("テ\u{3099}ータをﾊﾞｯｸｱｯﾌﾟ", "データ|バックアップ"),
        ("नई किताब", "किताब"),
        ("كَتَبَ שָׁלוֹם", "كتب|שלום"),
        ("ประชุมพรุ่งนี้ ກອງປະຊຸມ ការប្រជុំ", "พรุ่งนี้|ປະຊຸມ|ប្រជុំ"),
    ];
    let workspace = Workspace::new();
    for (number, (text, _)) in cases.iter().enumerate() {
        workspace.note(&format!("okf/issues/{number}.md"), "A", text);
    }
    let mut client = StdioClient::connect(&workspace);
    for (number, (_, queries)) in cases.iter().enumerate() {
        for query in queries.split('|') {
            assert_eq!(found(&mut client, query), [format!("okf/issues/{number}.md")], "{query}");
        }
    }
}

#[test]
fn a_word_that_is_rare_among_titles_beats_a_common_one() {
    let workspace = Workspace::new();
    let long = "Each service has a folder, and shares the tools at the top. ".repeat(20);
    workspace.note("okf/issues/layout.md", "The monorepo layout", &long);
    for number in 0..20 {
        workspace.note(
            &format!("okf/issues/g{number}.md"),
            &format!("Go tip {number}"),
            &format!("Go is in the monorepo. Go fast. {long:.600}"),
        );
    }
    (0..80).for_each(|number| _ = workspace.note(&format!("okf/issues/o{number}.md"), "Other", &long[..600]));
    let mut client = StdioClient::connect(&workspace);
    for query in ["Why did we go with a monorepo?", "why did we go to a monorepo"] {
        assert_eq!(found(&mut client, query)[0], "okf/issues/layout.md", "{query}");
    }
    assert!(found(&mut client, "Go with generics")[0].contains("/g"));
}

#[test]
fn only_a_query_that_finds_nothing_is_tried_with_near_spellings() {
    let workspace = Workspace::new();
    workspace.note("okf/issues/a.md", "A", "The Kubernetes database has a lock, build 12345.");
    workspace.note("okf/issues/b.md", "B", "An outage.").note("okf/issues/c.md", "C", "An outrage.");
    workspace.note("okf/hr/d.md", "D", "databse").gate(&["Read"], &["Read(okf/hr/**)"]);
    let mut client = StdioClient::connect(&workspace);
    // The denied note has the first of these, and that must not show by the lack of a result.
    for query in ["databse", "kuberentis", "lcok"] {
        assert_eq!(found(&mut client, query), ["okf/issues/a.md"], "{query}");
    }
    assert_eq!(found(&mut client, "outage"), ["okf/issues/b.md"]);
    assert_eq!(found(&mut client, "12346 rock gatabase"), [""; 0]);
    workspace.sh("search databse --notebook issues").says("include near spellings");
    assert_eq!(workspace.sh("search database").stderr, "");
}

#[test]
fn a_snippet_is_the_passage_that_answers_with_its_heading() {
    let workspace = Workspace::new();
    let body = "# Deploys\n\nWe deploy daily.\n\n## Going back\n\nTo undo a **deploy**, run the previous tag.\n";
    let found =
        workspace.note("okf/issues/a.md", "Deploys", body).call("notebook_search", json!({"query": "undo a deploy"}));
    let snippet = &found.json()["groups"][0]["results"][0]["snippet"];
    assert_eq!(unmarked(snippet), "Going back › To undo a deploy, run the previous tag.");
}
