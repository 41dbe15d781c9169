//! The layout that surrounds every page, and the pages for errors.

use anyhow::Result;
use axum::response::{Html, IntoResponse, Response};
use config::ConfigError;
use maud::{DOCTYPE, Markup, html};
use record::version_of;

use super::confirmations::{Confirmation, NOTICE_FIELD};
use super::forms::hidden;
use super::hidden_text::with_invisible_characters_marked;
use super::parts::{format_count, heading, note_anchor};
use super::request::{Fields, PageRequest};
use super::{ASSETS, SCRIPT};

pub const INBOX: &str = "./";

const SECTIONS: [(&str, &str); 6] = [
    (INBOX, "Inbox"),
    ("notes", "Notes"),
    ("notebooks", "Notebooks"),
    ("history", "History"),
    ("activity", "Activity"),
    ("authority", "Authority"),
];

pub struct Page {
    /// The path, from `SECTIONS`, of the navigation link to highlight.
    pub section: &'static str,
    pub title: String,
    pub content: Markup,
}

pub fn frame(request: &PageRequest<'_>, page: Page, mistake: Option<ConfigError>) -> Result<Response> {
    let (site, waiting) = (request.site, request.curator.count_waiting()?);
    let (root, confirmation) = (site.backend.workspace.root(), site.confirmations.get(request.field(NOTICE_FIELD)));
    // Several workspaces may be reviewed at one address in turn, and each has drafts of its own.
    let workspace = format!("{:.12}", version_of(root.as_os_str().as_encoded_bytes()));
    let body = html! {
        a.skip href=(request.url_at("page:main")) { "Skip to the content" }
        header.side data-workspace=(workspace) {
            p.brand {
                img src="/assets/icon.svg" alt="" width="28" height="28";
                span { "OpenStation" small { (root.file_name().unwrap_or_default().display()) } }
            }
            nav aria-label="Sections" {
                @for (address, name) in SECTIONS {
                    a href=(address) aria-current=[(address == page.section).then_some("page")] {
                        (name) @if address == INBOX && waiting > 0 { " " span.count { (format_count(waiting)) } }
                    }
                }
            }
            section.unsent aria-label="Not sent yet" hidden { p.label { "Not sent yet" } }
            p.who { "Signed in as " strong { (site.person) } }
        }
        main id="page:main" tabindex="-1" {
            @if let Some(confirmation) = &confirmation { (notice(request, confirmation)) }
            @for problem in mistake.iter().flat_map(|mistake| &mistake.0) { p.cause role="alert" { (problem) } }
            (with_invisible_characters_marked(page.content))
        }
    };
    let follows_action = confirmation.is_some() || request.is_action;
    Ok(Html(document(&page.title, Some(&site.home), follows_action, body).into_string()).into_response())
}

fn notice(request: &PageRequest<'_>, Confirmation { id, done, draft, .. }: &Confirmation) -> Markup {
    html! {
        div.notice data-sent=(draft) {
            p role="status" { (done.message) }
            @if let Some(undo) = &done.undo {
                form method="post" action="undo" {
                    @let back = format!("{}#{}", request.page, note_anchor(&undo.path));
                    (hidden(&[("confirmation", id), ("version", &undo.etag_after), ("back", &back)]))
                    button data-key="u" { "Undo" }
                }
            }
            label.dismiss title="Dismiss" { input type="checkbox" aria-label="Dismiss"; }
        }
    }
}

/// Returns the page that replaces any page that depends on the configuration, while the configuration has a mistake.
pub fn broken_config_page() -> Page {
    let title = "The configuration has a mistake";
    let content = html! {
        (heading(title, "Until it is mended, agents' calls are refused and chat messages wait."))
        p { a href="history" { "History" } " and " a href="activity" { "Activity" } " can still be read." }
    };
    Page { section: "", title: title.into(), content }
}

pub fn error_page(home: &str, was_action: bool, message: &str, fields: &Fields) -> Markup {
    let title = if was_action { "That wasn't done" } else { "This page can't be shown" };
    let content = html! {
        p.cause { (message) }
        @if was_action { (what_was_typed(fields)) }
        p.actions {
            @if was_action { a.button.primary href={ (home) (fields.back()) } { "Go back" } }
            @for (address, name) in [(INBOX, "Inbox"), ("notes", "Notes"), ("history", "History")] {
                a.button href=(address) { (name) }
            }
        }
    };
    document(title, Some(home), was_action, alone(title, content))
}

/// `wanted` is the page to go on to. A browser that has signed in knows the secret path, and goes there by itself unless
/// there is a `form` whose text must be shown.
pub fn sign_in_page(wanted: &str, form: Option<&Fields>) -> Markup {
    let content = html! {
        p { "Open the latest link in the terminal where you ran " code { "review" } ". Each link works once, and a restart signs you out." }
        @if let Some(form) = form { p { "Nothing was changed." } (what_was_typed(form)) }
        a.button.primary href={ "/" (wanted.trim_start_matches(['/', '\\'])) } data-resume[form.is_none()] { "I have signed in" }
    };
    document("Sign in", None, false, alone("Sign in", content))
}

pub fn refusal_page(title: &str, advice: &str, inbox: &str) -> Markup {
    document(
        title,
        None,
        false,
        alone(title, html! { p { (advice) } a.button.primary href=(inbox) { "Go to the inbox" } }),
    )
}

/// Repeats the text of a form that was refused, so that it isn't lost where scripts can't keep it.
fn what_was_typed(form: &Fields) -> Markup {
    let text = form.typed();
    html! { @if !text.is_empty() { label { "What you wrote" textarea rows="4" readonly { "\n" (text) } } } }
}

fn alone(title: &str, content: Markup) -> Markup {
    html! { main.alone.card { img src="/assets/icon.svg" alt="" width="36" height="36"; h1 { (title) } (content) } }
}

/// A page that `follows_action` takes no clicks at first. The second of a double click would land on something new.
fn document(title: &str, home: Option<&str>, follows_action: bool, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · OpenStation" }
                @if let Some(home) = home { base href=(home); }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                @for (address, ..) in ASSETS.iter().filter(|(_, kind, _)| *kind == SCRIPT) { script type="module" src=(address) {} }
            }
            body.paused[follows_action] { (body) }
        }
    }
}
