//! Where a sentence model comes from, as a person names it or as its pin does.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use base::suggest::nearest;
use config::{ConfigError, MODEL_LOCK, ModelLock};

pub const DEFAULT: &str = "english";

/// The models that are offered by a short name, each at the commit that was measured.
const OFFERED: [(&str, &str, &str); 2] = [
    (DEFAULT, "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    (
        "multilingual",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
];
/// A name without an owner is this one's, as it is in Python's sentence-transformers.
const USUAL_OWNER: &str = "sentence-transformers";

#[derive(PartialEq, Debug)]
pub enum Source {
    Hub { name: String, revision: String },
    Folder(PathBuf),
}

impl Source {
    pub fn parse(typed: &str) -> Result<Self> {
        if let Some((_, name, revision)) = OFFERED.iter().find(|(short, ..)| short.eq_ignore_ascii_case(typed)) {
            return Self::on_hub(name, revision);
        }
        if Path::new(typed).is_dir() {
            return Ok(Self::Folder(Path::new(typed).canonicalize()?));
        }
        if typed.starts_with(['/', '.', '~']) {
            bail!(ConfigError::new(format!("{typed} isn't a folder; give the one that holds the model's config.json")));
        }
        if let Some(meant) =
            nearest(typed, OFFERED.iter().map(|(short, ..)| *short)).or((typed == "off").then_some("--off"))
        {
            bail!(ConfigError::new(format!("there is no model `{typed}`; did you mean `embed {meant}`?")));
        }
        let typed = typed.trim_start_matches("https://huggingface.co/").trim_end_matches('/');
        let (name, revision) = typed.split_once('@').unwrap_or((typed, "main"));
        Self::on_hub(&if name.contains('/') { name.into() } else { format!("{USUAL_OWNER}/{name}") }, revision)
    }

    pub fn of_pin(ModelLock { source, revision, .. }: &ModelLock) -> Result<Self> {
        match revision {
            Some(revision) => Self::on_hub(source, revision),
            None => bail!(ConfigError::new(format!(
                "{MODEL_LOCK} pins {source}, which came from a folder and isn't installed here; run `embed FOLDER`"
            ))),
        }
    }

    /// A pin is committed, so it has a folder's name and not its path.
    pub fn name(&self) -> String {
        match self {
            Self::Hub { name, .. } => name.clone(),
            Self::Folder(folder) => folder.file_name().unwrap_or_default().to_string_lossy().into(),
        }
    }

    /// Both become part of an address.
    fn on_hub(name: &str, revision: &str) -> Result<Self> {
        if !name.split_once('/').is_some_and(|(owner, model)| [owner, model, revision].into_iter().all(is_plain)) {
            bail!(ConfigError::new(format!(
                "{name:?} at {revision:?} isn't a model's name; give `english`, `multilingual`, OWNER/NAME[@REVISION] or a folder"
            )));
        }
        Ok(Self::Hub { name: name.into(), revision: revision.into() })
    }
}

pub(super) fn is_plain(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphanumeric())
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_named_as_people_copy_it_and_nothing_else_reaches_an_address() {
        let hub = |name: &str, revision: &str| Source::Hub { name: name.into(), revision: revision.into() };
        assert_eq!(Source::parse("https://huggingface.co/a/b-1.5/").unwrap(), hub("a/b-1.5", "main"));
        assert_eq!(
            Source::parse("all-MiniLM-L12-v2@v1").unwrap(),
            hub("sentence-transformers/all-MiniLM-L12-v2", "v1")
        );
        assert_eq!(Source::parse("Multilingual").unwrap(), hub(OFFERED[1].1, OFFERED[1].2));
        for typed in ["", "englsh", "off", "a/b/c", "a/..", "a/b@../x", "a/b?x", "http://example.com/a", "./absent"] {
            assert!(Source::parse(typed).is_err(), "{typed}");
        }
    }
}
