//! Compares texts by their meaning, once the operator has installed a sentence model.
//!
//! - `installed` checks the model's files against their pin.
//! - `embedder` gives passages their vectors.
//! - [`LoadedModel`] is the model in memory, with a copy of the vectors.

mod embedder;
pub mod installed;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use base::file_stamp::FileStamp;
use config::{MODEL_LOCK, ModelLock};
use embedding::{Model, Vectors};
use gate::WsPath;
use parking_lot::Mutex;

pub use self::embedder::Progress;
use crate::Notebooks;
use crate::index::Index;
use crate::index::ranking::{Closeness, ClosestPassage};
use crate::index::vectors::Owner;

/// The copy in memory keeps the vectors of texts that have gone, so it is made afresh once it has doubled.
const MIN_VECTORS_BEFORE_RELOADING: usize = 10_000;

/// The outcome of the last attempt to load the model, which holds until the pin or one of its files changes.
#[derive(Default)]
pub struct ModelCache(Mutex<Option<(Vec<Option<FileStamp>>, ModelOutcome)>>);

/// The error says why the model can't be used, and what to do.
type ModelOutcome = Result<Arc<LoadedModel>, String>;

pub struct LoadedModel {
    pub model: Model,
    id: String,
    copy: Mutex<Option<VectorCopy>>,
}

struct VectorCopy {
    edition: String,
    vectors: Vectors,
    owners: Vec<Owner>,
    last_id: i64,
    reload_at: usize,
}

impl Notebooks {
    /// `None` if no model is pinned.
    pub(crate) fn model(&self) -> Option<ModelOutcome> {
        let pin_stamp = FileStamp::of(&self.workspace.root().join(MODEL_LOCK));
        let mut cache = self.model.0.lock();
        if pin_stamp.is_none() {
            *cache = None;
            return None;
        }
        let folder = self.state.model_folder();
        let stamps = Vec::from_iter(installed::stamps(&folder).chain([pin_stamp]));
        if let Some((_, outcome)) = cache.as_ref().filter(|(known, _)| *known == stamps) {
            return Some(outcome.clone());
        }
        let outcome = match self.installed_pin().transpose()? {
            Ok(pin) => match self.time_indexing(|| Model::load(&folder)) {
                Ok(model) => Ok(Arc::new(LoadedModel { model, id: pin.id(), copy: Mutex::default() })),
                // These bytes ran when they were pinned, so the cause may pass, and isn't remembered.
                Err(cause) => return Some(Err(installed::unusable(&pin, cause))),
            },
            Err(problem) => Err(problem),
        };
        Some(cache.insert((stamps, outcome)).1.clone())
    }

    /// The pin, if there is one. It is an error if the files aren't the pinned ones.
    fn installed_pin(&self) -> Result<Option<ModelLock>, String> {
        self.pin_that_passes(installed::check)
    }

    /// Like `installed_pin`, but it reads every byte of the files.
    pub fn verified_pin(&self) -> Result<Option<ModelLock>, String> {
        self.pin_that_passes(installed::verify)
    }

    fn pin_that_passes(&self, check: fn(&Path, &ModelLock) -> Result<()>) -> Result<Option<ModelLock>, String> {
        let Some(pin) = ModelLock::load(&self.workspace).map_err(|problem| problem.to_string())? else {
            return Ok(None);
        };
        check(&self.state.model_folder(), &pin).map_err(|cause| installed::unusable(&pin, cause))?;
        Ok(Some(pin))
    }
}

impl LoadedModel {
    /// How close each embedded text is to `vector`.
    pub fn compare(&self, index: &Index, vector: &[f32]) -> Result<Closeness> {
        let mut closeness = Closeness::new();
        let Some(edition) = index.edition_of_vectors(&self.id)? else { return Ok(closeness) };
        let mut copy = self.copy.lock();
        copy.take_if(|copy| copy.edition != edition || copy.owners.len() > copy.reload_at);
        let vectors = Vectors::new(self.model.width());
        let copy = copy.get_or_insert(VectorCopy { edition, vectors, owners: Vec::new(), last_id: 0, reload_at: 0 });
        index.load_vectors(&mut copy.last_id, &mut copy.vectors, &mut copy.owners)?;
        if copy.reload_at == 0 {
            copy.reload_at = MIN_VECTORS_BEFORE_RELOADING.max(2 * copy.owners.len());
        }

        for (Owner { text, number }, cosine) in copy.owners.iter().zip(copy.vectors.cosines(vector)) {
            let passage = ClosestPassage { number: *number, closeness: self.model.closeness(cosine) };
            let closest = closeness.entry(*text).or_insert(passage);
            if passage.closeness > closest.closeness {
                *closest = passage;
            }
        }
        Ok(closeness)
    }

    /// How close each embedded text is to a note as a whole. Nothing is, until that note has been embedded.
    pub fn compare_with_note(&self, index: &Index, path: &WsPath) -> Result<Closeness> {
        if index.edition_of_vectors(&self.id)?.is_none() {
            return Ok(Closeness::new());
        }
        self.compare(index, &index.vectors_of(path, self.model.width())?.centre())
    }
}
