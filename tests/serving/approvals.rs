use serde_json::json;

use super::{ADMIN, MEMBER, STRANGER, Team, write};
use crate::support::slack::{GENERAL, GUEST};
use crate::support::telegram::GROUP;
use crate::support::{PEOPLE, ROLES, eventually};

const POLICY: &str = "okf/policies/tone.md";

#[test]
fn on_telegram_only_an_approver_can_answer_and_only_once() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.start_serving();
    telegram.mention(MEMBER.1, GROUP, write(POLICY));
    let question = &telegram.posts(1)[0];
    assert!(telegram.text(1).contains(POLICY) && telegram.text(1).contains("+Some text."), "{question}");
    for person in [STRANGER, MEMBER, ADMIN, ADMIN] {
        telegram.press(person.1, question, 0);
    }

    let told =
        eventually("four answers", || Some(telegram.calls("answerCallbackQuery")).filter(|calls| calls.len() == 4));
    let refusal = "Only an approver can answer this.";
    let expected = [refusal, refusal, "Approved by an-admin.", "This question is no longer open."];
    assert_eq!(Vec::from_iter(told.iter().map(|call| call["text"].clone())), expected);
    assert!(telegram.text(2).starts_with("ok:") && workspace.has(POLICY));
    assert_eq!(workspace.events("turned_away").len(), 2);
    assert_eq!(workspace.events("approval")[0]["by"], format!("an-admin (telegram:{})", ADMIN.1));

    // The old button does nothing for the next question.
    telegram.mention(MEMBER.1, GROUP, write("okf/policies/other.md"));
    let second = &telegram.posts(3)[2];
    telegram.press(ADMIN.1, question, 0);
    telegram.press(ADMIN.1, second, 1);
    assert!(telegram.text(4).contains("declined") && !workspace.has("okf/policies/other.md"));
}

#[test]
fn on_slack_the_outcome_replaces_the_buttons_and_no_other_connector_can_press_them() {
    let Team { workspace, slack, telegram } = Team::with_puppet();
    let _serve = workspace.start_serving();
    let hostile = json!([["call", "Write", {"file_path": POLICY, "content": "```\n<!channel>\n".repeat(300)}]]);
    let thread = slack.mention(MEMBER.0, GENERAL, None, hostile);
    let question =
        eventually("buttons", || slack.calls("chat.postMessage").into_iter().find(|it| it.get("blocks").is_some()));
    assert!(question["thread_ts"] == thread && !json!(slack.posts(2)).to_string().contains("<!channel>"));

    let data = format!("approve:{}", question["blocks"][1]["elements"][0]["value"].as_str().unwrap());
    telegram.press(
        ADMIN.1,
        &json!({"chat_id": GROUP, "reply_markup": {"inline_keyboard": [[{"callback_data": data}]]}}),
        0,
    );
    let told = eventually("an answer", || telegram.calls("answerCallbackQuery").pop());
    assert_eq!(told["text"], "This question is no longer open.");

    slack.press(MEMBER.0, &question, 0);
    slack.press(ADMIN.0, &question, 0);
    let update = eventually("an update", || slack.calls("chat.update").pop());
    assert_eq!((&update["text"], &update["blocks"][1]["type"]), (&json!("Approved by an-admin."), &json!("context")));
    assert_eq!(slack.calls("chat.postEphemeral")[0]["user"], MEMBER.0);
    eventually("the write", || workspace.has(POLICY).then_some(()));
}

#[test]
fn a_question_shows_markup_as_typed_and_no_secret() {
    const SECRET: &str = "a1b2c3d4e5f6g7h8i9";
    let Team { workspace, telegram, .. } = Team::with_puppet();
    let _serve = workspace.write(POLICY, format!("token={SECRET}\n")).start_serving();
    let markup = "[harmless](https://example.com) **approved**";
    let replace = json!(["call", "Write", {"file_path": POLICY, "content": markup}]);
    telegram.dm(ADMIN.1, json!([["call", "Read", {"file_path": POLICY}], replace]));
    let question = telegram.text(1);
    assert!(question.contains(markup) && question.contains("\n-") && !question.contains(SECRET), "{question}");
}

#[test]
fn with_nobody_to_ask_too_much_to_show_or_no_answer_in_time_the_call_is_refused() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    workspace.configure("serve.approvalTimeout", "1s");
    let _serve = workspace.start_serving();
    telegram.dm(MEMBER.1, write(POLICY));
    assert!(telegram.text(1).contains("nobody could be asked"));
    telegram.dm(ADMIN.1, json!([["call", "Write", {"file_path": POLICY, "content": "word ".repeat(6000)}]]));
    assert!(telegram.text(2).contains("nobody could be asked"));

    telegram.dm(ADMIN.1, write(POLICY));
    let late = eventually("a refusal", || {
        telegram.calls("sendMessage").into_iter().find(|it| it["text"].to_string().contains("in time"))
    });
    telegram.press(ADMIN.1, &telegram.posts(3)[2], 0);
    telegram.wait_for_confirmation();
    assert!(!workspace.has(POLICY) && workspace.events("approval").is_empty(), "{late}");
}

#[test]
fn with_no_roster_a_slack_guest_cannot_approve() {
    let Team { workspace, slack, .. } = Team::with_puppet();
    std::fs::remove_file(workspace.path(PEOPLE)).unwrap();
    let _serve = workspace.configure("serve.approvers", "[member]").start_serving();
    slack.mention(MEMBER.0, GENERAL, None, write(POLICY));
    let question = &slack.posts(1)[0];
    [GUEST, MEMBER.0].into_iter().for_each(|user| slack.press(user, question, 0));
    assert_eq!(
        eventually("an update", || slack.calls("chat.update").pop())["text"],
        format!("Approved by {}.", MEMBER.0)
    );
}

#[test]
fn approving_what_a_role_asks_about_grants_nothing_beyond_the_gate() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    workspace.replace(ROLES, "  admin:\n", "  admin:\n    ask: [Write]\n").replace(
        PEOPLE,
        "role: admin",
        "role: admin\n    claudeSettings: reviewer",
    );
    let _serve = workspace.start_serving();
    for (number, path, outcome) in [(1, "okf/reviews/a.txt", "ok:"), (3, "okf/issues/a.txt", "err:forbidden")] {
        telegram.dm(ADMIN.1, write(path));
        telegram.press(ADMIN.1, &telegram.posts(number)[number - 1], 0);
        assert!(telegram.text(number + 1).starts_with(outcome), "{path}");
    }
}
