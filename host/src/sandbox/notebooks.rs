//! The `notebooks` interface.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::basics::Answer;
use super::bindings::notebooks;
use super::filesystem::Transaction;
use super::guest::Guest;
use super::limits::MAX_OUTPUT_BYTES;
use crate::failure::Failure;
use crate::notebooks::Notebooks;
use crate::workspace::Interface;

impl Guest {
    fn operate<A: DeserializeOwned>(
        &self,
        arguments: &str,
        operation: impl FnOnce(&Notebooks, &Transaction, A) -> Result<Value>,
    ) -> Answer<String> {
        let run = || {
            let transaction = self.using(Interface::Notebooks)?;
            ensure!(
                arguments.len() <= MAX_OUTPUT_BYTES,
                Failure::limit_exceeded(format!("the arguments are over {MAX_OUTPUT_BYTES} bytes"))
            );
            let arguments = serde_json::from_str(arguments).map_err(Failure::invalid)?;
            operation(&self.sandbox.notebooks, &transaction, arguments)
        };
        self.answer(tokio::task::block_in_place(run).map(|result| result.to_string()))
    }
}

impl notebooks::Host for Guest {
    async fn search(&mut self, arguments: String) -> Answer<String> {
        self.operate(&arguments, |notebooks, transaction, search| notebooks.search(&transaction.view, search))
    }

    async fn read(&mut self, arguments: String) -> Answer<String> {
        self.operate(&arguments, |notebooks, transaction, read| {
            let note = notebooks.read(&transaction.view, read)?;
            transaction.remember(&note.path, Some(note.version));
            Ok(note.result)
        })
    }

    async fn write(&mut self, arguments: String) -> Answer<String> {
        self.operate(&arguments, |notebooks, transaction, write| {
            let draft = notebooks
                .draft(&transaction.view, write, &transaction.generated, |path| transaction.is_staged(path))?;
            transaction.add_new_note(&draft.path, draft.content)?;
            Ok(draft.result)
        })
    }
}
