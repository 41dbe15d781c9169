//! Opens, answers and deletes comment threads for a person.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use base::suggest::did_you_mean;
use base::text::single_spaced;
use record::stamp::without_host_keys;
use record::state::Thread;
use record::version_of;

use super::Curator;
use crate::markdown::plain_text;
use crate::operations::comments::{changeable_thread, check_comment, mentions};
use crate::operations::{Reply, SetThreadState};

impl Curator<'_> {
    pub fn open_thread(&self, notebook: &str, id: &str, quote: &str, body: &str) -> Result<i64> {
        let (path, bytes) = self.fetch(notebook, id)?;
        self.check_shown(&path, || Ok(version_of(&bytes)))?;
        check_comment(&path, body)?;
        self.check_mentions(body)?;
        let quote = single_spaced(quote);
        // A diff also shows the words that have been removed since the note's baseline.
        ensure!(
            has_quote(&bytes, &quote) || self.baseline(&path)?.is_some_and(|(_, old)| has_quote(&old, &quote)),
            "the quote isn't in {path}; copy it exactly"
        );
        let id = self.notebooks.state.threads().open(&path, &quote, &self.signature.by, body.trim())?;
        // This records where the branch is now, so that the thread can follow its note through any later move.
        self.record.recover_within(Duration::MAX)?;
        Ok(id)
    }

    pub fn reply(&self, thread_id: i64, body: String) -> Result<()> {
        self.add_reply(&self.shown_thread(thread_id)?, body)
    }

    /// Resolves a thread, after adding `last_word` unless that is empty. If an agent has resolved the thread, this
    /// records that a person has read its answer.
    pub fn resolve(&self, thread_id: i64, last_word: String) -> Result<()> {
        let thread = self.shown_thread(thread_id)?;
        if !last_word.is_empty() {
            self.add_reply(&thread, last_word)?;
        }
        self.run(SetThreadState { thread_id, state: "resolved".into() }).map(drop)
    }

    pub fn delete_thread(&self, id: i64) -> Result<()> {
        self.notebooks.state.threads().delete(changeable_thread(&self.call(), id)?.id)
    }

    /// Finds a thread, and refuses it if it has changed since it was shown.
    fn shown_thread(&self, id: i64) -> Result<Thread> {
        let thread = changeable_thread(&self.call(), id)?;
        self.check_shown("the thread", || Ok(thread.version()))?;
        Ok(thread)
    }

    fn add_reply(&self, thread: &Thread, body: String) -> Result<()> {
        check_comment(&thread.path, &body)?;
        self.check_mentions(&body)?;
        self.run(Reply { thread_id: thread.id, body, parent_id: None }).map(drop)
    }

    /// A mistyped name, or code such as `@decorator`, would hide the thread from every agent.
    fn check_mentions(&self, body: &str) -> Result<()> {
        let tokens = self.notebooks.state.tokens().list()?;
        let configured =
            self.config.sharing.actors.keys().chain(self.config.manifest.agents.keys()).map(|name| &**name);
        let known: BTreeSet<_> = configured.chain(tokens.iter().map(|token| &*token.actor)).collect();
        match mentions(body).into_iter().find(|name| !known.iter().any(|it| it.eq_ignore_ascii_case(name))) {
            Some(name) => bail!(
                "@{name} is no actor or agent (to mean no mention, put it in backticks){}",
                did_you_mean(name, known)
            ),
            None => Ok(()),
        }
    }
}

/// A quote that was selected on a review page has lost its Markdown or its YAML, so only its letters are compared.
fn has_quote(note: &[u8], quote: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    let (note, wanted) = (String::from_utf8_lossy(note), letters(quote));
    single_spaced(&note).contains(quote)
        || (!wanted.is_empty()
            && [without_host_keys, plain_text].iter().any(|form| letters(&form(&note)).contains(&wanted)))
}
