//! Lists and answers the threads that people open on notes.

use access::is_person_key;
use anyhow::{Result, bail, ensure};
use errors::Failure;
use gate::{Refusal, WsPath};
use jiff::Timestamp;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use record::rules;
use record::state::Thread;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limit;
use crate::id::Address;
use crate::truncation::Truncations;
use crate::{NotebookCall, Operation, SideEffect, tools};

const MAX_COMMENT_CHARS: usize = 4000;
const MAX_COMMENTS: usize = 50;
/// An agent's list of threads ends once it is this large, to stay within a tool's result.
const MAX_LIST_BYTES: usize = 100_000;

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct ListThreads {
    pub notebook: Option<String>,
    pub id: Option<String>,
    /// `open`, `resolved` or `all`.
    pub state: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Serialize)]
pub struct ThreadList {
    pub count: usize,
    pub threads: Vec<ShownThread>,
    pub notice: Option<String>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct ShownThread {
    pub thread_id: i64,
    #[serde(flatten)]
    pub note: Address,
    pub quote: String,
    pub state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolved_by: Option<String>,
    pub comments: Vec<ShownComment>,
}

#[derive(Serialize)]
pub struct ShownComment {
    pub id: i64,
    pub parent_id: Option<i64>,
    pub author: String,
    pub at: Timestamp,
    pub body: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
}

impl Operation for ListThreads {
    type Output = ThreadList;

    fn run(self, call: &NotebookCall<'_>) -> Result<ThreadList> {
        ensure!(self.id.is_none() || self.notebook.is_some(), Failure::invalid("id needs notebook too"));
        let notebook = self.notebook.unwrap_or_default();
        let folder = call.existing_notebook(&notebook)?;
        let note = self.id.map(|id| call.path_of(&notebook, &id)).transpose()?;
        let is_open = match self.state.as_deref().unwrap_or("open") {
            "all" => None,
            state => Some(is_open(state)?),
        };
        let is_unlimited = self.limit.is_none() && call.view.user.is_person();
        let limit = if is_unlimited { usize::MAX } else { limit(self.limit, 50)? };

        let is_wanted = |thread: &Thread| match &note {
            Some(note) => thread.path == *note,
            None => thread.path.below(&folder).is_some(),
        };
        let stored = call.notebooks.state.threads().list(is_open)?.into_iter();
        let wanted = stored.filter(|thread| is_wanted(thread) && may_see(call, thread));
        let mut threads: Vec<_> = wanted.take(limit.saturating_add(1)).map(|thread| show(call, thread)).collect();

        let (mut count, mut bytes) = (0, 0);
        while count < threads.len().min(limit) && (bytes < MAX_LIST_BYTES || call.view.user.is_person()) {
            bytes += serde_json::to_string(&threads[count])?.len();
            count += 1;
        }
        let mut truncations = Truncations::default();
        truncations.page("threads", &mut threads, count);
        Ok(ThreadList { count, threads, notice: call.marker.notice(), truncations })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub thread_id: i64,
    pub body: String,
    pub parent_id: Option<i64>,
}

#[derive(Serialize)]
pub struct ChangedThread {
    #[serde(flatten)]
    pub thread: ShownThread,
    pub notice: Option<String>,
}

impl Operation for Reply {
    type Output = ChangedThread;

