//! Checks a change set against the rules and what is on disk now, and turns it into an exact plan or refuses it.

use std::collections::{BTreeMap, BTreeSet};

use config::notebook::{NotebookSettings, is_settings};
use errors::Failure;
use files::Files;
use formats::okf::notebook_at;
use gate::{Kind, OKF, WsPath};
use serde_json::json;

use crate::git::Git;
use crate::rules::Violation;
use crate::state::{FileChange, State};
use crate::{Change, ChangeSet, Rights, Version, current_content, growth, outside, proposals, rules, version_of};

#[derive(Default)]
pub struct Plan {
    /// The file changes, in the order in which to make them.
    pub files: Vec<FileChange>,
    /// Maps the new path of each moved file to its old path.
    pub moves: BTreeMap<WsPath, WsPath>,
    /// The files in which only links are rewritten.
    pub relinked: BTreeSet<WsPath>,
    pub new_folders: Vec<WsPath>,
    pub old_folders: BTreeSet<WsPath>,
    /// The notebook to adopt, and the folder that holds the copy of its files, if there is one.
    pub adopted: Option<(WsPath, Option<WsPath>)>,
    /// The slugs of new notebooks. Any earlier proposal with the same slug is forgotten.
    pub new_notebooks: BTreeSet<String>,
    pub warnings: Vec<Violation>,
}

pub fn judge(files: &Files, state: &State, git: Option<&Git>, set: &ChangeSet) -> Result<Plan, Failure> {
    if let Rights::Agent { user, .. } = &set.rights {
        growth::check(files, state, set, user)?;
    }
    let (mut plan, mut marks) = (Plan::default(), outside::NewMarks::new(files, &set.rights));
    // `okf/` itself is made when needed, and never removed.
    for (path, change) in set.changes.iter().filter(|(path, _)| path.as_str() != OKF) {
        let settings = check_place(files, path, change, &set.rights)?;
        if matches!(set.rights, Rights::Agent { .. }) || matches!(change, Change::Adopt { .. }) {
            let is_new = |slug: &&str| WsPath::okf().join(slug).is_ok_and(|folder| files.folder(&folder).is_err());
            plan.new_notebooks.extend(notebook_at(path, change.kind()).filter(is_new).map(String::from));
        }
        let (before, after) = match change {
            Change::MakeFolder => {
                marks.add_names(path);
                plan.new_folders.push(path.clone());
                continue;
            }
            Change::RemoveFolder => {
                plan.old_folders.insert(path.clone());
                continue;
            }
            Change::Adopt { copy } => {
                plan.adopted = Some((path.clone(), copy.clone()));
                continue;
            }
            Change::Append { addition, may_create } => {
                let before = read(files, path)?;
                if before.is_none() && !may_create {
                    return Err(Failure::conflict(format!("{path} has been deleted since it was read")));
                }
                let after = rules::appended(path, before.as_deref().unwrap_or_default(), addition);
                (before, Some(after))
            }
            Change::Replace { base, content } | Change::Restore { base, content } => {
                (read_version(files, path, base)?, content.clone())
            }
            Change::Relink { base, content } => (read_version(files, path, base)?, Some(content.clone())),
            Change::Settings { base, text } => (read_version(files, path, base)?, Some(text.clone().into_bytes())),
        };
        if before == after {
            continue;
        }
        let origin = origin(files, set, path)?;
        if let Some((from, _)) = &origin {
            plan.moves.insert(path.clone(), (*from).clone());
        }
        let mut file = FileChange { path: path.clone(), before, after };
        match change {
            Change::Restore { .. } => proposals::keep_hidden(files, set, &mut file, &mut plan.old_folders)?,
            Change::Relink { .. } if origin.is_none() => _ = plan.relinked.insert(path.clone()),
            // With its new links in place of its old ones, the note counts as moved unchanged.
            Change::Relink { content, .. } => {
                let unchanged = origin.as_ref().map(|(from, _)| (*from, content.clone()));
                plan.warnings.extend(apply_note_rules(&mut file, unchanged.as_ref(), &settings, &set.rights)?);
            }
            _ => plan.warnings.extend(apply_note_rules(&mut file, origin.as_ref(), &settings, &set.rights)?),
        }
        if file.before != file.after {
            marks.add_file(change, &file, origin.as_ref())?;
            plan.files.push(file);
        }
    }
    plan.files.extend(marks.finish());
    if let Some(git) = git {
        refuse_mid_operation(git, &plan)?;
        refuse_to_expose(git, set)?;
    }
    // Write before deleting, and write marks and settings first but delete them last. At no point is a moved note then
    // missing under both names, a file on disk without its mark, or a proposal's notes without its settings.
    plan.files.sort_by_key(|change| match (change.after.is_some(), is_settings(&change.path)) {
        (true, _) if outside::is_mark_file(&change.path) => 0,
        (true, true) => 1,
        (true, false) => 2,
        (false, false) => 3,
        (false, true) => 4,
    });
    Ok(plan)
}

