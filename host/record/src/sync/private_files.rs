//! Stops a sync from pushing or pulling credentials and `var/`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use gate::credentials::is_credential;
use gate::{Kind, WsPath, fold};
use git2::{Commit, Oid};

use crate::git::{Blobs, Git};

/// Fails if an outgoing commit adds or changes a private file. Every commit is checked, since a file that a later
/// commit removes is still in the pushed history.
pub fn refuse_to_push(git: &Git, root: &Path, outgoing: &[Oid]) -> Result<()> {
    for commit in outgoing.iter().map(|id| git.repository.find_commit(*id)) {
        let commit = commit?;
        let mut other_parents = Vec::from_iter(commit.parent_ids().skip(1).flat_map(|parent| git.lookup(Some(parent))));
        for (name, [_, blob]) in git.changed_files(commit.parent_id(0).ok(), commit.id())? {
            let is_new = blob.is_some() && other_parents.iter_mut().all(|parent| parent.blob(&name) != blob);
            let is_private = match git.path_in(root, &name) {
                Some(path) => is_state(&path) || is_credential(&fold(path.as_str()), Kind::File),
                // Files outside the workspace, in an enclosing repository, are pushed too.
                None => is_credential(&fold(&name), Kind::File),
            };
            if is_new && is_private {
                bail!(
                    "nothing was pushed, as the commit {:.7} holds {name}, which is private. {} Then add it to \
                     .gitignore. If it is meant to be shared, `git push` it yourself",
                    commit.id(),
                    removal_advice(git, &commit, &name)?
                );
            }
        }
    }
    Ok(())
}

fn removal_advice(git: &Git, commit: &Commit<'_>, name: &str) -> Result<String> {
    let from_top = format!(":/{name}");
    let amend =
        format!("git rm --cached {} && git commit --amend --allow-empty --no-edit", shlex::try_quote(&from_top)?);
    if git.head == Some(commit.id()) {
        return Ok(format!("Run `{amend}`."));
    }
    let start = commit.parent_id(0).map_or("--root".into(), |parent| format!("{parent:.7}"));
    Ok(format!(
        "Keep a copy of the file, run `git rebase -i {start}`, mark that commit `edit`, and run \
         `{amend} && git rebase --continue`."
    ))
}

/// Fails if the remote adds or changes `.env` or a file in `var/`. A pulled `.env` could send the host's keys to
/// another server.
pub fn refuse_to_pull(changed: &BTreeMap<WsPath, Blobs>) -> Result<()> {
    let is_local_only = |path: &WsPath| fold(path.as_str()) == ".env" || is_state(path);
    match changed.iter().find(|(path, [_, blob])| blob.is_some() && is_local_only(path)) {
        Some((path, _)) => bail!(
            "nothing was changed, as the remote has {path}, which each clone must keep to itself; \
             remove it there with `git rm --cached`, and replace any credential in it"
        ),
        None => Ok(()),
    }
}

fn is_state(path: &WsPath) -> bool {
    path.parts().next().is_some_and(|top| fold(top) == "var")
}
