//! Gives the passages their vectors. No search or write calls this.

use std::fs::File;

use anyhow::{Result, anyhow};

use crate::Notebooks;
use crate::index::Index;

/// This many take a fraction of a second, which is all that an interruption loses.
const BATCH_PASSAGES: u32 = 32;
/// After this many batches, the files are looked at again.
const BATCHES_PER_ROUND: usize = 100;
/// Whoever holds this embeds the next batch, so processes that run together share the work.
const LOCK: &str = "embed.lock";

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub embedded: u32,
    pub waiting: u32,
}

impl Notebooks {
    /// Reads the new attachments, and embeds until no passage waits, if a model is pinned.
    pub fn catch_up(&self, mut report: impl FnMut(Progress)) -> Result<()> {
        loop {
            let mut has_worked = false;
            self.with_index(&self.workspace.files()?, |index| {
                self.read_attachments(index, |_| true, None)?;
                for _ in 0..BATCHES_PER_ROUND {
                    if !self.embed_batch(index, &mut report)? {
                        break;
                    }
                    has_worked = true;
                }
                Ok(())
            })?;
            if !has_worked {
                return Ok(());
            }
        }
    }

    /// Counts the passages. It is an error if the pinned model isn't installed.
    pub fn embedding_progress(&self) -> Result<Progress> {
        self.with_index(&self.workspace.files()?, |index| {
            let _lock = self.lock_embedding()?;
            if self.queue_passages(index)? { progress(index) } else { Ok(Progress::default()) }
        })
    }

    pub fn delete_vectors(&self) -> Result<()> {
        let _lock = self.lock_embedding()?;
        self.with_index(&self.workspace.files()?, |index| index.reset_vectors(None))
    }

    /// While this is held, no process embeds, so the model can be replaced.
    pub fn lock_embedding(&self) -> Result<File> {
        let lock = File::create(self.state.folder().join(LOCK))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Returns false if nothing waited.
    fn embed_batch(&self, index: &Index, report: &mut impl FnMut(Progress)) -> Result<bool> {
        let _lock = self.lock_embedding()?;
        if !self.queue_passages(index)? {
            return Ok(false);
        }
        report(progress(index)?);
        let batch = index.waiting_passages(BATCH_PASSAGES)?;
        if batch.is_empty() {
            index.delete_unused_vectors()?;
            return Ok(false);
        }
        // The model is loaded only now, since most rounds find nothing to do.
        let Some(loaded) = self.model().transpose().map_err(model_failure)? else { return Ok(false) };
        if index.edition_of_vectors(&loaded.id)?.is_some() {
            let words = Vec::from_iter(batch.iter().map(|passage| &*passage.words));
            index.store_vectors(&batch, &loaded.model.embed_passages(&words).map_err(model_failure)?)?;
        }
        Ok(true)
    }

    /// Returns false if no model is pinned.
    fn queue_passages(&self, index: &Index) -> Result<bool> {
        let Some(pin) = self.installed_pin().map_err(model_failure)? else { return Ok(false) };
        if index.edition_of_vectors(&pin.id())?.is_none() {
            index.reset_vectors(Some(&pin.id()))?;
        }
        while index.queue_passages()? {}
        Ok(true)
    }
}

fn progress(index: &Index) -> Result<Progress> {
    index.count_passages().map(|(embedded, waiting)| Progress { embedded, waiting })
}

/// Any other kind of error would be taken for a fault in the index.
fn model_failure(problem: impl std::fmt::Display) -> anyhow::Error {
    anyhow!(errors::Failure::failed(format!("{problem:#}")))
}
