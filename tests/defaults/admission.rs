//! Who gets in.

use serde_json::json;

use super::{Init, NOTE, OPERATOR, STRANGER, TURNED_AWAY, read, serve_to_operator, write};
use crate::serving::courier::Courier;
use crate::support::mail::{ADDRESS, MailServers};
use crate::support::slack::{self, CONNECT_USER, GENERAL, GUEST, REVIEW, SINGLE_CHANNEL_GUEST, Slack};
use crate::support::telegram::Telegram;
use crate::support::{Chat, PEOPLE, ROLES, eventually, repository};

const MEMBER: &str = "U0000000002";

fn printed_code(serve: &mut Chat) -> String {
    serve.until("send the bot this code").trim_end().rsplit(' ').next().unwrap().to_owned()
}

pub fn only_the_terminal_and_full_slack_members_pass_with_no_roster(init: Init) {
    let mut workspace = init.run();
    let (slack, telegram) = (Slack::join(&mut workspace), Telegram::join(&mut workspace));
    let courier = Courier::install(&workspace, "]");
    workspace.dev(&[&read(NOTE)]).succeeds().prints("CANARY");
    let mut serve = workspace.start_serving();

    assert_eq!(telegram.ask(STRANGER, read(NOTE)), TURNED_AWAY);
    for outsider in [GUEST, SINGLE_CHANNEL_GUEST, CONNECT_USER] {
        assert_eq!(slack.ask(outsider, read(NOTE)), TURNED_AWAY);
    }
    courier.steps.lock().push_back(json!(["deliver", "1", MEMBER, read(NOTE)]));
    assert_eq!(eventually("a reply", || courier.bodies("/post").pop())["text"], TURNED_AWAY);

    slack.fail("users.info", slack::error("missing_scope"));
    assert_eq!(slack.ask(MEMBER, read(NOTE)), TURNED_AWAY);
    serve.until("users.info with missing_scope");
    slack.fail("users.info", slack::error("internal_error"));
    assert!(slack.ask(MEMBER, read(NOTE)).contains("CANARY"));

    // Slack vouches by a grant, like any other plugin.
    let secrets = "[{env: SLACK_BOT_TOKEN, origin: $apiUrl, slot: bearer}, \
                   {env: SLACK_APP_TOKEN, origin: $apiUrl, path: apps.connections.open, slot: bearer}]";
    workspace
        .configure("plugins.slack.grant", &format!("{{uses: [websocket], hosts: ['$apiUrl:*'], secrets: {secrets}}}"));
    serve.until("reloaded");
    assert_eq!(slack.ask(MEMBER, read(NOTE)), TURNED_AWAY);

    workspace.write(PEOPLE, "defaultRole: member\n");
    assert!(telegram.ask(STRANGER, read(NOTE)).contains("CANARY"));
}

/// The steps are those in the guide to connectors.
pub fn the_printed_code_admits_its_first_sender_and_no_stranger(init: Init) {
    let mut workspace = init.run();
    let telegram = Telegram::join(&mut workspace);
    workspace.set_env("TELEGRAM_BOT_TOKEN", "");
    workspace.write(".env", format!("TELEGRAM_BOT_TOKEN={}\n", crate::support::telegram::TOKEN));
    workspace.sh("doctor").succeeds().prints("connector telegram: @notes_bot");
    let mut serve = workspace.start_serving();
    let code = printed_code(&mut serve);

    assert!(telegram.ask(OPERATOR, format!("/start {}", code.to_uppercase())).starts_with("Welcome"));
    assert!(telegram.ask(OPERATOR, read(NOTE)).contains("CANARY"));
    assert!(telegram.ask(STRANGER, &code).contains("wrong, used or expired"));
    assert_eq!(telegram.ask(STRANGER, read(NOTE)), TURNED_AWAY);
    let roster = workspace.sh("members list --json").json();
    assert_eq!((&roster[0]["id"], &roster[0]["contacts"]), (&json!("sam"), &json!([format!("telegram:{OPERATOR}")])));
    assert_eq!(workspace.events("joined")[0]["role"], "member");

    // A code that lies in an old log is no way in once there is a roster.
    serve.terminate();
    std::fs::remove_file(workspace.path(PEOPLE)).unwrap();
    let mut serve = workspace.start_serving();
    let code = printed_code(&mut serve);
    workspace.sh("members add kim").succeeds();
    assert!(telegram.ask(STRANGER, &code).contains("wrong, used or expired"));
}

