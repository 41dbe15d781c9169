//! The host's side of one instance. It starts with nothing: no files, variables, input or sockets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use config::Interface;
use errors::Failure;
use gate::Refusal;
use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::executor::TurnHost;
use crate::filesystem::Transaction;
use crate::http::Network;
use crate::limits::{MAX_HANDLES, MAX_OUTPUT_BYTES, MemoryLimit};
use crate::load::misfit;
use crate::plugin::Provenance;
use crate::{Call, Inbox, Plugin, Sandbox, ToolContext, claude, limits};

/// How much of a crashed plugin's standard error goes into the message.
const LAST_WORDS_BYTES: usize = 2000;
const MAX_LINES_SHOWN: usize = 200;
/// What one call to the host may copy out of the guest.
const MAX_TRANSFER_BYTES: usize = 64 << 20;

/// What an instance is for, which decides what it is handed.
pub enum Task {
    /// Listing a plugin's tools, or seeing that it starts.
    Catalogue,
    Tool(ToolContext),
    /// A command that a tool runs, or a hook.
    Program(Arc<Transaction>, Launch),
    Executor(Arc<dyn TurnHost>),
    /// It has the inbox while it listens.
    Connector(Option<Arc<dyn Inbox>>),
}

#[derive(Default)]
pub struct Launch {
    pub arguments: Vec<String>,
    pub input: String,
    /// For a hook, which is given absolute paths: where the workspace appears, in place of `/`.
    pub root: Option<String>,
}

pub struct Guest {
    pub sandbox: Arc<Sandbox>,
    pub plugin: Arc<Plugin>,
    pub call: Arc<Call>,
    pub task: Task,
    pub table: ResourceTable,
    pub stdout: MemoryOutputPipe,
    pub stderr: MemoryOutputPipe,
    pub claude: Option<claude::Session>,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    pub network: Network,
    memory: MemoryLimit,
    /// Whether its standard error has gone into a message.
    was_quoted: AtomicBool,
}

impl Guest {
    pub fn store(
        sandbox: &Arc<Sandbox>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        task: Task,
    ) -> anyhow::Result<Store<Self>> {
        let [stdout, stderr] = [(); 2].map(|()| MemoryOutputPipe::new(MAX_OUTPUT_BYTES + 1));
        let mut wasi = WasiCtx::builder();
        wasi.stdout(stdout.clone())
            .stderr(stderr.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        if let Task::Program(_, Launch { arguments, input, root }) = &task {
            wasi.args(arguments).stdin(MemoryInputPipe::new(input.clone()));
            if let Some(root) = root {
                wasi.initial_cwd(root).env("CLAUDE_PROJECT_DIR", root);
            }
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);

        let guest = Self {
            network: Network::new(sandbox, plugin, call, &task),
            memory: MemoryLimit::new(call.limits.memory_bytes()),
            sandbox: sandbox.clone(),
            plugin: plugin.clone(),
            call: call.clone(),
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            claude: None,
            was_quoted: AtomicBool::new(false),
            task,
            table,
            stdout,
            stderr,
        };
        let mut store = Store::new(sandbox.linker()?.engine(), guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        Ok(store)
    }

    /// What the tool was handed, if it holds `interface`.
    pub fn using(&self, interface: Interface) -> Result<&ToolContext, Refusal> {
        match &self.task {
            Task::Tool(context) if self.plugin.authority.may_use(interface) => Ok(context),
            _ => Err(interface.refusal()),
        }
    }

    /// A full pipe only fails the guest's write, which the guest may ignore.
    pub fn check_output(&self) -> wasmtime::Result<()> {
        match self.stdout.contents().len().max(self.stderr.contents().len()) > MAX_OUTPUT_BYTES {
            true => Err(limits::exceeded(format!("printed more than {MAX_OUTPUT_BYTES} bytes"))),
            false => Ok(()),
        }
    }

    /// Says why the instance ended without an answer.
    pub fn explain(&self, error: wasmtime::Error) -> Failure {
        let name = &self.call.name;
        let error = self.check_output().err().unwrap_or(error);
        if let Some(limit) = error.downcast_ref::<Failure>() {
            return Failure::limit_exceeded(format!("{name} was stopped: it {limit}"));
        }
        if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            return Failure::limit_exceeded(format!("{name} was stopped: it had more than {MAX_HANDLES} handles open"));
        }
        let cause = match (error.downcast_ref::<Trap>(), error.downcast_ref::<I32Exit>()) {
            (Some(trap), _) => trap.to_string(),
            (_, Some(I32Exit(status))) => format!("it exited with status {status}"),
            _ if format!("{error:#}").contains("type mismatch") => return misfit(name, "its exports", error).into(),
            _ => format!("{error:#}"),
        };
        self.was_quoted.store(true, Ordering::Relaxed);
        let stderr = self.stderr.contents();
        let last_words = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(LAST_WORDS_BYTES)..]);
        Failure::failed(format!("{name} crashed: {cause}\n{}", last_words.trim()).trim_end())
    }
}

/// Shows its author what a linked plugin printed.
impl Drop for Guest {
    fn drop(&mut self) {
        if self.plugin.provenance == Provenance::Linked && !matches!(self.task, Task::Program(..)) {
            let stderr = if *self.was_quoted.get_mut() { Default::default() } else { self.stderr.contents() };
            let printed = [self.stdout.contents(), stderr].concat();
            for line in String::from_utf8_lossy(&printed).lines().take(MAX_LINES_SHOWN) {
                self.call.listener.progress(&format!("{} printed: {line:.1000}", self.plugin.name()));
            }
        }
    }
}

impl Task {
    /// Whether the plugin's settings, state and network are this instance's to use.
    pub fn is_plugin(&self) -> bool {
        matches!(self, Self::Tool(..) | Self::Executor(_) | Self::Connector(_))
    }

    pub fn transaction(&self) -> Option<&Arc<Transaction>> {
        match self {
            Self::Tool(ToolContext { files, .. }) | Self::Program(files, _) => Some(files),
            Self::Catalogue | Self::Executor(_) | Self::Connector(_) => None,
        }
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.network }
    }
}
