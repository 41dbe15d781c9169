//! The conversation that every dialect must carry.

use serde_json::json;

use super::{Dialect, Imitation, Step, THOUGHT, tokens_in};
use crate::support::Workspace;
use crate::support::anthropic::example_note;

const ANSWER: &str = "Do not deploy on Fridays.";

pub fn hold_conversation(dialect: Dialect) -> Imitation {
    let mut workspace = Workspace::new();
    let model = Imitation::serve(dialect, &mut workspace);
    let last_reply = || workspace.events("replied").pop().unwrap()["reply"].take();
    let search = || Step::call("notebook_search", json!({"query": "interval schedules"}));

    // Two calls at once, and then a third.
    let calls = vec![("notebook_write", example_note()), ("presets_list", json!({}))];
    model.will([Step { calls, ..Step::say("Filing.") }, search(), Step::say(ANSWER)]);
    workspace.dev(&["FIRST: file it"]).succeeds().says("committed").prints(ANSWER).lacks(THOUGHT);
    assert_eq!(last_reply(), format!("Filing.\n\n{ANSWER}"));

    // A second turn, in another process, which brings back the first with its results.
    model.will([search(), Step::say("Found.")]);
    workspace.dev(&["find it"]).succeeds().prints("Found.").lacks(THOUGHT);
    assert_eq!(model.last_request().to_string().matches("okf/issues/use-interval-schedules.md").count(), 3);

    // A broken stream, in a call and then in text.
    let broken = |step| Step { is_broken: true, ..step };
    model.will([broken(search()), search(), broken(Step::say(ANSWER)), Step::say("Whole.")]);
    workspace.dev(&["again"]).succeeds().says("trying again").lacks(THOUGHT);
    assert_eq!((last_reply(), workspace.events("tool_call").len()), (json!("Whole."), 5));

    // A full context: earlier turns make room, and a message that can't fit fails with the fix and is forgotten.
    model.limit_context(tokens_in(&model.last_request()) - 200).will([search(), Step::say("Fitted.")]);
    workspace.dev(&["once more"]).succeeds().says("trying it with").prints("Fitted.");
    assert!(!model.last_request().to_string().contains("FIRST"));
    workspace.dev(&[&"HUGE ".repeat(9000), "short"]).fails("a larger context").prints("done");
    assert!(!model.last_request().to_string().contains("HUGE"));

    assert_eq!(model.faults(), [""; 0]);
    assert!(!workspace.has("okf/confused.md"));
    workspace.sh("log --json").lacks(THOUGHT);
    assert!(!workspace.git(&["log", "-p"]).contains(THOUGHT));
    model
}
