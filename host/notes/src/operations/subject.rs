//! Finds what is to be moved or deleted: a note, an attachment, or a folder with its files.

use anyhow::{Context, Result, bail, ensure};
use errors::Failure;
use gate::{Access, Kind, WsPath};
use record::outside;
use record::rules::MAX_MOVED_BYTES;

use crate::{NotebookCall, id};

pub struct Subject {
    pub path: WsPath,
    /// The file itself, or the files at any depth in the folder.
    pub files: Vec<WsPath>,
    /// The folder and those below it. It is empty for a file.
    pub folders: Vec<WsPath>,
}

impl Subject {
    /// An id names a note before a folder of the same name, unless it ends with a slash.
    pub fn find(call: &NotebookCall<'_>, notebook: &str, id: &str) -> Result<Self> {
        let top = call.existing_notebook(notebook)?;
        let literal = call.view.stored_spelling(id::literal_path_of(notebook, id)?);
        if literal == top || (notebook.is_empty() && kind_at(call, &literal) == Some(Kind::Folder)) {
            bail!(Failure::invalid(format!(
                "{literal} is a whole notebook; a person can run `notebook rename` or `notebook delete` on it"
            )));
        }
        ensure!(!literal.name().starts_with('.'), Failure::invalid(format!("{literal} is a hidden file, not a note")));
        let note = call.path_of(notebook, id).ok().filter(|_| !id.trim_end().ends_with('/'));
        for path in note.into_iter().chain([literal]) {
            match kind_at(call, &path) {
                Some(Kind::Folder) => return Self::folder(call, path),
                Some(Kind::File) => return Ok(Self { files: vec![path.clone()], path, folders: Vec::new() }),
                None => {}
            }
        }
        // This fails with the refusal, or with the note that was probably meant.
        let (path, _) = call.fetch(notebook, id)?;
        Ok(Self { files: vec![path.clone()], path, folders: Vec::new() })
    }

    /// For an agent, this leaves out what it can't read, and names that start with a dot.
    pub fn folder(call: &NotebookCall<'_>, path: WsPath) -> Result<Self> {
        let (view, is_person) = (call.view, call.view.user.is_person());
        let (mut pending, mut files, mut folders, mut bytes) = (vec![path.clone()], Vec::new(), Vec::new(), 0);
        while let Some(folder) = pending.pop() {
            let entries = view.files.list(&folder).with_context(|| format!("can't list {folder}"))?;
            let is_whole = || view.files.folder(&folder).and_then(|it| Ok(it.entries()?.count() == entries.len()));
            if is_person && (!is_whole()? || entries.iter().any(|(path, _)| path.name() == ".git")) {
                bail!("{folder} holds a link, a git repository or a special file; move that out of it first");
            }
            for (path, metadata) in entries {
                let kind = if metadata.is_dir() { Kind::Folder } else { Kind::File };
                if !is_person && (path.name().starts_with('.') || !view.can_read(&path, kind)) {
                    continue;
                }
                match kind {
                    Kind::Folder => pending.push(path),
                    Kind::File => {
                        bytes += metadata.len();
                        files.push(path);
                    }
                }
            }
            ensure!(bytes <= MAX_MOVED_BYTES, too_large(&path));
            folders.push(folder);
        }
        Ok(Self { path, files, folders })
    }

    pub fn is_folder(&self) -> bool {
        !self.folders.is_empty()
    }
}

/// What is at `path`, if the caller may know of it.
pub fn kind_at(call: &NotebookCall<'_>, path: &WsPath) -> Option<Kind> {
    let kind = if call.view.files.metadata(path).ok()?.is_dir() { Kind::Folder } else { Kind::File };
    call.view.can_read(path, kind).then_some(kind)
}

pub fn content_of(call: &NotebookCall<'_>, file: &WsPath) -> Result<Vec<u8>> {
    if !call.view.user.is_person() {
        call.view.check(Access::Read, file, Kind::File)?;
    }
    match call.view.files.read(file, MAX_MOVED_BYTES) {
        Err(files::FileError::TooLarge(_)) => bail!(too_large(file)),
        read => read.with_context(|| format!("can't read {file}")).inspect(|it| outside::observe(call.view, file, it)),
    }
}

fn too_large(path: &WsPath) -> Failure {
    let most = MAX_MOVED_BYTES >> 20;
    Failure::limit_exceeded(format!(
        "{path} holds over {most} MiB, the most for one commit; take it in parts, or use git"
    ))
}
