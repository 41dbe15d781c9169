//! Hands a connector the requests that come to its webhook. `proof` checks them first, so the connector never needs
//! the secret.

mod proof;

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use errors::Failure;
use http::header::{AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION};
use http::request::Parts;
pub use proof::{Proof, Signed, WebhookRefusal, check_webhook_secret};

use crate::bindings::chat::Message;
use crate::bindings::webhook::WebhookPre;
use crate::bindings::webhook::exports::openstation::webhook::receiver;
pub use crate::bindings::webhook::exports::openstation::webhook::receiver::Response as WebhookResponse;
use crate::connector::explain_failure;
use crate::guest::{Guest, Task};
use crate::http::Scrubber;
use crate::limits::{MAX_OUTPUT_BYTES, exceeded};
use crate::{Connector, Inbox};

impl Connector {
    pub fn has_webhook(&self) -> bool {
        self.plugin.authority.webhook_secrets().next().is_some()
    }

    /// Passes on a request that has been checked. This succeeds only if all its messages are stored, whatever the
    /// connector says. The code is `busy` if one was over a limit on rate or on the queue.
    pub async fn receive(&self, head: &Parts, body: &[u8], inbox: Arc<dyn Inbox>) -> Result<WebhookResponse, Failure> {
        let (call, request) = (self.new_call(), self.without_secrets(head, body));
        let inbox = Arc::new(WatchedInbox { inbox, first_loss: OnceLock::new() });
        let linked = self.sandbox.load_as(&self.plugin, &call, WebhookPre::new).await?;
        let mut store = Guest::store(&self.sandbox, &self.plugin, &call, Task::Connector(Some(inbox.clone())))?;
        let receive = async {
            let instance = linked.instantiate_async(&mut store).await?;
            match instance.openstation_webhook_receiver().call_receive(&mut store, &request).await? {
                Ok(WebhookResponse::Text(body) | WebhookResponse::Json(body)) if body.len() > MAX_OUTPUT_BYTES => {
                    Err(exceeded(format!("returned more than {MAX_OUTPUT_BYTES} bytes")))
                }
                outcome => Ok(outcome),
            }
        };
        let received = call.clock.limit(call.limits.tool_time(), "toolSeconds", receive).await;
        let outcome = received.map_err(|error| store.data().explain(error))?;
        if let Some(loss) = inbox.first_loss.get() {
            return Err(loss.clone());
        }
        let as_failure = |receiver::Failure { code, message }| Failure { code, message, details: None }.truncated();
        explain_failure((outcome.map_err(as_failure), call))
    }

    /// A token is blanked wherever it is, since services and proxies repeat it in other fields.
    fn without_secrets(&self, head: &Parts, body: &[u8]) -> receiver::Request {
        let scrubber = Scrubber::new(&self.plugin.authority.secrets);
        let clean = |name: &str, value: &str| (scrubber.scrub_text(name), scrubber.scrub_text(value));
        // With a signature, the connector could guess at a weak secret.
        let slots = Vec::from_iter(self.plugin.authority.webhook_secrets().map(|secret| &secret.slot));
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query = query.filter(|(key, _)| !slots.contains(&&config::Slot::Query(key.to_string())));
        let headers = head.headers.iter().filter(|(name, _)| {
            ![AUTHORIZATION, COOKIE, PROXY_AUTHORIZATION].contains(name)
                && !slots.contains(&&config::Slot::Header((*name).clone()))
        });
        receiver::Request {
            method: head.method.to_string(),
            query: query.map(|(key, value)| clean(&key, &value)).collect(),
            headers: headers.map(|(name, it)| clean(name.as_str(), &String::from_utf8_lossy(it.as_bytes()))).collect(),
            body: scrubber.scrub_bytes(body),
        }
    }
}

/// Notices a message that wasn't stored and could be later, since a connector may ignore the error.
struct WatchedInbox {
    inbox: Arc<dyn Inbox>,
    first_loss: OnceLock<Failure>,
}

#[async_trait]
impl Inbox for WatchedInbox {
    fn deliver(&self, message: Message) -> Result<()> {
        self.inbox.deliver(message).inspect_err(|error| {
            let code = match error.downcast_ref::<Failure>().map(|failure| &*failure.code) {
                Some("invalid") => return,
                Some("limit_exceeded") => "busy",
                _ => "failed",
            };
            let message = format!("one of its messages wasn't stored: {error:#}");
            let _ = self.first_loss.set(Failure { code: code.into(), message, details: None });
        })
    }

    async fn answer(&self, question: &str, sender: &str, approves: bool) -> Result<String> {
        self.inbox.answer(question, sender, approves).await
    }
}
