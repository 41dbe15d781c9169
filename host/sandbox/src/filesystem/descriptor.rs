//! Maps each `wasi:filesystem` operation onto the guest's mounts.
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
use super::mounts::Location;
use super::stream::{OpenFile, Reader, Writer};
use super::volume::{Stat, Volume};
use super::{Fault, Mounts};
use crate::guest::Guest;

/// What the resource table really holds for a `Descriptor`.
struct Handle {
    /// `None` for the preopened folder.
    location: Option<Location>,
    /// `None` for a folder.
    file: Option<OpenFile>,
    is_writable: bool,
}

/// What the resource table really holds for a `DirectoryEntryStream`.
type Listing = std::vec::IntoIter<(WsPath, Stat)>;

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

    fn path_at(&self, fd: &Fd, path: &str) -> FsResult<Location> {
        let located = match self.handle(fd)? {
            Handle { file: Some(_), .. } => return Err(ErrorCode::NotDirectory.into()),
            Handle { location: Some(folder), .. } => self.mounts()?.locate_in(folder, path),
            Handle { location: None, .. } => self.mounts()?.locate_preopened(path),
        };
        located.map_err(|bad| self.bad_path(path, bad))
    }

    fn location_of(&self, fd: &Fd) -> FsResult<Location> {
        self.handle(fd)?.location.clone().map_or_else(|| self.path_at(fd, "."), Ok)
    }

    pub(super) fn bad_path(&self, path: &str, bad: BadPath) -> FsError {
        match bad {
            BadPath::Outside => self.to_fs_error(Refusal::new(format!("open {path}"), bad).into()),
            BadPath::TooLong => {
                self.call.refuse(Refusal::new(format!("open {path:.100}…"), bad));
                ErrorCode::NameTooLong.into()
            }
            BadPath::Nul => ErrorCode::Invalid.into(),
        }
    }

    pub(super) fn mounts(&self) -> FsResult<&Mounts> {
        Ok(self.task.mounts().ok_or(ErrorCode::Access)?)
    }

    pub(super) fn with_files<T>(&self, operation: impl FnOnce(&Mounts) -> Result<T, Fault>) -> FsResult<T> {
        operation(self.mounts()?).map_err(|fault| self.to_fs_error(fault))
    }

    fn change_at(
        &self,
        fd: &Fd,
        path: &str,
        operation: impl FnOnce(&dyn Volume, &WsPath) -> Result<(), Fault>,
    ) -> FsResult<()> {
        let location = self.path_at(fd, path)?;
        self.with_files(|mounts| mounts.on(&location, Access::Write, operation))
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

    fn refuse_link(&self, path: &str) -> FsResult<()> {
        Err(self.to_fs_error(Refusal::new(format!("link {path:.200}"), "plugins can't make links").into()))
    }

    fn write_stream(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(Writer { buffer: self.writable(fd)?, offset });
        Ok(self.table.push(stream)?)
    }
}

impl preopens::Host for Guest {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        if self.task.mounts().is_none() {
            return Ok(Vec::new());
        }
        let root = self.table.push(Handle { location: None, file: None, is_writable: false })?;
        Ok(vec![(retype(&root), "/".into())])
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
        let location = self.path_at(&fd, &path)?;
        let is_writable = access.contains(DescriptorFlags::WRITE);
        let is_change = is_writable || flags.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        let open = |volume: &dyn Volume, path: &WsPath| match (is_change, flags.contains(OpenFlags::DIRECTORY)) {
            (true, true) => Err(ErrorCode::IsDirectory.into()),
            (true, false) => Ok(Some(OpenFile::Staged(volume.open_to_write(path, flags)?))),
            (false, true) if volume.stat(path)?.kind == Kind::Folder => Ok(None),
            (false, true) => Err(ErrorCode::NotDirectory.into()),
            (false, false) => volume.open(path),
        };
        let access = if is_change { Access::Write } else { Access::Read };
        let file = self.with_files(|mounts| mounts.on(&location, access, open))?;
        Ok(retype(&self.table.push(Handle { location: Some(location), file, is_writable })?))
    }

    async fn stat_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let location = self.path_at(&fd, &path)?;
        self.with_files(|mounts| mounts.stat(&location)).map(to_descriptor_stat)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let Some(file) = &self.handle(&fd)?.file else { return self.stat_at(fd, PathFlags::empty(), ".".into()).await };
        let (size, modified) = file.size_and_time()?;
        Ok(to_descriptor_stat(Stat { kind: Kind::File, size, modified, is_executable: false }))
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let folder = self.path_at(&fd, ".")?;
        let listing: Listing = self.with_files(|mounts| mounts.list(&folder))?.into_iter();
        Ok(retype(&self.table.push(listing)?))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.change_at(&fd, &path, |volume, path| volume.make_folder(path))
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.change_at(&fd, &path, |volume, path| volume.remove(path, Kind::Folder))
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.change_at(&fd, &path, |volume, path| volume.remove(path, Kind::File))
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        let (from, to) = (self.path_at(&fd, &from)?, self.path_at(&to_fd, &to)?);
        self.with_files(|mounts| mounts.rename(&from, &to))
    }

    async fn link_at(&mut self, _: Fd, _: PathFlags, _: String, _: Fd, path: String) -> FsResult<()> {
        self.refuse_link(&path)
    }

    async fn symlink_at(&mut self, _: Fd, _: String, path: String) -> FsResult<()> {
        self.refuse_link(&path)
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
        self.change_at(&fd, &path, |volume, path| volume.check_writable(path))
    }

    async fn set_times(&mut self, fd: Fd, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        self.writable(&fd).map(drop)
    }

    async fn metadata_hash_at(&mut self, fd: Fd, _: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let path = self.path_at(&fd, &path)?;
        self.with_files(|mounts| mounts.stat(&path)).map(|_| path_hash(&path))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(path_hash(&self.location_of(&fd)?))
    }

    async fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        Ok(self.table.get::<Handle>(&retype(&a))?.location == self.table.get::<Handle>(&retype(&b))?.location)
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
        Ok(next.map(|(path, stat)| DirectoryEntry { type_: type_of(stat.kind), name: path.name().into() }))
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
fn path_hash(path: &Location) -> MetadataHashValue {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    MetadataHashValue { lower: hasher.finish(), upper: 0 }
}
