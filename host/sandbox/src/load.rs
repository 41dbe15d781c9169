//! Compiles and links a component, and explains how to fix one whose interfaces don't match the host's.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use config::{PluginKind, read_component};
use wasmtime::component::{Component, InstancePre};
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::bindings::connector::ConnectorPre;
use crate::bindings::executor::ExecutorPre;
use crate::bindings::webhook::WebhookPre;
use crate::bundle::{as_component, damaged_message};
use crate::code::{Code, Runner};
use crate::guest::{Guest, Task};
use crate::{Call, Listener, Plugin, Sandbox, Summary};

const PACKAGE: &str = "openstation:plugin";
/// The version of the package in `wit/`.
const VERSION: [u64; 3] = [1, 2, 0];

impl Sandbox {
    pub fn summarise(&self, file: &Path) -> Result<Summary, String> {
        let read = || Summary::of(&read_component(file).map_err(|cause| cause.to_string())?);
        match &self.cache {
            Ok(cache) => cache.summary(file, read),
            Err(_) => read(),
        }
    }

    pub(super) async fn load(
        self: &Arc<Self>,
        code: &Arc<Code>,
        listener: &Arc<dyn Listener>,
    ) -> Result<InstancePre<Guest>> {
        let code = if let Runner::Python { interpreter, .. } = &code.runner { interpreter } else { code };
        if let Some(loaded) = self.loaded.lock().get(code.digest()) {
            return Ok(loaded.clone());
        }
        // Compiling runs on its own thread, so that it finishes and is cached even if the turn is cancelled.
        let (sandbox, code, listener) = (self.clone(), code.clone(), listener.clone());
        tokio::task::spawn_blocking(move || sandbox.link(&code, &*listener)).await?
    }

    /// Loads a plugin as one of the generated `…Pre` types, which checks its exports.
    pub(super) async fn load_as<T>(
        self: &Arc<Self>,
        plugin: &Plugin,
        call: &Call,
        world: fn(InstancePre<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let linked = self.load(&plugin.code, &call.listener).await?;
        world(linked).map_err(|cause| interface_mismatch(plugin.name(), "its exports", cause))
    }

    /// Checks that the plugin could run as the kind that its manifest declares. It gets no files, settings or network
    /// for the check.
    pub async fn check_plugin(self: &Arc<Self>, plugin: &Arc<Plugin>, call: &Arc<Call>) -> Result<()> {
        let mut store = Guest::store(self, plugin, call, Task::Inspect)?;
        let limit = call.limits.tool_time();
        let started = match plugin.manifest.kind {
            PluginKind::Tool => return self.list_tools(plugin, call).await.map(drop),
            PluginKind::Command => return self.load_as(plugin, call, CommandPre::new).await.map(drop),
            PluginKind::Executor => {
                let linked = self.load_as(plugin, call, ExecutorPre::new).await?;
                call.clock.limit(limit, "toolSeconds", linked.instantiate_async(&mut store)).await.map(drop)
            }
            PluginKind::Connector => {
                if plugin.authority.webhook_secrets().next().is_some() {
                    self.load_as(plugin, call, WebhookPre::new).await.map_err(|_| {
                        anyhow!(
                            "{} asks for a webhook, but exports no `receiver`; add `export_webhook!`",
                            plugin.name()
                        )
                    })?;
                }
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
            let wasm = as_component(code.wasm()?.into()).map_err(|cause| anyhow!("{name}: {cause}"))?;
            Component::new(engine, wasm).map_err(|cause| anyhow!("{name}: {}", damaged_message(format!("{cause:#}"))))
        };
        let component = match &self.cache {
            Ok(cache) => cache.component(engine, code, compile)?,
            Err(_) => compile()?,
        };
        let component_type = component.component_type();
        let interfaces = component_type
            .imports(engine)
            .map(|(name, _)| name)
            .chain(component_type.exports(engine).map(|(name, _)| name));
        for (interface, version) in interfaces.filter(|it| it.starts_with(PACKAGE)).filter_map(|it| it.split_once('@'))
        {
            let numbers: Vec<u64> = version.split('.').map(|part| part.parse().unwrap_or(u64::MAX)).collect();
            ensure!(
                numbers[..] <= VERSION[..],
                "{name} is built against {interface}@{version}, and this OpenStation has {}; upgrade OpenStation, or get an older build of the plugin",
                own_version()
            );
        }
        let linked =
            linker.instantiate_pre(&component).map_err(|cause| interface_mismatch(name, "its imports", cause))?;
        self.loaded.lock().insert(code.digest().into(), linked.clone());
        Ok(linked)
    }
}

fn own_version() -> String {
    format!("{PACKAGE}@{}", VERSION.map(|number| number.to_string()).join("."))
}

/// Rewords wasmtime's error for an interface that doesn't match the host's. That error names the interface and its
/// version first, and the difference last. `side` is used in the message if no interface is named.
pub fn interface_mismatch(name: &str, side: &str, error: wasmtime::Error) -> anyhow::Error {
    let message = format!("{error:#}");
    let cause = error.root_cause().to_string();
    let mut quoted_words = message.split('`').skip(1).step_by(2);
    let interface = quoted_words.find(|word| word.contains(':')).unwrap_or(side);
    let own = own_version();
    if cause.contains("implementation is missing") {
        anyhow!(
            "{name} needs {interface}, which isn't all in {own} or in the WASI 0.2 that plugins get; build it without that import"
        )
    } else {
        anyhow!(
            "{name} has another shape for {interface} than {own} and WASI 0.2 do ({cause}); delete its wit/ folder and run `plugin build`"
        )
    }
}
