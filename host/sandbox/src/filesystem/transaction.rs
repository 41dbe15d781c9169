//! The files that one call sees: the workspace, checked by the gate, with the call's own staged writes on top.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::sync::Arc;

use access::View;
use errors::Failure;
use files::if_present;
use gate::{Access, Kind, OKF, Refusal, ToolKind, WsPath};
use parking_lot::Mutex;
use record::rules::MAX_FILE_BYTES;
use record::state::StoredScratch;
use record::{Change, Version, outside, version_of};
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};

use super::Fault;
use super::buffer::{Buffer, Quota, Written};
use super::moves::Moves;
use super::scratch::Scratch;
use super::stream::{CHUNK_BYTES, OpenFile};
use super::volume::{Stat, Volume};
use crate::limits::{MAX_STAGED_BYTES, MAX_STAGED_PATHS};

pub struct Transaction {
    pub view: View,
    /// Whether to record the version of each file that is read. Hashing would slow a search of thousands of files.
    pub tracks_reads: bool,
    pub scratch: Scratch,
    pub(super) quota: Arc<Quota>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    overlay: BTreeMap<WsPath, Entry>,
    /// The version of each file in `okf/` when the call first opened it, or `None` if the file didn't exist. A write
    /// conflicts if the file has changed since.
    opened: HashMap<WsPath, Option<Version>>,
    moves: Moves,
    /// The folders in `okf/` that the call has listed.
    listed: BTreeSet<WsPath>,
    /// The marked files that a search tool has opened, with their marks.
    searched: Vec<(WsPath, Vec<String>)>,
    /// The large files that it has opened, whose marks are costly to find.
    searched_large: Vec<WsPath>,
    /// The script that is being run. It is readable because a rule allows running it.
    script: Option<WsPath>,
    has_failed_command: bool,
}

#[derive(Clone)]
enum Entry {
    File(Arc<Buffer>),
    Folder,
    /// The path exists on disk, and the call has removed it.
    Removed(Kind),
}

/// What a call has done to its files.
pub struct Staged {
    pub changes: BTreeMap<WsPath, Change>,
    /// Maps each moved file's new path to its old path.
    pub moves: BTreeMap<WsPath, WsPath>,
    pub opened: HashMap<WsPath, Option<Version>>,
}

impl Transaction {
    pub fn new(view: View, scratch: StoredScratch) -> Self {
        let exceeded = || Failure::limit_exceeded(format!("wrote more than {MAX_STAGED_BYTES} bytes in one call"));
        let (scratch, quota) = (Scratch::new(scratch, &view.exposure), Quota::new(MAX_STAGED_BYTES, 0, exceeded));
        Self { tracks_reads: !view.is_read_only, view, scratch, quota, inner: Mutex::default() }
    }

    /// Stages a whole file that the host composed. The caller has checked that the view may write it.
    pub fn put_unchecked(&self, path: &WsPath, base: Option<Version>, content: Vec<u8>) -> Result<(), Failure> {
        let buffer = Buffer::new(&self.quota, content)?;
        buffer.mark_as_replacement();
        self.record_base_version(path, base);
        self.stage(path, Entry::File(buffer))
    }

    /// Like `put_unchecked`, for an addition to a file that held `before`.
    pub fn append_unchecked(&self, path: &WsPath, before: Vec<u8>, addition: &[u8]) -> Result<(), Failure> {
        let base = version_of(&before);
        let buffer = Buffer::new(&self.quota, before)?;
        buffer.write(None, addition)?;
        self.record_base_version(path, Some(base));
        self.stage(path, Entry::File(buffer))
    }

    pub fn is_staged(&self, path: &WsPath) -> bool {
        self.entry(path).is_some()
    }

    /// Records the version that a file had when the call first opened it, or `None` if it didn't exist. Only the first
    /// version for a path is kept.
    pub fn record_base_version(&self, path: &WsPath, version: Option<Version>) {
        self.inner.lock().opened.entry(path.clone()).or_insert(version);
    }

    /// Lets the call load a script that no rule allows it to read, until this is next called.
    pub fn set_script(&self, path: Option<&WsPath>) {
        // Python's errors quote the line that it can't parse, which would reveal any other file, so only a `.py` file
        // gets this exception.
        self.inner.lock().script = path.filter(|path| path.name().ends_with(".py")).cloned();
    }

    /// The paths in the workspace that the call has changed so far.
    pub fn changed_paths(&self) -> Vec<WsPath> {
        let Inner { overlay, opened, .. } = &*self.inner.lock();
        let is_changed = |(path, entry): &(&WsPath, &Entry)| match entry {
            Entry::File(buffer) => !buffer.is_untouched() || opened.get(path).is_none_or(Option::is_none),
            Entry::Folder | Entry::Removed(_) => true,
        };
        overlay.iter().filter(is_changed).map(|(path, _)| path.clone()).collect()
    }

