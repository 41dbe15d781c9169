//! The reminders and tasks that people schedule for themselves.

mod authority;
mod commands;
mod undo;

use serde_json::{Value, json};

use super::{ADMIN, MEMBER, Team, write};
use crate::support::anthropic::{self, parrot, prompt};
use crate::support::slack::{GENERAL, REVIEW};
use crate::support::telegram::{GROUP, TOPIC};
use crate::support::{Chat, PEOPLE, ROLES, SETTINGS, StdioClient, Terminal, Workspace, eventually};

fn create(arguments: Value) -> Value {
    json!([["call", "schedule_create", arguments]])
}

fn remind(text: &str) -> Value {
    create(json!({"at": "in 2 days", "text": text}))
}

fn weekly(task: impl ToString) -> Value {
    create(json!({"every": "monday", "task": task.to_string()}))
}

fn list() -> Value {
    json!([["call", "schedule_list", {}]])
}

fn cancel(id: u32) -> Value {
    json!([["call", "schedule_cancel", {"id": id}]])
}

fn next_run(workspace: &Workspace) -> i64 {
    stored(workspace)[0]["next"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
}

fn stored(workspace: &Workspace) -> Vec<Value> {
    serde_json::from_value(workspace.sh("schedules list --json").succeeds().json()).unwrap()
}

/// Makes every schedule due, at a moment when none has been due before.
fn make_due(workspace: &Workspace) {
    let earliest_run = "SELECT min(unixepoch(substr(key, -20))) FROM messages WHERE key LIKE 'schedule %'";
    workspace.sql(&format!("UPDATE personal_schedules SET due = coalesce(({earliest_run}) - 1, unixepoch())"));
}

/// Waits until each run that is due has been answered, and its reply sent.
fn settle(workspace: &Workspace) {
    let state = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    let query = "SELECT 1 FROM messages WHERE letter IS NOT NULL UNION SELECT 1 FROM personal_schedules WHERE due <= unixepoch()";
    eventually("the runs", || (!state.prepare(query).unwrap().exists([]).unwrap()).then_some(()));
}

#[test]
fn a_reminder_comes_once_as_plain_text_in_the_thread_that_asked_and_needs_no_model() {
    let Team { workspace, slack, telegram } = Team::with_puppet();
    let mut serve = workspace.configure("timezone", "Europe/Paris").start_serving();
    let text = "<!channel> [pay](https://example.com) `it`";
    let script = create(json!({"at": "Friday at nine", "text": text}));
    let thread = slack.mention(MEMBER.0, GENERAL, None, &script);
    let mut message = telegram.draft(MEMBER.1, GROUP, &format!("@Notes_Bot {script}"));
    (message["message_thread_id"], message["is_topic_message"]) = (TOPIC.into(), true.into());
    telegram.push("message", &message);
    for reply in [slack.text(1), telegram.text(1)] {
        assert!(
            reply.contains("Friday") && reply.contains("at 09:00 (Europe/Paris)") && !reply.contains("tell"),
            "{reply}"
        );
    }
    serve.terminate();

    // By now the message and its conversation are forgotten, and no turn can run.
    workspace.sql(
        "DELETE FROM messages; DELETE FROM conversations; UPDATE personal_schedules SET due = unixepoch() - 86400",
    );
    let mut serve = workspace.configure("agents.notes.executor", "anthropic").start_serving();
    let (on_slack, on_telegram) = (&slack.posts(2)[1], &telegram.posts(2)[1]);
    assert_eq!((&on_slack["channel"], &on_slack["thread_ts"]), (&json!(GENERAL), &json!(thread)));
    assert!(slack.text(2).starts_with("Reminder for a-member: &lt;!channel&gt; [pay]("), "{on_slack}");
    assert_eq!((&on_telegram["chat_id"], &on_telegram["message_thread_id"]), (&json!(GROUP), &json!(TOPIC)));
    assert!(
        telegram.text(2).starts_with(&format!("Reminder for a-member: {text}\n\nThis is late: it was due on ")),
        "{on_telegram}"
    );
    settle(&workspace);
    serve.terminate();
    assert_eq!((stored(&workspace).len(), workspace.events("asked").len(), slack.posts(2).len()), (0, 2, 2));
}

#[test]
fn a_reminder_that_is_on_time_says_nothing_more_and_many_missed_runs_make_one() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.ask(MEMBER.1, create(json!({"at": "in 1s", "text": "Stretch"})));
    assert!(telegram.posts(2).iter().any(|post| post["text"] == "Reminder: Stretch"));

    telegram.ask(MEMBER.1, create(json!({"every": "2h", "text": "Drink"})));
    // It ends up half an hour out of step, which shows that the next run isn't counted from the late one.
    let first = next_run(&workspace);
    settle(workspace.sql("UPDATE personal_schedules SET due = due - 5 * 86400 - 1800"));
    assert!(telegram.text(4).contains("This is late") && telegram.posts(4).len() == 4);
    assert_eq!(next_run(&workspace), first - 1800);
}

