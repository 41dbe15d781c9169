//! Makes the call of a connector's test case.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use config::Settings;
use errors::Failure;
use mcp::ToolOutput;
use parking_lot::Mutex;
use sandbox::chat::{Message, Post, Purpose};
use sandbox::{Connector, Inbox, WebhookResponse};
use serde::Deserialize;
use serde_json::{Value, json};

use super::mock_http::{NO_RESPONSE, body_text};

/// The time limit for a connector that goes on listening after the case's responses have run out.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(5);

/// A request to a webhook. It needs no signature, since checking one is the host's job.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Request {
    method: Option<String>,
    query: BTreeMap<String, Value>,
    headers: BTreeMap<String, Value>,
    body: Value,
}

pub async fn call(connector: &Connector, export: &str, arguments: &Settings) -> Result<Result<ToolOutput, Failure>> {
    let inbox = Arc::new(RecordingInbox::default());
    Ok(match export {
        "check" => connector.check().await.map(ToolOutput::from_text),
        "listen" => match tokio::time::timeout(LISTEN_TIMEOUT, connector.listen(inbox.clone())).await {
            Ok(Err(failure)) if !failure.message.contains(NO_RESPONSE) => Err(failure),
            _ => Ok(ToolOutput::from_json(json!({"messages": *inbox.0.lock()}))),
        },
        "receive" => {
            ensure!(connector.has_webhook(), "it has no webhook; request a secret with `origin: webhook`");
            let (head, body) = request(arguments).context("arguments")?.into_parts();
            connector.receive(&head, body.as_bytes(), inbox.clone()).await.map(|response| {
                let response = match response {
                    WebhookResponse::Empty => Value::Null,
                    WebhookResponse::Text(text) => text.into(),
                    WebhookResponse::Json(json) => serde_json::from_str(&json).unwrap_or(json.into()),
                };
                ToolOutput::from_json(json!({"messages": *inbox.0.lock(), "response": response}))
            })
        }
        "send" => send(connector, arguments).await.map(|()| ToolOutput::from_text("")),
        _ => bail!("a connector's `call` is check, listen, receive or send"),
    })
}

fn request(arguments: &Settings) -> Result<http::Request<String>> {
    let Request { method, query, headers, body } = serde_json::from_value(arguments.clone().into())?;
    let query = query.into_iter().map(|(key, value)| (key, body_text(value)));
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let start =
        http::Request::builder().method(&*method.unwrap_or("POST".into()).to_uppercase()).uri(format!("/?{query}"));
    Ok(headers.into_iter().fold(start, |it, (name, value)| it.header(name, body_text(value))).body(body_text(body))?)
}

async fn send(connector: &Connector, arguments: &Settings) -> Result<(), Failure> {
    let argument = |key: &str| arguments.get(key).and_then(Value::as_str).unwrap_or_default();
    for (number, part) in (1..).zip(connector.split(argument("text")).await?) {
        let post = Post {
            key: format!("test-{number}"),
            space: argument("space").into(),
            address: arguments.get("address").map(Value::to_string),
            part,
            purpose: Purpose::Reply,
        };
        connector.send(&post).await?;
    }
    Ok(())
}

#[derive(Default)]
struct RecordingInbox(Mutex<Vec<Value>>);

#[async_trait]
impl Inbox for RecordingInbox {
    fn deliver(&self, Message { id, sender, space, thread, text, quoted, address, .. }: Message) -> Result<()> {
        let address: Value = serde_json::from_str(&address).unwrap_or_default();
        self.0.lock().push(json!({
            "id": id, "sender": sender, "space": space, "thread": thread, "text": text, "quoted": quoted,
            "address": address,
        }));
        Ok(())
    }

    async fn answer(&self, _: &str, _: &str, _: bool) -> Result<String> {
        bail!(Failure::not_found("a test has no open question"))
    }
}
