//! Calls a connector plugin, each time in a new instance, and serves it the `inbox` interface.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use config::{Interface, Limits};
use errors::Failure;
use tokio::sync::Semaphore;
use wasmtime::Store;

use crate::bindings::chat::{Message, Place, Post};
use crate::bindings::connector::ConnectorPre;
use crate::bindings::connector::exports::openstation::plugin::service::Guest as Service;
use crate::bindings::inbox;
use crate::bindings::membership::MembershipPre;
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};
use crate::{CALLS_AT_ONCE, Call, Listener, Plugin, Sandbox};

/// The callbacks for a listening connector. Each inbox belongs to one connector, so that no connector can speak for
/// another.
#[async_trait]
pub trait Inbox: Send + Sync {
    fn deliver(&self, message: Message) -> Result<()>;
    async fn answer(&self, question: &str, sender: &str, approves: bool) -> Result<String>;
}

pub struct Connector {
    pub plugin: Arc<Plugin>,
    pub(super) sandbox: Arc<Sandbox>,
    limits: Limits,
    listener: Arc<dyn Listener>,
    pub(super) call_slots: Semaphore,
}

/// A new instance, and its exports.
struct Instance {
    store: Store<Guest>,
    service: Service,
}

/// Calls one export in a new instance, within the time that a tool call has.
macro_rules! call_export {
    ($connector:ident.$export:ident($($argument:expr),*)) => {{
        let _permit = $connector.call_slots.acquire().await;
        let call = $connector.new_call();
        let Instance { mut store, service } = $connector.instantiate(&call, None).await?;
        let export = service.$export(&mut store, $($argument),*);
        let ran = call.clock.limit(call.limits.tool_time(), "toolSeconds", export).await;
        (ran.map_err(|error| store.data().explain(error))?, call)
    }};
}

impl Connector {
    pub fn new(sandbox: &Arc<Sandbox>, plugin: Plugin, limits: Limits, listener: Arc<dyn Listener>) -> Self {
        Self {
            plugin: plugin.into(),
            sandbox: sandbox.clone(),
            limits,
            listener,
            call_slots: Semaphore::new(CALLS_AT_ONCE),
        }
    }

    /// Whether both connectors have the same code, settings, grant, secrets and limits.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|connector| {
            let Plugin { code, settings, grant, authority, mail_oauth, .. } = &*connector.plugin;
            let secrets: Vec<_> = authority.secrets.iter().map(|secret| &secret.value).collect();
            (code.digest(), settings, grant, secrets, mail_oauth, connector.limits)
        });
        ours == theirs
    }

    pub async fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<(), Failure> {
        let call = self.new_call();
        let Instance { mut store, service } = self.instantiate(&call, Some(inbox)).await?;
        let ran = service.call_listen(&mut store).await.map_err(|error| store.data().explain(error))?;
        explain_failure((ran, call))
    }

    pub async fn check(&self) -> Result<String, Failure> {
        explain_failure(call_export!(self.call_check()))
    }

    pub async fn look_up(&self, space: &str) -> Result<Place, Failure> {
        explain_failure(call_export!(self.call_look_up(space)))
    }

    /// Whether `handle` is a full member of the organisation. This is always false unless the connector is granted
    /// `membership`.
    pub async fn is_member(&self, handle: &str) -> Result<bool, Failure> {
        if !self.plugin.authority.may_use(Interface::Membership) {
            return Ok(false);
        }
        let _permit = self.call_slots.acquire().await;
        let call = self.new_call();
        let linked = self.sandbox.load_as(&self.plugin, &call, MembershipPre::new).await.map_err(Failure::rejected)?;
        let mut store = Guest::store(&self.sandbox, &self.plugin, &call, Task::Connector(None))?;
        let ask = async {
            let instance = linked.instantiate_async(&mut store).await?;
            instance.openstation_membership_members().call_is_member(&mut store, handle).await
        };
        let asked = call.clock.limit(call.limits.tool_time(), "toolSeconds", ask).await;
        let answer = asked.map_err(|error| store.data().explain(error))?;
        answer.map_err(|cause| Failure::failed(format!("{cause:.2000}")))
    }

    pub async fn read_thread(&self, address: &String) -> Result<Option<String>, Failure> {
        explain_failure(call_export!(self.call_read_thread(address)))
    }

    pub async fn show_typing(&self, address: &String) -> Result<bool, Failure> {
        Ok(call_export!(self.call_show_typing(address)).0)
    }

    pub async fn split(&self, markdown: &str) -> Result<Vec<String>, Failure> {
        Ok(call_export!(self.call_split(markdown)).0)
    }

    pub async fn send(&self, post: &Post) -> Result<(), Failure> {
        explain_failure(call_export!(self.call_send(post)))
    }

    pub(super) fn new_call(&self) -> Arc<Call> {
        Call::new(self.plugin.name(), "", self.limits, self.listener.clone())
    }

    async fn instantiate(&self, call: &Arc<Call>, inbox: Option<Arc<dyn Inbox>>) -> Result<Instance, Failure> {
        let linked = self.sandbox.load_as(&self.plugin, call, ConnectorPre::new).await?;
        let mut store = Guest::store(&self.sandbox, &self.plugin, call, Task::Connector(inbox))?;
        let instance =
            call.clock.limit(call.limits.tool_time(), "toolSeconds", linked.instantiate_async(&mut store)).await;
        let service = instance.map_err(|error| store.data().explain(error))?.openstation_plugin_service().clone();
        Ok(Instance { store, service })
    }
}

/// Adds to a connector's failure what only the host knows: which variable a rejected credential came from, or why the
/// host refused a request.
pub(super) fn explain_failure<T>((outcome, call): (Result<T, impl Into<Failure>>, Arc<Call>)) -> Result<T, Failure> {
    outcome.map_err(Into::into).map_err(|mut failure| {
        match (&*failure.code, call.last_secret.lock().as_ref(), call.refusals().last()) {
            ("unauthorized", Some(variable), _) => failure.message += &format!("; check {variable}"),
            ("forbidden", _, Some(refusal)) => failure.message = refusal.to_string(),
            _ => {}
        }
        failure
    })
}

impl Guest {
    fn inbox(&self) -> Result<Arc<dyn Inbox>> {
        match &self.task {
            Task::Connector(Some(inbox)) => Ok(inbox.clone()),
            _ => Err(Failure::forbidden(
                "the inbox is open only to a connector that is listening, or receiving a request",
            )
            .into()),
        }
    }
}

impl inbox::Host for Guest {
    async fn deliver(&mut self, message: Message) -> HostResult<()> {
        self.to_host_result(self.inbox().and_then(|inbox| tokio::task::block_in_place(|| inbox.deliver(message))))
    }

    async fn answer(&mut self, question: String, sender: String, approves: bool) -> HostResult<String> {
        let inbox = self.inbox();
        let outcome = async { inbox?.answer(&question, &sender, approves).await }.await;
        self.to_host_result(outcome)
    }
}
