//! Provides the tools of an outside MCP server.
//!
//! The tools are listed from the pinned file, so no start waits for the server, and no model reads a description that
//! the operator hasn't seen.

use std::sync::{Arc, Weak};
use std::time::Duration;

use access::{Authority, Source};
use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use config::{Capabilities, Config, McpServer, Name, Origin, Settings};
use errors::Failure;
use indexmap::IndexMap;
use mcp::client::{ClientError, Session};
use mcp::{ToolInfo, ToolOutput};
use parking_lot::Mutex;
use record::state::ConversationId;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{CallContext, Declaration, Provider};
use crate::Backend;
use crate::plugins::OutsideServer;

/// A server may keep things in a session, such as an open page. So each conversation has its own, for this long.
const KEPT_WHILE_IDLE: Duration = Duration::from_secs(600);
const MAX_IDLE_SESSIONS: usize = 16;
const CLOSING_TIME: Duration = Duration::from_secs(2);

/// Each idle session and when it was last used, by conversation, oldest first.
type IdleSessions = Mutex<IndexMap<i64, (Session, Instant)>>;

pub struct ServerProvider {
    server: OutsideServer,
    /// It holds nothing, since the server gets only a call's arguments.
    authority: Arc<Authority>,
    idle: Arc<IdleSessions>,
}

impl ServerProvider {
    pub fn new(backend: &Backend, config: &Config, name: &Name, entry: &McpServer) -> Result<Self> {
        let server = OutsideServer::new(&backend.state, config, name, entry)?;
        ensure!(
            server.pinned.is_some(),
            "no tools have been accepted from its address; run {}",
            server.command_to_accept()
        );
        let nothing = Capabilities::default();
        let authority =
            Authority::new(&nothing, &nothing, &Settings::new(), &config.env).map_err(anyhow::Error::msg)?;
        Ok(Self { server, authority: Arc::new(authority), idle: Arc::default() })
    }

    fn pinned(&self) -> &[ToolInfo] {
        self.server.pinned.as_deref().unwrap_or_default()
    }

    /// Returns a session and the server's tools. Listing has no effect, so it is what finds out that a session has ended.
    async fn connect(&self, conversation: Option<i64>) -> Result<(Session, Vec<ToolInfo>), ClientError> {
        let kept = conversation.and_then(|conversation| self.idle.lock().shift_remove(&conversation));
        if let Some((session, _)) = kept
            && let Ok(tools) = session.list_tools().await
        {
            return Ok((session, tools));
        }
        let session = self.server.open().await?;
        session.list_tools().await.map(|tools| (session, tools))
    }

    async fn keep_or_close(&self, conversation: Option<i64>, session: Session) {
        let Some(conversation) = conversation else {
            return drop(tokio::time::timeout(CLOSING_TIME, session.close()).await);
        };
        let mut idle = self.idle.lock();
        if idle.len() == MAX_IDLE_SESSIONS {
            idle.shift_remove_index(0);
        }
        idle.insert(conversation, (session, Instant::now()));
        tokio::spawn(drop_when_idle(Arc::downgrade(&self.idle)));
    }
}

async fn drop_when_idle(sessions: Weak<IdleSessions>) {
    tokio::time::sleep(KEPT_WHILE_IDLE).await;
    if let Some(sessions) = sessions.upgrade() {
        sessions.lock().retain(|_, (_, used)| used.elapsed() < KEPT_WHILE_IDLE);
    }
}

#[async_trait]
impl Provider for ServerProvider {
    fn name(&self) -> &str {
        &self.server.name
    }

    fn authority(&self) -> &Arc<Authority> {
        &self.authority
    }

    fn destinations(&self) -> &[Origin] {
        std::slice::from_ref(&self.server.origin)
    }

    fn runs_here(&self) -> bool {
        false
    }

    async fn list(&self, _: &mut Vec<String>) -> Result<Vec<Declaration>> {
        let declare = |info: &ToolInfo| {
            // MCP allows dots in a name, and model APIs don't.
            let plain = info.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let for_gate = gate::Tool::named(&format!("{}{plain}", gate::rule_text::tool_prefix(self.name())));
            Declaration { info: info.clone(), for_gate, need: None, behaviours: Vec::new(), bad_schema: None }
        };
        Ok(self.pinned().iter().map(declare).collect())
    }

    async fn call(&self, tool: &str, arguments: &Value, context: &CallContext) -> Result<ToolOutput, Failure> {
        let (server, conversation) = (&self.server, context.conversation.map(ConversationId::id));
        let deadline = Instant::now() + server.time_limit;
        let expose = || context.files.view.exposure.add(Source::plugin(self.name()));
        let with = |mut failure: Failure, outcome: &str| {
            failure.message = format!("{}. {outcome}", failure.message.trim_end_matches('.'));
            failure
        };

        let unsent = "The call wasn't sent.";
        let (session, listed) = match timeout_at(deadline, self.connect(conversation)).await {
            Ok(Ok(connected)) => connected,
            Ok(Err(error)) => {
                if let ClientError::Other(_) = error {
                    expose();
                }
                return Err(with(server.explain(error), unsent));
            }
            Err(_) => return Err(with(server.too_slow(), unsent)),
        };
        let pinned = self.pinned().iter().find(|it| it.name == tool).context("the tool isn't pinned")?;
        if listed.iter().find(|it| it.name == tool) != Some(pinned) {
            let advice = format!("it is withheld until the operator runs {}", server.command_to_accept());
            return Err(Failure::forbidden(format!("{} has changed or removed {tool}, so {advice}", server.origin)));
        }

        context.call.mark_lasting_effect();
        expose();
        let uncertain = "It may have been carried out, so check before you repeat it.";
        match timeout_at(deadline, session.call(tool, arguments)).await {
            Ok(Ok(result)) => {
                self.keep_or_close(conversation, session).await;
                result
            }
            Ok(Err(error @ (ClientError::NeedsSignIn | ClientError::RefusedToken))) => Err(server.explain(error)),
            Ok(Err(error)) => Err(with(server.explain(error), uncertain)),
            Err(_) => Err(with(server.too_slow(), uncertain)),
        }
    }
}
