//! Checks the notebooks, and what searching them needs.

use agent::Backend;
use anyhow::Result;
use base::text::count;
use config::ModelLock;
use config::notebook::{NotebookSettings, notebook_folders};
use notes::{Health, Progress, installed};

use super::{Findings, Level};

const MAX_FAULTS_SHOWN: usize = 3;

pub fn check(backend: &Backend, findings: &mut Findings) -> Result<()> {
    let files = backend.workspace.files()?;
    for notebook in notebook_folders(&files) {
        if let Err(problem) = NotebookSettings::load(&files, notebook.name()) {
            findings.add(Level::Error, problem);
        }
    }
    let Health { notes, broken_notes, unreadable_attachments } = backend.notebooks.health(&files)?;
    findings.add(Level::Ok, format!("notes: {notes} indexed"));
    for (path, problem) in broken_notes.iter().take(MAX_FAULTS_SHOWN) {
        findings.add(Level::Warning, format!("{path}: {problem}"));
    }
    if broken_notes.len() > MAX_FAULTS_SHOWN {
        let advice = "`validate` lists them, and `validate --fix` mends what it can";
        findings.add(Level::Warning, format!("{} notes in all have such a fault; {advice}", broken_notes.len()));
    }
    for (path, problem) in unreadable_attachments.iter().take(MAX_FAULTS_SHOWN) {
        findings.add(Level::Warning, format!("{path}: {problem}"));
    }
    if unreadable_attachments.len() > MAX_FAULTS_SHOWN {
        findings
            .add(Level::Warning, format!("{} attachments in all can't be read whole", unreadable_attachments.len()));
    }
    check_model(backend, findings)
}

fn check_model(backend: &Backend, findings: &mut Findings) -> Result<()> {
    let verified = |pin: ModelLock| match installed::verify(&backend.state.model_folder(), &pin) {
        Ok(()) => Ok(pin),
        Err(cause) => Err(installed::unusable(&pin, cause)),
    };
    let pin = ModelLock::load(&backend.workspace).map_err(|problem| problem.to_string());
    match pin.and_then(|pin| pin.map(verified).transpose()) {
        Ok(None) => {
            let advice = "run `embed` to find notes by their meaning too, which downloads a model of 90 MB";
            findings.add(Level::Ok, format!("search: by words alone; {advice}"));
        }
        Ok(Some(ModelLock { source, .. })) => {
            let Progress { embedded, waiting } = backend.notebooks.embedding_progress()?;
            let rest =
                if waiting == 0 { String::new() } else { format!(", and {waiting} waiting; `embed` does those now") };
            let embedded = count(embedded as usize, "passage");
            findings
                .add(Level::Ok, format!("search: by words, and by meaning with {source}: {embedded} embedded{rest}"));
        }
        Err(problem) => findings.add(Level::Warning, format!("search: by words alone: {problem}")),
    }
    Ok(())
}
