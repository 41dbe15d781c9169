//! The host's side of one instance. It starts with nothing: no files, variables, input or sockets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use access::Exposure;
use config::Interface;
use errors::Failure;
use gate::Refusal;
use mcp::Content;
use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::attachments::Download;
use crate::executor::TurnHost;
use crate::filesystem::{Mounts, PathStyle};
use crate::http::Network;
use crate::limits::{MAX_HANDLES, MAX_OUTPUT_BYTES, MemoryLimit};
use crate::load::interface_mismatch;
use crate::plugin::Provenance;
use crate::{Call, Inbox, Plugin, Sandbox, ToolContext, claude, limits};

/// How much of the end of a crashed plugin's standard error goes into the error message.
const STDERR_TAIL_BYTES: usize = 2000;
const FOLDER_VARIABLE: &str = "PWD";
const MAX_LINES_SHOWN: usize = 200;
/// The most bytes that one call to the host may copy out of the guest.
const MAX_TRANSFER_BYTES: usize = 64 << 20;

/// What an instance is for, which decides what it may use.
pub enum Task {
    /// Work that needs no access at all: listing a plugin's tools, checking that it starts, or decoding a file.
    Inspect,
    /// Listing the tools of a plugin in Python. It can read only its own files.
    ListPython(Mounts),
    Tool(ToolContext, Mounts),
    /// A command that a tool runs, or a hook.
    Program(Mounts, Launch),
    Executor(Arc<dyn TurnHost>),
    /// A connector, which has an inbox only while it listens or receives.
    Connector(Option<Arc<dyn Inbox>>),
}

#[derive(Default)]
pub struct Launch {
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub input: Vec<u8>,
    /// The limit for standard output, and separately for standard error.
    pub max_output_bytes: usize,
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
    /// The pictures for a tool's result.
    pub pictures: Vec<Content>,
    /// The file that a connector has been asked to download.
    pub download: Option<Download>,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    pub network: Network,
    memory: MemoryLimit,
    /// Whether the guest's standard error has already been quoted in an error message.
    is_stderr_reported: AtomicBool,
}

impl Guest {
    pub fn store(
        sandbox: &Arc<Sandbox>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        mut task: Task,
    ) -> anyhow::Result<Store<Self>> {
        let [stdout, stderr] = [(); 2].map(|()| MemoryOutputPipe::new(task.max_output_bytes() + 1));
        let mut wasi = WasiCtx::builder();
        wasi.stdout(stdout.clone())
            .stderr(stderr.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        if let Task::Program(_, Launch { arguments, variables, input, .. }) = &mut task {
            variables.retain(|(name, _)| name != FOLDER_VARIABLE);
            wasi.args(arguments).envs(variables).stdin(MemoryInputPipe::new(std::mem::take(input)));
        }
        if let Some(mounts @ Mounts { style: PathStyle::Absolute, .. }) = task.mounts() {
            let folder = mounts.absolute_folder();
            wasi.initial_cwd(&folder).env(FOLDER_VARIABLE, &folder);
            if let Task::Tool(..) = task
                && let Some(zone) = mounts.transaction.view.zone().iana_name()
            {
                wasi.env("TZ", zone);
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
            pictures: Vec::new(),
            download: None,
            is_stderr_reported: AtomicBool::new(false),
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

    /// Returns the tool's context, or a refusal unless this instance is a tool that is granted `interface`.
    pub fn tool_context_for(&self, interface: Interface) -> Result<&ToolContext, Refusal> {
        match &self.task {
            Task::Tool(context, _) if self.plugin.authority.may_use(interface) => Ok(context),
            _ => Err(interface.refusal()),
        }
    }

    /// Fails if the guest printed too much. A full pipe isn't enough to stop a guest, which may ignore the failed
    /// write.
    pub fn check_output(&self) -> wasmtime::Result<()> {
        let limit = self.task.max_output_bytes();
        if self.stdout.contents().len() > limit || self.stderr.contents().len() > limit {
            return Err(limits::exceeded(format!("printed more than {limit} bytes")));
        }
        Ok(())
    }

    /// Converts the error that ended the instance into a failure that says what happened.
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
            (_, Some(_)) if matches!(self.task, Task::ListPython(_)) => "its code failed as it was imported".into(),
            (_, Some(I32Exit(status))) => format!("it exited with status {status}"),
            _ if format!("{error:#}").contains("type mismatch") => {
                return interface_mismatch(name, "its exports", error).into();
            }
            _ => format!("{error:#}"),
        };
        self.is_stderr_reported.store(true, Ordering::Relaxed);
        let stderr = self.stderr.contents();
        let stderr_tail = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(STDERR_TAIL_BYTES)..]);
        Failure::failed(format!("{name} crashed: {cause}\n{}", stderr_tail.trim()).trim_end())
    }
}

/// Shows what a linked plugin printed, to help its author debug it.
impl Drop for Guest {
    fn drop(&mut self) {
        if self.plugin.provenance == Provenance::Linked && !matches!(self.task, Task::Program(..)) {
            let stderr = if *self.is_stderr_reported.get_mut() { Default::default() } else { self.stderr.contents() };
            let printed = [self.stdout.contents(), stderr].concat();
            for line in String::from_utf8_lossy(&printed).lines().take(MAX_LINES_SHOWN) {
                self.call.listener.progress(&format!("{} printed: {line:.1000}", self.plugin.name()));
            }
        }
    }
}

impl Task {
    /// Whether this instance may use the plugin's settings, stored state and network access.
    pub fn has_plugin_access(&self) -> bool {
        matches!(self, Self::Tool(..) | Self::Executor(_) | Self::Connector(_))
    }

    pub fn mounts(&self) -> Option<&Mounts> {
        match self {
            Self::Tool(_, mounts) | Self::Program(mounts, _) | Self::ListPython(mounts) => Some(mounts),
            Self::Inspect | Self::Executor(_) | Self::Connector(_) => None,
        }
    }

    pub fn exposure(&self) -> Option<&Exposure> {
        self.mounts().map(|mounts| &*mounts.transaction.view.exposure)
    }

    fn max_output_bytes(&self) -> usize {
        if let Self::Program(_, launch) = self { launch.max_output_bytes } else { MAX_OUTPUT_BYTES }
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
