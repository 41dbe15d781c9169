//! What a source of tools implements, and what it is handed for a call.

use std::sync::Arc;

use access::{Authority, Need};
use anyhow::Result;
use async_trait::async_trait;
use config::{Behaviour, Origin};
use errors::Failure;
use mcp::{ToolInfo, ToolOutput};
use record::state::{ConversationId, StoredScratch};
use sandbox::{Call, Programs, Transaction};
use serde_json::Value;

use super::CallChanges;
use crate::Principal;
use crate::turn::CallGuard;

#[async_trait]
pub trait Provider: Send + Sync {
    /// The provider's name under `plugins` in the configuration.
    fn name(&self) -> &str;

    /// The most that its tools may touch. The caller's gate narrows that further.
    fn authority(&self) -> &Arc<Authority>;

    /// The servers that its tools can send their arguments to.
    fn destinations(&self) -> &[Origin] {
        self.authority().granted_hosts()
    }

    /// Whether its tools can open the workspace's files. If not, no argument of theirs is a path here.
    fn runs_here(&self) -> bool {
        true
    }

    /// Lists the provider's tools. This is called each time that the configuration is read.
    async fn list(&self, warnings: &mut Vec<String>) -> Result<Vec<Declaration>>;

    /// Runs a call that the hooks and the gate have allowed. `tool` is the name in the declaration's `info`.
    ///
    /// The provider must change files only through `context`. After an approval, or a conflict with another writer, the
    /// same call is made again with a new context.
    async fn call(&self, tool: &str, arguments: &Value, context: &CallContext) -> Result<ToolOutput, Failure>;
}

/// All that the host knows about a tool. Nothing else treats one tool differently from another.
pub struct Declaration {
    /// The tool's description, with the provider's own name for the tool.
    pub info: ToolInfo,
    /// The name that agents and rules use, and which rules apply.
    pub for_gate: gate::Tool,
    /// A notebook right that the caller must have, besides those that the tool's file operations require.
    pub need: Option<Need>,
    pub behaviours: Vec<Behaviour>,
    /// The reason that one of the tool's schemas can't be used. If this is set, the tool is left out.
    pub bad_schema: Option<String>,
}

/// What one attempt at a call may use.
pub struct CallContext {
    /// The call's limits, and where its refusals are reported.
    pub call: Arc<Call>,
    /// The workspace's files, checked by the gate. Writes are staged here until the call succeeds.
    pub files: Arc<Transaction>,
    /// The arguments that are paths, if the tool's schema marks any so.
    pub paths: Option<Vec<String>>,
    pub programs: Arc<Programs>,
    pub conversation: Option<ConversationId>,
    pub(crate) turn_id: String,
    /// Scratch space as it was before the call.
    pub(crate) scratch: StoredScratch,
    pub(crate) principal: Arc<Principal>,
    pub(crate) changes: Arc<CallChanges>,
    pub(crate) guard: Arc<CallGuard>,
}
