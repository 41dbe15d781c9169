//! Gathers what one call changes, through files and through notebook operations, into one set for the record.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use errors::Failure;
use gate::{Refusal, WsPath};
use notes::operations::{BrokenLink, links_broken_by};
use notes::tools::NotebookTool;
use notes::{Edits, NamedFile, NotebookCall, Notebooks, SideEffect, Staging};
use parking_lot::Mutex;
use record::state::TypeProposal;
use record::{Change, ChangeSet, Generated, Rights, Version};
use sandbox::{Call, Mounts, NotebookHost, Staged, Transaction};
use serde_json::Value;

use super::loose_arguments;
use super::notebooks::{check_size, find};

pub struct CallChanges {
    notebooks: Arc<Notebooks>,
    call: Arc<Call>,
    files: Arc<Transaction>,
    generated: Generated,
    operation_changes: Mutex<OperationChanges>,
}

/// The changes that no file operation can make.
#[derive(Default)]
struct OperationChanges {
    settings: Option<(WsPath, Change)>,
    /// These can be more than a guest may stage, so they are kept apart from its files.
    edits: Edits,
    type_proposal: Option<TypeProposal>,
    has_composed_a_write: bool,
}

/// What a call that succeeded leaves for the record.
pub struct GatheredChanges {
    pub set: ChangeSet,
    /// The version of each file in `okf/` when the call first opened it, or `None` if the file didn't exist.
    pub opened: HashMap<WsPath, Option<Version>>,
    /// Whether the host composed a write. If so, it can compose the write again after a conflict with another writer.
    pub may_retry: bool,
}

impl CallChanges {
    pub fn new(notebooks: &Arc<Notebooks>, call: &Arc<Call>, files: &Arc<Transaction>, generated: Generated) -> Self {
        Self {
            notebooks: notebooks.clone(),
            call: call.clone(),
            files: files.clone(),
            generated,
            operation_changes: Mutex::default(),
        }
    }

    /// Runs a notebook tool and stages its changes. The caller must have checked the tool's `need`, and the gate's
    /// rules on its name.
    pub fn run_operation(&self, tool: &NotebookTool, arguments: &Value, mounts: &Mounts) -> Result<Value> {
        let staging = WithFiles { changes: self, mounts };
        let call = self.notebook_call_on(&staging);
        let result = tool.run(&call, arguments);
        self.call.extend_time(call.indexing_time());
        result
    }

    /// The links that the call's own moves and deletions of files are about to break.
    pub fn broken_links(&self, set: &ChangeSet) -> Result<Vec<BrokenLink>> {
        let call = self.notebook_call();
        links_broken_by(&call, set).inspect(|links| call.observe_notes_in(&serde_json::json!(links)))
    }

    pub fn observe_names_in(&self, folders: &[WsPath], is_shown: impl Fn(&WsPath) -> bool) -> Result<()> {
        if folders.is_empty() {
            return Ok(());
        }
        tokio::task::block_in_place(|| self.notebook_call().observe_names_in(folders, is_shown))
    }

    pub fn observe_error(&self, error: &anyhow::Error) {
        if error.downcast_ref().and_then(Failure::broken_rule).is_some() {
            self.notebook_call().observe_all_settings();
        }
    }

    fn notebook_call(&self) -> NotebookCall<'_> {
        self.notebook_call_on(self)
    }

    fn notebook_call_on<'a>(&'a self, staging: &'a dyn Staging) -> NotebookCall<'a> {
        NotebookCall::new(&self.notebooks, &self.files.view, &self.generated, staging, Some(self.call.time_left()))
    }

    pub fn finish(&self) -> Result<GatheredChanges, Failure> {
        let OperationChanges { settings, edits, type_proposal, has_composed_a_write } =
            std::mem::take(&mut *self.operation_changes.lock());
        let has_own_changes = settings.is_some() || type_proposal.is_some() || !edits.changes.is_empty();
        let Staged { changes, moves, opened } = self.files.finish(has_own_changes)?;
        let mut all = Edits { changes, moves };
        merge(&mut all, edits)?;
        let Edits { mut changes, moves } = all;
        changes.extend(settings);
        let view = &self.files.view;
        let rights = Rights::Agent { user: view.user.clone(), generated: self.generated.after(&view.exposure) };
        Ok(GatheredChanges {
            set: ChangeSet { changes, moves, type_proposal, rights },
            opened,
            may_retry: has_composed_a_write,
        })
    }
}

