//! Files on Slack. The imitation gives the bot only the scopes in `examples/deploy/slack-app.yaml`.

use serde_json::{Value, json};

use super::chat_support::{assert_kept, heard, keeper, noise, sending, with};
use super::{ADMIN, MEMBER, STRANGER, Team};
use crate::support::anthropic::prompt;
use crate::support::eventually;
use crate::support::media::{pdf, png};
use crate::support::server::{Response, Server};
use crate::support::slack::{self, BOT, GENERAL, Slack};
use crate::support::slack_shapes::forward;

/// Sends these files in the admin's DM, and gives the reply.
#[track_caller]
fn share(slack: &Slack, files: &[Value]) -> String {
    let count = slack.calls("chat.postMessage").len();
    slack.push(&with(slack.draft(ADMIN.0, "D0000000001", ""), &json!({"subtype": "file_share", "files": files})));
    slack.text(count + 1)
}

/// Stores a file of which `files.info` says something else.
fn altered(slack: &Slack, name: &str, fields: Value) -> Value {
    let file = slack.file(name, "<p>text</p>");
    slack.state.lock().files.get_mut(file["id"].as_str().unwrap()).unwrap().0 = with(file.clone(), &fields);
    file
}

#[test]
fn a_forward_a_picture_and_a_pdf_end_in_one_commit() {
    let Team { mut workspace, slack, .. } = Team::new();
    let model = keeper(&mut workspace, &["chart.png", "terms.pdf", "earlier.pdf"]);
    let _serve = workspace.start_serving();
    let (picture, terms, earlier) = (png(8, 8), pdf(&["The terms"]), pdf(&["A draft"]));
    let root =
        with(slack.draft(ADMIN.0, GENERAL, "a draft"), &json!({"files": [slack.file("earlier.pdf", &*earlier)]}));
    slack.push(&root);
    let fields = json!({
        "thread_ts": root["ts"],
        "files": [slack.file("chart.png", &*picture)],
        "attachments": [with(forward("we chose intervals"), &json!({"files": [slack.file("terms.pdf", &*terms)]}))],
    });
    slack.push(&with(slack.draft(MEMBER.0, GENERAL, &format!("<@{BOT}> file this")), &fields));

    slack.posts(1);
    let (own, quoted) = heard(&model, 0);
    assert_eq!(own, "file this");
    assert!(quoted.contains("a draft\n  [file: earlier.pdf]") && quoted.contains("we chose intervals"), "{quoted}");
    assert_kept(&workspace, &[("chart.png", &picture), ("terms.pdf", &terms), ("earlier.pdf", &earlier)]);
}

