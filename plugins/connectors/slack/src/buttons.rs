use openstation_sdk::{Result, connector};
use serde_json::{Value, json};

use crate::api;

pub fn blocks(text: &str, question: &str) -> Value {
    let button = |label: &str, style: &str| {
        let text = json!({"type": "plain_text", "text": label});
        json!({"type": "button", "text": text, "style": style, "action_id": label.to_lowercase(), "value": question})
    };
    json!([
        // Without `verbatim`, Slack turns `@here` into a notification.
        {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}},
        {"type": "actions", "elements": [button("Approve", "primary"), button("Decline", "danger")]},
    ])
}

/// Handles a button press. If the host accepts it, the outcome replaces the buttons.
pub fn pressed(payload: &Value) -> Result<()> {
    let (action, channel, message) = (&payload["actions"][0], &payload["channel"]["id"], &payload["message"]);
    let (Some(question), Some(user)) = (action["value"].as_str(), payload["user"]["id"].as_str()) else {
        return Ok(());
    };
    match connector::answer(question, user, action["action_id"] == "approve") {
        Ok(outcome) => {
            let line = json!({"type": "context", "elements": [{"type": "plain_text", "text": outcome}]});
            let blocks = json!([message["blocks"][0], line]);
            api::call(
                "chat.update",
                json!({"channel": channel, "ts": message["ts"], "text": outcome, "blocks": blocks}),
            )
        }
        Err(refusal) => api::call(
            "chat.postEphemeral",
            json!({"channel": channel, "thread_ts": message["thread_ts"], "user": user, "text": refusal.message}),
        ),
    }
    .map(drop)
}
