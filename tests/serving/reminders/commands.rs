//! Schedules that are made outside any chat.

use super::*;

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
fn a_task_may_not_name_a_file_in_this_conversations_scratch_space() {
    let workspace = Workspace::new();
    workspace.install("puppet", "executor", "{}", "{}");
    let file = "/tmp/lease.txt";
    workspace.puppet(&[write(file), weekly(format!("Read {file}."))]).prints("keep the file beside a note");
    workspace.puppet(&[remind(file), weekly(format!("Write {file}.bak, okf{file} and /tmp/other.txt"))]).succeeds();
    assert_eq!(stored(&workspace).len(), 2);
}

#[test]
fn a_bad_id_or_a_damaged_row_stops_nothing_else() {
    let workspace = Workspace::new();
    let add = || workspace.call("schedule_create", json!({"at": "friday", "text": "a"})).succeeds();
    let _made = [add(), add(), add()];
    workspace.sql("UPDATE personal_schedules SET entry = 'x' WHERE id = 2");
    add();
    workspace.sh("schedules list").succeeds().says("remove it with `schedules cancel 2`");
    workspace.call("schedule_list", json!({})).succeeds();
    workspace.sh("schedules cancel 1 999 2 3").fails("there is no schedule 999").prints("cancelled 3");
    assert_eq!(Vec::from_iter(stored(&workspace).iter().map(|schedule| schedule["id"].clone())), ["4"]);
}