    /// The folders in `okf/` that the call has listed, except those directly in another such folder.
    pub fn listed_folders(&self) -> Vec<WsPath> {
        let listed = &self.inner.lock().listed;
        listed.iter().filter(|folder| !listed.contains(&folder.parent())).cloned().collect()
    }

    /// Records that a program failed. Its writes may be incomplete, so `finish` then refuses all of the call's changes.
    pub fn mark_command_failed(&self) {
        self.inner.lock().has_failed_command = true;
    }

    /// Returns the staged changes, or fails if there are any and a command failed. `has_other_changes` says whether the
    /// caller holds changes of its own, which a failed command invalidates too.
    pub fn finish(&self, has_other_changes: bool) -> Result<Staged, Failure> {
        let Inner { overlay, opened, has_failed_command, moves, .. } = std::mem::take(&mut *self.inner.lock());
        if has_failed_command && (has_other_changes || !overlay.is_empty()) {
            return Err(Failure::failed("a command failed, so nothing that this call wrote was kept"));
        }
        let change = |(path, entry): (WsPath, Entry)| {
            let base = opened.get(&path).cloned().flatten();
            let change = match entry {
                Entry::File(buffer) => match buffer.written() {
                    Written::Appended(bytes) if bytes.is_empty() && base.is_some() => return None,
                    Written::Appended(addition) => Change::Append { addition, may_create: base.is_none() },
                    Written::Whole(bytes) => Change::Replace { base, content: Some(bytes) },
                },
                Entry::Removed(Kind::File) => Change::Replace { base, content: None },
                Entry::Removed(Kind::Folder) => Change::RemoveFolder,
                Entry::Folder => Change::MakeFolder,
            };
            Some((path, change))
        };
        let changes = overlay.into_iter().filter_map(change).collect();
        Ok(Staged { moves: moves.finish(&changes), changes, opened })
    }

    /// A search opens every file and shows few, so what it opens is judged afterwards, by `observe_searched`.
    fn observe(&self, path: &WsPath, content: &[u8]) {
        if self.view.tool.kind != ToolKind::SearchesFiles {
            return outside::observe(&self.view, path, content);
        }
        let origins = outside::origins_of(&self.view.files, path, content);
        self.inner.lock().searched.extend((!origins.is_empty()).then(|| (path.clone(), origins)));
    }

    /// Observes each marked file that a search tool opened, if `is_shown` takes it.
    pub fn observe_searched(&self, is_shown: impl Fn(&WsPath) -> bool) {
        let (searched, exposure) = (std::mem::take(&mut self.inner.lock().searched), &self.view.exposure);
        for (path, origins) in
            searched.iter().take_while(|_| !exposure.is_saturated()).filter(|(path, _)| is_shown(path))
        {
            exposure.add_held(path, origins);
        }
        let large = std::mem::take(&mut self.inner.lock().searched_large);
        large.iter().filter(|path| is_shown(path)).for_each(|path| outside::observe_stored(&self.view, path));
    }

    fn check_read(&self, path: &WsPath, kind: Kind) -> Result<(), Refusal> {
        let leads_to_script =
            self.inner.lock().script.as_ref().is_some_and(|script| script == path || script.below(path).is_some());
        self.view.check(if leads_to_script { Access::Load } else { Access::Read }, path, kind)
    }

    fn entry(&self, path: &WsPath) -> Option<Entry> {
        self.inner.lock().overlay.get(path).cloned()
    }

    fn staged_in(&self, folder: &WsPath) -> Vec<(WsPath, Entry)> {
        let inner = self.inner.lock();
        let children =
            inner.overlay.iter().filter(|(path, _)| path.below(folder).is_some_and(|rest| !rest.contains('/')));
        children.map(|(path, entry)| (path.clone(), entry.clone())).collect()
    }

    fn stage(&self, path: &WsPath, entry: Entry) -> Result<(), Failure> {
        let overlay = &mut self.inner.lock().overlay;
        if overlay.len() >= MAX_STAGED_PATHS && !overlay.contains_key(path) {
            return Err(Failure::limit_exceeded(format!("changed more than {MAX_STAGED_PATHS} paths in one call")));
        }
        overlay.insert(path.clone(), entry);
        Ok(())
    }

    fn stat_unchecked(&self, access: Access, path: &WsPath) -> Result<Option<Stat>, Fault> {
        if let Some(entry) = self.entry(path) {
            return Ok(entry.stat());
        }
        let found =
            if_present(self.view.files.metadata(path)).map_err(|error| Fault::from_file_error(access, path, error))?;
        Ok(found.as_ref().map(Stat::of))
    }

