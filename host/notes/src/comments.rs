//! Threads that a person opens on a note, and that agents answer.

use access::is_persons_key;
use anyhow::{Result, bail, ensure};
use errors::Failure;
use gate::{Kind, Refusal, WsPath};
use record::rules;
use record::state::Thread;
use serde_json::{Value, json};

use crate::arguments::{Comments, Reply, ThreadState};
use crate::call::limit;
use crate::cuts::Cuts;
use crate::{NotebookCall, Operation, SideEffect, id, tools};

const MAX_COMMENT_CHARS: usize = 4000;
const MAX_COMMENTS: usize = 50;
/// A list stops short of its limit here, to stay within a tool's result.
const MAX_LIST_BYTES: usize = 100_000;

impl Operation for Comments {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.list_threads(self)
    }
}

impl Operation for Reply {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.reply(self)
    }
}

impl Operation for ThreadState {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.set_thread_state(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn list_threads(&self, list: Comments) -> Result<Value> {
        ensure!(list.id.is_none() || list.notebook.is_some(), Failure::invalid("id needs notebook too"));
        let notebook = list.notebook.unwrap_or_default();
        let (folder, note) =
            (self.existing_notebook(&notebook)?, list.id.map(|id| id::path_of(&notebook, &id)).transpose()?);
        let is_open = match list.state.as_deref().unwrap_or("open") {
            "all" => None,
            state => Some(is_open(state)?),
        };
        let is_wanted =
            |thread: &Thread| note.as_ref().map_or(thread.path.below(&folder).is_some(), |note| *note == thread.path);
        let threads = self
            .notebooks
            .state
            .threads()
            .list(is_open)?
            .into_iter()
            .filter(|thread| is_wanted(thread) && self.may_see(thread));
        let most = limit(list.limit, 50)?;
        let mut threads: Vec<_> = threads.take(most + 1).map(|thread| self.describe_thread(&thread)).collect();
        let mut size = 0;
        let fits = |thread: &&Value| {
            let before = size;
            size += thread.to_string().len();
            before < MAX_LIST_BYTES || self.view.user.is_person()
        };
        let (shown, mut cuts) = (threads.iter().take(most).take_while(fits).count(), Cuts::default());
        cuts.page("threads", &mut threads, shown);
        Ok(cuts.add_to(json!({"count": threads.len(), "threads": threads, "notice": self.marker.notice()})))
    }

    pub(super) fn reply(&self, Reply { thread_id, body, parent_id }: Reply) -> Result<Value> {
        let (thread, state, user) = (self.changeable_thread(thread_id)?, &self.notebooks.state, &self.view.user);
        check_comment(&thread.path, &body)?;
        let has_parent = parent_id.is_none_or(|parent| thread.comments.iter().any(|comment| comment.id == parent));
        ensure!(has_parent, Failure::not_found("parent_id is not a comment in this thread"));
        let is_full = thread.comments.len() >= MAX_COMMENTS && !user.is_person();
        ensure!(
            !is_full,
            Failure::limit_exceeded(format!("this thread has {MAX_COMMENTS} comments, the most allowed"))
        );
        state.threads().add_comment(thread_id, parent_id, &user.key, body.trim())?;
        if user.is_person() {
            state.threads().set_open(thread_id, true)?;
        }
        self.changed_thread(thread_id)
    }

    pub(super) fn set_thread_state(&self, ThreadState { thread_id, state }: ThreadState) -> Result<Value> {
        self.notebooks.state.threads().set_open(self.changeable_thread(thread_id)?.id, is_open(&state)?)?;
        self.changed_thread(thread_id)
    }

    pub(super) fn changeable_thread(&self, id: i64) -> Result<Thread> {
        ensure!(!self.view.is_read_only, Refusal::new("change a thread", "the tool declares itself read-only"));
        let thread = self.notebooks.state.threads().get(id)?.filter(|thread| self.may_see(thread));
        Ok(thread.ok_or_else(|| {
            Failure::not_found(format!(
                "there is no thread {id}; {} or `comment list` gives the ids",
                tools::LIST_THREADS.name
            ))
        })?)
    }

    fn changed_thread(&self, id: i64) -> Result<Value> {
        self.staging.stage(SideEffect::ChangedThread)?;
        let mut thread = self.describe_thread(&self.changeable_thread(id)?);
        thread["notice"] = json!(self.marker.notice());
        Ok(thread)
    }

    /// If a person has mentioned anyone in it, it is for them alone.
    fn may_see(&self, thread: &Thread) -> bool {
        let user = &self.view.user;
        let by_people = thread.comments.iter().filter(|comment| is_persons_key(&comment.author));
        let mentioned: Vec<_> = by_people.flat_map(|comment| mentions(&comment.body)).collect();
        let is_addressed = mentioned.is_empty() || mentioned.iter().any(|name| name.eq_ignore_ascii_case(user.name()));
        user.is_person() || (is_addressed && self.view.can_read(&thread.path, Kind::File))
    }

    fn describe_thread(&self, thread: &Thread) -> Value {
        let (notebook, id) = id::address_of(&thread.path);
        let comments = thread.comments.iter().map(|it| {
            json!({"id": it.id, "parent_id": it.parent, "author": it.author, "at": it.at, "body": self.marker.line(&it.body)})
        });
        json!({
            "thread_id": thread.id,
            "notebook": notebook,
            "id": id,
            "quote": self.marker.line(&thread.quote),
            "state": if thread.is_open { "open" } else { "resolved" },
            "comments": Value::from_iter(comments),
        })
    }
}

/// Each `@name` that starts a word, so that an email address isn't one.
pub fn mentions(body: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let starts =
        body.match_indices('@').filter(|(at, _)| !body[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '`'));
    starts.filter_map(move |(at, _)| body[at + 1..].split(|c| !is_in_name(c)).next()).filter(|name| !name.is_empty())
}

pub fn check_comment(note: &WsPath, body: &str) -> Result<(), Failure> {
    if !(1..=MAX_COMMENT_CHARS).contains(&body.trim().chars().count()) {
        return Err(Failure::invalid(format!("body must have from 1 to {MAX_COMMENT_CHARS} characters")));
    }
    let in_comment = |violation: rules::Violation| rules::Violation {
        message: violation.message.replace(note.as_str(), "body"),
        ..violation
    };
    Ok(rules::check_secrets(note, None, body.as_bytes()).map_err(in_comment)?)
}

fn is_open(state: &str) -> Result<bool> {
    match &*state.to_lowercase() {
        "open" => Ok(true),
        "resolved" => Ok(false),
        _ => bail!(Failure::invalid("state must be open or resolved, or when listing, all")),
    }
}
