//! Files in the terminal's chat: those that a message names, and those that a reply carries.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent::{Agent, Answer, Attachments, Observer, Question, Update};
use anyhow::{Context, Result};
use async_trait::async_trait;
use base::file_names;
use errors::Failure;
use gate::{Access, Kind, WsPath, credentials, fold};

use super::terminal;

/// Naming a file with one of these endings attaches it. Any other takes `/attach`, since a message may well mention a
/// program's configuration or data without meaning to hand it over.
const DOCUMENTS: &str = "bmp csv doc docx eml gif heic ics jpeg jpg odp ods odt pdf png ppt pptx rtf svg tif tiff tsv \
    webp xls xlsx zip";
/// The same holds for these, except in the workspace, where the agent reads them in place.
const TEXTS: &str = "log md txt";
/// A path that isn't quoted is looked for across this many words.
const MAX_WORDS_IN_PATH: usize = 8;
const MAX_PATH_BYTES: usize = 1024;

/// Finds the files that a message names, as they are typed or as a terminal pastes one that is dropped on it.
pub fn named_in(message: &str, workspace: &Path, agent: &Agent) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for file in candidates(message).filter_map(|spellings| spellings.into_iter().find_map(|text| locate(&text))) {
        if may_attach_unasked(&file, workspace, agent) && !found.contains(&file) {
            found.push(file);
        }
    }
    found
}

/// Finds the file for `/attach`.
pub fn chosen(text: &str) -> Result<PathBuf> {
    let file = [text.into(), unquoted(text)].iter().find_map(|text| locate(text));
    file.with_context(|| format!("/attach: there is no file {text}"))
}

pub async fn attach(files: &[PathBuf], attachments: &mut Attachments) -> Result<()> {
    for file in files {
        let id = format!("{file:?} {:?}", file.metadata().map(|it| (it.len(), it.modified().ok())).ok());
        let open = async { File::open(file).map_err(Failure::failed) };
        attachments.add(&id, &file.to_string_lossy(), None, open).await?;
    }
    attachments.paths().iter().for_each(|path| terminal::inform(format!("Attached as {path}")));
    for file in attachments.left_out() {
        terminal::warn(format!("{} is left out: {}", file.name, file.reason));
    }
    Ok(())
}

/// For each word with a known ending, the texts that may be its whole path, longest first.
fn candidates(message: &str) -> impl Iterator<Item = Vec<String>> {
    let words = Vec::from_iter(message.split([' ', '\t', '\n']));
    (0..words.len()).filter_map(move |last| {
        let end = words[last].trim_end_matches(|c: char| !c.is_alphanumeric());
        (has_ending(end, DOCUMENTS) || has_ending(end, TEXTS)).then(|| {
            let starts = last.saturating_sub(MAX_WORDS_IN_PATH - 1)..=last;
            let texts = starts.map(|first| [&words[first..last], &[end]].concat().join(" "));
            texts.filter(|text| text.len() <= MAX_PATH_BYTES).flat_map(|text| [unquoted(&text), text]).collect()
        })
    })
}

fn has_ending(name: &str, endings: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| endings.split_whitespace().any(|it| it.eq_ignore_ascii_case(own)))
}

fn unquoted(text: &str) -> String {
    let text = text.trim_start_matches(['@', '(', '<', '`', '\'', '"']).trim_end_matches(['`', '\'', '"']);
    match url::Url::parse(text).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok()) {
        Some(path) => path.to_string_lossy().into(),
        None => text.replace("'\\''", "'").replace('\\', ""),
    }
}

fn locate(text: &str) -> Option<PathBuf> {
    let path = match text.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest),
        None => text.into(),
    };
    path.canonicalize().ok().filter(|path| path.is_file())
}

/// A message may hold pasted text, so merely naming a file hands over nothing that is hidden, or that the gate denies.
fn may_attach_unasked(file: &Path, workspace: &Path, agent: &Agent) -> bool {
    let text = file.to_string_lossy();
    if let Ok(inside) = file.strip_prefix(workspace) {
        let (gate, tool) = (&agent.principal.gate, gate::Tool::new("", gate::ToolKind::ReadsFiles));
        let is_readable = |path: &WsPath| gate.check_path(&tool, Access::Read, path, Kind::File).is_ok();
        let path = WsPath::parse(&inside.to_string_lossy());
        return has_ending(&text, DOCUMENTS) && path.is_ok_and(|path| path.in_okf().is_none() && is_readable(&path));
    }
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    let is_hidden =
        file.strip_prefix(home).unwrap_or(file).iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_known_kind = has_ending(&text, DOCUMENTS) || has_ending(&text, TEXTS);
    is_known_kind && !is_hidden && !credentials::is_credential(&fold(text.trim_start_matches('/')), Kind::File)
}

/// An observer that saves a reply's files, since a terminal can't show them.
pub struct SavingFiles {
    pub observer: Arc<dyn Observer>,
    pub folder: PathBuf,
}

#[async_trait]
impl Observer for SavingFiles {
    fn show(&self, update: Update<'_>) {
        self.observer.show(update);
    }

    async fn ask(&self, question: &Question<'_>) -> Answer {
        self.observer.ask(question).await
    }

    async fn send_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        // The time keeps the name from being one that some program obeys.
        let name = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), file_names::safe(path));
        let file = file_names::numbered(&name).map(|name| self.folder.join(name)).find(|file| !file.exists());
        let file = file.context("there is no free name for it")?;
        let saved = fs::create_dir_all(&self.folder).and_then(|()| fs::write(&file, bytes));
        saved.with_context(|| format!("can't write {}", file.display()))?;
        self.show(Update::Progress(&format!("saved {}", file.display())));
        Ok(())
    }
}
