//! Builds and checks the merge commit without changing any file on disk, so an agent never reads a conflict marker.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use config::notebook::NotebookSettings;
use git2::{Oid, Tree};

use super::marks::{self, TheirMarks};
use super::remote::Remote;
use crate::git::{Edits, Git, Lookup};
use crate::past::changed_on_both_sides;
use crate::proposals::{parse_settings, private_settings, withdrawn};

pub fn commit(git: &Git, ours: Oid, theirs: Oid, remote: &Remote) -> Result<Oid> {
    let (repository, branch) = (&git.repository, remote.short_name());
    let base = repository.merge_base(ours, theirs).ok();
    let base = base.with_context(|| format!("{branch} shares no history with this branch; check the remote"))?;

    let mut conflicts = BTreeSet::new();
    let mut tree = merge_trees(git, [base, ours, theirs], &mut conflicts)?;
    if conflicts.is_empty() {
        let mut edits = check_notebooks(git, &tree, [ours, theirs], &mut conflicts)?;
        edits.extend(marks::for_merged_files(git, &tree, [ours, theirs])?);
        tree = git.edit_tree(Some(tree), &edits)?;
    }
    // With `merge=union`, a plain `git merge` would silently keep both sides' lines, including both `generated` keys.
    // So the advice overrides that driver.
    let is_union = |path: &String| repository.get_attr(path.as_ref(), "merge", Default::default()) == Ok(Some("union"));
    let git_merge = if conflicts.iter().any(is_union) {
        "git -c merge.union.driver='git merge-file %A %O %B' merge"
    } else {
        "git merge"
    };
    ensure!(
        conflicts.is_empty(),
        "conflict: {} changed both here and in {branch}. Nothing was changed; run `{git_merge} {branch}`, resolve it and commit",
        Vec::from_iter(conflicts).join(", ")
    );
    let (user, parents) = (git.user()?, [&repository.find_commit(ours)?, &repository.find_commit(theirs)?]);
    Ok(repository.commit(None, &user, &user, &format!("Merge {branch}\n"), &tree, &parents)?)
}

/// Merges `commits`, which are the base, ours and theirs. We merge the notes that both sides changed, whatever
/// `.gitattributes` says, and git merges the other files.
fn merge_trees<'a>(git: &'a Git, commits: [Oid; 3], conflicts: &mut BTreeSet<String>) -> Result<Tree<'a>> {
    let (mut taken_out, mut merged) = (<[Edits; 3]>::default(), Edits::new());
    for divergence in changed_on_both_sides(git, commits[1], commits[2])? {
        for (edits, side) in taken_out.iter_mut().zip(divergence.versions()) {
            edits.extend(side.as_ref().map(|(path, _)| (git.path_of(path), None)));
        }
        match divergence.merge(git)? {
            Ok(Some((path, text))) => {
                let is_taken = merged.insert(git.path_of(&path), Some(git.repository.blob(&text)?)).is_some();
                if is_taken {
                    conflicts.insert(git.path_of(&path));
                }
            }
            Ok(None) => {}
            Err(_) => conflicts.extend(divergence.paths().map(|path| git.path_of(path))),
        }
    }
    let their_marks = TheirMarks::find(git, commits)?;
    taken_out[2].extend(their_marks.taken_out);
    let [base, ours, theirs] = [0, 1, 2].map(|side| git.edit_tree(git.tree_of(Some(commits[side]))?, &taken_out[side]));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    let mut index = git.repository.merge_trees(&base, &ours, &theirs, None)?;
    let entries = index.conflicts()?.flatten().filter_map(|it| it.our.or(it.their).or(it.ancestor));
    conflicts.extend(entries.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()));
    if index.has_conflicts() {
        return Ok(ours);
    }
    let rest = git.repository.find_tree(index.write_tree_to(&git.repository)?)?;
    let mut others = Lookup::new(&git.repository, Some(rest.clone()));
    conflicts.extend(merged.keys().filter(|path| others.is_taken(path)).cloned());
    merged.extend(their_marks.merged);
    git.edit_tree(Some(rest), &merged)
}

/// Checks that each notebook's merged settings parse, and still hide a proposal that neither side approved. Returns the
/// edits that withdraw any proposal which one side deleted while the other wrote in it.
fn check_notebooks(git: &Git, tree: &Tree<'_>, sides: [Oid; 2], conflicts: &mut BTreeSet<String>) -> Result<Edits> {
    let mut merged = Lookup::new(&git.repository, Some(tree.clone()));
    let (mut sides, mut edits) = ([git.lookup(Some(sides[0]))?, git.lookup(Some(sides[1]))?], Edits::new());
    for notebook in merged.folders_in(git.okf.trim_end_matches('/')) {
        let Ok(path) = NotebookSettings::path(&notebook) else {
            continue;
        };
        let name = git.path_of(&path);
        let (blob, earlier) = (merged.blob(&name), sides.each_mut().map(|side| side.blob(&name)));
        let texts = [git.content(earlier[0])?, git.content(earlier[1])?];
        let proposal = texts.iter().flatten().find_map(|text| private_settings(text));
        let is_valid = match (git.content(blob)?.map(|text| parse_settings(&text)), proposal) {
            (None, Some(proposal)) => {
                edits.insert(name.clone(), Some(git.repository.blob(&withdrawn(proposal)?)?));
                true
            }
            // One side reused the slug for another notebook, which mustn't gain the other side's hidden notes.
            (Some(Some(settings)), Some(proposal)) if !settings.is_same_notebook(&proposal) => {
                let folder = git.path_of(&path.parent());
                sides.iter_mut().any(|side| side.id(&folder) == merged.id(&folder))
            }
            (Some(None), _) => earlier.contains(&blob),
            _ => true,
        };
        if !is_valid {
            conflicts.insert(name);
        }
    }
    Ok(edits)
}
