//! Runs components with only what they were handed. Each capability has a file or folder of its own.

mod basics;
mod bindings;
mod builtin;
mod bundle;
mod cache;
mod cache_pruning;
mod call;
mod claude;
mod code;
mod commands;
mod connector;
mod engine;
mod executor;
mod filesystem;
mod guest;
mod http;
mod limits;
mod load;
mod mail;
mod meter;
mod notebooks;
mod plugin;
mod program;
mod schema;
mod skills;
mod tool;
mod websocket;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use wasmtime::component::{InstancePre, Linker};

pub use bindings::chat;
pub use bindings::commands::Finished;
pub use bindings::runner::{PastTurn, Request};
pub use bundle::{Outline, Summary, attach_manifest};
use cache::Cache;
pub use call::{Call, Listener};
use code::Code;
pub use commands::Programs;
pub use connector::{Connector, Inbox};
pub use engine::CALLS_AT_ONCE;
pub use executor::Turn;
pub use filesystem::Staged;
use guest::Guest;
pub use meter::Meter;
pub use plugin::{Package, Plugin, check_plugin_name, check_settings, is_builtin, plugin_names};
pub use schema::Schema;
pub use tool::Listed;

use crate::notebooks::Notebooks;
use crate::state::State;
use crate::workspace::Workspace;

pub struct Sandbox {
    workspace: Arc<Workspace>,
    state: Arc<State>,
    notebooks: Arc<Notebooks>,
    parallel_turns: u32,
    linker: OnceLock<Result<Linker<Guest>>>,
    /// Without one, everything still works and each start compiles again.
    cache: Result<Cache>,
    /// By digest.
    loaded: Mutex<HashMap<String, InstancePre<Guest>>>,
    python: Arc<Code>,
    clients: http::Clients,
    canned: OnceLock<http::Canned>,
    claude_queue: claude::Queue,
    claude_login: claude::KnownLogin,
}

impl Sandbox {
    pub fn new(
        workspace: Arc<Workspace>,
        state: Arc<State>,
        notebooks: Arc<Notebooks>,
        parallel_turns: u32,
    ) -> Arc<Self> {
        Arc::new(Self {
            linker: OnceLock::new(),
            cache: Cache::open(workspace.root()),
            loaded: Mutex::default(),
            python: Arc::new(Code::embedded("Python", &builtin::PYTHON)),
            clients: http::Clients::default(),
            canned: OnceLock::new(),
            claude_queue: claude::Queue::default(),
            claude_login: claude::KnownLogin::default(),
            workspace,
            state,
            notebooks,
            parallel_turns,
        })
    }

    /// Made, with its engine, on first use. Many commands run no component.
    fn linker(&self) -> Result<&Linker<Guest>> {
        let made = self.linker.get_or_init(|| engine::linker(&engine::engine(self.parallel_turns)?));
        made.as_ref().map_err(|error| anyhow!("can't start the Wasm engine: {error:#}"))
    }

    /// Where compiled code is kept, or why it isn't.
    pub fn cache_folder(&self) -> Result<&Path, String> {
        let problem = |error: &anyhow::Error| {
            format!("compiled code isn't cached, so every start is slow: {error:#}; set XDG_CACHE_HOME")
        };
        self.cache.as_ref().map_err(problem)?.writable_folder().map_err(|error| problem(&error))
    }

    /// From now on no request leaves the process: `answer` gives each response, or says why there is none.
    pub fn replace_network(
        &self,
        answer: impl Fn(&reqwest::Request) -> Result<reqwest::Response, String> + Send + Sync + 'static,
    ) {
        let _ = self.canned.set(Box::new(answer));
    }
}
