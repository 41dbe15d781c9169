//! A transport that holds back the end of input until every request has been answered.
//!
//! A script may write all of its requests and then close its input. On seeing the end of input, the MCP library would
//! drop any call that takes more than five seconds.

use std::collections::HashSet;

use rmcp::RoleServer;
use rmcp::model::{ClientNotification, ClientRequest, JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct AnswerAll<T> {
    inner: T,
    input_ended: CancellationToken,
    unanswered: watch::Sender<HashSet<RequestId>>,
}

impl<T> AnswerAll<T> {
    pub fn new(inner: T, input_ended: CancellationToken) -> Self {
        Self { inner, input_ended, unanswered: watch::Sender::default() }
    }

    fn track(&self, message: &RxJsonRpcMessage<RoleServer>) {
        match message {
            // A subscription never finishes by itself, so don't wait for it.
            JsonRpcMessage::Request(it) if !matches!(it.request, ClientRequest::SubscriptionsListenRequest(_)) => {
                self.unanswered.send_modify(|ids| _ = ids.insert(it.id.clone()))
            }
            JsonRpcMessage::Notification(it) => {
                if let ClientNotification::CancelledNotification(cancelled) = &it.notification {
                    self.unanswered
                        .send_modify(|ids| ids.retain(|id| Some(id) != cancelled.params.request_id.as_ref()));
                }
            }
            _ => {}
        }
    }
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for AnswerAll<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(it) => Some(it.id.clone()),
            JsonRpcMessage::Error(it) => it.id.clone(),
            _ => None,
        };
        let (sending, unanswered) = (self.inner.send(message), self.unanswered.clone());
        async move {
            let sent = sending.await;
            if let Some(id) = answered {
                unanswered.send_modify(|ids| _ = ids.remove(&id));
            }
            sent
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        if !self.input_ended.is_cancelled() {
            match self.inner.receive().await {
                Some(message) => {
                    self.track(&message);
                    return Some(message);
                }
                None => self.input_ended.cancel(),
            }
        }
        let _ = self.unanswered.subscribe().wait_for(HashSet::is_empty).await;
        None
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
