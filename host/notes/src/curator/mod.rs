//! What only a person can do: verify notes, answer requests, and manage notebooks. No tool reaches this module.

mod adopt;
mod deletions;
mod listings;
mod reading;
mod reorganising;
mod requests;

use std::collections::BTreeSet;
use std::sync::Arc;

use access::{Authority, NotebookUser, View};
use anyhow::{Result, anyhow, bail, ensure};
use base::suggest::did_you_mean;
use base::text::single_spaced;
use config::{Config, MAX_READ_BYTES, Workspace};
pub use deletions::Deletion;
use errors::Failure;
use files::Files;
use formats::frontmatter;
use gate::{Gate, Tool, WsPath};
use jiff::civil::Date;
use pulldown_cmark::{Event as Markdown, Parser};
pub use reading::{PastChange, Reached, StoredNote};
use record::state::Event;
use record::{Author, Batch, Change, ChangeSet, Generated, Outcome, Past, Record, Rights, stamp, version_of};
pub use requests::{NewNotebook, Request, RequestKind};

use crate::id::address_of;
use crate::links::SUCCESSOR;
use crate::operations::Reply;
use crate::operations::comments::{changeable_thread, check_comment, mentions};
use crate::operations::related::{NoteName, find_successor, with_successor};
use crate::{MARKDOWN, Note, NotebookCall, Notebooks, Operation, STATUSES, SideEffect, Staging};

const ATTEMPTS: u32 = 3;

pub struct Curator<'a> {
    workspace: &'a Workspace,
    notebooks: &'a Notebooks,
    record: &'a Record,
    pub config: Config,
    view: View,
    signature: Generated,
}

/// This is for operations that only read, so one that tries to change a file fails.
struct NoStaging;

impl Staging for NoStaging {
    fn is_staged(&self, _: &WsPath) -> bool {
        false
    }

    fn stage(&self, effect: SideEffect) -> Result<(), Failure> {
        match effect {
            SideEffect::Read(..) | SideEffect::ChangedThread => Ok(()),
            _ => Err(Failure::failed("this operation changes files, so only a tool call can run it")),
        }
    }
}

impl<'a> Curator<'a> {
    pub fn new(
        workspace: &'a Workspace,
        notebooks: &'a Notebooks,
        record: &'a Record,
        config: Config,
        name: &str,
    ) -> Result<Self> {
        let user = Arc::new(NotebookUser::of_person(name, &config.sharing));
        let (authority, timezone) = (Arc::new(Authority::read_only()?), config.manifest.timezone.clone());
        let mut view =
            View::new(workspace.files()?, &workspace.operator_gate()?, &user, authority, Tool::default(), timezone);
        view.is_read_only = false;
        Ok(Self { workspace, notebooks, record, config, view, signature: Generated::now(&user.key) })
    }