    /// Returns an existing file's buffer, reading it from disk if the call hasn't staged it yet.
    fn load(&self, path: &WsPath) -> Result<Arc<Buffer>, Fault> {
        if let Some(Entry::File(buffer)) = self.entry(path) {
            return Ok(buffer);
        }
        let bytes = self
            .view
            .files
            .read(path, MAX_FILE_BYTES as u64)
            .map_err(|error| Fault::from_file_error(Access::Write, path, error))?;
        self.record_base_version(path, Some(version_of(&bytes)));
        outside::observe(&self.view, path, &bytes);
        Ok(Buffer::new(&self.quota, bytes)?)
    }

    /// Checks that `path` can be created as `kind`. A change set has one change per path, so a call can't replace a
    /// file with a folder or the reverse.
    fn check_can_create(&self, path: &WsPath, kind: Kind) -> Result<(), Fault> {
        // A workspace that has no notes yet may lack the one folder that can be written.
        if path.parent().as_str() == OKF && self.stat_unchecked(Access::Write, &path.parent())?.is_none() {
            self.stage(&path.parent(), Entry::Folder)?;
        }
        match self.stat_unchecked(Access::Write, &path.parent())?.ok_or(ErrorCode::NoEntry)?.kind {
            Kind::File => Err(ErrorCode::NotDirectory.into()),
            _ if matches!(self.entry(path), Some(Entry::Removed(was)) if was != kind) => {
                Err(ErrorCode::Unsupported.into())
            }
            Kind::Folder => Ok(()),
        }
    }

    /// Whether `folder` is empty. Entries that the gate hides from the caller count too.
    fn is_empty(&self, folder: &WsPath) -> bool {
        let on_disk =
            self.view.files.folder(folder).ok().and_then(|folder| folder.entries().ok()).map_or(0, Iterator::count);
        let staged = self.staged_in(folder);
        staged.len() == on_disk && staged.iter().all(|(_, entry)| matches!(entry, Entry::Removed(_)))
    }
}

impl Volume for Transaction {
    /// Returns a path's metadata. The gate is checked before the disk, so that a refusal doesn't reveal whether the
    /// path exists.
    fn stat(&self, path: &WsPath) -> Result<Stat, Fault> {
        let as_file = self.check_read(path, Kind::File);
        let as_folder = self.check_read(path, Kind::Folder);
        if as_folder.is_err() {
            as_file.clone()?;
        }
        match self.stat_unchecked(Access::Read, path) {
            Ok(Some(stat)) if stat.kind == Kind::Folder => Ok(as_folder.map(|()| stat)?),
            Ok(Some(stat)) => Ok(as_file.map(|()| stat)?),
            absent => {
                // Only a guest that may read the path as either kind learns that it is missing, or why the lookup failed.
                as_file?;
                as_folder?;
                absent?;
                Err(ErrorCode::NoEntry.into())
            }
        }
    }

