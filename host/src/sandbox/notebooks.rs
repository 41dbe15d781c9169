//! The `notebooks` interface.

use anyhow::ensure;

use super::basics::Answer;
use super::bindings::notebooks;
use super::guest::Guest;
use super::limits::MAX_OUTPUT_BYTES;
use crate::failure::Failure;
use crate::notebook_api::{Need, need_of};
use crate::notebooks::Visit;
use crate::workspace::Interface;

impl notebooks::Host for Guest {
    async fn call(&mut self, tool: String, arguments: String) -> Answer<String> {
        let run = || {
            let transaction = self.using(Interface::Notebooks)?;
            let too_long = || Failure::limit_exceeded(format!("the arguments are over {MAX_OUTPUT_BYTES} bytes"));
            ensure!(arguments.len() <= MAX_OUTPUT_BYTES, too_long());
            let is_staged = |path: &_| transaction.is_staged(path);
            let visit = Visit::new(
                &self.sandbox.notebooks,
                &transaction.view,
                &transaction.generated,
                &is_staged,
                self.call.clock.time_left(),
            );
            let done = visit.operate(&tool, &arguments)?;
            if need_of(&tool) == Some(Need::Comments) && tool != "comments_list" {
                self.call.note_lasting_effect();
            }
            done.effect.map(|effect| transaction.absorb(effect)).transpose()?;
            Ok(done.result.to_string())
        };
        // The first indexing of a large workspace outlasts any call, and isn't the plugin's doing.
        let before = self.sandbox.notebooks.indexing_time();
        let result = tokio::task::block_in_place(run);
        self.call.clock.extend(self.sandbox.notebooks.indexing_time() - before);
        self.answer(result)
    }
}
