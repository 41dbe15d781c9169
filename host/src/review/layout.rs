//! The layout that surrounds every page, and the pages for errors.

use std::collections::HashMap;

use anyhow::Result;
use config::ConfigError;
use maud::{DOCTYPE, Markup, html};

use super::PageRequest;
use super::parts::{format_count, heading};

const SECTIONS: [(&str, &str); 6] = [
    ("/", "Inbox"),
    ("/notes", "Notes"),
    ("/notebooks", "Notebooks"),
    ("/history", "History"),
    ("/activity", "Activity"),
    ("/authority", "Authority"),
];

pub struct Page {
    /// The path, from `SECTIONS`, of the navigation link to highlight.
    pub section: &'static str,
    pub title: String,
    pub content: Markup,
}

pub fn frame(
    request: &PageRequest<'_>,
    person: &str,
    page: Page,
    notice: Option<String>,
    mistake: Option<ConfigError>,
) -> Result<Markup> {
    let due = request.curator.count_due()?;
    let workspace = request.backend.workspace.root().file_name().unwrap_or_default();
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.side {
            p.brand { img src="/assets/icon.svg" alt="" width="28" height="28"; span { "OpenStation" small { (workspace.display()) } } }
            nav aria-label="Sections" {
                @for (address, name) in SECTIONS {
                    a href=(address) aria-current=[(address == page.section).then_some("page")] {
                        (name) @if address == "/" && due > 0 { " " span.count { (format_count(due)) } }
                    }
                }
            }
            p.who { "Signed in as " strong { (person) } }
        }
        main #main tabindex="-1" {
            @if let Some(notice) = notice { p.notice role="status" { (notice) } }
            @for problem in mistake.iter().flat_map(|mistake| &mistake.0) { p.cause role="alert" { (problem) } }
            (page.content)
        }
    };
    Ok(document(&page.title, body))
}

/// Returns the page that replaces any page that depends on the configuration, while the configuration has a mistake.
pub fn broken_config_page() -> Page {
    let title = "The configuration has a mistake";
    let content = html! {
        (heading(title, "Until it is mended, agents' calls are refused and chat messages wait."))
        p { a href="/history" { "History" } " and " a href="/activity" { "Activity" } " can still be read." }
    };
    Page { section: "", title: title.into(), content }
}

/// Renders an error page. It repeats the text that the person typed, so that the text isn't lost.
pub fn error_page(was_action: bool, message: &str, fields: &HashMap<String, String>) -> Markup {
    let title = if was_action { "That wasn't done" } else { "This page can't be shown" };
    let content = html! {
        p.cause { (message) }
        @if let Some(text) = fields.get("text").filter(|text| was_action && !text.is_empty()) {
            label { "What you wrote" textarea rows="4" readonly { (text) } }
        }
        a.button.primary href=(return_path(fields)) { "Go back" }
    };
    standalone_page(title, content)
}

pub fn refusal_page(title: &str, advice: &str) -> Markup {
    standalone_page(title, html! { p { (advice) } })
}

/// Returns the form's `back` field if it is a path on this site, and otherwise `/`.
pub fn return_path(fields: &HashMap<String, String>) -> &str {
    let is_ours = |back: &&String| {
        back.starts_with('/') && !back.starts_with("//") && back.chars().all(|c| c.is_ascii_graphic() && c != '\\')
    };
    fields.get("back").filter(is_ours).map_or("/", String::as_str)
}

fn standalone_page(title: &str, content: Markup) -> Markup {
    document(
        title,
        html! { main.alone.card { img src="/assets/icon.svg" alt="" width="36" height="36"; h1 { (title) } (content) } },
    )
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · OpenStation" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                script type="module" src="/assets/keys.js" {}
            }
            body { (body) }
        }
    }
}
