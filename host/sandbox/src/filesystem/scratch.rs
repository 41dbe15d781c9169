//! Scratch space as one call sees it: what earlier calls left there, with this call's changes on top until `save`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use access::Exposure;
use bytes::Bytes;
use errors::Failure;
use gate::{Kind, SCRATCH, WsPath};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use record::state::{ScratchChange, StoredScratch};
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};

use super::Fault;
use super::buffer::{Buffer, Quota};
use super::stream::OpenFile;
use super::volume::{Stat, Volume};
use crate::limits::{MAX_SCRATCH_BYTES, MAX_SCRATCH_PATHS};

pub struct Scratch {
    stored: StoredScratch,
    exposure: Arc<Exposure>,
    /// This is `None` until the call first uses scratch space, which most calls never do.
    contents: Mutex<Option<Contents>>,
}

struct Contents {
    entries: BTreeMap<WsPath, Entry>,
    changed: BTreeSet<WsPath>,
    /// The marks of the stored files that have text from outside.
    marks: BTreeMap<WsPath, Vec<String>>,
    has_replaced_any: bool,
    quota: Arc<Quota>,
}

enum Entry {
    Folder,
    /// A file that this call hasn't changed. Its bytes are fetched when it is first opened, and shared by every handle.
    Stored {
        size: u64,
        /// How much of the quota it uses. An attachment uses none.
        counted: usize,
        modified: SystemTime,
        bytes: Option<Bytes>,
    },
    Written(Arc<Buffer>),
}

impl Scratch {
    pub fn new(stored: StoredScratch, exposure: &Arc<Exposure>) -> Self {
        Self { stored, exposure: exposure.clone(), contents: Mutex::default() }
    }

    /// Whether the call has removed or rewritten anything that an earlier call left.
    pub fn has_replaced_any(&self) -> bool {
        self.contents.lock().as_ref().is_some_and(|contents| contents.has_replaced_any)
    }

    /// Stores the call's changes.
    pub fn save(&self) -> anyhow::Result<()> {
        let Some(Contents { entries, changed, .. }) = self.contents.lock().take() else { return Ok(()) };
        let change = |path: WsPath| {
            let change = match entries.get(&path) {
                Some(Entry::Written(buffer)) => ScratchChange::Write(buffer.read(0, usize::MAX)),
                Some(Entry::Folder) => ScratchChange::MakeFolder,
                None => ScratchChange::Remove,
                Some(Entry::Stored { .. }) => return None,
            };
            Some((path.to_string(), change))
        };
        let changes = Vec::from_iter(changed.into_iter().filter_map(change));
        if changes.is_empty() { Ok(()) } else { self.stored.apply(changes, self.exposure.origins()) }
    }

    fn contents(&self) -> Result<MappedMutexGuard<'_, Contents>, Fault> {
        let mut contents = self.contents.lock();
        if contents.is_none() {
            *contents = Some(Contents::load(&self.stored).map_err(Failure::from)?);
        }
        MutexGuard::try_map(contents, Option::as_mut).map_err(|_| ErrorCode::Io.into())
    }

    /// The file is missing if a call that ran at the same time has removed it.
    fn fetch(&self, path: &WsPath) -> Result<Vec<u8>, Fault> {
        Ok(self.stored.read(path.as_str()).map_err(Failure::from)?.ok_or(ErrorCode::NoEntry)?)
    }

    fn observe(&self, contents: &Contents, path: &WsPath) {
        if let Some(origins) = contents.marks.get(path) {
            self.exposure.add_held(format_args!("{SCRATCH}/{path}"), origins);
        }
    }

    /// Returns an existing file's buffer, for changing it.
    fn load(&self, contents: &mut Contents, path: &WsPath) -> Result<Arc<Buffer>, Fault> {
        self.observe(contents, path);
        let buffer = match contents.entries.get(path).ok_or(ErrorCode::NoEntry)? {
            Entry::Folder => return Err(ErrorCode::IsDirectory.into()),
            Entry::Written(buffer) => return Ok(buffer.clone()),
            Entry::Stored { .. } => {
                let bytes = self.fetch(path)?;
                contents.remove(path);
                Buffer::new(&contents.quota, bytes)?
            }
        };
        contents.insert(path, Entry::Written(buffer.clone()))?;
        Ok(buffer)
    }
}

