//! Maps each `wasi:filesystem` operation onto the call's transaction.
//!
//! A folder handle is only a path. It carries no authority: the gate checks every operation that uses it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use gate::{Access, BadPath, Kind, Refusal, WsPath};
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream,
    ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::buffer::Buffer;
use super::stream::{OpenFile, Reader, Writer};
use super::transaction::Stat;
use super::{Fault, Transaction};
use crate::guest::{Guest, Launch, Task};

/// What the resource table really holds for a `Descriptor`.
struct Handle {
    path: WsPath,
    /// `None` for a folder.
    file: Option<OpenFile>,
    is_writable: bool,
}

/// What the resource table really holds for a `DirectoryEntryStream`.
type Listing = std::vec::IntoIter<(WsPath, Kind)>;

type Fd = Resource<Descriptor>;

/// Returns a handle of another type to the same table slot. The table checks the real type on every use.
fn retype<From: 'static, To: 'static>(resource: &Resource<From>) -> Resource<To> {
    Resource::new_own(resource.rep())
}

impl Guest {
    fn handle(&self, fd: &Fd) -> FsResult<&Handle> {
        Ok(self.table.get(&retype(fd))?)
    }

    fn file(&self, fd: &Fd) -> FsResult<OpenFile> {
        self.handle(fd)?.file.clone().ok_or(ErrorCode::IsDirectory.into())
    }

    fn writable(&self, fd: &Fd) -> FsResult<Arc<Buffer>> {
        match self.handle(fd)? {
            Handle { file: Some(OpenFile::Staged(buffer)), is_writable: true, .. } => Ok(buffer.clone()),
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    fn path_at(&self, fd: &Fd, path: &str) -> FsResult<WsPath> {
        let folder = self.handle(fd)?;
        if folder.file.is_some() {
            return Err(ErrorCode::NotDirectory.into());
        }
        folder.path.join(path).map_err(|bad| match bad {
            BadPath::Outside => self.to_fs_error(Refusal::new(format!("open {path}"), bad).into()),
            BadPath::TooLong => {
                self.call.refuse(Refusal::new(format!("open {path:.100}…"), bad));
                ErrorCode::NameTooLong.into()
            }
            BadPath::Nul => ErrorCode::Invalid.into(),
        })
    }

    fn with_files<T>(&self, operation: impl FnOnce(&Transaction) -> Result<T, Fault>) -> FsResult<T> {
        let transaction = self.task.transaction().ok_or(ErrorCode::Access)?;
        operation(transaction).map_err(|fault| self.to_fs_error(fault))
    }

    fn to_fs_error(&self, fault: Fault) -> FsError {
        match fault {
            Fault::Code(code) => code.into(),
            Fault::Limit(limit) => FsError::trap(limit),
            Fault::Refused(refusal) if refusal.needs_approval() => FsError::trap(self.call.refuse(refusal)),
            Fault::Refused(refusal) => {
                self.call.refuse(refusal);
                ErrorCode::Access.into()
            }
        }
    }

    fn refuse_link(&self, path: WsPath) -> FsResult<()> {
        Err(self.to_fs_error(Refusal::new(format!("link {path}"), "plugins can't make links").into()))
    }

    fn write_stream(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(Writer { buffer: self.writable(fd)?, offset });
        Ok(self.table.push(stream)?)
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        if self.task.transaction().is_none() {
            return Ok(Vec::new());
        }
        let root = self.table.push(Handle { path: WsPath::default(), file: None, is_writable: false })?;
        let mount = match &self.task {
            Task::Program(_, Launch { root: Some(root), .. }) => root,
            _ => "/",
        };
        Ok(vec![(retype(&root), mount.into())])
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref::<std::io::Error>().map(ErrorCode::from))
    }
}

impl types::HostDescriptor for Guest {
    async fn open_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
        flags: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Fd> {
        let path = self.path_at(&fd, &path)?;
        let is_writable = access.contains(DescriptorFlags::WRITE);
        let wants_folder = flags.contains(OpenFlags::DIRECTORY);
        let file = self.with_files(|files| {
            if is_writable || flags.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) {
                if wants_folder {
                    return Err(ErrorCode::IsDirectory.into());
                }
                return Ok(Some(OpenFile::Staged(files.open_to_write(&path, flags)?)));
            }
            // Most opens are of a file and succeed. For the rest, `stat` decides what the guest may learn.
            let opened = if wants_folder { Err(ErrorCode::NotDirectory.into()) } else { files.open_to_read(&path) };
            match opened {
                Ok(file) => Ok(Some(file)),
                Err(_) if files.stat(&path)?.kind == Kind::Folder => Ok(None),
                Err(fault) => Err(fault),
            }
        })?;
        Ok(retype(&self.table.push(Handle { path, file, is_writable })?))
    }

