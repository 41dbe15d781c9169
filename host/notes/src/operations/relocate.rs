//! Moves a note, an attachment or a folder, and rewrites the links to it and from it.

use access::Need;
use anyhow::{Result, bail, ensure};
use errors::Failure;
use formats::okf::{is_markdown, notebook_of};
use gate::{Kind, WsPath, fold};
use record::rules::Violation;
use record::{Change, Version, rules, stamp, version_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_REPORTED;
use super::broken_links::{BrokenLink, with_link_effects};
use super::subject::{Subject, content_of, kind_at};
use crate::id::Address;
use crate::links::{LinkEffects, Rearrangement};
use crate::truncation::Truncations;
use crate::{Edits, NotebookCall, Operation, SideEffect, id};

#[derive(Deserialize, JsonSchema, Clone)]
#[serde(deny_unknown_fields)]
pub struct Move {
    pub notebook: String,
    /// A note, folder or attachment.
    pub id: String,
    /// A new id, or a folder like `/old/`.
    pub to_id: Option<String>,
    pub to_notebook: Option<String>,
}

#[derive(Serialize)]
pub struct Moved {
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    /// A folder has none.
    pub etag: Option<Version>,
    pub moved_from: Address,
    pub files: usize,
    pub links_rewritten: usize,
    /// The other notes in which links were rewritten.
    pub relinked: Vec<Address>,
    /// The links that still lead to the old place, such as those in notes that the caller can't write.
    pub broken_links: Vec<BrokenLink>,
    pub warnings: Vec<Violation>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

impl Operation for Move {
    type Output = Moved;

    fn run(mut self, call: &NotebookCall<'_>) -> Result<Moved> {
        // Models send empty text for an argument that they mean to leave out.
        self.to_id.take_if(|id| id.trim().is_empty());
        self.to_notebook.take_if(|name| name.trim().is_empty());
        ensure!(
            self.to_id.is_some() || self.to_notebook.is_some(),
            Failure::invalid("give to_id, to_notebook or both")
        );
        let subject = Subject::find(call, &self.notebook, &self.id)?;
        let notebook = self.to_notebook.as_deref().unwrap_or(&self.notebook);
        let top = call.existing_notebook(notebook)?;
        let to = match &self.to_id {
            Some(to_id) => destination(call, &subject, notebook, to_id)?,
            None => top.join(subject.path.below(&call.existing_notebook(&self.notebook)?).unwrap_or_default())?,
        };
        // A path that differs only in its Unicode form is a new name for the subject, and not the subject itself.
        let stored = call.view.stored_spelling(to.clone());
        let to = if stored == subject.path { stored.parent().join(to.name())? } else { stored };
        if notebook.is_empty() && (subject.is_folder() || notebook_of(&to).is_some()) {
            bail!(Failure::invalid("to move something into a notebook, name that in to_notebook"));
        }

        let is_hidden = |path| notebook_of(path).is_some_and(|slug| call.shown_settings(slug).status.is_private());
        if !call.view.user.is_person() && notebook_of(&to) != notebook_of(&subject.path) && is_hidden(&to) {
            bail!(Failure::forbidden(format!(
                "{notebook} isn't approved, so moving a note there would hide it from others; wait for a person's answer"
            )));
        }
        relocate(call, &subject, &to)
    }
}

/// As with `mv`, the subject keeps its name if `to_id` is a folder. A file keeps its extension.
fn destination(call: &NotebookCall<'_>, subject: &Subject, notebook: &str, to_id: &str) -> Result<WsPath> {
    let given = id::literal_path_of(notebook, to_id)?;
    let stored = call.view.stored_spelling(given.clone());
    let name = subject.path.name();
    let is_namesake = subject.is_folder() && fold(given.name()) == fold(name) && notebook_of(&given).is_some();
    if to_id.trim_end().ends_with('/') || (kind_at(call, &stored) == Some(Kind::Folder) && !is_namesake) {
        return Ok(stored.join(name)?);
    }
    let extension_of = |name: &str| name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    Ok(match (extension_of(name), extension_of(given.name())) {
        _ if subject.is_folder() => given,
        // A note's name may have a dot in it, as in `v1.2`.
        (Some(old), new) if new.is_none() || (is_markdown(&subject.path) && new.as_ref() != Some(&old)) => {
            WsPath::parse(&format!("{given}.{old}"))?
        }
        _ => given,
    })
}

/// Moves `subject` to exactly the path `to`.
pub fn relocate(call: &NotebookCall<'_>, subject: &Subject, to: &WsPath) -> Result<Moved> {
    let from = &subject.path;
    ensure!(to != from, Failure::invalid(format!("{from} is there already")));
    ensure!(to.below(from).is_none(), Failure::invalid(format!("{from} can't be moved into itself")));
    let (mut rearrangement, mut edits) = (Rearrangement::default(), Edits::default());
    let new_path = |old: &WsPath| to.join(old.below(from).unwrap_or_default()).map(|it| call.view.stored_spelling(it));
    for old in &subject.files {
        let new = if subject.is_folder() { new_path(old)? } else { to.clone() };
        check_file_move(call, old, &new)?;
        let content = content_of(call, old)?;
        edits.changes.insert(old.clone(), Change::replace(Some(&content), None));
        edits.changes.insert(new.clone(), Change::Relink { base: None, content });
        edits.moves.insert(new.clone(), old.clone());
        rearrangement.move_file(old.clone(), new);
    }
    for old in &subject.folders {
        let new = new_path(old)?;
        call.check_writable(old, Kind::Folder).and_then(|_| call.check_writable(&new, Kind::Folder))?;
        edits.changes.extend([(old.clone(), Change::RemoveFolder), (new, Change::MakeFolder)]);
    }
    rearrangement.folder = subject.is_folder().then(|| (from.clone(), to.clone()));

    let Relinking { changes, links_rewritten, mut relinked, mut broken_links } =
        with_link_effects(call, &rearrangement, |effects| relink(call, &rearrangement, &edits, effects))?;
    edits.changes.extend(changes);
    let etag = match edits.changes.get(to) {
        Some(Change::Relink { content, .. }) => Some(version_of(content)),
        _ => None,
    };
    call.staging.stage(SideEffect::Edits(edits))?;

    let mut truncations = Truncations::default();
    if !call.view.user.has(Need::Read) {
        (relinked, broken_links) = Default::default();
    } else if !call.view.user.is_person() {
        truncations.list("relinked", &mut relinked, MAX_REPORTED);
        truncations.list("broken_links", &mut broken_links, MAX_REPORTED);
    }
    Ok(Moved {
        address: Address::of(to),
        path: to.to_string(),
        etag,
        moved_from: Address::of(from),
        files: subject.files.len(),
        links_rewritten,
        relinked,
        broken_links,
        warnings: Vec::new(),
        truncations,
    })
}

fn check_file_move(call: &NotebookCall<'_>, from: &WsPath, to: &WsPath) -> Result<()> {
    call.check_writable(from, Kind::File)?;
    call.check_writable(to, Kind::File)?;
    let hidden_parts = |path: &WsPath| path.parts().filter(|name| name.starts_with('.')).count();
    ensure!(
        hidden_parts(to) <= hidden_parts(from) && !to.as_str().contains(char::is_control),
        Failure::invalid(format!("{to}: a name can't start with a dot, or hold a control character"))
    );
    // The text isn't checked again, so a file that was never held to the rules for notes mustn't become one.
    ensure!(
        rules::is_same_kind(from, to) || call.view.user.is_person(),
        Failure::invalid(format!(
            "{from} and {to} aren't the same kind of file, and index.md and log.md aren't notes; choose another name"
        ))
    );
    let is_file = |path: &WsPath| call.view.files.metadata(path).is_ok_and(|metadata| metadata.is_file());
    let folders = std::iter::successors(Some(to.parent()), |folder| folder.in_okf().map(|_| folder.parent()));
    match folders.filter(is_file).chain(call.view.files.metadata(to).map(|_| to.clone())).next() {
        Some(taken) => {
            bail!(Failure::conflict(format!(
                "{taken} exists already, and a move replaces nothing; choose another name"
            )))
        }
        None => Ok(()),
    }
}

#[derive(Default)]
struct Relinking {
    changes: Vec<(WsPath, Change)>,
    links_rewritten: usize,
    relinked: Vec<Address>,
    broken_links: Vec<BrokenLink>,
}

fn relink(
    call: &NotebookCall<'_>,
    rearrangement: &Rearrangement,
    moved: &Edits,
    effects: &LinkEffects<'_>,
) -> Result<Relinking> {
    let (mut relinking, time) = (Relinking::default(), call.time_limit());
    for source in effects.sources()? {
        time.check()?;
        let holder = rearrangement.destination(&source).unwrap_or(&source);
        let (is_moving, before) = match moved.changes.get(holder) {
            Some(Change::Relink { content, .. }) => (true, content.clone()),
            _ => (false, content_of(call, &source)?),
        };
        if !is_moving && call.check_writable(&source, Kind::File).is_err() {
            let links = effects.broken_in(&source, &before)?;
            relinking.broken_links.extend(links.iter().map(|link| BrokenLink::new(holder, link)));
            continue;
        }
        let after = effects.relink(&source, &before)?;
        relinking.broken_links.extend(after.broken.iter().map(|link| BrokenLink::new(holder, link)));
        if after.rewritten > 0 {
            let content = match String::from_utf8(after.content) {
                Ok(text) => stamp::keep_verified(&before, text).into_bytes(),
                Err(not_text) => not_text.into_bytes(),
            };
            let base = (!is_moving).then(|| version_of(&before));
            relinking.changes.push((holder.clone(), Change::Relink { base, content }));
            relinking.relinked.extend((!is_moving).then(|| Address::of(holder)));
            relinking.links_rewritten += after.rewritten;
        }
    }
    Ok(relinking)
}
