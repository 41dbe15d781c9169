//! Keeps credentials and `var/` from travelling with a sync, in either direction.

use std::path::Path;

use anyhow::{Result, bail};
use git2::Oid;

use crate::gate::credentials::is_credential;
use crate::gate::{WsPath, fold};
use crate::record::git::Git;

/// Each commit is looked at, since a file that a later one removes is still in the history that is pushed.
pub fn refuse_to_push(git: &Git, root: &Path, outgoing: &[Oid]) -> Result<()> {
    for commit in outgoing.iter().map(|id| git.repository.find_commit(*id)) {
        let commit = commit?;
        let mut others = Vec::from_iter(commit.parent_ids().skip(1).flat_map(|parent| git.lookup(Some(parent))));
        for (name, [_, blob]) in git.changed_files(commit.parent_id(0).ok(), commit.id())? {
            let is_new = blob.is_some() && others.iter_mut().all(|parent| parent.blob(&name) != blob);
            if is_new && git.path_in(root, &name).is_some_and(|path| is_private(&path)) {
                let (id, file) = (commit.id(), shlex::try_quote(&name)?);
                bail!(
                    "nothing was pushed, as the commit {id:.7} holds {name}, which is private. If that is the last \
                     commit, run `git rm --cached {file} && git commit --amend --no-edit`; or else take the file out \
                     with `git rebase -i`. Then add it to .gitignore. If it is meant to be shared, `git push` it yourself"
                );
            }
        }
    }
    Ok(())
}

/// A pulled `.env` could send the host's keys to another server.
pub fn refuse_to_pull(git: &Git, root: &Path, base: Option<Oid>, theirs: Oid) -> Result<()> {
    let is_hosts = |path: &WsPath| fold(path.as_str()) == ".env" || is_state(path);
    match git.changed_outside_okf(root, base, theirs)?.iter().find(|(path, [_, blob])| blob.is_some() && is_hosts(path))
    {
        Some((path, _)) => bail!(
            "nothing was changed, as the remote has {path}, which each clone must keep to itself; \
             remove it there with `git rm --cached`, and replace any credential in it"
        ),
        None => Ok(()),
    }
}

fn is_private(path: &WsPath) -> bool {
    is_state(path) || is_credential(&fold(path.as_str()))
}

fn is_state(path: &WsPath) -> bool {
    path.parts().next().is_some_and(|top| fold(top) == "var")
}
