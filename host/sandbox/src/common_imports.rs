//! The interfaces that every plugin has: its settings, its stored state, and progress reports.

use access::Exposure;
use anyhow::Result;
use errors::Failure;
use record::state::PluginState;

use crate::bindings::{progress, settings, state, types};
use crate::guest::Guest;

const MAX_PROGRESS_BYTES: usize = 300;

/// The result of a host function. The outer error is a trap that ends the guest, and the inner one is returned to it.
pub type HostResult<T> = wasmtime::Result<Result<T, types::Failure>>;

impl Guest {
    /// Converts a host function's result for the guest. An error is returned for the guest to handle, but if the call
    /// now needs a person's approval, the guest is stopped with a trap.
    pub fn to_host_result<T>(&self, result: Result<T>) -> HostResult<T> {
        let result: Result<T, types::Failure> = result.map_err(|error| self.call.report(error).into());
        match self.call.pending_approval() {
            Some(refusal) => Err(refusal.into()),
            None => Ok(result),
        }
    }

    fn state(&self) -> Result<PluginState> {
        anyhow::ensure!(
            self.task.has_plugin_access(),
            Failure::forbidden("stored state is open only during a call or a turn")
        );
        let (plugin, gate) = (self.plugin.name().into(), self.call.gate_label.clone());
        Ok(PluginState { state: self.sandbox.state.clone(), plugin, gate })
    }

    /// Opens the stored state to read `key`, or with none every key. A value that was set after text from outside had
    /// been read counts as such text. All that a plugin with hosts returns counts as that already.
    fn state_to_read(&self, key: Option<&str>) -> Result<PluginState> {
        let state = self.state()?;
        if let Some(exposure) = self.task.exposure().filter(|_| !self.plugin.authority.holds_any_host()) {
            exposure.add_held(format_args!("what {} stored", self.plugin.name()), &state.outside(key)?);
        }
        Ok(state)
    }
}

impl types::Host for Guest {}

impl settings::Host for Guest {
    async fn get(&mut self) -> wasmtime::Result<String> {
        Ok(if self.task.has_plugin_access() { serde_json::to_string(&self.plugin.settings)? } else { "{}".into() })
    }
}

impl progress::Host for Guest {
    async fn report(&mut self, message: String) -> wasmtime::Result<()> {
        let line = message[..message.floor_char_boundary(MAX_PROGRESS_BYTES)].replace('\n', " ");
        self.call.listener.progress(&format!("{}: {line}", self.call.name));
        Ok(())
    }
}

impl state::Host for Guest {
    async fn get(&mut self, key: String) -> HostResult<Option<Vec<u8>>> {
        self.to_host_result(self.state_to_read(Some(&key)).and_then(|state| state.get(&key)))
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> HostResult<()> {
        self.call.mark_lasting_effect();
        let outside = self.task.exposure().map(Exposure::origins).unwrap_or_default();
        self.to_host_result(self.state().and_then(|state| state.set(&key, &value, outside)))
    }

    async fn delete(&mut self, key: String) -> HostResult<()> {
        self.call.mark_lasting_effect();
        self.to_host_result(self.state().and_then(|state| state.delete(&key)))
    }

    async fn keys(&mut self) -> HostResult<Vec<String>> {
        self.to_host_result(self.state_to_read(None).and_then(|state| state.keys()))
    }
}
