//! Checks the notebooks, and what searching them needs.

use agent::Backend;
use anyhow::Result;
use base::text::count;
use config::ModelLock;
use config::notebook::{NotebookSettings, notebook_folders};
use notes::{Health, Progress};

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
    let advice = "`validate` lists them, and `validate --fix` mends what it can";
    report_faults(findings, &broken_notes, &format!("notes in all have such a fault; {advice}"));
    report_faults(findings, &unreadable_attachments, "attachments in all can't be read whole");
    check_model(backend, findings)
}

/// Shows the first few. If there are more, it gives their number, followed by `after_count`.
fn report_faults(findings: &mut Findings, faults: &[(String, String)], after_count: &str) {
    for (path, problem) in faults.iter().take(MAX_FAULTS_SHOWN) {
        findings.add(Level::Warning, format!("{path}: {problem}"));
    }
    if faults.len() > MAX_FAULTS_SHOWN {
        findings.add(Level::Warning, format!("{} {after_count}", faults.len()));
    }
}

fn check_model(backend: &Backend, findings: &mut Findings) -> Result<()> {
    match backend.notebooks.verified_pin() {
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
