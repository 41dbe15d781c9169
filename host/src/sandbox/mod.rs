//! Runs components with only what they were handed. Each capability has a file or folder of its own.

mod basics;
mod bindings;
mod builtin;
mod cache;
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
mod mail;
mod notebooks;
mod plugin;
mod python;
mod skills;
mod tool;
mod websocket;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre, Linker};

pub use bindings::chat;
pub use bindings::commands::Finished;
pub use bindings::runner::{PastTurn, Request};
use cache::Cache;
pub use call::{Call, Listener};
use code::Code;
pub use connector::{Connector, Inbox};
pub use engine::CALLS_AT_ONCE;
pub use executor::Turn;
pub use filesystem::Staged;
use guest::Guest;
pub use plugin::{Package, Plugin, plugin_names};

use crate::notebooks::Notebooks;
use crate::state::State;
use crate::workspace::Workspace;

pub struct Sandbox {
    workspace: Arc<Workspace>,
    state: Arc<State>,
    notebooks: Arc<Notebooks>,
    engine: Engine,
    linker: Linker<Guest>,
    /// Without one, everything still works and each start compiles again.
    cache: Result<Cache>,
    /// By digest.
    loaded: Mutex<HashMap<String, InstancePre<Guest>>>,
    python: Arc<Code>,
    clients: http::Clients,
    claude_queue: claude::Queue,
}

impl Sandbox {
    pub fn new(
        workspace: Arc<Workspace>,
        state: Arc<State>,
        notebooks: Arc<Notebooks>,
        parallel_turns: u32,
    ) -> Result<Arc<Self>> {
        let engine = engine::engine(parallel_turns)?;
        Ok(Arc::new(Self {
            linker: engine::linker(&engine)?,
            cache: Cache::open(workspace.root()),
            loaded: Mutex::default(),
            python: Arc::new(Code::embedded("Python", builtin::PYTHON)),
            clients: http::Clients::default(),
            claude_queue: claude::Queue::default(),
            workspace,
            state,
            notebooks,
            engine,
        }))
    }

    /// Where compiled code is kept, or why it isn't.
    pub fn cache_folder(&self) -> Result<&Path, String> {
        let problem =
            |error| format!("compiled code isn't cached, so every start is slow: {error:#}; set XDG_CACHE_HOME");
        self.cache.as_ref().map(Cache::folder).map_err(problem)
    }

    async fn load(self: &Arc<Self>, code: &Arc<Code>, listener: &Arc<dyn Listener>) -> Result<InstancePre<Guest>> {
        if let Some(loaded) = self.loaded.lock().get(code.digest()) {
            return Ok(loaded.clone());
        }
        // On a thread of its own, so that it finishes, and is kept, even if the turn is cancelled.
        let (sandbox, code, listener) = (self.clone(), code.clone(), listener.clone());
        tokio::task::spawn_blocking(move || sandbox.link(&code, &*listener)).await?
    }

    fn link(&self, code: &Code, listener: &dyn Listener) -> Result<InstancePre<Guest>> {
        let name = code.name();
        let compile = || {
            listener.progress(&format!("compiling {name} for its first use"));
            let component = Component::new(&self.engine, code.wasm()?).map_err(anyhow::Error::from);
            component.with_context(|| format!("{name} is not a WASI 0.2 component; build it for wasm32-wasip2"))
        };
        let component = match &self.cache {
            Ok(cache) => cache.component(&self.engine, code, compile)?,
            Err(_) => compile()?,
        };
        let linked = self.linker.instantiate_pre(&component).map_err(anyhow::Error::from);
        let linked = linked.with_context(|| format!("{name} imports something that this version doesn't provide"))?;
        self.loaded.lock().insert(code.digest().into(), linked.clone());
        Ok(linked)
    }
}
