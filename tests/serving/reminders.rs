//! The reminders and tasks that people schedule for themselves.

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
fn a_task_runs_with_the_askers_role_and_route_as_they_are_then() {
    let Team { workspace, slack, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    let mut posts = 1;
    let mut run = || {
        settle(&workspace);
        make_due(&workspace);
        posts += 1;
        slack.text(posts)
    };
    slack.mention(MEMBER.0, GENERAL, None, weekly(write("okf/issues/week.txt")));
    assert!(slack.text(1).contains("at 09:00, on Monday"));

    workspace.replace(ROLES, "description: Anyone on the team.", "deny: ['Edit(okf/issues/**)']");
    assert!(run().contains("err:forbidden") && !workspace.has("okf/issues/week.txt"));
    workspace.sh("members set-role a-member admin").succeeds();
    let reply = run();
    assert!(reply.starts_with("Scheduled for a-member: ") && reply.contains("ok:"), "{reply}");
    assert!(workspace.git(&["log", "--", "okf/issues/week.txt"]).contains("a-member (slack:U0000000002)"));

    // The channel gets a name that the configuration gives to another agent.
    slack.state.lock().renamed.insert(GENERAL, "review");
    workspace.sql("DELETE FROM plugin_state");
    assert!(run().contains("err:forbidden"));
    assert_eq!(workspace.events("asked").pop().unwrap()["agent"], "reviewer");

    let turns = workspace.events("asked").len();
    workspace.configure("agents.reviewer.channels", "[{id: review, roles: [member]}]");
    assert!(run().contains("no longer allowed"));
    workspace.configure("agents.reviewer.channels", "[{id: review}]");
    workspace.replace(ROLES, "description: Runs this workspace.", "deny: [schedule_create]");
    assert!(run().contains("no longer allowed"));
    assert_eq!((workspace.events("asked").len(), stored(&workspace).len()), (turns, 1));
}

#[test]
fn a_task_is_charged_to_the_asker_and_a_reminder_comes_with_their_budget_used_up() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let model = anthropic::serve(&mut workspace, |request| {
        let is_first_step = request["messages"].as_array().unwrap().len() == 1;
        let calls = [json!({"every": "monday", "task": "undo"}), json!({"every": "monday", "text": "new"})];
        match &*prompt(request) {
            "set it up" if is_first_step => {
                anthropic::reply(&calls.map(|call| anthropic::call("schedule_create", call)))
            }
            _ => parrot(request),
        }
    });
    let _serve = workspace.start_serving();
    telegram.ask(MEMBER.1, "set it up");
    let replies_to_run = |before: usize| {
        make_due(&workspace);
        settle(&workspace);
        let mut replies = [before + 1, before + 2].map(|number| telegram.text(number));
        replies.sort();
        replies
    };
    // Neither word is taken for a command.
    assert_eq!(replies_to_run(1), ["Reminder: new", "Scheduled: undo\n\nundo"]);
    let messages = model.requests().pop().unwrap().body["messages"].take();
    assert!(messages.as_array().unwrap().len() == 1 && messages.to_string().contains("as schedule 1"), "{messages}");
    workspace.sh("usage --by person").succeeds().prints("a-member").lacks("schedule");

    workspace.configure("budgets", "[{per: month, tokens: 1, each: person}]");
    let (asked, [reminder, task]) = (model.requests().len(), replies_to_run(3));
    assert!(reminder == "Reminder: new" && task.contains("budget") && model.requests().len() == asked, "{task}");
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
fn schedules_stop_when_their_person_leaves_even_if_the_handle_is_still_admitted() {
    let Team { workspace, slack, telegram } = Team::with_puppet();
    let (_serve, roster) = (workspace.start_serving(), workspace.read(PEOPLE));
    let only_admin = roster.split_once("  - id: a-member").unwrap().0;
    for later in
        [only_admin.into(), format!("defaultRole: member\n{only_admin}"), roster.replace("a-member", "another")]
    {
        workspace.write(PEOPLE, &roster);
        telegram.ask(MEMBER.1, create(json!({"every": "day", "text": "Private"})));
        telegram.ask(MEMBER.1, weekly(write("okf/issues/week.txt")));
        workspace.write(PEOPLE, &later);
        assert!(!telegram.ask(MEMBER.1, list()).contains("Private"));
        let posts = telegram.posts(0).len();
        make_due(&workspace);
        settle(&workspace);
        assert_eq!((stored(&workspace).len(), telegram.posts(0).len()), (0, posts), "{later}");
    }
    assert!(!workspace.has("okf/issues/week.txt"));

    // With no roster, Slack's members are admitted. A roster that leaves them out ends that.
    std::fs::remove_file(workspace.path(PEOPLE)).unwrap();
    slack.mention(MEMBER.0, GENERAL, None, create(json!({"every": "day", "text": "Private"})));
    assert!(slack.text(1).starts_with("ok:"));
    make_due(workspace.write(PEOPLE, only_admin));
    settle(&workspace);
    assert_eq!((stored(&workspace).len(), slack.posts(0).len()), (0, 1));

    workspace.write(PEOPLE, &roster);
    telegram.ask(MEMBER.1, remind("Theirs"));
    telegram.ask(ADMIN.1, remind("Kept"));
    workspace.sh("members remove a-member").succeeds().prints("cancelled their schedule");
    assert_eq!(Vec::from_iter(stored(&workspace).iter().map(|it| it["text"].clone())), ["Kept"]);
}

#[test]
fn people_see_and_cancel_only_their_own_and_the_operator_all() {
    let Team { workspace, slack, telegram } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.ask(MEMBER.1, remind("Dentist\u{1b}[2J"));
    slack.mention(MEMBER.0, GENERAL, None, remind("Standup"));
    slack.text(1);
    telegram.ask(ADMIN.1, remind("Payroll"));

    let listed = telegram.ask(ADMIN.1, list());
    assert!(listed.contains("Payroll") && !listed.contains("Dentist") && !listed.contains("Standup"), "{listed}");
    assert!(telegram.ask(ADMIN.1, cancel(1)).starts_with("err:not_found"));
    let listed = telegram.ask(MEMBER.1, list());
    assert!(listed.contains("Dentist") && listed.contains("Standup") && !listed.contains("Payroll"), "{listed}");
    // What they said in private isn't repeated in a channel, nor given to an agent with other rules.
    slack.mention(MEMBER.0, GENERAL, None, list());
    assert!(
        slack.text(2).contains("Standup") && slack.text(2).contains("elsewhere") && !slack.text(2).contains("Dentist")
    );
    slack.mention(MEMBER.0, REVIEW, None, remind("Findings"));
    slack.text(3);
    assert!(!telegram.ask(MEMBER.1, list()).contains("Findings"));
    assert!(telegram.ask(MEMBER.1, cancel(2)).starts_with("ok:"));

    let all = stored(&workspace);
    assert_eq!(
        [&all[0]["id"], &all[0]["kind"], &all[0]["person"], &all[1]["person"]],
        ["1", "reminder", "a-member", "an-admin"]
    );
    workspace.sh("schedules list").succeeds().prints("Dentist\\u001b").lacks("Standup");
    workspace.sh("schedules cancel 1 3 4").succeeds().prints("cancelled 3");
    workspace.sh("schedules cancel 1").fails("there is no schedule 1");
    assert_eq!(stored(&workspace).len(), 0);
}

#[test]
fn no_run_can_make_a_schedule() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let mut serve = workspace.start_serving();
    telegram.ask(MEMBER.1, weekly(remind("More")));
    make_due(&workspace);
    assert!(telegram.text(2).contains("a scheduled run can't make a schedule"));
    let entry = json!({"every": "1s", "space": format!("telegram:{GROUP}"), "prompt": remind("More").to_string()});
    workspace.configure("schedules.breed", &entry.to_string());
    assert!(telegram.text(3).contains("only a person can"));
    serve.terminate();
    assert!(stored(&workspace).iter().all(|schedule| schedule["text"] != "More"));
}