    fn run(self, call: &NotebookCall<'_>) -> Result<ChangedThread> {
        let thread = changeable_thread(call, self.thread_id)?;
        check_comment(&thread.path, &self.body)?;
        if let Some(parent) = self.parent_id {
            let is_in_thread = thread.comments.iter().any(|comment| comment.id == parent);
            ensure!(is_in_thread, Failure::not_found("parent_id is not a comment in this thread"));
        }
        let user = &call.view.user;
        if thread.comments.len() >= MAX_COMMENTS && !user.is_person() {
            bail!(Failure::limit_exceeded(format!("this thread has {MAX_COMMENTS} comments, the most allowed")));
        }
        let threads = call.notebooks.state.threads();
        threads.add_comment(thread.id, self.parent_id, &user.key, self.body.trim(), call.view.exposure.origins())?;
        if user.is_person() {
            threads.set_open(thread.id, true, &user.key)?;
        }
        report_change(call, thread.id)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetThreadState {
    pub thread_id: i64,
    /// `open` or `resolved`.
    pub state: String,
}

impl Operation for SetThreadState {
    type Output = ChangedThread;

    fn run(self, call: &NotebookCall<'_>) -> Result<ChangedThread> {
        let thread = changeable_thread(call, self.thread_id)?;
        call.notebooks.state.threads().set_open(thread.id, is_open(&self.state)?, &call.view.user.key)?;
        report_change(call, thread.id)
    }
}

pub fn changeable_thread(call: &NotebookCall<'_>, id: i64) -> Result<Thread> {
    ensure!(!call.view.is_read_only, Refusal::new("change a thread", "the tool declares itself read-only"));
    match call.notebooks.state.threads().get(id)? {
        Some(thread) if may_see(call, &thread) => Ok(thread),
        _ => {
            let tool = tools::LIST_THREADS.name;
            bail!(Failure::not_found(format!("there is no thread {id}; {tool} or `comment list` gives the ids")))
        }
    }
}

fn report_change(call: &NotebookCall<'_>, id: i64) -> Result<ChangedThread> {
    call.staging.stage(SideEffect::ChangedThread)?;
    Ok(ChangedThread { thread: show(call, changeable_thread(call, id)?), notice: call.marker.notice() })
}

/// Once a person has mentioned an agent in a thread, agents that aren't mentioned don't see it.
fn may_see(call: &NotebookCall<'_>, thread: &Thread) -> bool {
    let user = &call.view.user;
    let by_people = thread.comments.iter().filter(|comment| is_person_key(&comment.author));
    let mentioned: Vec<_> = by_people.flat_map(|comment| mentions(&comment.body)).collect();
    let is_addressed = mentioned.is_empty() || mentioned.iter().any(|name| name.eq_ignore_ascii_case(user.name()));
    user.is_person() || (is_addressed && call.can_read(&thread.path))
}

fn show(call: &NotebookCall<'_>, thread: Thread) -> ShownThread {
    for comment in &thread.comments {
        call.view.exposure.add_held(format_args!("a comment on {}", thread.path), &comment.outside);
    }
    let comments = thread.comments.into_iter().map(|comment| ShownComment {
        id: comment.id,
        parent_id: comment.parent,
        author: comment.author,
        at: comment.at,
        body: call.marker.line(&comment.body),
        outside: comment.outside,
    });
    ShownThread {
        thread_id: thread.id,
        note: Address::of(&thread.path),
        quote: call.marker.line(&thread.quote),
        state: if thread.is_open { "open" } else { "resolved" },
        resolved_by: thread.resolved_by,
        comments: comments.collect(),
    }
}

/// Finds each `@name` that is a word by itself. One in code, in an address or in a package's name is no mention.
pub fn mentions(body: &str) -> Vec<&str> {
    let code = Vec::from_iter(Parser::new(body).into_offset_iter().filter_map(|(event, range)| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))).then_some(range)
    }));
    let mention = |(at, _): (usize, _)| {
        let (before, rest) = (&body[..at], &body[at + 1..]);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_package = after.strip_prefix('/').is_some_and(|name| name.starts_with(char::is_alphanumeric));
        let is_in_address = before.ends_with(char::is_alphanumeric)
            || before.rsplit(char::is_whitespace).next().is_some_and(|word| word.contains("://"));
        let is_mention = !is_package && !is_in_address && !code.iter().any(|range| range.contains(&at));
        Some(&rest[..rest.len() - after.len()]).filter(|name| is_mention && !name.is_empty())
    };
    body.match_indices('@').filter_map(mention).collect()
}

pub fn check_comment(note: &WsPath, body: &str) -> Result<(), Failure> {
    if !(1..=MAX_COMMENT_CHARS).contains(&body.trim().chars().count()) {
        return Err(Failure::invalid(format!("body must have from 1 to {MAX_COMMENT_CHARS} characters")));
    }
    rules::check_secrets(note, None, body.as_bytes()).map_err(|mut violation| {
        // The secret is in the comment, so the message mustn't blame the note.
        violation.message = violation.message.replace(note.as_str(), "body");
        violation.into()
    })
}

fn is_open(state: &str) -> Result<bool> {
    match &*state.to_lowercase() {
        "open" => Ok(true),
        "resolved" => Ok(false),
        _ => bail!(Failure::invalid("state must be open or resolved, or when listing, all")),
    }
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_mention_starts_a_word() {
        let body = "@codex, ask (@claude-code) or ops@example.com about `@cache`, `npm i @types/node`, \
                    @scope/package, https://example.com/@kim and\n```\n@decorator\n```\n@";
        assert_eq!(mentions(body), ["codex", "claude-code"]);
    }
}
