//! Moves, deletes and retags notes for a person, renames and deletes notebooks, and mends frontmatter.

use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};
use config::MAX_READ_BYTES;
use config::notebook::notebook_folders;
use errors::Failure;
use formats::okf::{DEFAULT_TYPE, is_note, notebook_of};
use formats::template::is_template;
use gate::{Access, Kind, Tool, WsPath, fold};
use record::rules::Violation;
use record::state::TypeProposal;
use record::{Change, ChangeSet, Outcome, Rights, stamp, version_of};

use super::Curator;
use crate::operations::create::check_slug;
use crate::operations::delete::delete;
use crate::operations::relocate::relocate;
use crate::operations::subject::{Subject, content_of};
use crate::operations::validate::markdown_in;
use crate::operations::{Delete, Deleted, Move, Moved, UpdateMany, UpdatedMany};
use crate::{Edits, NotebookCall, Operation, SideEffect, Staging, id, mending};

/// Keeps the edits that an operation stages, for the curator to commit.
#[derive(Default)]
struct Collected(RefCell<Edits>);

impl Staging for Collected {
    fn is_staged(&self, _: &WsPath) -> bool {
        false
    }

    fn stage(&self, effect: SideEffect) -> Result<(), Failure> {
        if let SideEffect::Edits(edits) = effect {
            self.0.replace(edits);
        }
        Ok(())
    }
}

