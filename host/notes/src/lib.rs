//! Finding, reading and writing notes. The files are the truth, and the index is a cache that follows them.
//!
//! - [`operations`] has a type for each thing that can be asked, and a type for each result.
//! - [`tools`] gives the operations names and descriptions for models.
//! - [`NotebookCall`] is what an operation runs with: one caller's view of the notebooks.
//! - [`curator`] is what only a person can do, such as verifying a note or approving a notebook.
//! - [`Notebooks`] keeps the search index up to date, and `background` does the slow part of that: reading
//!   `attachments`, and embedding passages so that `meaning` can compare them.
//! - `finding` runs a search, and `text` has what it does to words and passages.
//! - `links` finds, resolves and rewrites the links between notes.
//! - [`markdown`] parses a note as a person reads it.
//! - [`Note`] is a parsed note, and [`id`] maps notes' ids to paths.

mod attachments;
mod background;
mod call;
pub mod curator;
mod dates;
mod exposing;
mod finding;
pub mod id;
mod index;
mod links;
pub mod markdown;
mod marker;
mod meaning;
mod mending;
mod note;
mod notebooks;
pub mod operations;
mod tags;
#[cfg(test)]
mod tests;
mod text;
pub mod tools;
mod truncation;

pub use attachments::PdfReader;
pub use call::{Edits, NamedFile, NotebookCall, Operation, SideEffect, Staging};
pub use dates::parse_day;
pub use index::{HISTORY_FILTERS, Hit, MAX_COUNT};
pub use links::{MARKDOWN, plain};
pub use meaning::{Progress, installed};
pub use note::{Note, STATUSES, Summary, facet};
pub use notebooks::{Freshness, Health, Notebooks};
pub use text::Place;
pub use text::snippet::Snippet;
