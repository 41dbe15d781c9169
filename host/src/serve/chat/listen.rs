//! Keeps each connector listening, in its own task, and restarts it when it stops.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use errors::Failure;
use sandbox::{Connector, Inbox};
use tokio_util::sync::DropGuard;

use super::inbox::ConnectorInbox;
use super::{ChatService, back_off, requested_wait};
use crate::serve::webhooks;

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The wait is long because repeating a wrong password can lock the account.
const WAIT_WHEN_UNAUTHORIZED: Duration = Duration::from_secs(600);

/// A running connector. Dropping this stops it.
pub struct RunningConnector {
    connector: Arc<Connector>,
    _stop: DropGuard,
}

impl ChatService {
    /// Starts, restarts and stops connectors to match the configuration. An unchanged connector keeps running.
    pub(super) fn connect(self: &Arc<Self>) {
        let mut running = self.connectors.lock();
        let mut wanted = HashMap::new();
        for (name, connector) in self.live_config.connectors(&self.observer) {
            let listening = match (connector, running.remove(&name)) {
                (Ok(new), Some(old)) if new.is_same_as(&old.connector) => Some(old),
                (Ok(new), _) => Some(self.start_listening(new.into())),
                (Err(problem), old) => {
                    // The operator may have just withdrawn a webhook's secret, so the old one mustn't go on working.
                    let old = old.filter(|old| !old.connector.has_webhook());
                    let outcome = if old.is_some() { "keeps its last good settings" } else { "can't start" };
                    tracing::error!(connector = name, error = problem.to_string(), "a connector {outcome}");
                    old
                }
            };
            wanted.extend(listening.map(|listening| (name, listening)));
        }
        running.keys().for_each(|name| tracing::info!(connector = name, "a connector is no longer set up"));
        *running = wanted;

        if running.is_empty() {
            tracing::info!("no connector is running; each starts once its credentials are set");
        } else {
            tracing::info!(detail = self.live_config.setup().config.describe_admission(), "admission");
        }
    }

    pub fn connector(&self, name: &str) -> Result<Arc<Connector>, Failure> {
        let running = self.connectors.lock().get(name).map(|listening| listening.connector.clone());
        running.ok_or_else(|| Failure::failed(format!("the connector {name} isn't running; set its credentials")))
    }

    pub fn webhook_inbox(self: &Arc<Self>, connector: &str) -> Arc<dyn Inbox> {
        Arc::new(ConnectorInbox { service: self.clone(), connector: connector.into(), is_for_webhook: true })
    }

    fn start_listening(self: &Arc<Self>, connector: Arc<Connector>) -> RunningConnector {
        if connector.has_webhook() {
            let name = connector.plugin.name();
            tracing::info!(connector = name, path = format!("{}/{name}", webhooks::ROUTE), "a webhook is open");
        }
        let stop = self.stopping.child_token();
        tokio::spawn(stop.clone().run_until_cancelled_owned(self.clone().listen(connector.clone())));
        RunningConnector { connector, _stop: stop.drop_guard() }
    }

    async fn listen(self: Arc<Self>, connector: Arc<Connector>) {
        let name = connector.plugin.name();
        let inbox = Arc::new(ConnectorInbox { service: self, connector: name.into(), is_for_webhook: false });
        let (mut failures, mut last_problem) = (0, None);
        loop {
            let started = Instant::now();
            let failure = connector.listen(inbox.clone()).await.err();
            if connector.has_webhook() && failure.as_ref().is_some_and(|failure| failure.code == "unsupported") {
                return;
            }
            if started.elapsed() > LONGEST_WAIT {
                (failures, last_problem) = (0, None);
            }
            let mut wait = back_off(failures, LONGEST_WAIT);
            failures += 1;
            if let Some(failure) = failure {
                let default_wait = if failure.code == "unauthorized" { WAIT_WHEN_UNAUTHORIZED } else { wait };
                wait = requested_wait(&failure).unwrap_or(default_wait);
                if last_problem.replace(failure.message.clone()).as_ref() != Some(&failure.message) {
                    tracing::error!(
                        connector = name,
                        error = failure.message,
                        "a connector stopped, and will be tried again"
                    );
                }
            }
            tokio::time::sleep(wait).await;
        }
    }
}
