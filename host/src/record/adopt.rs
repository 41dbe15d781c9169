//! Takes a folder of notes in as a notebook, byte for byte.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::disk::Okf;
use super::git::{Edits, Git, NewCommit};
use super::{Commit, Outcome, Record};
use crate::gate::{OKF, WsPath};
use crate::trouble::with_fix;

impl Record {
    /// Copies `files`, which are below `source`, so that the notebook appears whole or not at all.
    pub fn copy_in(&self, source: &Path, files: &[PathBuf], notebook: &WsPath, step: impl Fn()) -> Result<()> {
        Okf::open(&self.workspace.files()?)?;
        let target = self.workspace.root().join(notebook.as_str());
        let scratch = tempfile::Builder::new().prefix(".adopting-").tempdir_in(self.workspace.root().join(OKF))?;
        let draft = scratch.path().join("notebook");
        for file in files {
            let (from, to) = (source.join(file), draft.join(file));
            fs::create_dir_all(to.parent().unwrap_or(&draft))?;
            // Not `fs::copy`, which would carry over a read-only mode.
            let copy = || std::io::copy(&mut fs::File::open(&from)?, &mut fs::File::create_new(&to)?);
            copy().with_context(|| format!("can't copy {}", from.display()))?;
            step();
        }
        let _lock = self.begin()?;
        ensure!(target.symlink_metadata().is_err(), "{notebook} is there already; choose another name with --slug");
        Ok(fs::rename(draft, target)?)
    }

    /// Commits these files of a notebook as they are on disk. It isn't journaled, as they are a person's.
    pub fn commit_adopted(&self, notebook: &WsPath, paths: &[WsPath], by: &str) -> Outcome {
        let commit = || {
            self.recover()?;
            let (_lock, files) = self.begin()?;
            let (git, mut edits, mut warnings) = (Git::open(self.workspace.root())?, Edits::new(), Vec::new());
            let draft = git.draft_index()?;
            for path in paths {
                let name = git.path_of(path);
                let at_head = git.blob_at_head(&name)?;
                match git.objection_to(&name, at_head.is_some()) {
                    Some(why) => warnings.push(format!("{path} was saved but not committed: {why}")),
                    None => {
                        let blob =
                            git.store(&name, Some(&files.read(path, u64::MAX).with_context(|| path.to_string())?))?;
                        edits.extend((blob != at_head).then_some((name, blob)));
                    }
                }
            }
            let subject = format!("Adopt {notebook}");
            let new = (!edits.is_empty()).then(|| NewCommit {
                author: git.stand_in_for(by),
                message: format!("{subject}\n\nBy: {by}\n"),
                edits,
            });
            let commits = git
                .commit(draft, new.as_slice())
                .map_err(|error| git.blame_full_disk(error))?
                .into_iter()
                .map(|id| Commit { id: id.to_string(), subject: subject.clone() });
            anyhow::Ok(Outcome { commits: commits.collect(), warnings })
        };
        commit().unwrap_or_else(|error| Outcome {
            commits: Vec::new(),
            warnings: vec![format!(
                "{notebook} is saved but not committed: {}. Once that is fixed, commit it with git.",
                with_fix(&error)
            )],
        })
    }
}