    fn list(&self, folder: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault> {
        let on_disk = if_present(self.view.files.list(folder))
            .map_err(|error| Fault::from_file_error(Access::Read, folder, error))?;
        if folder.as_str() == OKF || folder.in_okf().is_some() {
            self.inner.lock().listed.insert(folder.clone());
        }
        let mut entries: BTreeMap<_, _> =
            on_disk.into_iter().flatten().map(|(path, metadata)| (path, Stat::of(&metadata))).collect();
        for (path, entry) in self.staged_in(folder) {
            match entry.stat() {
                Some(stat) => entries.insert(path, stat),
                None => entries.remove(&path),
            };
        }
        Ok(entries.into_iter().filter(|(path, stat)| self.check_read(path, stat.kind).is_ok()).collect())
    }

    fn open_to_read(&self, path: &WsPath) -> Result<OpenFile, Fault> {
        self.check_read(path, Kind::File)?;
        match self.entry(path) {
            Some(Entry::File(buffer)) => return Ok(OpenFile::Staged(buffer)),
            Some(Entry::Folder | Entry::Removed(_)) => return Err(ErrorCode::NoEntry.into()),
            None => {}
        }
        // The metadata is checked before the file is opened, since even opening a pipe has effects.
        let files = &self.view.files;
        let (mut file, metadata) = files
            .metadata(path)
            .and_then(|_| files.open(path))
            .map_err(|error| Fault::from_file_error(Access::Read, path, error))?;
        let could_be_an_agents = path.in_okf().is_some() && metadata.len() <= MAX_FILE_BYTES as u64;
        let needs_version = could_be_an_agents && self.tracks_reads;
        let may_be_marked = || could_be_an_agents && outside::may_be_marked(files, path);
        let is_small = metadata.len() <= CHUNK_BYTES as u64;
        if self.view.tool.kind == ToolKind::SearchesFiles
            && !needs_version
            && !is_small
            && !path.name().ends_with(".md")
        {
            self.inner.lock().searched_large.extend(may_be_marked().then(|| path.clone()));
        } else if needs_version || is_small || may_be_marked() {
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            (&mut file).take(metadata.len()).read_to_end(&mut bytes).map_err(ErrorCode::from)?;
            self.observe(path, &bytes);
            if needs_version {
                self.record_base_version(path, Some(version_of(&bytes)));
            }
            if bytes.len() <= CHUNK_BYTES {
                return Ok(OpenFile::Snapshot(bytes.into(), Stat::of(&metadata).modified));
            }
        }
        Ok(OpenFile::OnDisk(Arc::new(file.into_std())))
    }

    fn open_to_write(&self, path: &WsPath, flags: OpenFlags) -> Result<Arc<Buffer>, Fault> {
        self.view.check(Access::Write, path, Kind::File)?;
        let buffer = match self.stat_unchecked(Access::Write, path)?.map(|stat| stat.kind) {
            Some(_) if flags.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => return Err(ErrorCode::Exist.into()),
            Some(Kind::Folder) => return Err(ErrorCode::IsDirectory.into()),
            Some(Kind::File) => self.load(path)?,
            None if flags.contains(OpenFlags::CREATE) => {
                self.check_can_create(path, Kind::File)?;
                self.record_base_version(path, None);
                Buffer::new(&self.quota, Vec::new())?
            }
            None => return Err(ErrorCode::NoEntry.into()),
        };
        let was_removed = matches!(self.entry(path), Some(Entry::Removed(_)));
        if flags.intersects(OpenFlags::TRUNCATE | OpenFlags::EXCLUSIVE) || was_removed {
            buffer.set_size(0)?;
        }
        self.stage(path, Entry::File(buffer.clone()))?;
        Ok(buffer)
    }

    fn make_folder(&self, path: &WsPath) -> Result<(), Fault> {
        // `mkdir -p` also tries the parent folders, which it may not be allowed to write. It must be told that they
        // exist.
        if self.stat(path).is_ok() {
            return Err(ErrorCode::Exist.into());
        }
        self.view.check(Access::Write, path, Kind::Folder)?;
        if self.stat_unchecked(Access::Write, path)?.is_some() {
            return Err(ErrorCode::Exist.into());
        }
        self.check_can_create(path, Kind::Folder)?;
        Ok(self.stage(path, Entry::Folder)?)
    }

    fn remove(&self, path: &WsPath, kind: Kind) -> Result<(), Fault> {
        self.view.check(Access::Write, path, kind)?;
        match (self.stat_unchecked(Access::Write, path)?.ok_or(ErrorCode::NoEntry)?.kind, kind) {
            (Kind::File, Kind::File) => _ = self.load(path)?,
            (Kind::Folder, Kind::Folder) if self.is_empty(path) => {}
            (Kind::Folder, Kind::Folder) => return Err(ErrorCode::NotEmpty.into()),
            (Kind::Folder, Kind::File) => return Err(ErrorCode::IsDirectory.into()),
            (Kind::File, Kind::Folder) => return Err(ErrorCode::NotDirectory.into()),
        }
        self.inner.lock().moves.remove(path);
        if self.view.files.metadata(path).is_ok() {
            self.stage(path, Entry::Removed(kind))?;
        } else {
            self.inner.lock().overlay.remove(path);
        }
        Ok(())
    }

    fn rename(&self, from: &WsPath, to: &WsPath) -> Result<(), Fault> {
        let kind = self.stat(from)?.kind;
        self.view.check(Access::Write, from, kind)?;
        self.view.check(Access::Write, to, kind)?;
        // This error makes programs move the folder file by file, so the gate checks each file under both of its names.
        if kind == Kind::Folder {
            return Err(ErrorCode::CrossDevice.into());
        }
        match self.stat_unchecked(Access::Write, to)?.map(|stat| stat.kind) {
            Some(Kind::Folder) => return Err(ErrorCode::IsDirectory.into()),
            Some(Kind::File) if from == to => return Ok(()),
            Some(Kind::File) => {}
            None => self.check_can_create(to, Kind::File)?,
        }
        let buffer = self.load(from)?;
        buffer.mark_as_replacement();
        // A target that the call never opened must be absent, or the record reports a conflict.
        self.record_base_version(to, None);
        self.stage(to, Entry::File(buffer))?;
        self.inner.lock().moves.rename(from, to, self.view.files.metadata(from).is_ok());
        self.remove(from, Kind::File)
    }

    fn check_writable(&self, path: &WsPath) -> Result<(), Fault> {
        Ok(self.view.check(Access::Write, path, self.stat(path)?.kind)?)
    }
}

impl Entry {
    fn stat(&self) -> Option<Stat> {
        match self {
            Self::File(buffer) => Some(Stat::in_memory(Kind::File, buffer.size())),
            Self::Folder => Some(Stat::in_memory(Kind::Folder, 0)),
            Self::Removed(_) => None,
        }
    }
}
