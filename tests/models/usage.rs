use serde_json::{Value, json};

use super::{costing, reporting};
use crate::support::openai::script;
use crate::support::{PEOPLE, Workspace};

fn column(workspace: &Workspace, flags: &str, keys: [&str; 2]) -> Value {
    let rows = workspace.sh(format!("usage --json {flags}").trim()).succeeds().json();
    rows.as_array().unwrap().iter().map(|row| json!(keys.map(|key| &row[key]))).collect()
}

#[test]
fn tokens_are_shown_by_agent_person_model_and_day() {
    let mut workspace = Workspace::team();
    workspace.sh("usage").succeeds().prints("total");
    let _server = script(&mut workspace, vec![costing(100, 1), costing(200, 2), costing(400, 4)]);
    workspace
        .replace(PEOPLE, "id: an-admin", "id: kim")
        .configure("agents.reviewer.model", "small")
        .configure("timezone", "Asia/Kolkata");
    workspace.dev(&["one", "/person KIM", "two", "/space slack:review", "three"]).succeeds();

    assert_eq!(column(&workspace, "", ["agent", "tokens"]), json!([["notes", 303], ["reviewer", 404]]));
    assert_eq!(column(&workspace, "--by person", ["person", "input_tokens"]), json!([["cli:sam", 100], ["kim", 600]]));
    assert_eq!(column(&workspace, "--by Model --agent reviewer", ["model", "usd"]), json!([["small", null]]));
    workspace.sh("usage").prints("reviewer  400    4").says("707 tokens with no price").lacks("$");
    workspace.sh("usage --agent reviwer").exits(2).says("did you mean `reviewer`");
    workspace.sh("usage --since 7").exits(2).says("such as 12h, 7d");

    // A second before midnight there, and midnight.
    let sql =
        "UPDATE spending SET at = 1767292199000 + 1000 * (id - 1) WHERE id < 3; UPDATE events SET at = 1 WHERE id < 4";
    workspace.sql(sql);
    let days = column(&workspace, "--by day", ["day", "tokens"]);
    assert_eq!(days.as_array().unwrap()[..2], [json!(["2026-01-01", 101]), json!(["2026-01-02", 202])]);
    assert_eq!(
        column(&workspace, "--since 2026-01-02", ["agent", "tokens"]),
        json!([["notes", 202], ["reviewer", 404]])
    );
    assert_eq!(column(&workspace, "--since 7d", ["agent", "tokens"]), json!([["reviewer", 404]]));
    workspace.sh("log --since 1h").succeeds().prints("): two").lacks("): one");
    assert_eq!(workspace.sh("log --since 1h -n 1").stdout.lines().count(), 1);
}

#[test]
fn log_since_is_not_held_to_the_usual_count() {
    let workspace = Workspace::new();
    workspace.dev(&["what?"; 80]).succeeds();
    assert_eq!(["log", "log --since 1d"].map(|line| workspace.sh(line).stdout.lines().count()), [200, 240]);
}

#[test]
fn money_comes_from_the_operators_rates_or_the_service_and_is_never_guessed() {
    let mut workspace = Workspace::new();
    let details = json!({"cached_tokens": 200_000, "cache_write_tokens": 100_000});
    let replies = vec![
        reporting(
            json!({"prompt_tokens": 1_300_000, "completion_tokens": 10, "total_tokens": 1_400_000, "prompt_tokens_details": details}),
        ),
        reporting(json!({"prompt_tokens": 9, "cost": 0.25, "cost_details": {"upstream_inference_cost": 9}})),
        reporting(
            json!({"prompt_tokens": 9, "cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}}),
        ),
        reporting(json!({"prompt_tokens": 1_000_000, "cost": -5})),
    ];
    let _server = script(&mut workspace, replies);
    workspace.configure("prices", "{A: {input: 2, output: 10, cacheRead: 0.5}}");
    for model in ["a", "b", "b", "c"] {
        workspace.configure("agents.notes.model", model).dev(&["hi"]).succeeds();
    }
    assert_eq!(column(&workspace, "--by model", ["model", "usd"]), json!([["a", 3.3], ["b", 2.5], ["c", null]]));
    workspace.sh("usage").prints("$5.80+").says("1000000 tokens with no price, of c");
    workspace.sh("log").prints("(cache: 200000 read, 100000 written), for $3.30");

    // A new price fills the gap, and changes nothing that was known.
    workspace.configure("prices", "{a: {input: 99, output: 99}, c: {input: 1, output: 1}}");
    assert_eq!(column(&workspace, "--by model", ["model", "usd"]), json!([["a", 3.3], ["b", 2.5], ["c", 1.0]]));
}

#[test]
fn absurd_counts_break_nothing() {
    let mut workspace = Workspace::new();
    let _server = script(&mut workspace, vec![costing(u64::MAX, u64::MAX); 2]);
    workspace.dev(&["one", "two"]).succeeds();
    workspace.sh("log").succeeds();
    assert_eq!(column(&workspace, "", ["agent", "tokens"]), json!([["notes", 4 * u64::from(u32::MAX)]]));
}
