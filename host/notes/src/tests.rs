//! Runs operations as an agent, on a temporary workspace, with no sandbox and no commits.

use std::cell::RefCell;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use access::{Authority, NotebookUser, View};
use config::{Capabilities, Config, Environment, Workspace};
use errors::Failure;
use gate::WsPath;
use record::state::State;
use record::{Generated, Record};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::call::TimeLimit;
use crate::curator::Curator;
use crate::index::{self, Index};
use crate::operations::ListThreads;
use crate::text::query::Query;
use crate::{Freshness, NotebookCall, Notebooks, PdfReader, SideEffect, Staging, tools};

const GATE: &str =
    r#"{"permissions": {"allow": ["Read", "Write(okf/**)", "Edit(okf/**)"], "deny": ["Read(okf/hr/**)"]}}"#;

struct Fixture {
    folder: TempDir,
    workspace: Arc<Workspace>,
    state: Arc<State>,
    notebooks: Notebooks,
    time_limit: Option<Duration>,
}

#[derive(Default)]
struct Staged(RefCell<Vec<SideEffect>>);

impl Staging for Staged {
    fn is_staged(&self, _: &WsPath) -> bool {
        false
    }

    fn stage(&self, effect: SideEffect) -> Result<(), Failure> {
        self.0.borrow_mut().push(effect);
        Ok(())
    }
}

/// Stands in for the sandbox, and takes each line of a file for a page. Its first attempt fails.
#[derive(Default)]
pub struct PagesAsLines(AtomicBool);

impl PdfReader for PagesAsLines {
    fn pages(&self, bytes: &[u8]) -> anyhow::Result<Result<Vec<String>, String>> {
        anyhow::ensure!(self.0.swap(true, Ordering::Relaxed), "no instance is free");
        Ok(Ok(str::from_utf8(bytes)?.lines().map(String::from).collect()))
    }
}