impl Contents {
    fn load(stored: &StoredScratch) -> anyhow::Result<Self> {
        let (mut entries, mut used) = (BTreeMap::from([(WsPath::default(), Entry::Folder)]), 0);
        let mut marks = BTreeMap::new();
        for stored in stored.entries()? {
            let counted = stored.size.filter(|_| !stored.is_attachment).unwrap_or(0) as usize;
            let file = |size| Entry::Stored { size, counted, modified: stored.modified, bytes: None };
            let path = WsPath::parse(&stored.path)?;
            entries.insert(path.clone(), stored.size.map_or(Entry::Folder, file));
            marks.extend((!stored.outside.is_empty()).then_some((path, stored.outside)));
            used += counted;
        }
        let quota = Quota::new(MAX_SCRATCH_BYTES, used, || full(&format!("{} MB", MAX_SCRATCH_BYTES >> 20)));
        Ok(Self { entries, changed: BTreeSet::new(), marks, has_replaced_any: false, quota })
    }

    fn kind(&self, path: &WsPath) -> Option<Kind> {
        self.entries.get(path).map(|entry| entry.stat().kind)
    }

    fn children<'a>(&'a self, folder: &'a WsPath) -> impl Iterator<Item = (&'a WsPath, &'a Entry)> {
        let nearby = self.entries.range(folder..).take_while(|(path, _)| path.as_str().starts_with(folder.as_str()));
        nearby.filter(|(path, _)| path.below(folder).is_some_and(|rest| !rest.contains('/')))
    }

    fn insert(&mut self, path: &WsPath, entry: Entry) -> Result<(), Fault> {
        if self.kind(&path.parent()).ok_or(ErrorCode::NoEntry)? == Kind::File {
            return Err(ErrorCode::NotDirectory.into());
        }
        self.remove(path);
        if self.entries.len() > MAX_SCRATCH_PATHS {
            return Err(full(&format!("{MAX_SCRATCH_PATHS} files and folders")).into());
        }
        self.changed.insert(path.clone());
        self.entries.insert(path.clone(), entry);
        Ok(())
    }

    fn remove(&mut self, path: &WsPath) {
        match self.entries.remove(path) {
            Some(Entry::Stored { counted, .. }) => self.quota.release(counted),
            Some(_) => {}
            None => return,
        }
        self.has_replaced_any |= self.changed.insert(path.clone());
    }
}

impl Entry {
    /// Modes aren't stored, so every file counts as executable, and a script that was written here can be run.
    fn stat(&self) -> Stat {
        let stat = match self {
            Self::Folder => Stat::in_memory(Kind::Folder, 0),
            Self::Stored { size, modified, .. } => Stat { modified: *modified, ..Stat::in_memory(Kind::File, *size) },
            Self::Written(buffer) => Stat::in_memory(Kind::File, buffer.size()),
        };
        Stat { is_executable: true, ..stat }
    }
}

fn full(limit: &str) -> Failure {
    Failure::limit_exceeded(format!("filled {SCRATCH}, which holds {limit}; remove what is no longer needed there"))
}

impl Volume for Scratch {
    fn stat(&self, path: &WsPath) -> Result<Stat, Fault> {
        Ok(self.contents()?.entries.get(path).ok_or(ErrorCode::NoEntry)?.stat())
    }

    fn list(&self, folder: &WsPath) -> Result<Vec<(WsPath, Stat)>, Fault> {
        let contents = self.contents()?;
        contents.children(folder).for_each(|(path, _)| self.observe(&contents, path));
        Ok(contents.children(folder).map(|(path, entry)| (path.clone(), entry.stat())).collect())
    }

