//! Runs a sentence model, which turns a text into a vector of its meaning. This crate knows no note and opens no
//! connection.
//!
//! - [`Model`] loads a folder in the layout of sentence-transformers, and embeds texts.
//! - `settings` reads that folder's JSON files, and `weights` its tensors.
//! - `bert` is the network, and `layers` its arithmetic.
//! - [`Vectors`] holds many vectors compactly, and compares them all with one.

mod bert;
mod layers;
mod model;
mod settings;
mod vectors;
mod weights;

pub use model::Model;
pub use settings::{OPTIONAL_FILES, REQUIRED_FILES};
pub use vectors::{Vectors, pack};