    /// Runs an operation that changes no file. A person's result has nothing hidden, and no markers.
    pub fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        operation.run(&self.call())
    }

    /// A note's path and bytes, to show before verifying.
    pub fn fetch(&self, notebook: &str, id: &str) -> Result<(WsPath, Vec<u8>)> {
        self.call().fetch(notebook, id)
    }

    /// Marks the note as verified, if it is still the version `etag`. `fresh_until` becomes its `stale_after`.
    pub fn verify(&self, path: &WsPath, etag: &str, fresh_until: Option<Date>) -> Result<Outcome> {
        self.edit_note("Verify", path, |text| {
            let changed = || {
                Failure::conflict(format!("{path} has changed since it was shown, so it wasn't verified; look again"))
            };
            ensure!(version_of(text.as_bytes()).eq_ignore_ascii_case(etag), changed());
            let renewed = match fresh_until {
                Some(day) => set_field(path, text, "stale_after", day.to_string())?,
                None => text.into(),
            };
            let verified = stamp::verify(&renewed, &self.signature).map_err(|cause| anyhow!("{path}: {cause}"))?;
            Ok(verified.text)
        })
    }

    /// `successor` names the note that replaces a deprecated one.
    pub fn mark(&self, path: &WsPath, status: &str, successor: Option<&str>) -> Result<Outcome> {
        ensure!(
            STATUSES.contains(&status),
            Failure::invalid(format!("there is no status `{status}`{}", did_you_mean(status, STATUSES)))
        );
        self.edit_note(&format!("Mark as {status}"), path, |text| {
            let marked = stamp::mark(text, status).map_err(|cause| anyhow!("{path}: {cause}"))?;
            let was_deprecated = || Note::parse(path, text.as_bytes()).summary.status == "deprecated";
            let edited = match successor {
                Some(name) => {
                    ensure!(status == "deprecated", "only a deprecated note has a successor");
                    let successor = find_successor(&self.call(), address_of(path).0, &NoteName::Text(name.into()))?;
                    with_successor(&marked, path, &successor)?
                }
                None if status != "deprecated" && was_deprecated() => {
                    frontmatter::edit(&marked, &[(SUCCESSOR, None)]).map_or(marked.clone(), |edited| edited.text)
                }
                None => return Ok(marked),
            };
            Ok(stamp::keep_verified(marked.as_bytes(), edited))
        })
    }

    /// Undoes one commit by making a new one.
    pub fn revert(&self, id: &str) -> Result<Outcome> {
        let past = Past::open(&self.notebooks.root)?;
        let commit = past.commit(id)?;
        self.apply(&format!("Revert {:.7} in", commit.id), &WsPath::okf(), |files| past.reversal(&commit, files))
    }

    pub fn open_thread(&self, notebook: &str, id: &str, quote: &str, body: &str) -> Result<i64> {
        let (path, bytes) = self.fetch(notebook, id)?;
        check_comment(&path, body)?;
        self.check_mentions(body)?;
        let quote = single_spaced(quote);
        ensure!(has_quote(&String::from_utf8_lossy(&bytes), &quote), "the quote isn't in {path}; copy it exactly");
        let id = self.notebooks.state.threads().open(&path, &quote, &self.signature.by, body.trim())?;
        // This records where the branch is now, so that the thread can follow its note through any later move.
        self.record.recover_within(std::time::Duration::MAX)?;
        Ok(id)
    }

    pub fn reply(&self, thread_id: i64, body: String) -> Result<()> {
        self.check_mentions(&body)?;
        self.run(Reply { thread_id, body, parent_id: None })?;
        Ok(())
    }

    /// A mistyped name, or code such as `@decorator`, would hide the thread from every agent.
    fn check_mentions(&self, body: &str) -> Result<()> {
        let tokens = self.notebooks.state.tokens().list()?;
        let configured =
            self.config.sharing.actors.keys().chain(self.config.manifest.agents.keys()).map(|name| &**name);
        let known: BTreeSet<_> = configured.chain(tokens.iter().map(|token| &*token.actor)).collect();
        match mentions(body).find(|name| !known.iter().any(|it| it.eq_ignore_ascii_case(name))) {
            Some(name) => bail!(
                "@{name} is no actor or agent (to mean no mention, put it in backticks){}",
                did_you_mean(name, known)
            ),
            None => Ok(()),
        }
    }

    pub fn delete_thread(&self, id: i64) -> Result<()> {
        self.notebooks.state.threads().delete(changeable_thread(&self.call(), id)?.id)
    }

    fn call(&self) -> NotebookCall<'_> {
        NotebookCall::new(self.notebooks, &self.view, &self.signature, &NoStaging, None)
    }

    /// The gate of every agent, actor and role.
    fn all_gates(&self) -> Result<Vec<Arc<Gate>>> {
        let Config { gates, actor_gates, role_gates, .. } = &self.config;
        let files = gates.values().chain(actor_gates.values()).chain(role_gates.values());
        Ok(files.map(|file| file.gate(self.workspace)).collect::<Result<_, _>>()?)
    }

    fn edit_note(&self, action: &str, path: &WsPath, edit: impl Fn(&str) -> Result<String>) -> Result<Outcome> {
        ensure!(formats::okf::is_note(path), "{path} is a folder's index or log, not a note");
        self.change(action, path, |files| {
            let bytes = files.read(path, MAX_READ_BYTES)?;
            let text = str::from_utf8(&bytes).map_err(|_| anyhow!("{path} is not UTF-8; save it as UTF-8"))?;
            Ok(vec![(path.clone(), Change::replace(Some(&bytes), Some(edit(text)?.into())))])
        })
    }

    fn change(
        &self,
        action: &str,
        what: &WsPath,
        compose: impl Fn(&Files) -> Result<Vec<(WsPath, Change)>>,
    ) -> Result<Outcome> {
        self.apply(action, what, |files| Ok(ChangeSet::new(Rights::Person, compose(files)?)))
    }

    /// Makes one commit and one line in the log. `compose` runs again if someone changes one of its files meanwhile.
    fn apply(
        &self,
        action: &str,
        what: &WsPath,
        mut compose: impl FnMut(&Files) -> Result<ChangeSet>,
    ) -> Result<Outcome> {
        let (mut batch, mut attempts) = (self.batch(action), 1);
        let applied = loop {
            match self.record.apply(&mut batch, &compose(&self.workspace.files()?)?) {
                Err(failure) if failure.code == "conflict" && attempts < ATTEMPTS => attempts += 1,
                applied => break applied,
            }
        };
        let outcome = self.record.commit(&mut batch);
        applied?;
        self.log(format!("{action} {what}"))?;
        Ok(outcome)
    }

    fn batch(&self, action: &str) -> Batch {
        Batch::new(Author::Person { action: action.into(), name: self.signature.by.clone() }, None, &self.config)
    }

    fn log(&self, action: String) -> Result<()> {
        self.notebooks.state.events().append_outside_turn(&Event::Curated { by: self.signature.by.clone(), action })
    }
}

fn set_field(path: &WsPath, text: &str, key: &str, value: String) -> Result<String> {
    let edited = frontmatter::edit(text, &[(key, Some(value))]).map_err(|cause| anyhow!("{path}: {cause}"))?;
    Ok(edited.text)
}

/// A quote that was selected on a review page has lost its Markdown, so it is also compared with the rendered text.
fn has_quote(note: &str, quote: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    let rendered = Parser::new_ext(note, MARKDOWN).filter_map(|event| match event {
        Markdown::Text(text) | Markdown::Code(text) | Markdown::Html(text) | Markdown::InlineHtml(text) => {
            Some(letters(&text))
        }
        _ => None,
    });
    single_spaced(note).contains(quote)
        || (!letters(quote).is_empty() && String::from_iter(rendered).contains(&letters(quote)))
}
