//! Searching by meaning, with a small model that knows a few synonyms.

use serde_json::json;

use crate::support::{StdioClient, Workspace, eventually, ranked, unmarked};

const OUTAGE: &str = "okf/issues/march.md";

fn with_an_outage() -> Workspace {
    let workspace = Workspace::new();
    workspace.note(OUTAGE, "March", "## Lunch\nSoup.\n\n## Friday\nThe outage took two hours.");
    workspace.note("okf/issues/rest.md", "Rest", "Take your vacation before the last day of June.");
    workspace
}

fn vectors(workspace: &Workspace) -> Vec<(i64, Vec<u8>)> {
    let index = rusqlite::Connection::open(workspace.path("var/index-8.db")).unwrap();
    let mut query = index.prepare("SELECT id, vector FROM vectors WHERE text NOT NULL").unwrap();
    query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_note_is_found_by_a_word_that_it_lacks_and_nonsense_finds_nothing() {
    let workspace = with_an_outage();
    assert_eq!(workspace.search("the last incident"), [""; 0]);
    let found = workspace.embed().call("notebook_search", json!({"query": "the last incident"})).json();
    assert_eq!(ranked(&found), [OUTAGE]);
    assert_eq!(workspace.search("the incident in June"), [OUTAGE, "okf/issues/rest.md"]);
    assert_eq!(unmarked(&found["groups"][0]["results"][0]["snippet"]), "Friday › The outage took two hours.");
    workspace.sh("search incident").says("only the closest in meaning");
    assert_eq!(workspace.search("xylophone"), [""; 0]);
    assert!(workspace.review().page("/notes?q=incident").contains("1 note found"));
}

#[test]
fn a_denied_or_filtered_note_neither_shows_nor_takes_a_place() {
    let workspace = Workspace::new();
    for number in 0..60 {
        workspace.note(&format!("okf/hr/{number}.md"), "Incident", "An incident.");
        workspace.write(&format!("okf/issues/old-{number}.md"), "---\nstatus: deprecated\n---\nAn incident.");
    }
    workspace
        .note(OUTAGE, "March", "An outage, in the holiday, with pay.")
        .gate(&["Read", "Edit"], &["Read(okf/hr/**)"])
        .embed();
    assert_eq!(ranked(&workspace.call("notebook_search", json!({"query": "incident", "limit": 1})).json()), [OUTAGE]);
    workspace.file_note("Again", "There was more downtime today.").succeeds().lacks("duplicate-content");
}

#[test]
fn a_running_process_embeds_changes_in_the_background_and_words_cover_them_meanwhile() {
    let workspace = with_an_outage();
    let mut client = StdioClient::connect(&workspace);
    let mut finds = |query: &str, path: &str| client.call("notebook_search", json!({"query": query})).contains(path);
    assert!(!finds("incident", OUTAGE));
    workspace.embed();
    assert!(finds("incident", OUTAGE));

    // Nobody can embed while this is held, and neither a search nor a write may need to.
    let lock = std::fs::File::create(workspace.path("var/embed.lock")).unwrap();
    lock.lock().unwrap();
    workspace.note("okf/issues/new.md", "New", "A wage rise.").note(OUTAGE, "March", "Nothing broke.");
    workspace.file_note("Filed", "A horse is in the office.").succeeds();
    assert!(finds("wage", "new.md") && !finds("salary", "new.md") && !finds("incident", OUTAGE));
    drop(lock);
    eventually("the new note's vector", || finds("salary", "new.md").then_some(()));

    workspace.sh("embed --off").succeeds();
    assert!(finds("wage", "new.md") && !finds("salary", "new.md"));
}

#[test]
fn what_a_single_command_wrote_is_embedded_after_it_has_ended() {
    let workspace = with_an_outage();
    let before = vectors(workspace.embed()).len();
    workspace.file_note("Rise", "A wage rise was agreed on.").succeeds();
    eventually("the new note's vector", || (vectors(&workspace).len() > before).then_some(()));
    assert_eq!(workspace.search("salary"), ["okf/issues/rise.md"]);
}

#[test]
fn embedding_resumes_and_a_passage_that_is_the_same_keeps_its_vector() {
    let workspace = with_an_outage();
    (0..100)
        .for_each(|number| _ = workspace.note(&format!("okf/issues/{number}.md"), "Pay", &format!("wage {number}")));
    workspace.embed();
    // This is what an interruption leaves: some vectors stored, and the other passages waiting.
    let index = rusqlite::Connection::open(workspace.path("var/index-8.db")).unwrap();
    let interrupt = "INSERT INTO waiting SELECT NULL, text, number, digest, 'wage' FROM vectors WHERE id > 40;
        DELETE FROM vectors WHERE id > 40";
    index.execute_batch(interrupt).unwrap();
    let kept = vectors(&workspace);
    workspace.sh("doctor").succeeds().prints("40 passages embedded, and 63 waiting");
    workspace.sh("embed").succeeds().prints("103 passages embedded");
    assert!(kept.iter().all(|vector| vectors(&workspace).contains(vector)));

    std::fs::rename(workspace.path("okf/issues"), workspace.path("okf/moved")).unwrap();
    workspace.replace("okf/moved/march.md", "Soup", "Salad");
    workspace.sh("doctor").succeeds().prints("102 passages embedded, and 1 waiting");
}

#[test]
fn a_write_is_warned_of_a_note_that_says_much_the_same_unless_its_author_may_not_read() {
    let workspace = with_an_outage();
    let written = workspace.embed().file_note("Down", "There was downtime on Friday.").succeeds().json();
    assert_eq!(written["warnings"][0]["rule"], "duplicate-content");
    assert!(written["warnings"][0]["message"].as_str().unwrap().starts_with(OUTAGE));
    assert_eq!(workspace.file_note("Rise", "A wage rise was agreed on.").json()["warnings"], json!([]));

    let served = workspace.serve("actors: {drop-box: {allow: [write]}}");
    let note = json!({"notebook": "issues", "type": "Note", "title": "More", "description": "D", "body": "Another outage, this morning."});
    assert_eq!(workspace.connect(&served, "drop-box").call("notebook_write", note)["warnings"], json!([]));
}

#[test]
fn a_notes_page_lists_the_related_ones() {
    let workspace = with_an_outage();
    workspace.note("okf/issues/april.md", "<April>", "More downtime.");
    assert!(!workspace.review().page(&format!("/{OUTAGE}")).contains("Related notes"));
    let page = workspace.embed().review().page(&format!("/{OUTAGE}"));
    let related = page.split_once("Related notes").unwrap().1;
    assert!(
        related.contains("&lt;April&gt;") && !related.contains("rest.md") && !related.contains(OUTAGE),
        "{related}"
    );
}
