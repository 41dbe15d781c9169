//! Whose a schedule is, and what its runs may do.

use super::*;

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
fn the_tools_need_a_rule_and_an_outside_actor_never_has_them() {
    let workspace = Workspace::new();
    let served = workspace.serve("actors: {helper: {allow: [read], gate: notes}}");
    let tools = workspace.connect(&served, "helper").tools();
    assert!(tools.contains(&"Read".into()) && !tools.iter().any(|tool| tool.starts_with("schedule")), "{tools:?}");
    workspace.replace(SETTINGS, "\"schedule_create\",", "");
    workspace.call("schedule_create", json!({"at": "friday", "text": "a"})).fails("refused");
}