pub fn an_invitation_works_once_and_not_late_or_cancelled(init: Init) {
    let mut workspace = init.run();
    let slack = Slack::join(&mut workspace);
    let (telegram, _serve) = serve_to_operator(&mut workspace);
    let invite = |line: &str| workspace.sh(&format!("members invite {line}")).succeeds().stdout.trim().to_owned();

    let (expired, cancelled, replaced) = (invite("lee"), invite("max"), invite("kim"));
    let code = invite("kim --role lead");
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    database.execute("UPDATE invitations SET expires = expires - 24 * 3600 - 5 WHERE person = 'lee'", []).unwrap();
    workspace.sh("members remove max").succeeds().prints("cancelled");
    for void in [expired, cancelled, replaced] {
        assert!(telegram.ask(STRANGER, void).contains("wrong, used or expired"));
    }
    assert!(telegram.ask(OPERATOR, &code).contains("still unused"));
    assert!(slack.ask(GUEST, format!("here it is: `{code}`.")).starts_with("Welcome"));
    assert!(telegram.ask(STRANGER, &code).contains("wrong, used or expired"));

    // Someone who is listed gains a handle, for as long as they are listed in that role.
    assert!(telegram.ask(1_000_000_002, invite("kim")).starts_with("Welcome"));
    let kim = workspace.sh("members list --json").json()[1].take();
    assert_eq!(
        (&kim["role"], &kim["contacts"]),
        (&json!("lead"), &json!([format!("slack:{GUEST}"), "telegram:1000000002"]))
    );
    let (for_listed, for_new) = (invite("kim"), invite("lee"));
    workspace.replace(PEOPLE, "id: kim", "id: lee");
    for void in [for_listed, for_new] {
        assert!(telegram.ask(STRANGER, void).contains("wrong, used or expired"));
    }
    assert!(!crate::support::secrets::holds(workspace.sh("log").stdout.as_bytes(), "join-"));
}

pub fn members_add_writes_no_default_role_and_a_removed_person_is_out(init: Init) {
    let mut workspace = init.run();
    let (telegram, _serve) = serve_to_operator(&mut workspace);
    assert!(!workspace.read(PEOPLE).contains("defaultRole"));
    assert_eq!(telegram.ask(STRANGER, read(NOTE)), TURNED_AWAY);
    assert!(telegram.ask(OPERATOR, read(NOTE)).contains("CANARY"));
    workspace.sh("members remove Sam").succeeds();
    assert_eq!(telegram.ask(OPERATOR, read(NOTE)), TURNED_AWAY);
    assert!(workspace.has(PEOPLE));
}