impl Fixture {
    /// Each note is its path below `okf/`, its frontmatter besides `type`, and its body.
    fn new(notes: &[(&str, &str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
            fs::write(folder.path().join(path), text).unwrap();
        };
        write(config::MANIFEST, "agents: {scribe: {default: true}}");
        write(".claude/settings.scribe.json", GATE);
        write(".claude/agents/scribe.md", "You keep notes.");
        write("okf/team/.notebook.yaml", "name: Team");
        for (path, fields, body) in notes {
            write(&format!("okf/{path}"), &format!("---\ntype: Note\n{fields}\n---\n\n{body}\n"));
        }
        let workspace = Arc::new(Workspace::open(folder.path(), tools::names()).unwrap());
        let state = Arc::new(State::open(&workspace).unwrap());
        let notebooks = Notebooks::new(&workspace, &state, Freshness::Scan, Box::<PagesAsLines>::default());
        Self { folder, workspace, state, notebooks, time_limit: None }
    }

    fn as_agent<T>(&self, tool: &tools::NotebookTool, staged: &Staged, work: impl FnOnce(&NotebookCall<'_>) -> T) -> T {
        let config = Config::load(&self.workspace).unwrap();
        let gate = config.gates[0].gate(&self.workspace).unwrap();
        let user = Arc::new(NotebookUser::of_agent("scribe", &config.sharing));
        let okf = Capabilities { read: vec!["okf/**".into()], write: vec!["okf/**".into()], ..Default::default() };
        let authority = Authority::new(&okf, &okf, &Default::default(), &Environment::default()).unwrap();
        let mut view =
            View::new(self.workspace.files().unwrap(), &gate, &user, authority.into(), tool.for_gate(), None);
        view.is_read_only = false;
        work(&NotebookCall::new(&self.notebooks, &view, &Generated::now("scribe"), staged, self.time_limit))
    }

    /// Calls a tool, and writes the notes that it stages.
    fn call(&self, tool: &tools::NotebookTool, arguments: Value) -> Result<Value, Failure> {
        let staged = Staged::default();
        let result = self.as_agent(tool, &staged, |call| tool.run(call, &arguments));
        let result = result.map_err(|error| error.downcast().unwrap_or_else(Failure::forbidden))?;
        for effect in staged.0.into_inner() {
            let (path, content) = match effect {
                SideEffect::Put { path, content, .. } => (path, content),
                SideEffect::Append { path, before, addition } => (path, [before, addition].concat()),
                _ => continue,
            };
            fs::write(self.folder.path().join(path.as_str()), content).unwrap();
        }
        Ok(result)
    }

    fn ids(&self, filter: Value) -> Vec<String> {
        let page = self.call(&tools::LIST, filter).unwrap();
        page["items"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().into()).collect()
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.folder.path().join("okf").join(path)).unwrap()
    }
}

fn new_note(title: &str) -> Value {
    let body = "Retry three times, and then give up.";
    json!({"notebook": "team", "type": "Note", "title": title, "description": "How we retry.", "body": body})
}

#[test]
fn a_written_note_is_a_draft_that_search_finds_and_that_a_second_write_never_replaces() {
    let fixture = Fixture::new(&[]);
    let first = fixture.call(&tools::WRITE, new_note("Retry policy")).unwrap();
    assert_eq!((&first["id"], &first["status"]), (&json!("/retry-policy"), &json!("draft")));
    let found = fixture.call(&tools::SEARCH, json!({"query": "how often do we retry?"})).unwrap();
    assert_eq!(found["groups"][0]["results"][0]["path"], first["path"]);

    let second = fixture.call(&tools::WRITE, new_note("retry  POLICY")).unwrap();
    assert_ne!(second["id"], first["id"]);
    assert_eq!(second["warnings"][0]["rule"], "duplicate-title");
}

#[test]
fn an_operation_that_overruns_fails() {
    let fixture = Fixture { time_limit: Some(Duration::ZERO), ..Fixture::new(&[]) };
    assert!(fixture.call(&tools::WRITE, new_note("Late")).unwrap_err().message.contains("limits.toolSeconds"));
}

#[test]
fn a_search_stops_once_its_time_is_up() {
    let fixture = Fixture::new(&[("team/a.md", "", "zebra")]);
    let search = |index: &Index| {
        index.rank(&Query::parse("zebra").unwrap(), None, 10, &TimeLimit::passed(), |_, _| Ok(Vec::new())).map(drop)
    };
    let stopped = fixture.notebooks.with_index(&fixture.workspace.files().unwrap(), search);
    assert!(stopped.unwrap_err().to_string().contains("limits.toolSeconds"));
}

#[test]
fn a_search_is_whole_though_another_process_drops_its_rows_meanwhile() {
    let fixture = Fixture::new(&[("team/a.md", "", "zebra"), ("team/b.md", "", "zebra")]);
    let (found, _) = fixture.as_agent(&tools::SEARCH, &Staged::default(), |call| {
        let search = call.search(
            "zebra",
            |_| true,
            |index, query, _| {
                let (time, theirs) = (TimeLimit::none(), Connection::open(fixture.state.folder().join(index::FILE))?);
                let pick = |scores: &[_], limit| {
                    theirs.execute("DELETE FROM texts", [])?;
                    index.pick(scores, limit, &time, |_| true)
                };
                index.with_snippets(index.rank(query, None, 10, &time, pick)?, "", &time)
            },
        );
        search.unwrap()
    });
    assert_eq!(Vec::from_iter(found.into_iter().map(|(_, snippet)| snippet.text)), ["zebra", "zebra"]);
}

#[test]
fn an_attachment_that_could_not_be_read_this_time_is_reported_and_tried_again() {
    let fixture = Fixture::new(&[]);
    fs::write(fixture.folder.path().join("okf/team/a.pdf"), "one\nzebra").unwrap();
    let search = |types: &[&str]| fixture.call(&tools::SEARCH, json!({"query": "zebra", "types": types})).unwrap();
    assert_eq!(search(&["Note"])["warnings"], Value::Null);
    assert_eq!(search(&[])["warnings"][0]["rule"], "attachments");
    assert_eq!(search(&[])["groups"][0]["results"][0]["page"], 2);
}

#[test]
fn a_large_attachment_is_stored_in_steps_and_only_its_start_is_embedded_or_read_out() {
    let fixture = Fixture::new(&[]);
    let line = format!("{}\n", "-".repeat(999));
    fs::write(fixture.folder.path().join("okf/team/a.log"), format!("{}zebra", line.repeat(1200))).unwrap();
    let first_step = |index: &Index| {
        let content = crate::text::attachments::Content::of_plain(fixture.text("team/a.log").as_bytes());
        index.add_attachment(&index.unread_attachments()?[0], &content, Some(Instant::now()))
    };
    assert!(!fixture.notebooks.with_index(&fixture.workspace.files().unwrap(), first_step).unwrap());
    let found = fixture.call(&tools::SEARCH, json!({"query": "zebra"})).unwrap();
    assert_eq!(found["groups"][0]["results"][0]["line"], 1201);

    let sizes = "SELECT sum(length(body)), sum(length(body) * is_for_model) FROM texts";
    let database = Connection::open(fixture.state.folder().join(index::FILE)).unwrap();
    assert_eq!(database.query_row(sizes, [], |row| row.try_into()), Ok((1_200_006, 1_048_000)));
    let read = || fixture.call(&tools::READ, json!({"notebook": "team", "id": "/a.log"})).unwrap();
    assert_eq!(read()["truncated"], json!(["body was cut to the first 100000 of 1200006 bytes"]));
    let end = fixture.call(&tools::READ, json!({"notebook": "team", "id": "/a.log#1201"})).unwrap();
    assert!(end["body"].as_str().unwrap().contains("zebra") && end["truncated"].is_null());
    fs::write(fixture.folder.path().join("okf/team/a.log.md"), "About the log.").unwrap();
    assert_eq!(read()["path"], "okf/team/a.log.md");
}

#[test]
fn a_denied_notes_word_takes_no_near_spellings_place() {
    let near = String::from_iter(
        ('m'..='y').map(|letter| format!("gl{letter}beq globe{letter}q glob{letter}q g{letter}obeq ")),
    );
    let fixture = Fixture::new(&[("hr/many.md", "", &near), ("team/last.md", "", "gzobeq")]);
    assert_eq!(fixture.call(&tools::SEARCH, json!({"query": "globeq"})).unwrap()["count"], 1);
}

#[test]
fn a_write_cannot_set_the_hosts_keys() {
    let fixture = Fixture::new(&[]);
    for fields in [json!({"verified": "yes"}), json!({"custom": {"Generated": {"by": "human:ana"}}})] {
        let mut note = new_note("Forged");
        note["fields"] = fields;
        assert!(fixture.call(&tools::WRITE, note).unwrap_err().message.contains("fields can't set"));
    }
    assert_eq!(fixture.ids(json!({})), [""; 0]);
}

#[test]
fn an_update_takes_one_form_and_needs_the_current_etag_to_overwrite() {
    let fixture = Fixture::new(&[("team/plan.md", "title: Plan", "- one")]);
    let update = |mut arguments: Value| {
        (arguments["notebook"], arguments["id"]) = (json!("team"), json!("/plan"));
        fixture.call(&tools::UPDATE, arguments)
    };
    assert!(update(json!({})).unwrap_err().message.contains("exactly one"));
    assert!(update(json!({"body": "a", "append": "b"})).unwrap_err().message.contains("exactly one"));
    assert!(update(json!({"body": "a"})).unwrap_err().message.contains("base_etag is needed"));
    assert!(update(json!({"fields": {"title": "A"}})).unwrap_err().message.contains("base_etag is needed"));

    update(json!({"append": "- two", "base_etag": "stale"})).unwrap();
    update(json!({"append": "Then stop."})).unwrap();
    update(json!({"replace": {"old_string": "one", "new_string": "first"}})).unwrap();
    assert!(fixture.text("team/plan.md").ends_with("- first\n- two\n\nThen stop.\n"));

    let conflict = update(json!({"body": "Start again.", "base_etag": "stale"})).unwrap_err();
    assert_eq!(conflict.code, "conflict");
    update(json!({"body": "Start again.", "base_etag": conflict.details.unwrap()["current"]["etag"]})).unwrap();
    assert!(fixture.text("team/plan.md").ends_with("---\n\nStart again.\n"));
}

#[test]
fn filters_compare_as_a_person_would() {
    let fixture = Fixture::new(&[
        ("team/a.md", "tags: [Ops, db]\npriority: 2\ngenerated: {by: codex/1}", ""),
        ("team/b.md", "tags: [ops]\nstale_after: 2020-01-01\ngenerated.by: codex/1", ""),
        ("team/c.md", "status: deprecated", ""),
    ]);
    for (filter, expected) in [
        (json!({}), &["/a", "/b"][..]),
        (json!({"status": ["Deprecated"]}), &["/c"]),
        (json!({"tags": ["OPS", "db"]}), &["/a"]),
        (json!({"fields": {"priority": "2"}}), &["/a"]),
        (json!({"fields": {"priority": [1, 2]}}), &["/a"]),
        (json!({"fields": {"generated.by": "codex/1"}}), &["/a"]),
        (json!({"stale": true}), &["/b"]),
        (json!({"verified": true}), &[]),
    ] {
        assert_eq!(fixture.ids(filter.clone()), expected, "{filter}");
    }
    assert!(fixture.call(&tools::LIST, json!({"status": ["drafts"]})).unwrap_err().message.contains("`draft`"));
}

#[test]
fn pages_follow_one_another_to_the_end() {
    let fixture = Fixture::new(&[("team/a.md", "", ""), ("team/b.md", "", ""), ("team/c.md", "", "")]);
    let first = fixture.call(&tools::LIST, json!({"limit": 2})).unwrap();
    let last = fixture.call(&tools::LIST, json!({"limit": 2, "cursor": first["next_cursor"]})).unwrap();
    assert_eq!((&first["count"], &last["items"][0]["id"]), (&json!(2), &json!("/c")));
    assert_eq!(last["next_cursor"], Value::Null);
}

#[test]
fn no_result_reveals_a_denied_note() {
    let fixture = Fixture::new(&[
        ("team/plan.md", "title: Plan\ndescription: Ours.", "The budget. See [more](../hr/other.md)."),
        ("hr/other.md", "", "The budget."),
        ("hr/salaries.md", "tags: [salaries]", "The budget is in [the plan](../team/plan.md)."),
    ]);
    for (tool, arguments) in [
        (&tools::SEARCH, json!({"query": "budget"})),
        (&tools::LIST, json!({})),
        (&tools::LIST_NOTEBOOKS, json!({})),
        (&tools::READ, json!({"notebook": "team", "id": "/plan"})),
        (&tools::VALIDATE, json!({})),
    ] {
        let result = fixture.call(tool, arguments).unwrap().to_string();
        assert!(result.contains("team") && !result.contains("salaries") && !result.contains("\"hr\""), "{result}");
    }
    let report = fixture.call(&tools::VALIDATE, json!({})).unwrap();
    assert_eq!(report["violations"][0]["message"], "the link [more](../hr/other.md) leads nowhere");
    assert_eq!(fixture.call(&tools::READ, json!({"notebook": "hr", "id": "/salaries"})).unwrap_err().code, "forbidden");
}

#[test]
fn a_person_is_shown_every_thread_and_an_agent_is_told_of_the_rest() {
    let fixture = Fixture::new(&[("team/plan.md", "", "")]);
    for _ in 0..201 {
        fixture.state.threads().open(&WsPath::parse("okf/team/plan.md").unwrap(), "", "human:ana", "Why?").unwrap();
    }
    let record = Record::new(fixture.workspace.clone(), fixture.state.clone());
    let config = Config::load(&fixture.workspace).unwrap();
    let curator = Curator::new(&fixture.workspace, &fixture.notebooks, &record, config, "ana").unwrap();
    assert_eq!(curator.run(ListThreads::default()).unwrap().count, 201);

    let listed = fixture.call(&tools::LIST_THREADS, json!({})).unwrap();
    assert_eq!(listed["truncated"], json!(["threads was cut to the first 50 items, and there are more"]));
}

#[test]
fn every_tool_names_an_argument_that_it_does_not_take() {
    let fixture = Fixture::new(&[]);
    for tool in &tools::ALL {
        let failure = fixture.call(tool, json!({"colour": "red"})).unwrap_err();
        assert!(failure.message.starts_with(&format!("bad arguments for {}: colour", tool.name)), "{failure}");
        assert_eq!(tool.input_schema()["additionalProperties"], false, "{}", tool.name);
    }
}
