//! Renders a comment thread, with the form that answers it.

use maud::{Markup, html};
use record::state::Thread;

use super::forms::{draft, hidden};
use super::markdown;
use super::parts::{href, relative_time};
use super::request::PageRequest;

/// The form names the thread's version, so it is refused if there is a reply that the page doesn't show.
pub fn render(request: &PageRequest<'_>, thread: &Thread, title: &str, back: &str) -> Markup {
    html! {
        @if !thread.quote.is_empty() { blockquote { (thread.quote) } }
        @for comment in &thread.comments {
            div.comment {
                p.meta { strong { (comment.author) } (relative_time(comment.at)) }
                (markdown::message(request, &thread.path, &comment.body))
            }
        }
        @if !thread.is_open {
            p { span.badge.good { "Resolved" @if let Some(name) = &thread.resolved_by { " by " (name) } } }
        }
        form.reply method="post" action="reply" {
            (hidden(&[("thread", &thread.id.to_string()), ("version", &thread.version()), ("back", back)]))
            (draft(&format!("reply {}", thread.id), &format!("Reply about {title}"), &href(&thread.path)))
            textarea name="text" rows="1" required aria-label="Your reply" placeholder="Reply…" data-key="c" {}
            button { @if thread.is_open { "Reply" } @else { "Reply and reopen" } }
            @if thread.is_open || thread.has_news {
                button formaction="resolve" formnovalidate name=[(!thread.is_open).then_some("read")] value="yes" data-key="r" { @if thread.is_open { "Resolve" } @else { "Mark as read" } }
            }
        }
    }
}
