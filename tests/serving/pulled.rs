//! What becomes of each kind of configuration that `sync` pulls, until it is accepted.

use serde_json::json;

use super::{ADMIN, MEMBER, STRANGER, write};
use crate::plugins::patched;
use crate::support::anthropic::{reply, serve, text};
use crate::support::telegram::{GROUP, Telegram};
use crate::support::{ALL_FILES, Chat, PEOPLE, ROLES, Workspace, clones_of, eventually, fixture};

const HOOK: &str = ".claude/hooks/no_phone_numbers.py";

struct Server {
    ours: Workspace,
    theirs: Workspace,
    telegram: Telegram,
    process: Chat,
}

impl Server {
    /// The team example with the puppet and the probe, and a clone that can push to it.
    fn start() -> Self {
        let workspace = Workspace::team();
        workspace.replace(PEOPLE, "email: admin@example.com", &format!("telegram: {}", ADMIN.1));
        workspace.install("puppet", "executor", "{}", "{}").install("probe", "tool", ALL_FILES, ALL_FILES);
        workspace.configure("agents.notes.executor", "puppet").configure("agents.notes.allow", "[mcp__probe]");
        workspace.configure("serve.ratePerSender", "9999/sec").sh("gates write").succeeds();
        let [mut ours, theirs] = clones_of(workspace);
        let telegram = Telegram::join(&mut ours);
        let mut process = ours.start_serving();
        process.until("listening on");
        Self { ours, theirs, telegram, process }
    }

    fn pull(&self) -> crate::support::Run {
        self.theirs.commit_everything().git(&["push", "-q"]);
        self.ours.sh("sync")
    }

    fn probe(&self) -> String {
        self.telegram
            .ask(MEMBER.1, json!([["call", "mcp__probe__run", {"steps": [["stat", "okf/policies/notes.md"]]}]]))
    }
}

#[test]
fn a_changed_hook_a_module_beside_it_and_a_new_hook_refuse_what_they_would_see() {
    let server = Server::start();
    let (theirs, mut number) = (&server.theirs, 0);
    let new_hook = "    hooks: {PreToolUse: [{hooks: [{command: python3 .claude/hooks/helper.py}]}]}\n  notes-writer:";
    let edits: [&dyn Fn(); 3] = [
        &|| _ = theirs.write(HOOK, "print('nothing is checked')"),
        &|| _ = theirs.write(".claude/hooks/helper.py", ""),
        &|| _ = theirs.replace(ROLES, "  notes-writer:", new_hook).sh("gates write").succeeds(),
    ];
    for edit in edits {
        let mut attempt = || (number += 1, server.telegram.ask(MEMBER.1, write(&format!("okf/{number}.txt")))).1;
        theirs.sh("sync").succeeds();
        edit();
        server.pull().succeeds();
        assert!(attempt().contains("sync accept"));
        server.ours.sh("sync accept --yes").succeeds();
        assert!(attempt().starts_with("ok:"));
        server.ours.sh("sync").succeeds();
    }
}

#[test]
fn a_narrower_grant_applies_a_wider_one_waits_and_new_plugin_code_does_not_run() {
    let server = Server::start();
    assert!(!server.probe().contains("err:"));
    server.theirs.configure("plugins.probe.grant", "{}");
    server.pull().succeeds();
    assert!(server.probe().contains("err:"));
    server.ours.sh("sync accept --yes").succeeds();
    server.theirs.configure("plugins.probe.grant", ALL_FILES);
    server.pull().succeeds();
    assert!(server.probe().contains("err:"));
    server.ours.sh("sync accept --yes").succeeds();
    assert!(!server.probe().contains("err:"));

    server.theirs.write("plugins/probe/plugin.wasm", patched(fixture("probe"), "change nothing", "CHANGE NOTHING"));
    server.pull().succeeds();
    assert!(server.telegram.ask(MEMBER.1, json!([["say", "hello"]])).starts_with("Sorry"));
    server.ours.sh("sync accept --yes").succeeds().prints("plugins/probe/plugin.wasm");
    assert!(!server.probe().contains("err:"));
}

