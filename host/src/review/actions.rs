//! Carries out the actions that the pages' forms post.

use anyhow::{Context, Result, bail, ensure};
use errors::Failure;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use notes::curator::RequestKind;
use notes::id::address_of;
use notes::operations::SetThreadState;
use record::Outcome;

use super::{PageRequest, path};

pub const RENEWAL_DAYS: i64 = 90;

/// Performs an action, and returns a line that says what was done.
pub fn act(request: &PageRequest<'_>, action: &str) -> Result<String> {
    let curator = &request.curator;
    let field = |name| request.field(name);
    let note = || path(field("path"));
    let thread = || field("thread").parse::<i64>().context("no thread was named");
    let notebook = field("notebook");
    // A browser sends each line break as CRLF.
    let text = field("text").replace("\r\n", "\n");
    let (done, outcome) = match action {
        "verify" => {
            let until =
                TimeZone::UTC.to_datetime(Timestamp::now() + SignedDuration::from_hours(24 * RENEWAL_DAYS)).date();
            let renewal = (!field("renew").is_empty()).then_some(until);
            (format!("Verified {}.", note()?), curator.verify(&note()?, field("etag"), renewal)?)
        }
        "mark" => {
            (format!("Marked {} as {}.", note()?, field("status")), curator.mark(&note()?, field("status"), None)?)
        }
        "restore-note" => (format!("Restored {}.", note()?), curator.restore_deleted(field("commit"), &note()?)?),
        "accept-deletion" => {
            curator.accept_deletion(field("commit"), &note()?)?;
            (format!("{} stays deleted.", note()?), Outcome::default())
        }
        "comment" => {
            let note = note()?;
            let (notebook, id) = address_of(&note);
            curator.open_thread(notebook, &id, field("quote"), &text)?;
            ("Comment added.".into(), Outcome::default())
        }
        "reply" => {
            curator.reply(thread()?, text)?;
            ("Reply added.".into(), Outcome::default())
        }
        "resolve" => {
            if !text.is_empty() {
                curator.reply(thread()?, text)?;
            }
            curator.run(SetThreadState { thread_id: thread()?, state: "resolved".into() })?;
            ("Thread resolved.".into(), Outcome::default())
        }
        "approve" => {
            let is_waiting = curator
                .pending()?
                .iter()
                .any(|request| request.kind == RequestKind::Notebook && request.notebook == notebook);
            ensure!(is_waiting, Failure::conflict(format!("{notebook} has been answered since; see Notebooks")));
            (format!("Approved {notebook}."), curator.approve(notebook)?)
        }
        "reconsider" => (format!("Approved {notebook}."), curator.approve(notebook)?),
        "reject" => (format!("Rejected {notebook}."), curator.reject(notebook, &text)?),
        "approve-type" => {
            (format!("Approved the type {}.", field("name")), curator.approve_type(notebook, field("name"))?)
        }
        "reject-type" => {
            curator.reject_type(notebook, field("name"), &text)?;
            (format!("Rejected the type {}.", field("name")), Outcome::default())
        }
        "archive" => (format!("Archived {notebook}."), curator.archive(notebook)?),
        "restore" => (format!("Restored {notebook}."), curator.restore(notebook)?),
        "revert" => (format!("Reverted {:.7}.", field("commit")), curator.revert(field("commit"))?),
        _ => bail!(Failure::not_found("there is no such action")),
    };
    Ok([done].into_iter().chain(outcome.warnings).collect::<Vec<_>>().join(" "))
}
