//! The host's own `wasi:filesystem`, which lets the gate check every file operation of a guest in any language.
//!
//! - `descriptor` and `whole_files` are the two interfaces that guests call. Both go through [`Mounts`], which finds the
//!   volume that a path is in.
//! - The volumes are the workspace, in `transaction`; `scratch`, guarded by `scratch_rights`; and Python's `packages`.
//! - `buffer` and `stream` are open files, and `moves` works out which files a call moved.

mod buffer;
mod descriptor;
mod mounts;
mod moves;
mod packages;
mod scratch;
mod scratch_rights;
mod stream;
mod transaction;
mod volume;
mod whole_files;

use errors::Failure;
use files::FileError;
use gate::{Access, Refusal, WsPath};
pub use mounts::{Mounts, PathStyle};
pub use packages::{Packages, PackedFiles};
pub use transaction::{Staged, Transaction};
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::bindings::filesystem::{preopens, types};

use crate::guest::Guest;

/// Replaces wasmtime-wasi's filesystem. Implementing its traits makes the compiler check that no
/// operation is left out.
pub fn replace_in(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    crate::bindings::files::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    preopens::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

/// Why a file operation didn't happen.
pub enum Fault {
    /// An ordinary error, as any filesystem might give.
    Code(ErrorCode),
    /// The guest sees "permission denied"; the caller and the log see why.
    Refused(Refusal),
    /// A limit was exceeded, which ends the call.
    Limit(Failure),
}

impl Fault {
    fn from_file_error(access: Access, path: &WsPath, error: FileError) -> Self {
        match error {
            FileError::Io(error) if error.kind() == std::io::ErrorKind::IsADirectory => ErrorCode::IsDirectory.into(),
            FileError::Io(error) => Self::Code(error.into()),
            refusal => Refusal::new(format!("{access} {path}"), refusal).into(),
        }
    }
}

impl From<ErrorCode> for Fault {
    fn from(code: ErrorCode) -> Self {
        Self::Code(code)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Failure> for Fault {
    fn from(limit: Failure) -> Self {
        Self::Limit(limit)
    }
}
