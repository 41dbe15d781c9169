//! When an edit to the configuration takes effect.

use std::sync::mpsc::channel;

use serde_json::json;

use super::{Init, NOTE, OPERATOR, STRANGER, TURNED_AWAY, read, serve_to_operator};
use crate::support::server::{Response, Server};
use crate::support::telegram::Telegram;
use crate::support::{Chat, PEOPLE, StdioClient};

pub fn a_new_deny_bites_on_the_next_call_in_every_command(init: Init) {
    let mut workspace = init.run();
    let telegram = Telegram::join(&mut workspace);
    workspace.sh(&format!("members add sam --contact telegram:{OPERATOR}")).succeeds();
    let served = workspace.serve(&format!("actors: {{opencode: {{claudeSettings: {}}}}}", init.agent()));
    let (mut actor, mut mcp) = (workspace.connect(&served, "opencode"), StdioClient::connect(&workspace));
    let mut dev = Chat::start(workspace.command(&["dev"]));
    let mut answers = || {
        let arguments = json!({"file_path": NOTE});
        [
            format!("{:?}", actor.attempt("Read", arguments.clone())),
            mcp.call("Read", arguments),
            dev.send(read(NOTE)).send("/help").until("Ctrl-C cancels"),
            telegram.ask(OPERATOR, read(NOTE)),
        ]
        .map(|answer| answer.contains("CANARY"))
    };
    assert_eq!(answers(), [true; 4]);
    init.add_rule(&workspace, "deny", "Read(okf/issues/**)");
    assert_eq!(answers(), [false; 4]);
}

pub fn a_right_taken_away_in_a_turn_is_gone_for_its_next_call(init: Init) {
    let mut workspace = init.run();
    let ((arrive, arrived), (release, released)) = (channel(), channel());
    let pause = Server::start(move |_| (arrive.send(()), released.recv(), Response::new(200, "")).2);
    let hosts = format!("{{hosts: ['{}']}}", pause.url);
    workspace
        .install("puppet", "executor", &hosts, &hosts)
        .configure(&format!("agents.{}.executor", init.agent()), "puppet");
    let (telegram, _serve) = serve_to_operator(&mut workspace);
    let (gate, call) = (workspace.read(&init.gate()), json!(["call", "Read", {"file_path": NOTE}]));

    let edits: [(&dyn Fn(), &str); 3] = [
        (&|| init.add_rule(&workspace, "deny", "Read(plan.md)"), "deny rule Read(plan.md)"),
        (&|| _ = workspace.write(&init.gate(), "{"), "until the configuration is mended"),
        (&|| _ = workspace.sh("members remove sam").succeeds(), "isn't in .openstation/people.yaml"),
    ];
    for (number, (edit, reason)) in (1..).zip(edits) {
        telegram.dm(OPERATOR, json!([["history"], call, ["http", pause.url], call]));
        arrived.recv().unwrap();
        edit();
        release.send(()).unwrap();
        let reply = telegram.text(number);
        assert!(reply.matches("CANARY").count() == 1 && reply.contains(reason), "{reply}");
        // A conversation that went on under other rules isn't resumed when the old ones come back.
        assert!(reply.starts_with(if number == 3 { "ok:1" } else { "ok:0" }), "{reply}");
        workspace.write(&init.gate(), &gate);
    }
}

pub fn broken_configuration_refuses_calls_and_holds_messages(init: Init) {
    let mut workspace = init.with_repository();
    let (telegram, mut serve) = serve_to_operator(&mut workspace);
    let (mut mcp, gate) = (StdioClient::connect(workspace.commit_everything()), workspace.read(&init.gate()));
    assert!(mcp.call("Read", json!({"file_path": NOTE})).contains("CANARY"));

    init.add_rule(&workspace, "deny", "Raed(okf/issues/**)");
    assert!(mcp.call("Read", json!({"file_path": NOTE})).contains("no tool `Raed`; did you mean `Read`?"));
    telegram.dm(OPERATOR, read(NOTE));
    telegram.wait_for_confirmation();
    serve.until("messages wait");
    let mut review = workspace.review();
    assert!(review.page("/history").contains("plan") && review.page("/activity").contains("Called"));
    assert!(review.page("/").contains("no tool `Raed`") && !review.page(&format!("/{NOTE}")).contains("CANARY"));
    assert!(review.post("mark", &[("path", NOTE), ("status", "stable")]).body.contains("no tool `Raed`"));
    workspace.sh("log").succeeds().prints("call Read");
    assert!(telegram.calls("sendMessage").is_empty());

    workspace.write(&init.gate(), gate.replace("\"deny\": [", "\"deny\": [\"Read(okf/issues/**)\", "));
    assert!(!telegram.text(1).contains("CANARY") && workspace.events("refusal").len() == 1);
}

pub fn pulled_configuration_grants_nothing_until_it_is_accepted(init: Init) {
    let [mut ours, theirs] = init.clones();
    init.add_rule(&ours, "deny", "Read(okf/hr/**)");
    ours.note("okf/hr/pay.md", "Pay", "CANARY").note("okf/other.md", "Other", "CANARY");
    let (telegram, mut serve) = serve_to_operator(&mut ours);
    ours.commit_everything().sh("sync").succeeds();
    let sees = |person, path| telegram.ask(person, read(path)).contains("CANARY");

    theirs.sh("sync").succeeds();
    theirs.sh(&format!("members add mallory --contact telegram:{STRANGER}")).succeeds();
    theirs.replace(&init.gate(), "okf/hr/**", "okf/other.md").commit_everything().sh("sync").succeeds();
    ours.sh("sync").succeeds().says("until you run `sync accept`");
    assert_eq!(telegram.ask(STRANGER, read(NOTE)), TURNED_AWAY);
    assert_eq!([NOTE, "okf/hr/pay.md", "okf/other.md"].map(|path| sees(OPERATOR, path)), [true, false, false]);

    // Neither a restart nor an edit of the operator's own to the same file accepts it, and that edit applies.
    serve.terminate();
    let _serve = ours.start_serving();
    ours.sh("members add kim --contact telegram:1000000002").succeeds();
    assert_eq!([sees(1_000_000_002, NOTE), sees(STRANGER, NOTE)], [true, false]);
    ours.sh("doctor").prints("sync accept");
    ours.sh("sync accept").fails("pass --yes").says("+- id: mallory").lacks("+- id: kim");

    ours.sh("sync accept --yes").succeeds().prints(PEOPLE);
    assert_eq!([sees(STRANGER, NOTE), sees(OPERATOR, "okf/hr/pay.md")], [true, true]);
}
