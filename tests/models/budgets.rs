use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use super::{costing, reporting};
use crate::support::anthropic::example_note;
use crate::support::dialects::{Dialect, Imitation, Step, tokens_in};
use crate::support::openai::{call, error, script, serve, stream_using};
use crate::support::server::{Response, Server};
use crate::support::telegram::Telegram;
use crate::support::{Chat, MANIFEST, PEOPLE, Workspace, clones, eventually};

const USED_UP: &str = "The monthly budget is used up. It resets on ";

fn spent(workspace: &Workspace) -> Value {
    workspace.sh("usage --json").succeeds().json()[0].clone()
}

#[test]
fn it_stops_a_turn_between_requests_and_holds_through_restarts_and_pruning() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![call("notebook_write", example_note())]);
    workspace.configure("budgets", "[{per: Month, tokens: 23}]").configure("timezone", "Asia/Tokyo");
    let first = workspace.dev(&["file it"]).fails(USED_UP).says("-01 at 00:00 (Asia/Tokyo).").says("committed");
    first.says("Before I stopped, I changed `okf/issues/use-interval-schedules.md`.");

    workspace.sql("UPDATE events SET at = 0").configure("serve.pruneAfter", "1s");
    let mut serving = workspace.start_serving();
    eventually("pruning", || workspace.events("usage").is_empty().then_some(()));
    serving.terminate();
    workspace.dev(&["again"]).fails(USED_UP).lacks("Before I stopped");
    crate::support::run(&mut workspace.command(&["dev", "--executor", "offline"]), "what is there?").succeeds();
    assert_eq!(server.requests().len(), 1);
    workspace.sh("usage").prints("monthly budget: 23 of 23 tokens used; it resets on");

    workspace
        .sql("UPDATE spending SET at = 0; UPDATE daily_spending SET at = 0")
        .dev(&["next month"])
        .succeeds()
        .prints("done");
}

#[test]
fn a_budget_binds_only_its_agent_and_each_person_apart() {
    let mut workspace = Workspace::team();
    let (_server, telegram) = (script(&mut workspace, vec![]), Telegram::join(&mut workspace));
    workspace.write(PEOPLE, "members: [{id: kim, role: admin, contacts: {telegram: [1, 2]}}, {id: lee, role: admin, contacts: {telegram: 3}}]");
    workspace.configure("budgets", "[{per: month, tokens: 1, each: person, agent: notes}]");
    let _serve = workspace.start_serving();
    assert_eq!(telegram.ask(1, "one"), "done");
    assert!(telegram.ask(2, "two").starts_with("Your monthly budget is used up. It resets on "));
    assert_eq!(telegram.ask(3, "three"), "done");
    workspace.dev(&["/person kim", "/space slack:review", "four"]).succeeds().prints("done");

    workspace.configure("budgets", "[{per: month, tokens: 24, each: person, agent: notes}]");
    assert_eq!(telegram.ask(2, "five"), "done");
    workspace.sh("usage").prints("monthly budget of notes for each person: 46 of 24 tokens used by kim");
}

