//! Copies an OKF bundle or an Obsidian folder in as a notebook, including any notes that are broken.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use config::notebook::NotebookSettings;
use formats::okf::is_note;
use gate::WsPath;
use record::{Change, Outcome};

use super::{Curator, NewNotebook};
use crate::id;
use crate::operations::create::check_slug;

const SETTINGS: &str = NotebookSettings::FILE;

pub struct Adoption {
    source: PathBuf,
    pub notebook: WsPath,
    /// These paths are relative to `source`.
    pub files: Vec<PathBuf>,
    /// What is left behind, and why.
    pub skipped: Vec<String>,
}

impl Curator<'_> {
    /// Works out what would be copied, and changes nothing.
    pub fn plan_adoption(&self, source: &Path, slug: Option<&str>) -> Result<Adoption> {
        let source = source.canonicalize().with_context(|| format!("can't open {}", source.display()))?;
        let (root, name) = (self.workspace.root(), source.file_name().unwrap_or_default().to_string_lossy());
        ensure!(source.is_dir(), "{} is not a folder", source.display());
        ensure!(
            !root.join("okf").starts_with(&source),
            "{} holds this workspace's notes; name a folder of other notes",
            source.display()
        );
        ensure!(!source.starts_with(root.join("var")), "var/ is the platform's own state");
        let is_in_place = source.parent() == Some(&root.join("okf"));
        let notebook = match slug {
            Some(slug) => {
                check_slug(slug)?;
                id::notebook_folder(slug)?
            }
            None if is_in_place => id::notebook_folder(&name)?,
            None => id::notebook_folder(&id::slug(&name))?,
        };
        let target = root.join(notebook.as_str());
        ensure!(
            target == source || target.symlink_metadata().is_err(),
            "{notebook} is there already; choose another name with --slug"
        );

        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        let mut walk = walkdir::WalkDir::new(&source).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next().transpose()? {
            let (file, kind) = (entry.path().strip_prefix(&source)?, entry.file_type());
            let why = match file.to_str().and_then(|file| notebook.join(file).ok()) {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") && file != SETTINGS => {
                    "its name starts with a dot"
                }
                None => "its name is not UTF-8, or is too long",
                _ if kind.is_dir() => continue,
                _ if !kind.is_file() => "it is a link or a special file",
                Some(_) => {
                    files.push(file.to_owned());
                    continue;
                }
            };
            skipped.push(format!("{}: {why}", file.display()));
            if kind.is_dir() {
                walk.skip_current_dir();
            }
        }
        let has_note = files.iter().any(|file| WsPath::parse(&file.to_string_lossy()).is_ok_and(|path| is_note(&path)));
        ensure!(has_note, "{} has no Markdown notes", source.display());
        Ok(Adoption { source, notebook, files, skipped })
    }

    /// `progress` is called with the stage and the number of files done. Settings are written only if `new` has any.
    pub fn adopt(
        &self,
        adoption: &Adoption,
        new: NewNotebook,
        progress: impl Fn(&'static str, usize),
    ) -> Result<Outcome> {
        let Adoption { source, notebook, files, .. } = adoption;
        let settings =
            if new == NewNotebook::default() { None } else { Some(self.new_settings(notebook.name(), new)?) };
        if files.iter().any(|file| file == SETTINGS) {
            ensure!(
                settings.is_none(),
                "{} has settings of its own; leave the flags out, and edit them",
                source.display()
            );
            let own = std::fs::read_to_string(source.join(SETTINGS))?;
            NotebookSettings::parse(notebook.name(), &own)
                .map_err(|cause| anyhow!("it would take no writes: {cause}"))?;
        }
        let mut outcome = self.record.adopt(&mut self.batch("Adopt"), source, files, notebook, progress)?;
        self.log(format!("Adopt {notebook}"), [notebook.name()])?;
        if let Some((file, text)) = settings {
            let change = Change::replace(None, Some(text.into()));
            let described = self.change("Describe", notebook, |_| Ok(vec![(file.clone(), change.clone())]))?;
            outcome.commits.extend(described.commits);
        }
        Ok(outcome)
    }
}