/// Checks that the author may change what is at `path`, and returns the settings that its content must satisfy.
fn check_place(files: &Files, path: &WsPath, change: &Change, rights: &Rights) -> Result<NotebookSettings, Failure> {
    let Rights::Agent { user, .. } = rights else { return Ok(NotebookSettings::default()) };
    match change {
        Change::Adopt { .. } => Err(Failure::forbidden("only a person can adopt a folder")),
        Change::Settings { .. } => Ok(NotebookSettings::default()),
        Change::Restore { .. } if is_settings(path) => rules::check_place(files, &path.parent(), Kind::Folder, user),
        _ => rules::check_place(files, path, change.kind(), user),
    }
}

/// Checks and stamps what an agent wrote, and returns the warnings.
fn apply_note_rules(
    FileChange { path, before, after }: &mut FileChange,
    origin: Option<&(&WsPath, Vec<u8>)>,
    settings: &NotebookSettings,
    rights: &Rights,
) -> Result<Vec<Violation>, Failure> {
    let (Rights::Agent { user, generated }, Some(content)) = (rights, after) else { return Ok(Vec::new()) };
    let previous = match origin {
        Some((from, bytes)) if rules::is_same_kind(from, path) && !rules::stops_being_template(from, path, bytes) => {
            rules::check_move(settings, from, path, content)?;
            if bytes == content {
                return Ok(Vec::new());
            }
            Some(bytes.as_slice())
        }
        _ => before.as_deref(),
    };
    let accepted = rules::accept(settings, path, previous, std::mem::take(content), generated, user)?;
    *content = accepted.content;
    Ok(accepted.warnings)
}

/// Returns the old path and content of the file that is moved to `path`. Returns `None` if the old file stays
/// unchanged, since that is only a copy.
fn origin<'a>(files: &Files, set: &'a ChangeSet, path: &WsPath) -> Result<Option<(&'a WsPath, Vec<u8>)>, Failure> {
    let Some((from, change)) = set.moves.get(path).and_then(|from| set.changes.get_key_value(from)) else {
        return Ok(None);
    };
    let (Change::Replace { base, content } | Change::Restore { base, content }) = change else { return Ok(None) };
    match read_version(files, from, base)? {
        Some(bytes) if Some(&bytes) != content.as_ref() => Ok(Some((from, bytes))),
        _ => Ok(None),
    }
}

/// Refuses to change a tracked file during a git operation such as a rebase or a merge. Aborting the operation would
/// reset the file, and the edit would stop the operation from continuing.
fn refuse_mid_operation(git: &Git, plan: &Plan) -> anyhow::Result<()> {
    let Some(operation) = git.operation() else { return Ok(()) };
    let (index, mut head) = (git.repository.index()?, git.lookup(git.head)?);
    for FileChange { path, .. } in &plan.files {
        let name = git.path_of(path);
        if head.has(&name) || (0..=3).any(|stage| index.get_path(name.as_ref(), stage).is_some()) {
            let advice = "nothing was changed. Try again once a person has finished or aborted it, or file a new note";
            let message =
                format!("{path}: git is in the middle of {operation}, which could lose the edit, so {advice}");
            anyhow::bail!(Failure::conflict(message));
        }
    }
    Ok(())
}

/// Refuses a move that would commit a file which git ignores or encrypts at its old path.
fn refuse_to_expose(git: &Git, set: &ChangeSet) -> anyhow::Result<()> {
    // Rules that move along with the files will still apply to them.
    if set.moves.is_empty() || set.moves.keys().any(|path| [".gitignore", ".gitattributes"].contains(&path.name())) {
        return Ok(());
    }
    let mut head = git.lookup(git.head)?;
    for (to, from) in set.moves.iter().filter(|(to, _)| matches!(set.changes.get(to), Some(Change::Relink { .. }))) {
        let old = git.path_of(from);
        if git.keeps_out(&old, head.has(&old)) && !git.keeps_out(&git.path_of(to), false) {
            let advice = "a person must give the new path the same rule in git, or use `mv`";
            anyhow::bail!(Failure::conflict(format!(
                "git ignores or filters {from}, but would commit {to} as it is; {advice}"
            )));
        }
    }
    Ok(())
}

fn read(files: &Files, path: &WsPath) -> Result<Option<Vec<u8>>, Failure> {
    current_content(files, path).map_err(|cause| Failure::invalid(format!("{path} can't be changed: {cause}")))
}

/// Returns the file's content, or fails with a conflict if its version isn't `base`.
fn read_version(files: &Files, path: &WsPath, base: &Option<Version>) -> Result<Option<Vec<u8>>, Failure> {
    let on_disk = read(files, path)?;
    let current = on_disk.as_deref().map(version_of);
    let cause = match (base.is_some(), &current) {
        _ if current == *base => return Ok(on_disk),
        (false, _) => "already exists and hasn't been read; read it first, or use another name",
        (true, Some(_)) => "has changed since it was read; read it again, then redo the change",
        (true, None) => "has been deleted since it was read",
    };
    let current = current.map(|etag| json!({"path": path.as_str(), "etag": etag}));
    Err(Failure::conflict(format!("{path} {cause}")).with_details(json!({"current": current})))
}