    async fn stat_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|files| files.stat(&path)).map(to_descriptor_stat)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let handle = self.handle(&fd)?;
        let (size, modified) = match &handle.file {
            None => return self.with_files(|files| files.stat(&handle.path)).map(to_descriptor_stat),
            Some(OpenFile::Staged(buffer)) => (buffer.size(), SystemTime::now()),
            Some(OpenFile::Snapshot(bytes, modified)) => (bytes.len() as u64, *modified),
            Some(OpenFile::OnDisk(file)) => file.metadata().and_then(|found| Ok((found.len(), found.modified()?)))?,
        };
        Ok(to_descriptor_stat(Stat { kind: Kind::File, size, modified }))
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let path = self.path_at(&fd, ".")?;
        let listing: Listing = self.with_files(|files| files.list(&path))?.into_iter();
        Ok(retype(&self.table.push(listing)?))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|files| files.make_folder(&path))
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|files| files.remove(&path, Kind::Folder))
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|files| files.remove(&path, Kind::File))
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        let (from, to) = (self.path_at(&fd, &from)?, self.path_at(&to_fd, &to)?);
        self.with_files(|files| files.rename(&from, &to))
    }

    async fn link_at(&mut self, _: Fd, _: PathFlags, _: String, fd: Fd, path: String) -> FsResult<()> {
        self.refuse_link(self.path_at(&fd, &path)?)
    }

    async fn symlink_at(&mut self, fd: Fd, _: String, path: String) -> FsResult<()> {
        self.refuse_link(self.path_at(&fd, &path)?)
    }

    /// Always fails, because `stat` never succeeds on a link.
    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        self.stat_at(fd, PathFlags::empty(), path).await.and(Err(ErrorCode::Invalid.into()))
    }

    /// Changes nothing, because the record doesn't store times. It succeeds wherever writing is allowed, so that
    /// copying works.
    async fn set_times_at(
        &mut self,
        fd: Fd,
        _: PathFlags,
        path: String,
        _: NewTimestamp,
        _: NewTimestamp,
    ) -> FsResult<()> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|files| Ok(files.view.check(Access::Write, &path, files.stat(&path)?.kind)?))
    }

    async fn set_times(&mut self, fd: Fd, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        self.writable(&fd).map(drop)
    }

    async fn metadata_hash_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|files| files.stat(&path)).map(|_| path_hash(&path))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(path_hash(&self.handle(&fd)?.path))
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        Ok(self.table.get::<Handle>(&retype(&a))?.path == self.table.get::<Handle>(&retype(&b))?.path)
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(type_of(if self.handle(&fd)?.file.is_some() { Kind::File } else { Kind::Folder }))
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(match self.handle(&fd)? {
            Handle { file: None, .. } => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
            Handle { is_writable: true, .. } => DescriptorFlags::READ | DescriptorFlags::WRITE,
            _ => DescriptorFlags::READ,
        })
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = self.file(&fd)?.read(offset, length)?;
        let is_at_end = bytes.is_empty() && length > 0;
        Ok((bytes, is_at_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.writable(&fd)?.write(Some(offset), &bytes).map_err(FsError::trap)?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        self.writable(&fd)?.set_size(size).map_err(FsError::trap)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream: DynInputStream = Box::new(Reader { file: self.file(&fd)?, offset });
        Ok(self.table.push(stream)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.write_stream(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.write_stream(&fd, None)
    }

    // The record makes writes durable when it applies them, so these three have nothing to do.
    async fn sync(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn sync_data(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn advise(&mut self, _: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete::<Handle>(retype(&fd))?;
        Ok(())
    }
}

impl types::HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let next = self.table.get_mut::<Listing>(&retype(&stream))?.next();
        Ok(next.map(|(path, kind)| DirectoryEntry { type_: type_of(kind), name: path.name().into() }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete::<Listing>(retype(&stream))?;
        Ok(())
    }
}

fn type_of(kind: Kind) -> DescriptorType {
    if kind == Kind::Folder { DescriptorType::Directory } else { DescriptorType::RegularFile }
}

fn to_descriptor_stat(stat: Stat) -> DescriptorStat {
    let since_epoch = stat.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let time = Some(Datetime { seconds: since_epoch.as_secs(), nanoseconds: since_epoch.subsec_nanos() });
    DescriptorStat {
        type_: type_of(stat.kind),
        link_count: 1,
        size: if stat.kind == Kind::File { stat.size } else { 0 },
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

/// Hashes the path in place of an inode number. There are no links, so a path identifies a file.
fn path_hash(path: &WsPath) -> MetadataHashValue {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    MetadataHashValue { lower: hasher.finish(), upper: 0 }
}
