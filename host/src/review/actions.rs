//! Carries out the actions that the pages' forms post. The request's curator refuses one whose subject has changed
//! since the form's `version`.

use anyhow::{Context, Result, bail};
use base::text::count;
use errors::Failure;
use gate::WsPath;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use notes::curator::Edited;
use notes::id::address_of;
use notes::operations::{Delete, Move};
use record::Outcome;

use super::confirmations::{Done, Undo};
use super::parts::href;
use super::request::{PageRequest, path};

pub const RENEWAL_DAYS: i64 = 90;

pub fn act(request: &PageRequest<'_>, action: &str) -> Result<Done> {
    let (curator, text) = (&request.curator, request.fields.typed());
    let field = |name| request.field(name);
    let thread = || field("thread").parse::<i64>().context("no thread was named");
    let (notebook, name, commit) = (field("notebook"), field("name"), field("commit"));
    let without_commit = |()| Outcome::default();
    let (message, outcome) = match action {
        "undo" => return undo(request),
        "reply" => ("Reply added.".into(), curator.reply(thread()?, text).map(without_commit)?),
        "resolve" => {
            let message = if field("read").is_empty() { "Thread resolved." } else { "Marked as read." };
            (message.into(), curator.resolve(thread()?, text.trim().into()).map(without_commit)?)
        }
        "approve" => (format!("Approved {notebook}."), curator.approve(notebook)?),
        "reject" => (format!("Rejected {notebook}."), curator.reject(notebook, &text)?),
        "approve-type" => (format!("Approved the type {name}."), curator.approve_type(notebook, name)?),
        "reject-type" => {
            (format!("Rejected the type {name}."), curator.reject_type(notebook, name, &text).map(without_commit)?)
        }
        "archive" => (format!("Archived {notebook}."), curator.archive(notebook)?),
        "restore" => (format!("Restored {notebook}."), curator.restore(notebook)?),
        "accept" => (
            format!("Accepted {commit:.7}. You can still revert it under History."),
            curator.accept_commit(commit).map(without_commit)?,
        ),
        "revert" => (format!("Reverted {commit:.7}."), curator.revert(commit)?),
        _ => return act_on_note(request, action, path(request.fields.get("path"))?),
    };
    Ok(done(message, outcome))
}

fn act_on_note(request: &PageRequest<'_>, action: &str, note: WsPath) -> Result<Done> {
    let (curator, text) = (&request.curator, request.fields.typed());
    let field = |name| request.field(name);
    let can_be_undone = |message, Edited { outcome, before, etag_after }| Done {
        undo: Some(Undo { path: note.clone(), before, etag_after }),
        ..done(message, outcome)
    };
    Ok(match action {
        "verify" => {
            let until = Timestamp::now() + SignedDuration::from_hours(24 * RENEWAL_DAYS);
            let renewal = (!field("renew").is_empty()).then(|| TimeZone::UTC.to_datetime(until).date());
            can_be_undone(format!("Verified {note}."), curator.verify(&note, field("version"), renewal)?)
        }
        "mark" => {
            let status = field("status");
            can_be_undone(format!("Marked {note} as {status}."), curator.mark(&note, status, None)?)
        }
        "edit" => {
            Done { next: Some(href(&note)), ..can_be_undone(format!("Saved {note}."), curator.save(&note, &text)?) }
        }
        "move" => {
            let Delete { notebook, id, .. } = deletion_of(&note);
            let to_notebook = Some(field("notebook").into());
            let (moved, outcome) = curator.relocate(&Move { notebook, id, to_id: Some(text), to_notebook })?;
            let mut message = format!("Moved to {}, and rewrote {}.", moved.path, count(moved.links_rewritten, "link"));
            message.extend(moved.broken_links.iter().map(|link| format!(" This link is broken: {link}.")));
            Done { next: Some(href(&path(&moved.path)?)), ..done(message, outcome) }
        }
        "delete" => {
            let (_, outcome) = curator.delete(&deletion_of(&note))?;
            Done { next: Some(format!("history/{}", href(&note))), ..done(format!("Deleted {note}."), outcome) }
        }
        "comment" => {
            let (notebook, id) = address_of(&note);
            curator.open_thread(notebook, &id, field("quote"), &text)?;
            done("Comment added.".into(), Outcome::default())
        }
        "restore-note" => done(format!("Restored {note}."), curator.restore_deleted(field("commit"), &note)?),
        "accept-deletion" => {
            curator.accept_deletion(field("commit"), &note)?;
            done(format!("{note} stays deleted."), Outcome::default())
        }
        _ => bail!(Failure::not_found("there is no such action")),
    })
}

fn undo(request: &PageRequest<'_>) -> Result<Done> {
    let (confirmations, id) = (&request.site.confirmations, request.field("confirmation"));
    let earlier = confirmations.get(id);
    let Some(Undo { path, before, etag_after }) = earlier.as_ref().and_then(|it| it.done.undo.as_ref()) else {
        bail!(Failure::conflict("that can no longer be undone from here; revert its commit under History"));
    };
    let outcome = request.curator.undo_edit(path, etag_after, before)?;
    confirmations.forget(id);
    Ok(done(format!("Undone. {path} is as it was."), outcome))
}

/// The request to delete exactly this file. Its id keeps the extension, since a folder may have the name without it.
pub fn deletion_of(file: &WsPath) -> Delete {
    let (notebook, _) = address_of(file);
    Delete {
        notebook: notebook.into(),
        id: file.in_okf().unwrap_or_default()[notebook.len()..].into(),
        base_etag: None,
    }
}

fn done(message: String, outcome: Outcome) -> Done {
    Done { message: Vec::from_iter([message].into_iter().chain(outcome.warnings)).join(" "), ..Done::default() }
}