pub fn a_roles_deny_and_ask_bind_its_people_and_never_grant(init: Init) {
    let mut workspace = init.run();
    let guide = std::fs::read_to_string(repository().join("docs/guides/setting-up-a-team.md")).unwrap();
    let recipe =
        guide.split("```yaml\n").find(|block| block.contains("  viewer:")).unwrap().split("```").next().unwrap();
    workspace.write(ROLES, recipe);
    let (telegram, _serve) = serve_to_operator(&mut workspace);

    workspace.sh("members set-role sam viewer").succeeds();
    assert!(telegram.ask(OPERATOR, read(NOTE)).contains("CANARY"));
    telegram.ask(OPERATOR, write("okf/a.txt"));
    let answer = telegram.ask(OPERATOR, "note: this is filed by another tool");
    assert!(init == Init::ToolsOnly || answer.contains("allowed"), "{answer}");
    let explained = workspace.sh("gates explain Write okf/a.txt --person sam");
    explained.prints("deny\n").prints("roles.yaml, from the caller's role, viewer");
    workspace.sh("tool list --person sam").prints("Read").lacks("notebook_write").lacks("notebook_type_define");
    workspace.sh("gates explain comment_state --person sam").prints("deny\n");
    assert!(workspace.events("changed").is_empty());
    workspace.sh("members set-role sam member").succeeds();
    telegram.ask(OPERATOR, write("okf/a.txt"));
    assert!(workspace.has("okf/a.txt"));

    let role = "{scope: both, allow: [Bash], ask: ['Edit(okf/a.txt)', 'Bash(python3 okf/*)', Skill]}";
    workspace.write(ROLES, format!("roles: {{member: {role}}}"));
    init.add_rule(&workspace, "deny", "Bash(python3 tools/denied.py)");
    workspace.replace(&init.gate(), "\"Bash\"", "\"Bash(python3 tools/*)\"");
    let verdict = |tool: &str, argument: &str| {
        workspace.run(&["gates", "explain", tool, argument, "--person", "sam", "--json"]).json()["verdict"].take()
    };
    assert_eq!((verdict("Write", "okf/a.txt"), verdict("Write", "okf/b.txt")), (json!("ask"), json!("allow")));
    // Each gate has no rule for one of these, and the role's `allow` and `ask` don't supply it.
    let unlisted = if init == Init::ToolsOnly { ("Skill", "note") } else { ("Bash", "python3 okf/a.py") };
    assert_eq!([verdict(unlisted.0, unlisted.1), verdict("Bash", "python3 tools/denied.py")], ["deny"; 2]);
}

pub fn a_channels_name_stays_with_the_channel_that_first_had_it(init: Init) {
    let mut workspace = init.run();
    let slack = Slack::join(&mut workspace);
    workspace.sh("agents add reviewer --channel slack:review").succeeds();
    let say_in = |channel| {
        let count = slack.calls("chat.postMessage").len();
        slack.mention(MEMBER, channel, None, read(NOTE));
        slack.text(count + 1)
    };
    let mut serve = workspace.start_serving();
    assert!(say_in(REVIEW).contains("CANARY"));

    slack.state.lock().renamed.extend([(REVIEW, "old-review"), (GENERAL, "review")]);
    // The connector would otherwise go by the old name for some minutes.
    rusqlite::Connection::open(workspace.path("var/state.db"))
        .unwrap()
        .execute("DELETE FROM plugin_state", [])
        .unwrap();
    assert_eq!(say_in(GENERAL), TURNED_AWAY);
    serve.until(&format!("write its id, {GENERAL}"));
    assert!(say_in(REVIEW).contains("CANARY"));
    assert_eq!(Vec::from_iter(workspace.events("asked").iter().map(|it| it["agent"].clone())), ["reviewer"; 2]);

    workspace.configure("schedules.digest", "{every: 1s, space: 'slack:review', prompt: 'what is the plan?'}");
    assert_eq!(
        (&slack.posts(4)[3]["channel"], &workspace.events("asked")[2]["agent"]),
        (&json!(REVIEW), &json!("reviewer"))
    );
}

pub fn email_trusts_only_the_providers_topmost_results(init: Init) {
    let mut workspace = init.run();
    let mut mail = MailServers::join(&mut workspace);
    let mut serve = workspace.set_env("EMAIL_AUTHSERV_ID", "example.org").start_serving();
    let code = printed_code(&mut serve);
    serve.until("email: connected");
    let mut send = |results: &[(&str, &str)], subject: &str| {
        let headers =
            String::from_iter(results.iter().map(|(id, text)| format!("Authentication-Results: {id}; {text}\r\n")));
        mail.deliver(format!(
            "{headers}From: sam@example.com\r\nTo: {ADDRESS}\r\nSubject: {subject}\r\n\r\nThanks\r\n"
        ));
    };
    let (host, passed) = ("mx-7.example.org", "dmarc=pass header.from=example.com");
    send(&[(host, "dmarc=fail"), ("example.org", passed)], &code);
    serve.until("nothing proves that it is from sam@example.com");
    let spread = [(host, "x-ptr=pass"), (host, "bimi=none"), (host, "arc=none"), (host, passed)];
    send(&spread, "what is the plan?");
    serve.until("--contact email:sam@example.com");
    send(&spread, &code);
    assert!(mail.sent()["plain"].as_str().unwrap().starts_with("Welcome"));
}