impl Curator<'_> {
    pub fn relocate(&self, request: &Move) -> Result<(Moved, Outcome)> {
        let subject = Subject::find(&self.call(), &request.notebook, &request.id)?;
        self.commit_edits("Move", &subject.path, |call| {
            self.check_shown_file(call, &subject.path)?;
            request.clone().run(call)
        })
    }

    /// What deleting would remove and break. Nothing is changed.
    pub fn plan_deletion(&self, request: &Delete) -> Result<Deleted> {
        self.plan(|call| request.clone().run(call))
    }

    pub fn delete(&self, request: &Delete) -> Result<(Deleted, Outcome)> {
        let subject = Subject::find(&self.call(), &request.notebook, &request.id)?;
        self.commit_edits("Delete", &subject.path, |call| {
            self.check_shown_file(call, &subject.path)?;
            request.clone().run(call)
        })
    }

    pub fn update_many(&self, request: &UpdateMany) -> Result<(UpdatedMany, Outcome)> {
        let folder = self.call().existing_notebook(&request.notebook)?;
        self.commit_edits("Update", &folder, |call| request.clone().run(call))
    }

    pub fn rename_notebook(&self, slug: &str, new_slug: &str) -> Result<(Moved, Outcome)> {
        check_slug(new_slug)?;
        let (subject, to) = (self.whole_notebook(slug)?, id::notebook_folder(new_slug)?);
        let mut others = notebook_folders(&self.view.files).into_iter().filter(|folder| *folder != subject.path);
        ensure!(!others.any(|folder| fold(folder.name()) == new_slug), "there is a notebook {new_slug} already");
        self.check_rules_follow(&subject, &to)?;

        let action = format!("Rename {} to {to}, moving", subject.path);
        let (moved, outcome) = self.commit_edits(&action, &subject.path, |call| relocate(call, &subject, &to))?;
        let proposals = self.notebooks.state.type_proposals();
        for proposal in self.take_type_proposals(subject.path.name())? {
            proposals.store(&TypeProposal { notebook: new_slug.into(), ..proposal })?;
        }
        Ok((moved, outcome))
    }

    pub fn plan_notebook_deletion(&self, slug: &str) -> Result<Deleted> {
        let subject = self.whole_notebook(slug)?;
        self.plan(|call| delete(call, &subject))
    }

    pub fn delete_notebook(&self, slug: &str) -> Result<(Deleted, Outcome)> {
        let subject = self.whole_notebook(slug)?;
        let action = format!("Delete {}, removing", subject.path);
        let deleted = self.commit_edits(&action, &subject.path, |call| delete(call, &subject))?;
        self.take_type_proposals(subject.path.name())?;
        Ok(deleted)
    }

    /// Adds a missing `type`, and quotes values that have a colon, in one commit. Returns how many notes changed.
    pub fn mend(&self, notebook: &str, id: Option<&str>) -> Result<(usize, Outcome)> {
        let call = self.call();
        let folder = call.existing_notebook(notebook)?;
        let paths = match id {
            Some(id) => vec![call.fetch(notebook, id)?.0],
            None => markdown_in(&call, folder.clone()),
        };
        let takes_default = |path: &WsPath| {
            let settings = call.shown_settings(notebook_of(path).unwrap_or_default());
            settings.takes_any_type() || settings.find_type(DEFAULT_TYPE).is_some()
        };
        let mut count = 0;
        let outcome = self.apply("Mend the frontmatter of", &folder, |files| {
            let mend = |path: &WsPath| {
                let before = String::from_utf8(files.read(path, MAX_READ_BYTES).ok()?).ok()?;
                let quoted = mending::with_values_quoted(&before);
                let typed = mending::with_type(quoted.as_deref().unwrap_or(&before)).filter(|_| takes_default(path));
                let after = typed.or(quoted).filter(|_| is_note(path) && !is_template(path, &before))?;
                let after = stamp::keep_verified(before.as_bytes(), after);
                Some((path.clone(), Change::replace(Some(before.as_bytes()), Some(after.into()))))
            };
            let set = ChangeSet::new(Rights::Person, paths.iter().filter_map(mend));
            count = set.changes.len();
            Ok(set)
        })?;
        Ok((count, outcome))
    }

    fn check_shown_file(&self, call: &NotebookCall<'_>, path: &WsPath) -> Result<()> {
        self.check_shown(path, || Ok(version_of(&content_of(call, path)?)))
    }

    fn plan(&self, deletion: impl Fn(&NotebookCall<'_>) -> Result<Deleted>) -> Result<Deleted> {
        let (mut planned, Edits { changes, .. }) = self.collect(deletion)?;
        let removed = changes.iter().filter(|(_, change)| change.is_removal()).map(|(path, _)| path);
        let warning =
            |path| Violation::warning("no-history", format!("git has no copy of {path}, so it can't be brought back"));
        planned.warnings.extend(self.record.without_history(removed)?.into_iter().map(warning));
        Ok(planned)
    }

    fn whole_notebook(&self, slug: &str) -> Result<Subject> {
        ensure!(!slug.is_empty(), "name a notebook");
        Subject::folder(&self.call(), self.call().existing_notebook(slug)?)
    }

    /// Rules name a notebook by its path, so a new name would lift them without anyone having meant that.
    fn check_rules_follow(&self, subject: &Subject, to: &WsPath) -> Result<()> {
        for gate in self.all_gates()? {
            for old in &subject.files {
                let new = to.join(old.below(&subject.path).unwrap_or_default())?;
                for access in [Access::Read, Access::Write] {
                    match [old, &new].map(|path| gate.check_path(&Tool::default(), access, path, Kind::File)) {
                        [Err(refusal), Ok(_)] => bail!(
                            "agents could then {access} {new}, which this stops now: {}. First give {to} the same rule",
                            refusal.reasons.join("; ")
                        ),
                        [Ok(_), Err(refusal)] => bail!(
                            "agents could then no longer {access} {new}: {}. First give {to} the rules that {} has",
                            refusal.reasons.join("; "),
                            subject.path
                        ),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn take_type_proposals(&self, slug: &str) -> Result<Vec<TypeProposal>> {
        let store = self.notebooks.state.type_proposals();
        let own = Vec::from_iter(store.list()?.into_iter().filter(|proposal| proposal.notebook == slug));
        own.iter().try_for_each(|proposal| store.remove(proposal))?;
        Ok(own)
    }

    fn commit_edits<T>(
        &self,
        action: &str,
        what: &WsPath,
        run: impl Fn(&NotebookCall<'_>) -> Result<T>,
    ) -> Result<(T, Outcome)> {
        let mut result = None;
        let outcome = self.apply(action, what, |_| {
            let (output, Edits { changes, moves }) = self.collect(&run)?;
            result = Some(output);
            Ok(ChangeSet { moves, ..ChangeSet::new(Rights::Person, changes) })
        })?;
        Ok((result.context("nothing was done")?, outcome))
    }

    fn collect<T>(&self, run: impl Fn(&NotebookCall<'_>) -> Result<T>) -> Result<(T, Edits)> {
        let collected = Collected::default();
        let output = run(&NotebookCall::new(self.notebooks, &self.view, &self.signature, &collected, None))?;
        Ok((output, collected.0.into_inner()))
    }
}
