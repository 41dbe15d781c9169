//! What can be asked of the notebooks. Each file has an operation's arguments, its result and its work.
//!
//! A model reads the doc comments on the arguments' fields, in the tool's schema. A result is serialised as it
//! stands, so its field names are the JSON keys that users' programs read.

mod catalogue;
pub(crate) mod comments;
mod compose;
pub(crate) mod create;
mod filter;
pub(crate) mod history;
mod read;
pub(crate) mod search;
mod update;
mod validate;
pub(crate) mod visible_history;
mod write;

pub use catalogue::{DescribeNotebook, ListNotebooks, ListPresets, NotebookSummary};
pub use comments::{ListThreads, Reply, SetThreadState, ShownThread};
pub use create::{CreateNotebook, DefineType};
use errors::Failure;
pub use history::{History, Recent};
pub use read::Read;
pub use search::{List, Search, SearchHit};
pub use update::Update;
pub use validate::{Problem, Report, Validate};
pub use write::Write;

const MAX_LIMIT: usize = 200;

/// Checks a `limit` argument.
fn limit(given: Option<usize>, default: usize) -> Result<usize, Failure> {
    match given.unwrap_or(default) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(Failure::invalid(format!("limit must be from 1 to {MAX_LIMIT}"))),
    }
}

/// The empty name stands for all of `okf/`, which some operations can't take.
fn require_notebook(name: &str) -> Result<(), Failure> {
    if name.is_empty() {
        return Err(Failure::invalid("notebook is empty; name a folder under okf/"));
    }
    Ok(())
}
