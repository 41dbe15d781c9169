//! Finds the files that a person attaches in the terminal's chat.
//!
//! A message may mention a private file, or hold pasted text that does. So a file is attached only if the person says
//! so: with `/attach`, with `@` before its path, or when they are asked.

use std::fs::File;
use std::path::{Path, PathBuf};

use agent::{Agent, Attachments};
use anyhow::{Context, Result, ensure};
use errors::Failure;
use gate::{Access, Kind, WsPath, credentials, fold};

use super::{approval, terminal};

/// A word with one of these endings may name a file to attach. Any other file takes `/attach`.
const DOCUMENTS: &str = "bmp csv doc docx eml gif heic ics jpeg jpg odp ods odt pdf png ppt pptx rtf svg tif tiff tsv \
    webp xls xlsx zip";
/// The same holds for these, except in the workspace, where the agent reads them in place.
const TEXTS: &str = "log md txt";
/// A path that isn't quoted is looked for across this many words.
const MAX_WORDS_IN_PATH: usize = 8;
const MAX_PATH_BYTES: usize = 1024;
const OPENING_MARKS: [char; 5] = ['(', '<', '`', '\'', '"'];

/// Finds the files that a message names, as they are typed or as a terminal pastes one that is dropped on it.
pub fn named_in(message: &str, workspace: &Path, agent: &Agent, can_ask: bool) -> Result<Vec<PathBuf>> {
    let (mut seen, mut agreed) = (Vec::new(), Vec::new());
    for spellings in candidates(message) {
        let Some((file, typed)) = spellings.iter().find_map(|typed| Some((locate(typed)?, typed))) else {
            let is_path = |typed: &&String| ["~/", "./", "@~", "@.", "@/"].iter().any(|it| typed.starts_with(it));
            if let Some(typed) = spellings.iter().rfind(is_path) {
                terminal::warn(format!("there is no file {typed} to attach"));
            }
            continue;
        };
        if seen.contains(&file) || !may_offer(&file, workspace, agent) {
            continue;
        }
        seen.push(file.clone());
        let shown = base::invisible::spelled_out(&file.to_string_lossy(), |code| code).replace(char::is_control, " ");
        if typed.trim_start_matches(OPENING_MARKS).starts_with('@') {
            agreed.push(file);
        } else if !can_ask {
            terminal::inform(format!("{shown} isn't attached. To attach it, write @ before its path."));
        } else if tokio::task::block_in_place(|| approval::read_answer(&format!("Attach {shown}? [y/N] ")))? {
            agreed.push(file);
        }
    }
    Ok(agreed)
}

/// Reads the argument of `/attach`: a path, and perhaps a message after it.
pub fn chosen(text: &str) -> Result<(PathBuf, &str)> {
    let ends = text.match_indices(' ').map(|(at, _)| at).chain([text.len()]).take_while(|end| *end <= MAX_PATH_BYTES);
    let found =
        Vec::from_iter(ends).into_iter().rev().find_map(|end| Some((locate(&text[..end])?, text[end..].trim())));
    ensure!(found.is_some() || !expanded(text).is_dir(), "/attach: {text} is a folder; name a file, or zip it first");
    found.with_context(|| format!("/attach: there is no file {text}"))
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
            texts.filter(|text| text.len() <= MAX_PATH_BYTES).collect()
        })
    })
}

fn has_ending(name: &str, endings: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| endings.split_whitespace().any(|it| it.eq_ignore_ascii_case(own)))
}

fn locate(typed: &str) -> Option<PathBuf> {
    [typed.into(), unquoted(typed)].iter().find_map(|text| expanded(text).canonicalize().ok().filter(|it| it.is_file()))
}

fn unquoted(text: &str) -> String {
    let text = text.trim_start_matches(|c| c == '@' || OPENING_MARKS.contains(&c)).trim_end_matches(['`', '\'', '"']);
    match url::Url::parse(text).ok().filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok()) {
        Some(path) => path.to_string_lossy().into(),
        None => text.replace("'\\''", "'").replace('\\', ""),
    }
}

fn expanded(text: &str) -> PathBuf {
    text.strip_prefix("~/").zip(std::env::home_dir()).map_or(text.into(), |(rest, home)| home.join(rest))
}

/// Pasted text can hold an `@` too, so a message never attaches what is hidden, or what the gate denies.
fn may_offer(file: &Path, workspace: &Path, agent: &Agent) -> bool {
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
