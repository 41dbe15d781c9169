//! Works out where a guest's path leads, and hands the operation to the volume that is there.
//!
//! A guest has one preopened folder, `/`. Its C library removes a path's leading slash before the host sees it, so
//! what a path means depends on whether the guest keeps track of its current folder.

use std::path::Path;
use std::sync::Arc;

use access::Authority;
use anyhow::bail;
use config::Workspace;
use errors::Failure;
use gate::{Access, BadPath, Kind, OKF, Place, Refusal, SCRATCH, WsPath};
use record::rules::MAX_FILE_BYTES;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::packages::Packages;
use super::scratch_rights::ScratchRights;
use super::volume::{AboveRoot, NULL_DEVICE, NullDevice, Stat, Volume};
use super::{Fault, Transaction};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    Place(Place),
    Package(WsPath),
    NullDevice,
}

pub enum PathStyle {
    /// The guest starts in its folder's real path, and every path that it gives is absolute.
    Absolute,
    /// The guest takes its folder for `/`. These are the texts among its arguments.
    Relative(Vec<String>),
}

pub struct Mounts {
    pub(crate) transaction: Arc<Transaction>,
    pub(crate) style: PathStyle,
    /// The guest's current folder when it starts.
    pub(crate) folder: Place,
    pub(crate) scratch_rights: ScratchRights,
    pub(crate) packages: Option<Packages>,
    pub(crate) workspace: Arc<Workspace>,
}

impl Mounts {
    /// Mounts everything that the transaction allows, for a guest that starts at the root and gives absolute paths.
    pub fn new(workspace: &Arc<Workspace>, transaction: Arc<Transaction>) -> Self {
        let scratch_rights = ScratchRights::whole(transaction.view.is_read_only);
        Self {
            transaction,
            style: PathStyle::Absolute,
            folder: Place::default(),
            scratch_rights,
            packages: None,
            workspace: workspace.clone(),
        }
    }

    /// Reads a whole file for the host, under the checks that a guest's own reading would pass.
    pub fn read_file(&self, path: &str) -> anyhow::Result<Vec<u8>> {
        let location = self.locate(path).map_err(|cause| Refusal::new(format!("open {path:.300}"), cause))?;
        let read = self.on(&location, Access::Read, |volume, path| volume.read_whole(path, MAX_FILE_BYTES as u64));
        read.or_else(|fault| match fault {
            Fault::Refused(refusal) => bail!(refusal),
            Fault::Limit(failure) => bail!(failure),
            Fault::Code(ErrorCode::IsDirectory) => bail!(Failure::invalid(format!("{path} is a folder, not a file"))),
            Fault::Code(ErrorCode::NoEntry) => bail!(Failure::not_found(format!("there is no file {path}"))),
            Fault::Code(ErrorCode::FileTooLarge) => {
                bail!(Failure::limit_exceeded(format!("{path} is over the limit of {} MB", MAX_FILE_BYTES >> 20)))
            }
            Fault::Code(code) => bail!("can't read {path}: {code}"),
        })
    }

    /// Where `path` leads, if that is in the workspace.
    pub fn in_workspace(&self, path: &str) -> Option<WsPath> {
        if let Ok(Location::Place(Place::Workspace(path))) = self.locate(path) { Some(path) } else { None }
    }

    /// Keeps only as much of scratch space as a plugin with this authority and these arguments should have.
    pub(crate) fn narrow_scratch(&mut self, authority: &Authority, arguments: &[String]) {
        // The second form is the value in `--out=/tmp/a`.
        let texts = arguments.iter().flat_map(|text| [Some(&**text), text.split_once('=').map(|(_, value)| value)]);
        let handed = texts.flatten().filter(|text| !text.is_empty()).filter_map(|text| {
            match self.workspace.locate(&self.folder, text) {
                Ok(Place::Scratch(path)) => Some(path),
                _ => None,
            }
        });
        self.scratch_rights = self.scratch_rights.for_plugin(authority, &Vec::from_iter(handed));
    }

    /// Lets the interpreter load a script that a rule allows it to run, and checks that the script is there.
    pub(crate) fn admit_script(&self, script: &str) -> anyhow::Result<()> {
        let location = self.locate(script).map_err(|cause| Refusal::new(format!("open {script}"), cause))?;
        if let Location::Place(Place::Workspace(path)) = &location {
            self.transaction.set_script(Some(path));
        }
        let problem = match self.stat(&location) {
            Ok(Stat { kind: Kind::File, .. }) => return Ok(()),
            Err(Fault::Refused(refusal)) => refusal.into(),
            _ => Failure::not_found(format!("there is no script {script}")).into(),
        };
        self.transaction.set_script(None);
        Err(problem)
    }

    /// The starting folder's absolute path.
    pub(crate) fn absolute_folder(&self) -> String {
        match &self.folder {
            Place::Workspace(path) if path.is_root() => self.workspace.root().to_string_lossy().into(),
            Place::Workspace(path) => self.workspace.root().join(path.as_str()).to_string_lossy().into(),
            elsewhere => elsewhere.to_string(),
        }
    }

    /// Resolves a path that was given with the preopened folder, and so has lost its leading slash.
    pub(crate) fn locate_preopened(&self, path: &str) -> Result<Location, BadPath> {
        match &self.style {
            _ if path.starts_with('/') => Err(BadPath::Outside),
            PathStyle::Relative(arguments) if !self.was_absolute(path, arguments) => self.locate(path),
            _ => self.locate(&format!("/{path}")),
        }
    }