#[test]
fn a_configured_prompt_is_never_a_chat_command() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    workspace.configure("schedules.job", &format!("{{every: 1s, space: 'telegram:{GROUP}', prompt: undo}}"));
    let _serve = workspace.start_serving();
    assert_eq!(telegram.text(1), "undo");
}

#[test]
fn a_mistake_or_an_excess_is_refused_with_the_fix() {
    let workspace = Workspace::new();
    for (arguments, problem) in [
        (json!({"at": "2020-01-01", "text": "a"}), "has passed, as it is now"),
        (json!({"at": "30 February", "text": "a"}), "write it like `friday 9:00`"),
        (json!({"every": "1m", "task": "a"}), "at least 15 minutes apart"),
        (json!({"at": "friday", "text": " "}), "give either `text`"),
        (json!({"at": "friday", "text": "a", "task": "b"}), "give either `text`"),
        (json!({"at": "friday", "text": "a".repeat(9000)}), "text: it is over 8192 bytes"),
        (json!({"at": "friday", "text": "a", "zone": "Mars"}), "zone: the system knows no zone"),
        (json!({"at": "friday", "text": "a", "zone": "est"}), "name a place like America/New_York"),
        (json!({"when": "friday", "text": "a"}), "unknown field `when`"),
    ] {
        workspace.call("schedule_create", arguments).fails(problem);
    }
    workspace.install("puppet", "executor", "{}", "{}");
    for (kind, most) in [("text", 100), ("task", 20)] {
        let call = json!(["call", "schedule_create", {"at": "friday", "every": "", "zone": null, kind: "a"}]);
        let replies =
            workspace.puppet(&[json!(vec![call; most + 1])]).prints(&format!("a person may have {most} ")).stdout;
        assert_eq!(replies.matches("ok:").count(), most);
    }
    workspace.sql(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 20000)
         INSERT INTO personal_schedules SELECT NULL, 'email:' || n, NULL, 0, '{}', NULL FROM numbers",
    );
    workspace.call("schedule_cancel", json!({"id": "1"})).succeeds();
    workspace.call("schedule_create", json!({"at": "friday", "text": "a"})).fails("this workspace has its");
}

