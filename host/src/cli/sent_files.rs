//! Saves the files of a reply in the terminal's chat, since a terminal can't show them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use agent::{Answer, Observer, Question, Update};
use anyhow::{Context, Result};
use async_trait::async_trait;
use base::file_names;

pub struct SavingFiles {
    pub observer: Arc<dyn Observer>,
    pub folder: PathBuf,
}

#[async_trait]
impl Observer for SavingFiles {
    fn show(&self, update: Update<'_>) {
        self.observer.show(update);
    }

    async fn ask(&self, question: &Question<'_>) -> Answer {
        self.observer.ask(question).await
    }

    async fn send_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        // The time keeps the name from being one that some program obeys.
        let name = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), file_names::safe(path));
        let file = file_names::numbered(&name).map(|name| self.folder.join(name)).find(|file| !file.exists());
        let file = file.context("there is no free name for it")?;
        let saved = fs::create_dir_all(&self.folder).and_then(|()| fs::write(&file, bytes));
        saved.with_context(|| format!("can't write {}", file.display()))?;
        self.show(Update::Progress(&format!("saved {}", file.display())));
        Ok(())
    }
}