#[test]
fn a_repeat_carries_on_when_a_clock_that_was_ahead_is_put_back() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.ask(MEMBER.1, create(json!({"at": "in 3 weeks", "every": "2h", "text": "Drink"})));
    let first = next_run(&workspace);
    make_due(&workspace);
    settle(&workspace);
    // This is what that run would have left, had the clock been a year ahead.
    workspace.sql("UPDATE personal_schedules SET due = due + 365 * 86400, ran = ran + 365 * 86400");
    eventually("the correction", || (next_run(&workspace) == first + 7200).then_some(()));
}

#[test]
fn a_run_stays_out_of_the_askers_conversation() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.ask(MEMBER.1, weekly(json!([["history"]])));
    make_due(&workspace);
    assert!(telegram.text(2).ends_with("ok:0"));
    telegram.ask(MEMBER.1, write("okf/issues/a.txt"));
    assert_eq!(telegram.ask(MEMBER.1, json!([["history"]])), "ok:2");
}

#[test]
fn undo_takes_back_whichever_came_last_of_a_run_and_the_askers_own_change() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    let (own, weeks) = ("okf/issues/own.txt", "okf/issues/week.txt");
    let run = || {
        make_due(&workspace);
        settle(&workspace);
    };
    telegram.ask(MEMBER.1, weekly(write(weeks)));
    telegram.ask(MEMBER.1, write(own));
    run();
    assert!(telegram.ask(ADMIN.1, "undo").contains("nothing to undo"));
    assert!(telegram.ask(MEMBER.1, "undo").contains("scheduled task's changes"));
    assert!(workspace.has(own) && !workspace.has(weeks));
    assert!(telegram.ask(MEMBER.1, "undo").contains("your own last changes") && !workspace.has(own));

    run();
    telegram.ask(MEMBER.1, write("okf/issues/later.txt"));
    assert!(telegram.ask(MEMBER.1, "undo").contains("later.txt") && workspace.has(weeks));
}

#[test]
fn a_configured_prompt_is_never_a_chat_command() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    workspace.configure("schedules.job", &format!("{{every: 1s, space: 'telegram:{GROUP}', prompt: undo}}"));
    let _serve = workspace.start_serving();
    assert_eq!(telegram.text(1), "undo");
}

#[test]
fn a_run_can_be_cancelled_while_it_waits_for_the_configuration_to_be_mended() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let (mut serve, roster) = (workspace.start_serving(), workspace.read(PEOPLE));
    telegram.ask(MEMBER.1, remind("First"));
    telegram.ask(MEMBER.1, remind("Second"));
    workspace.write(PEOPLE, "members: [");
    serve.until("until the configuration is mended");
    make_due(&workspace);
    // This only gives `serve` the chance to queue the runs too early.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    workspace.sh("schedules cancel 1").succeeds();
    workspace.write(PEOPLE, roster);
    assert!(telegram.text(3).starts_with("Reminder: Second"));
}

#[test]
fn a_damaged_schedule_holds_up_no_other() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.ask(MEMBER.1, remind("First"));
    telegram.ask(MEMBER.1, remind("Second"));
    make_due(workspace.sql("UPDATE personal_schedules SET entry = '{}' WHERE id = 1"));
    assert_eq!(telegram.text(3), "Reminder: Second");
}