/// Runs a notebook operation for a plugin, with the same checks as a direct call to that notebook tool.
impl NotebookHost for CallChanges {
    fn call(&self, tool: &str, arguments: &str, mounts: &Mounts) -> Result<String> {
        check_size(arguments)?;
        let (tool, view) = (find(tool)?, &self.files.view);
        ensure!(
            view.user.has(tool.need),
            Refusal::new(format!("call {}", tool.name), view.user.explain_missing_right(tool.need))
        );
        // An `ask` on the name refuses too, since the person would be approving a call that the model didn't make.
        view.gate
            .check_tool(&tool.for_gate())
            .map_err(|refusal| Refusal::new(refusal.action, refusal.reasons.join("; ")))?;
        let mut arguments = serde_json::from_str(arguments).map_err(Failure::invalid)?;
        loose_arguments::conform(&mut arguments, &tool.input_schema());
        Ok(self.run_operation(tool, &arguments, mounts)?.to_string())
    }
}

impl Staging for CallChanges {
    fn is_staged(&self, path: &WsPath) -> bool {
        self.files.is_staged(path) || self.operation_changes.lock().edits.changes.contains_key(path)
    }

    fn stage(&self, effect: SideEffect) -> Result<(), Failure> {
        let mut operation_changes = self.operation_changes.lock();
        operation_changes.has_composed_a_write |= matches!(
            effect,
            SideEffect::Put { .. } | SideEffect::Append { .. } | SideEffect::Settings { .. } | SideEffect::Edits(_)
        );
        match effect {
            SideEffect::Read(path, version) => self.files.record_base_version(&path, Some(version)),
            SideEffect::Put { path, base, content } => self.files.put_unchecked(&path, base, content)?,
            SideEffect::Append { path, before, addition } => self.files.append_unchecked(&path, before, &addition)?,
            SideEffect::Settings { path, base, text } => {
                if operation_changes.settings.replace((path, Change::Settings { base, text })).is_some() {
                    return Err(Failure::invalid("one call can change only one notebook's settings"));
                }
            }
            SideEffect::Edits(edits) => merge(&mut operation_changes.edits, edits)?,
            SideEffect::Propose(proposal) => {
                if operation_changes.type_proposal.replace(proposal).is_some() {
                    return Err(Failure::invalid("one call can propose only one type"));
                }
            }
            SideEffect::ChangedThread => self.call.mark_lasting_effect(),
        }
        Ok(())
    }
}

/// The staging of an operation whose arguments may name files.
struct WithFiles<'a> {
    changes: &'a CallChanges,
    mounts: &'a Mounts,
}

impl Staging for WithFiles<'_> {
    fn is_staged(&self, path: &WsPath) -> bool {
        self.changes.is_staged(path)
    }

    fn stage(&self, effect: SideEffect) -> Result<(), Failure> {
        self.changes.stage(effect)
    }

    fn read_file(&self, path: &str) -> Result<NamedFile> {
        Ok(NamedFile { bytes: self.mounts.read_file(path)?, in_workspace: self.mounts.in_workspace(path) })
    }
}

/// Each operation works from what is on disk, so two that change one file would lose the first's change.
fn merge(edits: &mut Edits, more: Edits) -> Result<(), Failure> {
    if let Some(path) = more.changes.keys().find(|path| edits.changes.contains_key(path)) {
        return Err(Failure::invalid(format!(
            "this call has changed {path} already; make that change in another call"
        )));
    }
    edits.changes.extend(more.changes);
    edits.moves.extend(more.moves);
    Ok(())
}
