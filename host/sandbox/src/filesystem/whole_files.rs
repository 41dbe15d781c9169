//! The `files` interface, which reads a file or a folder in one call. `wasi:filesystem` takes several for each entry.

use std::time::SystemTime;

use gate::{Access, Kind};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::Fault;
use super::mounts::{Location, Mounts};
use super::volume::Stat;
use crate::bindings::files::{self, FileError, Metadata};
use crate::guest::Guest;

type Outcome<T> = wasmtime::Result<Result<T, FileError>>;

impl Guest {
    fn at_path<T>(&self, path: &str, operation: impl FnOnce(&Mounts, &Location) -> Result<T, Fault>) -> Outcome<T> {
        let attempt = || -> FsResult<T> {
            let location = self.mounts()?.locate(path).map_err(|bad| self.bad_path(path, bad))?;
            self.with_files(|mounts| operation(mounts, &location))
        };
        let error = match attempt() {
            Ok(value) => return Ok(Ok(value)),
            Err(error) => error,
        };
        Ok(Err(match error.downcast()? {
            ErrorCode::NoEntry => FileError::NotFound,
            ErrorCode::Access | ErrorCode::NotPermitted => FileError::Denied,
            ErrorCode::IsDirectory => FileError::IsFolder,
            ErrorCode::NotDirectory => FileError::NotFolder,
            ErrorCode::FileTooLarge => FileError::TooLarge,
            ErrorCode::NameTooLong => FileError::NameTooLong,
            _ => FileError::Other,
        }))
    }
}

impl files::Host for Guest {
    fn stat(&mut self, path: String) -> Outcome<Metadata> {
        self.at_path(&path, |mounts, location| mounts.stat(location).map(to_metadata))
    }

    fn list_folder(&mut self, path: String) -> Outcome<Vec<(String, Metadata)>> {
        self.at_path(&path, |mounts, folder| {
            if mounts.stat(folder)?.kind == Kind::File {
                return Err(ErrorCode::NotDirectory.into());
            }
            Ok(mounts.list(folder)?.iter().map(|(path, stat)| (path.name().into(), to_metadata(*stat))).collect())
        })
    }

    fn read(&mut self, path: String, max_bytes: u64) -> Outcome<Vec<u8>> {
        let max_bytes = max_bytes.min(self.call.limits.memory_bytes() as u64);
        self.at_path(&path, |mounts, location| {
            mounts.on(location, Access::Read, |volume, path| volume.read_whole(path, max_bytes))
        })
    }
}

fn to_metadata(Stat { kind, size, modified, is_executable }: Stat) -> Metadata {
    let modified = modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    Metadata { is_folder: kind == Kind::Folder, is_executable, size, modified }
}