#[test]
fn an_edit_in_the_middle_of_a_turn_applies_to_its_next_request() {
    let mut workspace = Workspace::new();
    let (manifest, text) = (workspace.path(MANIFEST), workspace.read(MANIFEST));
    let server = serve(&mut workspace, move |_| {
        std::fs::write(&manifest, format!("{text}\nbudgets: [{{per: month, tokens: 1}}]\n")).unwrap();
        Response::new(200, "data: {}\n\n")
    });
    workspace.dev(&["go"]).fails(USED_UP);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_pulled_budget_binds_at_once_and_a_pulled_rise_waits() {
    let [theirs, mut ours] = clones();
    let _server = script(&mut ours, vec![]);
    let pull = |budgets: &str| {
        theirs.configure("budgets", budgets).commit_everything().sh("sync").succeeds();
        ours.sh("sync").succeeds();
    };
    pull("[{per: month, tokens: 1}]");
    ours.dev(&["one", "two"]).fails(USED_UP);
    ours.sh("sync accept --yes").succeeds();
    pull("[]");
    ours.dev(&["three"]).fails(USED_UP);
}

#[test]
fn a_request_that_is_never_reported_on_counts_at_an_estimate_and_a_refused_one_is_free() {
    let mut workspace = Workspace::new();
    let zeros = reporting(json!({"prompt_tokens": 0, "completion_tokens": 0}));
    let server = script(&mut workspace, vec![error(401, "no"), reporting(Value::Null), zeros]);
    workspace.dev(&["refused"]).exits(1);
    assert_eq!(spent(&workspace), Value::Null);
    workspace.configure("budgets", "[{per: month, tokens: 5000}]").dev(&["a", "b", "c"]).fails(USED_UP);
    let sent: usize = server.requests()[1..].iter().map(|request| request.body.to_string().len().div_ceil(4)).sum();
    assert_eq!((server.requests().len(), &spent(&workspace)["estimated_tokens"]), (3, &json!(sent + 2)));
    workspace.sh("log").prints("used an estimated");
}

#[test]
fn what_a_broken_stream_wrote_counts_at_an_estimate() {
    for dialect in [Dialect::Responses, Dialect::DeepSeek, Dialect::Anthropic] {
        let mut workspace = Workspace::new();
        let model = Imitation::serve(dialect, &mut workspace);
        model.will([Step { is_broken: true, ..Step::call("Write", json!({"content": "word ".repeat(1600)})) }]);
        workspace.dev(&["go"]).succeeds();
        let broken = &workspace.events("usage")[0];
        assert!(broken["estimated"] == true && broken["output_tokens"].as_u64() > Some(900), "{dialect:?}: {broken}");
    }
}

#[test]
fn a_reported_price_survives_a_broken_stream_but_not_a_server_that_reports_nothing() {
    let mut workspace = Workspace::new();
    let replies = vec![
        Response::new(200, "data: {}\n\n"),
        reporting(json!({"prompt_tokens": 9, "cost": 0.1})),
        reporting(Value::Null),
    ];
    let server = script(&mut workspace, replies);
    workspace.configure("budgets", "[{per: month, usd: 1}]").configure("prices", "{gpt-6.2-sol: reported}");
    workspace.dev(&["a", "b", "c"]).fails("no cost was reported");
    assert_eq!((server.requests().len(), workspace.events("replied").len()), (3, 2));
}

#[test]
fn a_request_in_flight_at_a_crash_still_counts() {
    let (mut workspace, (release, released)) = (Workspace::new(), mpsc::channel::<()>());
    let server = serve(&mut workspace, move |_| (released.recv(), costing(1, 1)).1);
    let mut chat = Chat::start(workspace.configure("budgets", "[{per: month, tokens: 1000}]").command(&["dev"]));
    chat.send("go");
    eventually("the request", || server.requests().pop());
    drop((chat, release));
    workspace.dev(&["again"]).fails(USED_UP);
}

#[test]
fn a_third_partys_executor_is_refused_by_the_host() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![]);
    let hosts = format!("{{hosts: ['{}']}}", server.url);
    workspace.install("puppet", "executor", &hosts, &hosts).dev(&["hi"]).succeeds();
    let get = [json!([["http", server.url], ["say", "all is well"]])];
    workspace.puppet(&get).succeeds();
    workspace.configure("budgets", "[{per: month, tokens: 1}]").puppet(&get).prints(USED_UP).prints("err:forbidden");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_money_budget_needs_a_price_for_each_model_that_it_covers() {
    let mut workspace = Workspace::team();
    let server = script(&mut workspace, vec![costing(600_000, 0); 3]);
    workspace.configure("budgets", "[{per: month, usd: 1.5, agent: notes}]");
    workspace.sh("tool list").exits(2).says("budgets[0].usd: notes's model, gpt-6.2-sol, has no price; under `prices`");
    workspace.configure("agents.notes.executor", "claude-cli").sh("tool list").exits(2).says("names no model");
    workspace.configure("agents.notes.executor", "offline").sh("dev --executor openai").exits(2).says("has no price");
    workspace.configure("agents.notes.executor", "openai").dev(&["hi"]).exits(2).says("has no price");
    assert!(server.requests().is_empty());

    workspace.configure("prices", "{gpt-6.2-sol: {input: 2, output: 8}}").dev(&["a", "b", "c"]).fails(USED_UP);
    assert_eq!(spent(&workspace)["usd"], 2.4);
    workspace.configure("agents.notes.model", "free").configure("prices", "{free: {input: 0, output: 0}}");
    workspace.dev(&["d"]).fails(USED_UP);
}

#[test]
fn a_service_that_was_to_report_its_cost_and_does_not_is_not_asked_again() {
    let mut workspace = Workspace::new();
    let server = script(&mut workspace, vec![reporting(json!({"prompt_tokens": 9, "cost": 0.5})), costing(9, 1)]);
    workspace.configure("budgets", "[{per: month, usd: 1}]").configure("agents.notes.model", "m");
    workspace
        .configure("prices.m", "reported")
        .dev(&["a", "b", "c"])
        .fails("no cost was reported for m; under `prices`");
    workspace.sh("doctor").exits(2).prints("$0.5000 of $1.00 used").prints("no cost was reported");
    assert_eq!(server.requests().len(), 2);
    workspace.configure("prices.m", "{input: 1, output: 1}").dev(&["d"]).succeeds();
}

