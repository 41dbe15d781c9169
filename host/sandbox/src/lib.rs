//! Runs WASI components with only the access that they were granted. This crate knows no particular tool or note.
//!
//! - [`Sandbox`] is the entry point. `tool`, `executor`, `connector` and `program` each run one kind of component.
//!   `functions` and `python` are the two other forms that a tool plugin can have, and `webhook` is a connector's.
//! - `bundle`, `code`, `load`, `cache` and `engine` take a component from bytes to linked code.
//! - `guest` is the host's side of one instance, [`Call`] records what happens during a run, and `limits` bounds what a
//!   run may use.
//! - Each capability has a module, which checks the grant: `filesystem`, `http`, `websocket`, `mail`, `commands`,
//!   `skills`, `notebooks`, `reply`, `claude` and, for settings and stored state, `common_imports`. `engine` links them
//!   all, with `decoding`, `pictures` and a connector's `attachments`, which need no grant.
//! - A component calls back into the rest of the host through traits that other crates implement: [`TurnHost`],
//!   [`Meter`], [`NotebookHost`], [`SendGuard`], [`Inbox`] and [`Listener`].

mod attachments;
mod bindings;
mod bundle;
mod cache;
mod cache_pruning;
mod call;
mod claude;
mod code;
mod commands;
mod common_imports;
mod connector;
mod decoding;
mod engine;
mod executor;
mod filesystem;
mod functions;
mod guest;
mod http;
mod limits;
mod load;
mod mail;
mod meter;
mod notebooks;
mod pictures;
mod plugin;
mod program;
mod python;
mod reply;
mod schema;
mod skills;
mod tool;
mod webhook;
mod websocket;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use self::http::SendGuard;
use anyhow::{Result, anyhow};
pub use bindings::attachments::{Attachment, OutgoingFile};
pub use bindings::chat;
pub use bindings::command_lines::Step;
pub use bindings::commands::Finished;
pub use bindings::runner::{PastTurn, Request};
pub use bundle::{Outline, Summary, ToolSource, sections};
use cache::Cache;
pub use call::{Call, Listener};
pub use code::{Code, Stored};
pub use commands::Programs;
use config::Workspace;
pub use connector::{Connector, Inbox};
pub use engine::CALLS_AT_ONCE;
pub use executor::TurnHost;
pub use filesystem::{Mounts, Staged, Transaction};
use guest::Guest;
pub use limits::MAX_OUTPUT_BYTES;
pub use mail::PendingMailSignIn;
pub use meter::Meter;
pub use notebooks::NotebookHost;
use parking_lot::Mutex;
pub use plugin::{Plugin, Provenance};
use record::state::State;
pub use reply::ReplyFile;
pub use schema::Schema;
pub use tool::{ListedTool, MAX_TOOLS, ToolContext};
use wasmtime::component::{InstancePre, Linker};
pub use webhook::{Proof, Signed, WebhookRefusal, WebhookResponse, check_webhook_secret};

pub struct Sandbox {
    workspace: Arc<Workspace>,
    state: Arc<State>,

    parallel_turns: u32,
    linker: OnceLock<Result<Linker<Guest>>>,
    /// If the cache can't be opened, everything still works, but each start compiles again.
    cache: Result<Cache>,
    /// The components that have been linked, by digest.
    loaded: Mutex<HashMap<String, InstancePre<Guest>>>,
    clients: http::Clients,
    fake_network: OnceLock<http::FakeNetwork>,
    claude_queue: claude::SlotQueue,
    claude_login: claude::LoginCache,
}

impl Sandbox {
    pub fn new(workspace: Arc<Workspace>, state: Arc<State>, parallel_turns: u32) -> Arc<Self> {
        Arc::new(Self {
            linker: OnceLock::new(),
            cache: Cache::open(workspace.root()),
            loaded: Mutex::default(),

            clients: http::Clients::default(),
            fake_network: OnceLock::new(),
            claude_queue: claude::SlotQueue::default(),
            claude_login: claude::LoginCache::default(),
            workspace,
            state,
            parallel_turns,
        })
    }

    /// Returns the linker. It and its engine are created on first use, because many commands run no component.
    fn linker(&self) -> Result<&Linker<Guest>> {
        let made = self.linker.get_or_init(|| engine::linker(&engine::engine(self.parallel_turns)?));
        made.as_ref().map_err(|error| anyhow!("can't start the Wasm engine: {error:#}"))
    }

    /// Returns the folder where compiled code is cached, or a warning that says why there is none.
    pub fn cache_folder(&self) -> Result<&Path, String> {
        let problem = |error: &anyhow::Error| {
            format!("compiled code isn't cached, so every start is slow: {error:#}; set XDG_CACHE_HOME")
        };
        self.cache.as_ref().map_err(problem)?.writable_folder().map_err(|error| problem(&error))
    }

    /// Replaces the network, for testing a plugin. From now on no request leaves the process: `answer` returns each
    /// response, or says why there is none.
    pub fn replace_network(
        &self,
        answer: impl Fn(&reqwest::Request) -> Result<reqwest::Response, String> + Send + Sync + 'static,
    ) {
        let _ = self.fake_network.set(Box::new(answer));
    }
}
