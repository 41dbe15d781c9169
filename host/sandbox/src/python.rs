//! Gets a plugin that is written in Python ready for the interpreter, which runs it with the plugin's own authority.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use config::{MAX_PYTHON_BYTES, PLUGIN_PACKAGES};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout_at};

use crate::bundle::sections::{Sections, pack_python};
use crate::code::Runner;
use crate::filesystem::{Packages, PackedFiles};
use crate::guest::{Guest, Task};
use crate::{Call, Code, Plugin, Sandbox};

/// The export in `plugins/python/wit/world.wit`.
const COMPILE: &str = "compile-module";
const MAX_COMPILING_TIME: Duration = Duration::from_secs(120);

type Module<'a> = (&'a String, &'a Bytes);

impl Sandbox {
    /// Returns the files to mount for a plugin, if it is in Python.
    pub(super) async fn python_files(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
    ) -> Result<Option<Packages>> {
        let Runner::Python { interpreter, files } = &plugin.code.runner else { return Ok(None) };
        let load = async || {
            let mut files = unpack(plugin.code.wasm()?)?;
            let modules = files.iter().filter(|(path, _)| path.ends_with(".py"));
            // The packages are compiled apart, so that an edit to the plugin doesn't compile them again.
            let groups: (Vec<_>, Vec<_>) = modules.partition(|(path, _)| path.starts_with(PLUGIN_PACKAGES));
            let mut bytecode = BTreeMap::new();
            for modules in <[_; 2]>::from(groups).into_iter().filter(|modules| !modules.is_empty()) {
                bytecode.extend(self.bytecode(interpreter, plugin, call, &modules).await?);
            }
            files.extend(bytecode);
            anyhow::Ok(Arc::new(PackedFiles(files)))
        };
        Ok(Some(Packages::of_plugin(files.get_or_try_init(load).await?.clone())))
    }

    /// Without bytecode, every call would compile what it imports. It isn't in the plugin's file, since it holds for
    /// only one version of the interpreter.
    async fn bytecode(
        self: &Arc<Self>,
        interpreter: &Code,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        modules: &[Module<'_>],
    ) -> Result<BTreeMap<String, Bytes>> {
        let mut key = Sha256::new_with_prefix(interpreter.digest());
        for (path, source) in modules {
            key.update(Sha256::digest(path));
            key.update(Sha256::digest(source));
        }
        let (key, cache) = (hex::encode(key.finalize()), self.cache.as_ref().ok());
        if let Some(cached) = cache.and_then(|cache| unpack(cache.bytecode(&key)?).ok()) {
            return Ok(cached);
        }
        let compiled = self.compile(plugin, call, modules).await?;
        if let Some(cache) = cache {
            cache.store_bytecode(&key, &pack_python(&compiled));
        }
        Ok(compiled.into_iter().map(|(path, bytecode)| (path, bytecode.into())).collect())
    }

    /// This runs none of the plugin's code. Bytecode only saves time, so a module that can't be compiled within the limits
    /// is left without any, and the rest get a new instance.
    async fn compile(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        call: &Arc<Call>,
        modules: &[Module<'_>],
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let linked = self.load(&plugin.code, &call.listener).await?;
        let (mut modules, mut compiled, mut bytes) = (modules.iter(), BTreeMap::new(), 0);
        let deadline = Instant::now() + MAX_COMPILING_TIME;
        while modules.len() > 0 && bytes <= MAX_PYTHON_BYTES && Instant::now() < deadline {
            let mut store = Guest::store(self, plugin, call, Task::Inspect)?;
            let instance = linked.instantiate_async(&mut store).await.map_err(|error| store.data().explain(error))?;
            let compile =
                instance.get_typed_func::<(&str, &[u8]), (Option<(String, Vec<u8>)>,)>(&mut store, COMPILE)?;
            for (path, source) in modules.by_ref() {
                let Ok(Ok((result,))) = timeout_at(deadline, compile.call_async(&mut store, (path, source))).await
                else {
                    break;
                };
                bytes += result.as_ref().map_or(0, |(_, bytecode)| bytecode.len());
                if bytes > MAX_PYTHON_BYTES {
                    break;
                }
                compiled.extend(result);
            }
        }
        Ok(compiled)
    }
}

fn unpack(packed: Vec<u8>) -> Result<BTreeMap<String, Bytes>> {
    let packed = Bytes::from(packed);
    let files = Sections::read(&packed).and_then(|sections| sections.python_files()).map_err(|cause| anyhow!(cause))?;
    Ok(files.into_iter().map(|(path, content)| (path.into(), packed.slice_ref(content))).collect())
}
