//! Compiles and links a component, and says what to do about one that doesn't fit.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use config::{PluginKind, read_component};
use wasmtime::component::{Component, InstancePre};
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::bindings::connector::ConnectorPre;
use crate::bindings::executor::ExecutorPre;
use crate::bundle::damaged;
use crate::code::Code;
use crate::guest::{Guest, Task};
use crate::{Call, Listener, Plugin, Sandbox, Summary};

const PACKAGE: &str = "openstation:plugin";
/// That of `wit/`.
const VERSION: [u64; 3] = [1, 0, 0];

impl Sandbox {
    pub fn summarise(&self, file: &Path) -> Result<Summary, String> {
        let read = || Summary::of(&read_component(file).map_err(|cause| cause.to_string())?);
        self.cache.as_ref().map_or_else(|_| read(), |cache| cache.summary(file, read))
    }

    pub(super) async fn load(
        self: &Arc<Self>,
        code: &Arc<Code>,
        listener: &Arc<dyn Listener>,
    ) -> Result<InstancePre<Guest>> {
        if let Some(loaded) = self.loaded.lock().get(code.digest()) {
            return Ok(loaded.clone());
        }
        // On a thread of its own, so that it finishes, and is kept, even if the turn is cancelled.
        let (sandbox, code, listener) = (self.clone(), code.clone(), listener.clone());
        tokio::task::spawn_blocking(move || sandbox.link(&code, &*listener)).await?
    }

    /// As one of the generated `…Pre` types.
    pub(super) async fn load_as<T>(
        self: &Arc<Self>,
        plugin: &Plugin,
        call: &Call,
        world: fn(InstancePre<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T> {
        world(self.load(&plugin.code, &call.listener).await?)
            .map_err(|cause| misfit(plugin.name(), "its exports", cause))
    }

    /// Fails unless the plugin could be run as the kind that it says it is. It is handed nothing.
    pub async fn examine(self: &Arc<Self>, plugin: &Arc<Plugin>, call: &Arc<Call>) -> Result<()> {
        let (mut store, limit) = (Guest::store(self, plugin, call, Task::Catalogue)?, call.limits.tool_time());
        let started = match plugin.manifest.kind {
            PluginKind::Tool => return self.list_tools(plugin, call).await.map(drop),
            PluginKind::Command => return self.load_as(plugin, call, CommandPre::new).await.map(drop),
            PluginKind::Executor => {
                let linked = self.load_as(plugin, call, ExecutorPre::new).await?;
                call.clock.limit(limit, "toolSeconds", linked.instantiate_async(&mut store)).await.map(drop)
            }
            PluginKind::Connector => {
                let linked = self.load_as(plugin, call, ConnectorPre::new).await?;
                call.clock.limit(limit, "toolSeconds", linked.instantiate_async(&mut store)).await.map(drop)
            }
        };
        Ok(started.map_err(|error| store.data().explain(error))?)
    }

    fn link(&self, code: &Code, listener: &dyn Listener) -> Result<InstancePre<Guest>> {
        let (name, linker) = (code.name(), self.linker()?);
        let engine = linker.engine();
        let compile = || {
            listener.progress(&format!("compiling {name} for its first use"));
            Component::new(engine, code.wasm()?).map_err(|cause| anyhow!("{name}: {}", damaged(format!("{cause:#}"))))
        };
        let component = match &self.cache {
            Ok(cache) => cache.component(engine, code, compile)?,
            Err(_) => compile()?,
        };
        let shape = component.component_type();
        let interfaces = shape.imports(engine).map(|(name, _)| name).chain(shape.exports(engine).map(|(name, _)| name));
        for (interface, version) in interfaces.filter(|it| it.starts_with(PACKAGE)).filter_map(|it| it.split_once('@'))
        {
            let numbers: Vec<u64> = version.split('.').map(|part| part.parse().unwrap_or(u64::MAX)).collect();
            ensure!(
                numbers[..] <= VERSION[..],
                "{name} is built against {interface}@{version}, and this OpenStation has {}; upgrade OpenStation, or get an older build of the plugin",
                own_version()
            );
        }
        let linked = linker.instantiate_pre(&component).map_err(|cause| misfit(name, "its imports", cause))?;
        self.loaded.lock().insert(code.digest().into(), linked.clone());
        Ok(linked)
    }
}

fn own_version() -> String {
    format!("{PACKAGE}@{}", VERSION.map(|number| number.to_string()).join("."))
}

/// Wasmtime's error names the interface and its version first, and what differs last.
pub fn misfit(name: &str, side: &str, error: wasmtime::Error) -> anyhow::Error {
    let (whole, cause) = (format!("{error:#}"), error.root_cause().to_string());
    let interface = whole.split('`').skip(1).step_by(2).find(|word| word.contains(':')).unwrap_or(side);
    let (own, is_unknown) = (own_version(), cause.contains("implementation is missing"));
    match is_unknown {
        true => anyhow!(
            "{name} needs {interface}, which isn't all in {own} or in the WASI 0.2 that plugins get; build it without that import"
        ),
        false => anyhow!(
            "{name} has another shape for {interface} than {own} and WASI 0.2 do ({cause}); delete its wit/ folder and run `plugin build`"
        ),
    }
}