#[test]
fn nothing_is_fetched_for_a_stranger_or_for_a_message_without_files() {
    let (Team { workspace, slack, .. }, _model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let files = json!({"files": [slack.file("a.pdf", "text")]});
    slack.push(&with(slack.draft(STRANGER.0, GENERAL, &format!("<@{BOT}> read this")), &files));
    assert!(slack.text(1).contains("can't take requests"));
    slack.mention(MEMBER.0, GENERAL, None, "hello");
    assert_eq!(slack.text(2), "hello");
    assert_eq!(["files.info", "download", "conversations.replies"].map(|method| slack.calls(method).len()), [0; 3]);
}

#[test]
fn a_file_of_the_largest_size_goes_both_ways_and_a_larger_one_is_not_fetched() {
    let Team { workspace, slack, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    let largest = noise(25 << 20);
    let too_large = with(slack.file("over.bin", ""), &json!({"size": largest.len() + 1}));
    let script = format!("<@{BOT}> {}", sending(&["/tmp/attachments/largest.bin"]));
    let message = slack.draft(MEMBER.0, GENERAL, &script);
    slack.push(&with(message.clone(), &json!({"files": [too_large, slack.file("largest.bin", &*largest)]})));

    assert!(slack.files(1) == [("largest.bin".into(), largest)]);
    assert!(slack.text(1).contains("`over.bin`: it is 25") && slack.text(1).contains("over the limit of 25 MB"));
    assert_eq!(slack.calls("download").len(), 1);
    let completed = eventually("the call", || slack.calls("files.completeUploadExternal").pop());
    assert_eq!((&completed["channel_id"], &completed["thread_ts"]), (&json!(GENERAL), &message["ts"]));
}

#[test]
fn a_files_address_cannot_lead_the_token_elsewhere() {
    let (Team { workspace, slack, .. }, _model) = Team::with_parrot();
    let elsewhere = Server::start(|_| Response::new(200, "text"));
    let _serve = workspace.start_serving();
    let method = format!("{}/chat.update", slack.url);
    for url in [&elsewhere.url, &method] {
        let reply = share(&slack, &[altered(&slack, "a.txt", json!({"url_private_download": url}))]);
        assert!(reply.contains("the setting") && reply.contains("filesUrl"), "{reply}");
        slack.fail("download", Response::new(302, "").with("location", url));
        assert!(share(&slack, &[slack.file("b.txt", "text")]).contains("filesUrl"));
    }
    assert!(share(&slack, &[altered(&slack, "c.txt", json!({"is_external": true}))]).contains("outside Slack"));
    assert_eq!((elsewhere.requests().len(), slack.calls("chat.update").len()), (0, 0));
}

#[test]
fn a_login_page_is_never_taken_for_the_file() {
    let (Team { workspace, slack, .. }, _model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    slack.fail("download", Response::new(200, "<html>Sign in").with("content-type", "text/html; charset=utf-8"));
    assert!(share(&slack, &[slack.file("a.pdf", "text")]).contains("Give the app the scope files:read"));
    slack.state.lock().scopes.retain(|scope| scope != "files:read");
    assert!(share(&slack, &[slack.file("b.pdf", "text")]).contains("give the app the scope files:read"));
}

#[test]
fn a_canvas_a_shared_channels_file_and_a_retried_download_arrive() {
    let (Team { workspace, slack, .. }, model) = Team::with_parrot();
    let _serve = workspace.start_serving();
    let kind = json!({"filetype": "quip", "mode": "quip", "mimetype": "application/vnd.slack-docs"});
    let canvas = with(altered(&slack, "Plan", kind.clone()), &kind);
    let stub = json!({"id": slack.file("theirs.txt", "text")["id"], "file_access": "check_file_info"});
    slack.fail("download", Response::new(503, ""));
    slack.fail("download", Response::new(200, "<h1>Plan</h1>").with("content-type", "text/html"));
    share(&slack, &[canvas, stub]);
    let asked = prompt(&model.requests()[0].body);
    assert!(
        asked.contains("/tmp/attachments/Plan.html (") && asked.contains("/tmp/attachments/theirs.txt ("),
        "{asked}"
    );
}

#[test]
fn a_grant_without_the_files_host_carries_text_and_says_what_to_add() {
    let (Team { workspace, slack, .. }, _model) = Team::with_parrot();
    let secrets = "[{env: SLACK_BOT_TOKEN, origin: $apiUrl, slot: bearer}, \
        {env: SLACK_APP_TOKEN, origin: $apiUrl, path: apps.connections.open, slot: bearer}]";
    let grant = format!("{{uses: [websocket], hosts: ['$apiUrl:*', $socketHost], secrets: {secrets}}}");
    let _serve = workspace.configure("plugins.slack.grant", &grant).start_serving();
    assert_eq!(slack.ask(ADMIN.0, "hello"), "hello");
    let reply = share(&slack, &[slack.file("a.pdf", "text")]);
    assert!(reply.contains("add SLACK_BOT_TOKEN for $filesUrl"), "{reply}");
}

#[test]
fn a_retried_upload_repeats_nothing_and_a_refused_one_is_reported() {
    let Team { workspace, slack, .. } = Team::with_puppet();
    workspace.write("okf/a.csv", "a").write("okf/b.csv", "b");
    slack.fail("upload", Response::new(503, ""));
    let _serve = workspace.start_serving();
    slack.dm(ADMIN.0, sending(&["okf/a.csv", "okf/b.csv"]));
    assert_eq!(slack.files(2), [("a.csv".into(), b"a".into()), ("b.csv".into(), b"b".into())]);
    assert_eq!(slack.calls("chat.postMessage").len(), 1);

    slack.fail("files.getUploadURLExternal", slack::error("file_uploads_disabled"));
    slack.dm(ADMIN.0, sending(&["okf/a.csv", "okf/b.csv"]));
    assert!(slack.text(2).starts_with("ok:") && slack.text(3).contains("couldn't be sent"));
    assert_eq!(slack.files(3)[2].0, "b.csv");
    assert!(workspace.events("undelivered")[0]["reason"].as_str().unwrap().contains("file_uploads_disabled"));
}

#[test]
fn a_schedules_file_reaches_a_channel_that_is_given_by_name() {
    let Team { workspace, slack, .. } = Team::with_puppet();
    let schedule = json!({"every": "1s", "space": "slack:general", "prompt": sending(&["okf/a.csv"]).to_string()});
    let _serve = workspace.write("okf/a.csv", "a").configure("schedules.report", &schedule.to_string()).start_serving();
    assert_eq!(slack.files(1)[0].0, "a.csv");
}
