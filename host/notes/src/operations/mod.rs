//! What can be asked of the notebooks. Each file has an operation's arguments, its result and its work.
//!
//! A model reads the doc comments on the arguments' fields, in the tool's schema. They are in every request,
//! so a field has one only if its name and its errors don't say enough. A result is serialised as it stands,
//! so its field names are the JSON keys that users' programs read.

mod broken_links;
mod catalogue;
pub(crate) mod comments;
mod compose;
mod conditions;
pub(crate) mod create;
pub(crate) mod delete;
pub(crate) mod filter;
pub(crate) mod history;
mod kept_files;
pub(crate) mod read;
mod read_attachment;
pub(crate) mod related;
pub(crate) mod relocate;
mod retagging;
pub(crate) mod search;
mod sort;
pub(crate) mod subject;
mod update;
mod update_many;
pub(crate) mod validate;
pub(crate) mod visible_history;
mod write;

pub use broken_links::{BrokenLink, links_broken_by};
pub use catalogue::{DescribeNotebook, ListNotebooks, ListPresets, NotebookSummary};
pub use comments::{ListThreads, Reply, SetThreadState, ShownThread};
pub use create::{CreateNotebook, DefineType};
pub use delete::{Delete, Deleted};
use errors::Failure;
pub use filter::Filters;
pub use history::{History, Recent};
pub use read::Read;
pub use relocate::{Move, Moved};
pub use search::{List, Search, SearchHit};
pub use update::Update;
pub use update_many::{UpdateMany, UpdatedMany};
pub use validate::{Problem, Report, Validate};
pub use write::Write;

const MAX_LIMIT: usize = 200;
/// An agent is shown this many of the notes that one call changed, skipped or left with a broken link.
const MAX_REPORTED: usize = 50;

/// Checks a `limit` argument.
fn limit(given: Option<usize>, default: usize) -> Result<usize, Failure> {
    match given.unwrap_or(default) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(Failure::invalid(format!("limit must be from 1 to {MAX_LIMIT}"))),
    }
}

fn bad_cursor() -> Failure {
    Failure::invalid("cursor must be the last page's `next_cursor`")
}

/// The empty name stands for all of `okf/`, which some operations can't take.
fn require_notebook(name: &str) -> Result<(), Failure> {
    if name.is_empty() {
        return Err(Failure::invalid("notebook is empty; name a folder under okf/"));
    }
    Ok(())
}