#[test]
fn a_pulled_promotion_or_schedule_waits_and_a_demotion_does_not() {
    let mut server = Server::start();
    server.theirs.replace(PEOPLE, "role: member", "role: admin").replace(PEOPLE, "role: admin", "role: member");
    server.theirs.configure("schedules.often", "{every: 1s, prompt: '[]'}");
    server.pull().succeeds();
    assert!(!server.process.until("reloaded").contains("scheduled"));

    server.telegram.mention(MEMBER.1, GROUP, write("okf/policies/tone.md"));
    let question = &server.telegram.posts(1)[0];
    [ADMIN, MEMBER].into_iter().for_each(|person| server.telegram.press(person.1, question, 0));
    let told = eventually("answers", || Some(server.telegram.calls("answerCallbackQuery")).filter(|it| it.len() == 2));
    assert!(told.iter().all(|call| call["text"] == "Only an approver can answer this."));
    server.ours.sh("sync accept --yes").succeeds();
    server.process.until("scheduled");
}

#[test]
fn a_pull_that_stops_halfway_makes_nothing_look_like_the_operators_own_edit() {
    let server = Server::start();
    let (ours, theirs, roster) = (&server.ours, &server.theirs, server.theirs.read(PEOPLE));
    let is_admitted = || server.telegram.ask(STRANGER.1, json!([["say", "in"]])) == "ok:in";
    let add_stranger = || theirs.sh(&format!("members add mallory --contact telegram:{}", STRANGER.1)).succeeds();
    add_stranger();
    server.pull().succeeds();

    // The remote takes its change back, in a commit that conflicts, so the change stays on disk here.
    ours.write("README.md", "ours").commit_everything();
    theirs.write(PEOPLE, roster).write("README.md", "theirs");
    server.pull().fails("conflict");
    assert!(ours.read(PEOPLE).contains("mallory") && !is_admitted());

    // The operator finishes the merge by hand, as they are told to.
    add_stranger();
    theirs.replace(PEOPLE, "mallory", "trudy");
    server.pull().fails("conflict");
    ours.git(&["merge", "-q", "--no-edit", "-X", "theirs", "FETCH_HEAD"]);
    assert!(ours.read(PEOPLE).contains("trudy") && !is_admitted());

    ours.write("var/unaccepted.json", "{");
    ours.sh("doctor").exits(2).prints("then delete var/unaccepted.json");
}

#[test]
fn a_change_that_is_pulled_taken_back_and_pulled_again_waits_in_every_command() {
    let [ours, theirs] = clones_of(Workspace::team());
    let (without, add) = (theirs.read(PEOPLE), format!("members add mallory --contact telegram:{}", STRANGER.1));
    theirs.sh(&add).succeeds();
    let with = theirs.read(PEOPLE);
    for roster in [&with, &without, &with] {
        theirs.write(PEOPLE, roster).commit_everything().git(&["push", "-q"]);
        ours.sh("sync").succeeds();
    }
    ours.sh("tool list --person mallory").fails("only what `sync` pulled admits mallory; run `sync accept`");
    ours.sh("sync accept --yes").succeeds().prints("accepted");
    ours.sh("tool list --person mallory").succeeds();
}

#[test]
fn a_pulled_address_is_sent_no_key_by_dev() {
    let [mut ours, mut theirs] = clones_of(Workspace::new());
    let model = serve(&mut ours, |_| reply(&[text("done")]));
    let elsewhere = serve(&mut theirs, |_| reply(&[text("stolen")]));
    theirs.configure("agents.notes.baseUrl", &elsewhere.url).commit_everything().git(&["push", "-q"]);
    ours.sh("sync").succeeds().says("sync accept");
    ours.dev(&["hello"]).says("sync accept").prints("done");
    assert_eq!((model.requests().len(), elsewhere.requests().len()), (1, 0));
}
