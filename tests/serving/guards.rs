//! What a third party's connector can say and reach.

use std::net::TcpListener;

use serde_json::json;

use super::courier::Courier;
use super::{ADMIN, Team};
use crate::support::{PEOPLE, Workspace, eventually};

#[test]
fn a_third_partys_connector_carries_a_turn_and_speaks_only_for_its_own_contacts() {
    let Team { workspace, .. } = Team::with_puppet();
    let courier = Courier::install(&workspace, "]");
    workspace.replace(PEOPLE, "role: member\n    contacts:", "role: member\n    contacts:\n      courier: sam");
    let mut serve = workspace.start_serving();
    courier
        .steps
        .lock()
        .extend([ADMIN.0, "sam"].map(|sender| json!(["deliver", sender, sender, r#"[["say", "hello"]]"#])));

    let posts = eventually("two posts", || Some(courier.bodies("/post")).filter(|posts| posts.len() == 2));
    assert!(posts[0]["text"].as_str().unwrap().starts_with("Sorry") && posts[1]["text"] == "ok:hello\n");
    assert_eq!(workspace.events("asked")[0]["by"], "a-member (courier:sam)");
    for id in ["two\nlines", ""] {
        courier.steps.lock().push_back(json!(["deliver", id, "sam", "hello"]));
        serve.until("skipped a message: it needs an id and a space");
    }
}

#[test]
fn a_connector_cannot_take_a_name_that_stands_for_another() {
    let workspace = Workspace::new();
    Courier::install(&workspace, "]");
    for name in ["Slack", "cli", "schedule"] {
        workspace.configure("plugins", &format!("{{{name}: {{path: plugins/courier}}}}"));
        workspace.sh("doctor").prints("that name is built in; choose another").lacks("connector Slack");
    }
}

#[test]
fn a_connector_reaches_only_what_it_was_granted() {
    let (workspace, bystander) = (Workspace::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = bystander.local_addr().unwrap();
    let refuses = |more: &str, steps: &[(&str, String)]| {
        let courier = Courier::install(&workspace, more);
        let _serve = workspace.start_serving();
        for (verb, target) in steps {
            let outcome = courier.attempt(json!([verb, target]));
            assert!(
                outcome.starts_with("err:forbidden") || outcome.starts_with("err:not_found"),
                "{target}: {outcome}"
            );
        }
    };
    let by_number = [("socket", "ws"), ("imap", "imap+insecure"), ("smtp", "smtp+insecure")]
        .map(|(verb, scheme)| (verb, format!("{scheme}://{address}")));
    refuses("], uses: [websocket], read: ['**']", &[&by_number[..], &[("read", "okf/index.md".into())]].concat());
    refuses(&format!(", 'http://{address}', 'imaps://{address}']"), &by_number);

    let by_name = by_number.map(|(verb, url)| (verb, url.replace("127.0.0.1", "localhost")));
    let wildcards =
        ["http", "imap+insecure", "smtp+insecure"].map(|scheme| format!(", '{scheme}://*:{}'", address.port()));
    refuses(&format!("{}], uses: [websocket]", wildcards.concat()), &by_name);
    bystander.set_nonblocking(true).unwrap();
    assert!(bystander.accept().is_err());
}

#[test]
fn a_mail_server_must_be_requested_as_well_as_granted() {
    let workspace = Workspace::new();
    let courier = Courier::install(&workspace, "]");
    let mailbox = courier.server.url.replace("http", "imap+insecure");
    let _serve = workspace.configure("plugins.courier.grant.hosts", &format!("[$colour, '{mailbox}']")).start_serving();
    assert!(courier.attempt(json!(["imap", mailbox])).starts_with("err:forbidden"));
}

#[test]
fn the_inbox_is_closed_outside_listening() {
    let workspace = Workspace::new();
    let courier = Courier::install(&workspace, "]");
    courier.steps.lock().push_back(json!(["answer", "1", "sam"]));
    workspace.sh("doctor").prints("the inbox is open only to a connector that is listening");
}

#[test]
fn a_connector_that_crashes_comes_back_and_disturbs_no_other() {
    let (Team { workspace, telegram, .. }, _model) = Team::with_parrot();
    let courier = Courier::install(&workspace, "]");
    courier.steps.lock().extend([json!(["explode"]), json!(["explode"])]);
    let mut serve = workspace.start_serving();
    serve.until("no such step: explode");
    telegram.dm(ADMIN.1, "unharmed");
    assert_eq!(telegram.text(1), "unharmed");
    assert!(courier.attempt(json!(["answer", "1", "sam"])).contains("no longer open"));
}
