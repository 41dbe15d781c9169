//! What every plugin has: its settings, its stored state, and a way to report progress.

use anyhow::Result;
use errors::Failure;
use record::state::PluginState;

use crate::bindings::{progress, settings, state, types};
use crate::guest::Guest;

const MAX_PROGRESS_BYTES: usize = 300;

pub type HostResult<T> = wasmtime::Result<Result<T, types::Failure>>;

impl Guest {
    /// An error here is the guest's to handle, unless a person must be asked first.
    pub fn answer<T>(&self, result: Result<T>) -> HostResult<T> {
        let answer = result.map_err(|error| self.call.report(error).into());
        self.call.question().map_or(Ok(answer), |question| Err(question.into()))
    }

    fn state(&self) -> Result<PluginState> {
        anyhow::ensure!(self.task.is_plugin(), Failure::forbidden("stored state is open only during a call or a turn"));
        let (plugin, gate) = (self.plugin.name().into(), self.call.gate_label.clone());
        Ok(PluginState { state: self.sandbox.state.clone(), plugin, gate })
    }
}

impl types::Host for Guest {}

impl settings::Host for Guest {
    async fn get(&mut self) -> wasmtime::Result<String> {
        Ok(if self.task.is_plugin() { serde_json::to_string(&self.plugin.settings)? } else { "{}".into() })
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
        self.answer(self.state().and_then(|state| state.get(&key)))
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> HostResult<()> {
        self.call.note_lasting_effect();
        self.answer(self.state().and_then(|state| state.set(&key, &value)))
    }

    async fn delete(&mut self, key: String) -> HostResult<()> {
        self.call.note_lasting_effect();
        self.answer(self.state().and_then(|state| state.delete(&key)))
    }

    async fn keys(&mut self) -> HostResult<Vec<String>> {
        self.answer(self.state().and_then(|state| state.keys()))
    }
}