    /// Resolves a path that is absolute, or from the starting folder.
    pub(crate) fn locate(&self, path: &str) -> Result<Location, BadPath> {
        if path == NULL_DEVICE {
            return Ok(Location::NullDevice);
        }
        if let Some(inside) = self.packages.as_ref().and_then(|packages| packages.path_inside(path)) {
            return WsPath::parse(inside).map(Location::Package);
        }
        self.locate_from(&self.folder, path)
    }

    /// Resolves a path from a folder that the guest has opened.
    pub(crate) fn locate_in(&self, folder: &Location, path: &str) -> Result<Location, BadPath> {
        match folder {
            _ if path.starts_with('/') => Err(BadPath::Outside),
            Location::NullDevice => Err(BadPath::Outside),
            Location::Package(folder) => folder.join(path).map(Location::Package),
            Location::Place(folder) => self.locate_from(folder, path),
        }
    }

    fn locate_from(&self, folder: &Place, path: &str) -> Result<Location, BadPath> {
        Ok(Location::Place(match self.workspace.locate(folder, path)? {
            Place::Workspace(path) => Place::Workspace(self.transaction.view.stored_spelling(path)),
            elsewhere => elsewhere,
        }))
    }

    /// Tells `/tmp/a` from `tmp/a`. The arguments show which was meant. Failing that, the folder's own `tmp` wins, so
    /// that no mount hides a real file. The same goes for the workspace's real path, and for `/okf`.
    fn was_absolute(&self, path: &str, arguments: &[String]) -> bool {
        if self.packages.as_ref().is_some_and(|packages| packages.path_inside(&format!("/{path}")).is_some()) {
            return true;
        }
        let path = Path::new(path);
        let mounts = [self.workspace.root(), Path::new(SCRATCH)].map(|mount| mount.strip_prefix("/").unwrap_or(mount));
        let okf = (!self.folder.is_workspace_root()).then_some(Path::new(OKF));
        let Some(mount) = mounts.into_iter().chain(okf).find(|mount| path.starts_with(mount)) else { return false };

        let is_related =
            |argument: &Path| argument.starts_with(mount) && (path.starts_with(argument) || argument.starts_with(path));
        let arguments = || arguments.iter().map(Path::new);
        let absolute_arguments = || arguments().filter_map(|argument| argument.strip_prefix("/").ok());
        if absolute_arguments().any(is_related) {
            return true;
        }
        if arguments().any(|argument| is_related(argument.strip_prefix(".").unwrap_or(argument))) {
            return false;
        }
        match self.locate(&mount.to_string_lossy()) {
            Ok(Location::Place(Place::Workspace(own))) => self.transaction.view.files.metadata(&own).is_err(),
            Ok(own) => self.stat(&own).is_err(),
            Err(_) => true,
        }
    }

    /// Runs an operation on the volume that `location` is in.
    pub(crate) fn on<T>(
        &self,
        location: &Location,
        access: Access,
        operation: impl FnOnce(&dyn Volume, &WsPath) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        match (location, &self.packages) {
            (Location::Place(Place::Workspace(path)), _) => operation(&*self.transaction, path),
            (Location::Place(Place::Scratch(path)), _) => {
                self.scratch_rights.check(access, path)?;
                operation(&self.transaction.scratch, path)
            }
            (Location::NullDevice, _) => operation(&NullDevice(&self.transaction.quota), &WsPath::default()),
            (Location::Package(path), Some(packages)) => operation(&*packages.volume, path),
            (Location::Place(Place::AboveRoot(path)) | Location::Package(path), _) => operation(&AboveRoot, path),
        }
    }

    pub(crate) fn stat(&self, location: &Location) -> Result<Stat, Fault> {
        let mut stat = self.on(location, Access::Read, |volume, path| volume.stat(path))?;
        if let Location::Place(place) = location {
            self.stop_restricted_script(&mut stat, || place.clone());
        }
        Ok(stat)
    }

    /// A shell runs a script by its path without asking, so one that a deny or an ask rule names isn't executable.
    fn stop_restricted_script(&self, stat: &mut Stat, place: impl FnOnce() -> Place) {
        stat.is_executable = stat.is_executable && !self.transaction.view.gate.may_restrict_running(&place());
    }

    pub(crate) fn list(&self, folder: &Location) -> Result<Vec<(WsPath, Stat)>, Fault> {
        let mut entries = self.on(folder, Access::Read, |volume, path| volume.list(path))?;
        let is_scratch = matches!(folder, Location::Place(Place::Scratch(_)));
        entries.retain(|(path, _)| !is_scratch || self.scratch_rights.check(Access::Read, path).is_ok());
        let place = if is_scratch { Place::Scratch } else { Place::Workspace };
        entries.iter_mut().for_each(|(path, stat)| self.stop_restricted_script(stat, || place(path.clone())));
        Ok(entries)
    }

    pub(crate) fn rename(&self, from: &Location, to: &Location) -> Result<(), Fault> {
        match (from, to) {
            (Location::Place(Place::Workspace(_)), Location::Place(Place::Workspace(_)))
            | (Location::Place(Place::Scratch(_)), Location::Place(Place::Scratch(_))) => {
                self.on(to, Access::Write, |_, to| self.on(from, Access::Write, |volume, from| volume.rename(from, to)))
            }
            _ => Err(ErrorCode::CrossDevice.into()),
        }
    }
}