#[test]
fn a_mistaken_budget_or_price_is_named_and_never_ignored() {
    for (key, yaml, problem) in [
        ("budgets", "[{per: day}]", "budgets[0].tokens: give `tokens` or `usd`"),
        ("budgets", "[{tokens: 5}]", "budgets[0].per: say how often"),
        ("budgets", "[{per: daily, tokens: 5}]", "`hour`, `day`, `week`, `month`"),
        ("budgets", "[{per: day, tokens: 2M}]", "write a plain number"),
        ("budgets", "[{per: day, tokens: 200,000}]", "without commas"),
        ("budgets", "[{per: day, tokens: 0}]", "write a number above 0"),
        ("budgets", "[{per: day, tokens: 5, usd: null}]", "budgets[0].usd"),
        ("budgets", "[{per: day, usd: $50}]", "write a plain number"),
        ("budgets", "[{per: day, usd: .nan}]", "budgets[0].usd"),
        ("budgets", "[{per: day, tokens: 5, agent: note}]", "did you mean `notes`?"),
        ("budgets", "{per: day, tokens: 5}", "write a list"),
        ("prices", "{a.b: {input: -1, output: 1}}", "an amount of 0 or more"),
        ("prices", "{a: {input: 1}}", "missing field `output`"),
        ("prices", "{a: 3}", "as in {input: 3, output: 15}"),
    ] {
        let workspace = Workspace::new();
        workspace
            .write(MANIFEST, format!("{}\n{key}: {yaml}\n", workspace.read(MANIFEST)))
            .sh("tool list")
            .exits(2)
            .says(problem);
    }
}

/// Each conversation would go on calling tools to its step limit. 45 are in `serve`, and five in
/// processes of their own.
#[test]
fn fifty_conversations_at_once_overshoot_only_by_what_was_in_flight() {
    const BUDGET: u64 = 60_000;
    const OUTPUT: u64 = 100;
    let mut workspace = Workspace::new();
    let [billed, largest, in_flight, most_in_flight] = [(); 4].map(|()| Arc::new(AtomicU64::new(0)));
    let counters = [&billed, &largest, &in_flight, &most_in_flight].map(Arc::clone);
    let server = Server::parallel(move |request| {
        let ([billed, largest, in_flight, most_in_flight], input) = (&counters, tokens_in(&request.body) as u64);
        most_in_flight.fetch_max(in_flight.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        largest.fetch_max(input, Ordering::SeqCst);
        billed.fetch_add(input + OUTPUT, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(500));
        in_flight.fetch_sub(1, Ordering::SeqCst);
        let piece = json!({"index": 0, "id": "a", "function": {"name": "presets_list", "arguments": "{}"}});
        stream_using(
            &[json!({"tool_calls": [piece]})],
            "tool_calls",
            json!({"prompt_tokens": input, "completion_tokens": OUTPUT}),
        )
    });
    let telegram = Telegram::join(workspace.set_env("OPENAI_BASE_URL", &format!("{}/v1", server.url)));
    workspace.write(PEOPLE, "defaultRole: member").configure("budgets", &format!("[{{per: month, tokens: {BUDGET}}}]"));
    let _serve = workspace.start_serving();
    let mut terminals = [(); 5].map(|()| Chat::start(workspace.command(&["dev"])));
    terminals.iter_mut().for_each(|terminal| _ = terminal.until("Executor: openai"));

    (1..=45).for_each(|person| telegram.dm(person, "go"));
    terminals.iter_mut().for_each(|terminal| _ = terminal.send("go"));
    terminals.iter_mut().for_each(|terminal| _ = terminal.until(USED_UP));
    assert!((1..=45).all(|post| telegram.text(post).starts_with(USED_UP)));

    let [billed, largest, most_in_flight] = [billed, largest, most_in_flight].map(|count| count.load(Ordering::SeqCst));
    let bound = BUDGET + largest + most_in_flight * OUTPUT;
    println!("{billed} tokens against {BUDGET}, with {most_in_flight} requests in flight at most");
    assert!(most_in_flight > 1 && (BUDGET..=bound).contains(&billed), "{billed} of {bound}, {most_in_flight} at once");
    assert_eq!(spent(&workspace)["tokens"], billed);
}
