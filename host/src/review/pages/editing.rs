//! The pages on which a person edits, moves or deletes a note.

use std::time::Instant;

use anyhow::{Result, ensure};
use base::text::count;
use config::notebook::NotebookStatus;
use errors::Failure;
use gate::WsPath;
use maud::{Markup, html};
use notes::curator::StoredNote;
use notes::id::address_of;
use record::diff::TIMEOUT;
use record::state::FileChange;

use crate::review::actions::deletion_of;
use crate::review::forms::{draft, hidden};
use crate::review::layout::Page;
use crate::review::markdown::Setting;
use crate::review::parts::{heading, href, lead};
use crate::review::request::PageRequest;
use crate::review::{diff, note_view};

pub fn editor(request: &PageRequest<'_>, path: &WsPath) -> Result<Page> {
    let shown = request.curator.show(path)?;
    let is_text = shown.note.problem.as_ref().is_none_or(|problem| problem.rule != "utf8");
    ensure!(is_text, Failure::invalid(format!("{path} is not UTF-8; save it as UTF-8 with another editor")));
    Ok(frame(&shown, "Editing", form(&shown, &as_typed(&shown), None)))
}

/// The editor with the text that was posted, as it would look and what it would change. `refusal` says why it wasn't
/// saved.
pub fn preview(request: &PageRequest<'_>, path: &WsPath, refusal: Option<&Failure>) -> Result<Page> {
    let (stored, text) = (request.curator.show(path)?, request.fields.typed());
    let typed = StoredNote::new(path, text.as_bytes());
    let change =
        FileChange { path: path.clone(), before: Some(as_typed(&stored).into()), after: Some(text.clone().into()) };
    let has_changed = request.field("version") != stored.etag;
    let changes = html! {
        h2 { "What saving would change" }
        @if change.before == change.after { p.muted { "Nothing." } } @else { (diff::render(&change, Instant::now() + TIMEOUT)) }
    };
    let content = html! {
        @if has_changed {
            p.cause role="alert" {
                "Someone has changed this note since you started, so yours isn't saved. Their change is among those below, \
                 and would be lost. Copy what you want to keep of it into your text."
            }
            (changes)
        } @else if let Some(refusal) = refusal {
            p.cause role="alert" { "It isn't saved: " (refusal.message) }
        }
        (form(&stored, &text, Some(request.field("version"))))
        h2 id="page:preview" { "Preview" }
        article.card.sheet {
            h3 { (typed.note.summary.title) }
            (lead(&typed.note))
            (note_view::render(request, &typed, Setting::Card))
        }
        @if !has_changed { (changes) }
    };
    Ok(frame(&stored, "Editing", content))
}

/// `refusal` says why the move that was posted wasn't made.
pub fn moving(request: &PageRequest<'_>, path: &WsPath, refusal: Option<&Failure>) -> Result<Page> {
    let (shown, (notebook, id)) = (request.curator.show(path)?, address_of(path));
    let (chosen, typed) =
        if refusal.is_some() { (request.field("notebook"), request.field("text")) } else { (notebook, &*id) };
    // In a notebook that isn't active, the note would drop out of the inbox and of agents' searches.
    let is_offered =
        |name: &&str| *name == notebook || request.curator.status_of_notebook(name) == NotebookStatus::Active;
    let folders = request.curator.notebook_folders();
    let content = html! {
        @if let Some(refusal) = refusal { p.cause role="alert" { "It isn't moved: " (refusal.message) } }
        p { "The links to this note and from it are rewritten, and its comments and verification go with it." }
        form.stack method="post" action="move" data-unsaved[refusal.is_some()] {
            (about(&shown, &shown.etag, "move"))
            label {
                "Notebook"
                select name="notebook" {
                    @if notebook.is_empty() { option value="" { "None" } }
                    @for name in folders.iter().map(WsPath::name).filter(is_offered) { option selected[name == chosen] { (name) } }
                }
            }
            label { "Its path in the notebook" input name="text" value=(typed) required; }
            p.actions { button.primary { "Move" } (cancel(&shown)) }
        }
    };
    Ok(frame(&shown, "Moving", content))
}

pub fn deleting(request: &PageRequest<'_>, path: &WsPath) -> Result<Page> {
    let (shown, plan) = (request.curator.show(path)?, request.curator.plan_deletion(&deletion_of(path))?);
    let open_threads = request.site.backend.state.threads().on_note(path)?.iter().filter(|it| it.is_open).count();
    let content = html! {
        @if plan.warnings.is_empty() { p { "You can bring it back by reverting the commit, under History." } }
        @if open_threads > 0 { p { "It has " (count(open_threads, "open thread")) ", which will stay in the inbox until resolved." } }
        @for warning in &plan.warnings { p.cause { (warning.message) } }
        @if !plan.broken_links.is_empty() {
            p.label { "This breaks " (count(plan.broken_links.len(), "link")) }
            ul.may { @for link in &plan.broken_links { li { (link) } } }
        }
        form.actions method="post" action="delete" {
            (hidden(&[("path", path.as_str()), ("version", &shown.etag), ("back", &href(path))]))
            button.danger { "Delete" }
            (cancel(&shown))
        }
        article.card.sheet { (note_view::render(request, &shown, Setting::Page)) }
    };
    Ok(frame(&shown, "Deleting", content))
}

/// If `text` was posted, `based_on` is the version that it is an edit of. The form and its draft keep naming that
/// version, so that a later one is replaced only by the button that says so.
fn form(stored: &StoredNote, text: &str, based_on: Option<&str>) -> Markup {
    let (address, is_unsaved) = (format!("edit/{}", href(&stored.path)), based_on.is_some());
    let version = based_on.unwrap_or(&stored.etag);
    html! {
        form.stack.editor method="post" action=(address) data-unsaved[is_unsaved] {
            (about(stored, version, "edit"))
            // A browser drops the first line break in a text area.
            textarea name="text" rows="18" aria-label="The note's source" spellcheck="false" autofocus[!is_unsaved] { "\n" (text) }
            p.actions {
                @if version == stored.etag {
                    button.primary { "Save" }
                } @else {
                    button.danger name="version" value=(stored.etag) { "Save over their change" }
                }
                button name="preview" value="yes" { "Preview" }
                (cancel(stored))
            }
        }
    }
}

/// The hidden fields of the form on `page`.
fn about(shown: &StoredNote, version: &str, page: &str) -> Markup {
    let (path, address) = (shown.path.as_str(), format!("{page}/{}", href(&shown.path)));
    html! {
        (hidden(&[("path", path), ("version", version), ("back", &address)]))
        (draft(&format!("{page} {path}"), &format!("Your {page} of {}", shown.note.summary.title), &address))
    }
}

fn cancel(shown: &StoredNote) -> Markup {
    html! { a.button href=(href(&shown.path)) data-discard { "Cancel" } }
}

/// The note's text as an editor shows it. Saving puts back its BOM and its line ends.
fn as_typed(shown: &StoredNote) -> String {
    shown.text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

fn frame(shown: &StoredNote, doing: &str, content: Markup) -> Page {
    let title = format!("{doing} {}", shown.note.summary.title);
    let content = html! {
        p.crumbs { a href="notes" { "Notes" } " / " a href=(href(&shown.path)) { (shown.path) } }
        (heading(&title, "The change is made in your name."))
        (content)
    };
    Page { section: "notes", title, content }
}
