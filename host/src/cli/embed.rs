//! The `embed` command, which turns on searching by meaning.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use agent::Backend;
use anyhow::{Context, Result};
use base::text::count;
use config::{ConfigEdit, MODEL_LOCK, ModelLock};
use indicatif::{ProgressBar, ProgressStyle};
use notes::{Freshness, Progress, installed};

use super::terminal;
use crate::sentence_model::{self, DEFAULT, Fetched, Source};

/// The one process that embeds after other commands holds this.
const BACKGROUND_LOCK: &str = "embed-background.lock";

#[derive(clap::Args)]
pub struct Args {
    /// `english` (90 MB), `multilingual` (480 MB), a model on the Hugging Face Hub as OWNER/NAME[@REVISION], or a
    /// folder that holds one [default: the pinned model, or else english]
    model: Option<String>,
    /// Go back to searching by words alone, and delete the model, its pin and the vectors
    #[arg(long, conflicts_with = "model")]
    off: bool,
    #[arg(long, hide = true, conflicts_with_all = ["model", "off"])]
    in_background: bool,
}

pub async fn run(path: &Path, Args { model, off, in_background }: Args) -> Result<ExitCode> {
    let backend = Backend::open(path, Freshness::Scan)?;
    if in_background {
        let lock = File::create(backend.state.folder().join(BACKGROUND_LOCK))?;
        lock.try_lock()?;
        backend.notebooks.catch_up(|_| {})?;
    } else if off {
        turn_off(&backend)?;
    } else {
        embed_all(&backend, &install(&backend, model.as_deref()).await?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Starts a process that embeds what a command has changed or noticed, and then ends. The command doesn't wait for it.
pub fn finish_in_background(workspace: &Path) {
    if !workspace.join(MODEL_LOCK).exists() {
        return;
    }
    let start = || {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(workspace.canonicalize()?).args(["embed", "--in-background"]).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    // The notes are searched by their words meanwhile, and the next command tries again.
    let _ = start();
}

async fn install(backend: &Backend, wanted: Option<&str>) -> Result<ModelLock> {
    let is_installed = |pin: &ModelLock| installed::verify(&backend.state.model_folder(), pin).is_ok();
    let (source, required) = match (wanted, ModelLock::load(&backend.workspace)) {
        (Some(wanted), pin) => {
            let source = Source::parse(wanted)?;
            let is_the_same = |pin: &ModelLock| Source::of_pin(pin).is_ok_and(|pinned| pinned == source);
            if let Some(pin) = pin.ok().flatten().filter(|pin| is_the_same(pin) && is_installed(pin)) {
                return Ok(pin);
            }
            (source, None)
        }
        (None, pin) => match pin? {
            Some(pin) if is_installed(&pin) => return Ok(pin),
            Some(pin) => (Source::of_pin(&pin)?, Some(pin)),
            None => (Source::parse(DEFAULT)?, None),
        },
    };
    if let Source::Hub { name, .. } = &source {
        terminal::inform(format!("Downloading {name}. It runs on this machine, and no note is sent anywhere."));
    }
    let fetched = Fetched::from(backend, &source).await?;
    let mut edit = ConfigEdit::begin(&backend.workspace)?;
    if let Some(pin) = &required {
        let advice = format!("run `embed {}` to pin what is there now", pin.source);
        installed::compare(&fetched.pin.sha256, pin)
            .with_context(|| format!("the download differs from {MODEL_LOCK} ({advice})"))?;
    }
    // A folder with the pinned bytes leaves the pin alone, so that other clones can still download them.
    let is_as_good = |pin: &ModelLock| pin.id() == fetched.pin.id() && fetched.pin.revision.is_none();
    let kept = ModelLock::load(&backend.workspace).ok().flatten().filter(is_as_good);
    if kept.is_none() {
        edit.write(MODEL_LOCK, &fetched.pin.text())?;
    }
    let _lock = backend.notebooks.lock_embedding()?;
    fetched.install(backend)?;
    terminal::print_changes(edit.commit())?;
    if kept.is_none() && required.is_none() {
        terminal::inform(format!("Commit {MODEL_LOCK}, so that other clones use the same model."));
    }
    Ok(kept.unwrap_or_else(|| fetched.pin.clone()))
}

fn embed_all(backend: &Backend, pin: &ModelLock) -> Result<()> {
    let style = ProgressStyle::with_template("embedding {wide_bar} {pos}/{len} passages, {eta} left")?;
    let (bar, mut last) = (ProgressBar::no_length().with_style(style), Progress::default());
    backend.notebooks.catch_up(|progress| {
        bar.set_length(u64::from(progress.embedded + progress.waiting));
        bar.set_position(progress.embedded.into());
        // What was embedded earlier would otherwise count towards the speed.
        if last.waiting == 0 {
            bar.reset_eta();
        }
        last = progress;
    })?;
    bar.finish_and_clear();
    let passages = count(last.embedded as usize, "passage");
    Ok(terminal::print(format!("Searches now go by meaning too, with {}: {passages} embedded.", pin.source))?)
}

fn turn_off(backend: &Backend) -> Result<()> {
    let mut edit = ConfigEdit::begin(&backend.workspace)?;
    edit.delete(MODEL_LOCK)?;
    terminal::print_changes(edit.commit())?;
    backend.notebooks.delete_vectors()?;
    sentence_model::remove(&backend.state.model_folder())?;
    Ok(terminal::print("Searches go by words alone.")?)
}