    fn open_to_read(&self, path: &WsPath) -> Result<OpenFile, Fault> {
        let mut contents = self.contents()?;
        self.observe(&contents, path);
        match contents.entries.get_mut(path).ok_or(ErrorCode::NoEntry)? {
            Entry::Folder => Err(ErrorCode::IsDirectory.into()),
            Entry::Written(buffer) => Ok(OpenFile::Staged(buffer.clone())),
            Entry::Stored { modified, bytes: Some(bytes), .. } => Ok(OpenFile::Snapshot(bytes.clone(), *modified)),
            Entry::Stored { modified, bytes, .. } => {
                Ok(OpenFile::Snapshot(bytes.insert(self.fetch(path)?.into()).clone(), *modified))
            }
        }
    }

    /// It takes the cached bytes, so that a large file isn't held twice.
    fn read_whole(&self, path: &WsPath, max_bytes: u64) -> Result<Vec<u8>, Fault> {
        let file = self.open_to_read(path)?;
        if let Some(Entry::Stored { bytes, .. }) = self.contents()?.entries.get_mut(path) {
            *bytes = None;
        }
        Ok(file.read_whole(max_bytes).map_err(ErrorCode::from)?.ok_or(ErrorCode::FileTooLarge)?)
    }

    fn open_to_write(&self, path: &WsPath, flags: OpenFlags) -> Result<Arc<Buffer>, Fault> {
        let mut contents = self.contents()?;
        let truncates = flags.contains(OpenFlags::TRUNCATE);
        match contents.entries.get(path) {
            Some(_) if flags.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => return Err(ErrorCode::Exist.into()),
            None if !flags.contains(OpenFlags::CREATE) => return Err(ErrorCode::NoEntry.into()),
            None => {}
            Some(Entry::Stored { .. }) if truncates => {}
            Some(_) => {
                let buffer = self.load(&mut contents, path)?;
                if truncates {
                    buffer.set_size(0)?;
                }
                return Ok(buffer);
            }
        }
        let buffer = Buffer::new(&contents.quota, Vec::new())?;
        contents.insert(path, Entry::Written(buffer.clone()))?;
        Ok(buffer)
    }

    fn make_folder(&self, path: &WsPath) -> Result<(), Fault> {
        let mut contents = self.contents()?;
        if contents.kind(path).is_some() { Err(ErrorCode::Exist.into()) } else { contents.insert(path, Entry::Folder) }
    }

    fn remove(&self, path: &WsPath, kind: Kind) -> Result<(), Fault> {
        let mut contents = self.contents()?;
        let problem = match (contents.kind(path).ok_or(ErrorCode::NoEntry)?, kind) {
            (Kind::Folder, Kind::File) => ErrorCode::IsDirectory,
            (Kind::File, Kind::Folder) => ErrorCode::NotDirectory,
            _ if contents.children(path).next().is_some() => ErrorCode::NotEmpty,
            _ if path.is_root() => ErrorCode::Busy,
            _ => {
                contents.remove(path);
                return Ok(());
            }
        };
        Err(problem.into())
    }

    fn rename(&self, from: &WsPath, to: &WsPath) -> Result<(), Fault> {
        let mut contents = self.contents()?;
        match (contents.kind(from).ok_or(ErrorCode::NoEntry)?, contents.kind(to)) {
            // As in the workspace, this makes programs move a folder file by file.
            (Kind::Folder, _) => Err(ErrorCode::CrossDevice.into()),
            (_, Some(Kind::Folder)) => Err(ErrorCode::IsDirectory.into()),
            _ if from == to => Ok(()),
            _ => {
                let buffer = self.load(&mut contents, from)?;
                contents.insert(to, Entry::Written(buffer))?;
                contents.remove(from);
                Ok(())
            }
        }
    }

    fn check_writable(&self, path: &WsPath) -> Result<(), Fault> {
        self.stat(path).map(drop)
    }
}
