//! Limits the number of notebooks and of open requests. The limits are checked under the record's lock, so concurrent
//! calls can't exceed them.

use std::collections::BTreeSet;

use access::{Need, NotebookUser};
use anyhow::{Result, ensure};
use config::Creation;
use config::notebook::{NotebookSettings, NotebookStatus, notebook_folders};
use errors::Failure;
use files::Files;
use formats::okf::notebook_at;
use gate::WsPath;

use crate::state::State;
use crate::{Change, ChangeSet};

/// The name of the tool that proposes a notebook. It is declared here because a refusal below points to it.
pub const CREATION_TOOL: &str = "notebook_create";

const MAX_OPEN_REQUESTS: usize = 3;

/// Fails if `set` creates a notebook that `user` may not create, or would exceed a limit. A request is a proposal for a
/// notebook or a type.
pub fn check(files: &Files, state: &State, set: &ChangeSet, user: &NotebookUser) -> Result<()> {
    let stored_settings = |slug: &str| NotebookSettings::load(files, slug).ok().flatten().unwrap_or_default();
    let (mut created, mut requests) = (BTreeSet::new(), usize::from(set.type_proposal.is_some()));
    for (path, change) in &set.changes {
        let Some(slug) = notebook_at(path, change.kind()) else { continue };
        let is_new = files.folder(&WsPath::okf().join(slug)?).is_err_and(|error| error.is_absent());
        if let Change::Settings { text, .. } = change {
            let status = NotebookSettings::parse(slug, text).map_err(Failure::invalid)?.status;
            let old_status = stored_settings(slug).status;
            let is_takeover = status.is_private() && !is_new && !old_status.is_private();
            ensure!(!is_takeover, Failure::conflict(format!("the notebook {slug} exists already")));
            if status == NotebookStatus::Proposed && old_status != status {
                requests += 1;
            }
            if is_new || old_status == NotebookStatus::Rejected {
                created.insert(slug);
            }
        } else if is_new {
            let may_create = user.creation == Creation::Direct && user.has(Need::Creation);
            let fix = if user.has(Need::Creation) {
                &format!("propose it with {CREATION_TOOL}")
            } else {
                "use an existing one"
            };
            ensure!(
                may_create,
                Failure::forbidden(format!(
                    "{path} would make a new notebook, which `notebook_creation` doesn't allow; {fix}"
                ))
            );
            created.insert(slug);
        }
    }
    if created.is_empty() && requests == 0 {
        return Ok(());
    }

    let notebooks: Vec<_> = notebook_folders(files).iter().map(|folder| stored_settings(folder.name())).collect();
    let live =
        notebooks.iter().filter(|it| matches!(it.status, NotebookStatus::Active | NotebookStatus::Proposed)).count();
    let most = user.sharing.limits.max_notebooks;
    ensure!(
        created.is_empty() || live + created.len() <= most,
        Failure::limit_exceeded(format!(
            "there can be at most {most} notebooks (limits.max_notebooks); use an existing one"
        ))
    );
    let open_types: Vec<_> = state.type_proposals().list()?.into_iter().filter(|it| it.rejection.is_none()).collect();
    if let Some(new) = &set.type_proposal {
        let is_taken = open_types.iter().any(|old| old.is_for(&new.notebook, &new.definition.name));
        ensure!(!is_taken, Failure::conflict(format!("the type {} has been proposed already", new.definition.name)));
    }
    let open = notebooks.iter().filter(|it| it.status == NotebookStatus::Proposed && user.created(it)).count()
        + open_types.iter().filter(|it| it.author == user.key).count();
    ensure!(
        requests == 0 || open + requests <= MAX_OPEN_REQUESTS,
        Failure::limit_exceeded(format!(
            "you have {MAX_OPEN_REQUESTS} open requests, the most allowed; wait for a person to answer one"
        ))
    );
    Ok(())
}
