//! Puts a call's questions to the person at the client, by elicitation.
//!
//! Up to the 2025 revisions a server sends a request of its own. From 2026 it ends the call with the question, and the
//! client calls again with the answer, so the call is kept waiting here in between.

use std::collections::VecDeque;
use std::sync::Arc;

use errors::Failure;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{ToolOutput, Tools};

/// A client may never come back with an answer, and each waiting call holds one of the server's few call slots.
const MAX_WAITING_CALLS: usize = 8;
const FIELD: &str = "allow";

type Question = (String, oneshot::Sender<bool>);

/// Asks the person at the client that made one call.
pub struct Asker(mpsc::UnboundedSender<Question>);

impl Asker {
    /// Returns whether the person agreed, or `None` if the client can't ask them.
    pub async fn ask(&self, message: String) -> Option<bool> {
        let (answer, answered) = oneshot::channel();
        self.0.send((message, answer)).ok()?;
        answered.await.ok()
    }
}

pub enum Step {
    Done(Result<ToolOutput, Failure>),
    Asks(InputRequiredResult),
}

struct RunningCall {
    request: CallToolRequestParams,
    outcome: BoxFuture<'static, Result<ToolOutput, Failure>>,
    questions: mpsc::UnboundedReceiver<Question>,
}

struct WaitingCall {
    /// The client sends this back with its answer.
    state: String,
    call: RunningCall,
    answer: oneshot::Sender<bool>,
}

#[derive(Default)]
pub struct Calls {
    waiting: Mutex<VecDeque<WaitingCall>>,
    /// Once the client's input has ended, no answer can come.
    pub input_ended: CancellationToken,
}

impl Calls {
    /// Starts a call, or resumes one with an answer, and runs it until it ends or must wait for the client.
    pub async fn advance(
        &self,
        tools: Arc<dyn Tools>,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Step {
        let mut call = self.resume(&request).unwrap_or_else(|| start(tools, request));
        loop {
            let (message, answer) = tokio::select! {
                outcome = &mut call.outcome => return Step::Done(outcome),
                Some(question) = call.questions.recv() => question,
            };
            let Some(form) = form(&message).filter(|_| can_show_forms(context)) else { continue };
            if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
                return Step::Asks(self.keep_waiting(call, answer, form));
            }
            if let Some(Ok(reply)) = self.input_ended.run_until_cancelled(context.peer.create_elicitation(form)).await {
                let _ = answer.send(is_yes(&json!(reply)));
            }
        }
    }

    fn keep_waiting(
        &self,
        call: RunningCall,
        answer: oneshot::Sender<bool>,
        form: ElicitRequestParams,
    ) -> InputRequiredResult {
        let (mut waiting, state) = (self.waiting.lock(), base::random::hex(16));
        if waiting.len() == MAX_WAITING_CALLS {
            waiting.pop_front();
        }
        waiting.push_back(WaitingCall { state: state.clone(), call, answer });
        let question = InputRequest::Elicitation(ElicitRequest::new(form));
        InputRequiredResult::new(Some([(FIELD.into(), question)].into()), Some(state))
    }

    /// An answer counts once, and only for the very call that asked.
    fn resume(&self, request: &CallToolRequestParams) -> Option<RunningCall> {
        let mut waiting = self.waiting.lock();
        let place = waiting.iter().position(|WaitingCall { state, call, .. }| {
            request.request_state.as_ref() == Some(state)
                && (&request.name, &request.arguments) == (&call.request.name, &call.request.arguments)
        })?;
        let WaitingCall { call, answer, .. } = waiting.remove(place)?;
        let _ = answer.send(is_yes(&json!(request.input_responses)[FIELD]));
        Some(call)
    }
}

fn start(tools: Arc<dyn Tools>, request: CallToolRequestParams) -> RunningCall {
    let (asker, questions) = mpsc::unbounded_channel();
    let (name, arguments) = (request.name.clone(), request.arguments.clone().unwrap_or_default());
    let outcome = Box::pin(async move { tools.call(&name, arguments.into(), Asker(asker)).await });
    RunningCall { request, outcome, questions }
}

/// A client that names no mode takes forms.
fn can_show_forms(context: &RequestContext<RoleServer>) -> bool {
    let modes = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// The form has a box to tick, since some clients accept an empty form without showing it.
fn form(message: &str) -> Option<ElicitRequestParams> {
    let allow = json!({"type": "boolean", "title": "Allow it, this once", "default": false});
    let schema = json!({"type": "object", "properties": {FIELD: allow}, "required": [FIELD]});
    serde_json::from_value(json!({"mode": "form", "message": message, "requestedSchema": schema})).ok()
}

fn is_yes(reply: &Value) -> bool {
    reply["action"] == "accept" && reply["content"][FIELD] == true
}