#[test]
fn a_reminder_from_a_command_says_where_it_will_show_and_shows_there_once() {
    let workspace = Workspace::new();
    let reminder = json!({"at": "tomorrow 8am", "zone": "asia/tokyo", "text": "Water\u{1b}[2J"});
    let made = workspace.call("schedule_create", reminder.clone()).succeeds();
    made.prints("at 08:00 (Asia/Tokyo)").prints("`openstation dev` shows the reminder");
    let mut client = StdioClient::start(workspace.command(&["mcp"]));
    let made = client.request("tools/call", json!({"name": "schedule_create", "arguments": reminder}));
    assert!(made.to_string().contains("nothing can be sent to you"), "{made}");
    workspace.dev(&[]).succeeds().lacks("Reminder");

    workspace.sql("UPDATE personal_schedules SET due = unixepoch() - 3600 WHERE id = 1");
    workspace.sh("dev --person slack:U0000000009").succeeds().lacks("Reminder");
    workspace.dev(&[]).succeeds().says("Reminder: Water\\u001b[2J\nThis is late");
    let mut chat = Chat::start(workspace.command(&["dev"]));
    assert!(!chat.send("/help").until("Ctrl-C cancels").contains("Reminder"));
    make_due(&workspace);
    chat.until("Reminder: Water");
}

#[test]
fn a_terminal_draws_its_prompt_again_below_a_reminder() {
    let workspace = Workspace::new();
    workspace.call("schedule_create", json!({"at": "friday", "text": "Water"})).succeeds();
    let mut terminal = Terminal::start(workspace.command(&["dev"]));
    terminal.until("you> ");
    make_due(&workspace);
    terminal.until("Reminder: Water");
    terminal.until("you> ");
}

#[test]
fn a_task_from_a_command_says_whether_serve_is_running_and_runs_only_under_the_same_role() {
    let workspace = Workspace::new();
    workspace.install("puppet", "executor", "{}", "{}").configure("agents.notes.executor", "puppet");
    let task = json!({"every": "friday", "task": write("okf/issues/week.txt").to_string()});
    workspace.call("schedule_create", task.clone()).succeeds().prints("`serve` is not running now");
    let mut serve = Chat::start(workspace.command(&["serve", "--listen", "127.0.0.1:0", "--as", "admin"]));
    make_due(&workspace);
    serve.until("it was made with `--as member` and `serve` has `--as admin`");
    serve.terminate();
    assert!(workspace.events("asked").is_empty());

    let _serve = workspace.start_serving();
    make_due(&workspace);
    settle(&workspace);
    assert!(workspace.events("asked")[0]["by"] == "cli:sam" && workspace.has("okf/issues/week.txt"));
    workspace.call("schedule_create", task).succeeds().prints("`serve` is running now");
}

#[test]
fn the_tools_need_a_rule_and_an_outside_actor_never_has_them() {
    let workspace = Workspace::new();
    let served = workspace.serve("actors: {helper: {allow: [read], gate: notes}}");
    let tools = workspace.connect(&served, "helper").tools();
    assert!(tools.contains(&"Read".into()) && !tools.iter().any(|tool| tool.starts_with("schedule")), "{tools:?}");
    workspace.replace(SETTINGS, "\"schedule_create\",", "");
    workspace.call("schedule_create", json!({"at": "friday", "text": "a"})).fails("refused");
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
