//! Renders a note for a person to verify, and the forms that act on it. Agents read the note's source, so if rendering
//! leaves any words out, the source is shown too.

use maud::{Markup, html};
use notes::Summary;
use notes::curator::{Baseline, StoredNote};
use record::stamp::Verification;

use super::actions::RENEWAL_DAYS;
use super::forms::{draft, hidden};
use super::hidden_text::leaves_words_out;
use super::markdown::{self, Setting};
use super::parts::{facts, href};
use super::request::PageRequest;

pub fn render(request: &PageRequest<'_>, shown: &StoredNote, setting: Setting) -> Markup {
    let rendered = html! { (markdown::note(request, shown, setting)) (facts(&shown.note.summary)) };
    let is_partial = leaves_words_out(shown, &rendered.0);
    html! {
        (rendered)
        @if is_partial { p.label { "Some of its words appear only in its source" } }
        details open[is_partial] { summary { "Source" } pre data-quotable { (shown.text) } }
    }
}

/// Renders the heading of a note's diff.
pub fn diff_label(baseline: Baseline) -> Markup {
    let label = match baseline {
        Baseline::Verified => "Changed since it was verified",
        Baseline::Written => "What agents have changed",
    };
    html! { p.label { (label) } }
}

/// Renders the forms to verify, mark and comment on a note. Each names the version that is shown.
pub fn actions(shown: &StoredNote, setting: Setting, back: &str, after_comment: &str) -> Markup {
    let (summary, path) = (&shown.note.summary, &shown.path);
    let about = |back| hidden(&[("path", path.as_str()), ("version", &shown.etag), ("back", back)]);
    // Verifying and marking both write to the frontmatter.
    let can_be_marked = shown.note.problem.as_ref().is_none_or(|problem| !["utf8", "yaml"].contains(&problem.rule));
    html! {
        @if can_be_marked && (summary.verification != Verification::Verified || summary.is_stale()) {
            form method="post" action="verify" {
                (about(back))
                @if summary.is_stale() { input type="hidden" name="renew" value="yes"; }
                button.primary data-key="v" { "Verify" @if summary.is_stale() { " for " (RENEWAL_DAYS) " more days" } }
            }
        }
        @if can_be_marked {
            form method="post" action="mark" { (about(back)) (status_buttons(summary, setting)) }
        }
        (edit_link(shown))
        details.compose {
            summary.button data-key="c" { "Comment" }
            form method="post" action="comment" {
                (about(after_comment))
                (draft(&format!("comment {path}"), &format!("Comment on {}", summary.title), &href(path)))
                label { "About" input name="quote" placeholder="The whole note, unless you select some of it"; }
                label { "Your comment" textarea name="text" rows="3" required {} }
                button.primary { "Add comment" }
            }
        }
    }
}

fn status_buttons(summary: &Summary, setting: Setting) -> Markup {
    html! {
        @for (status, label) in [("deprecated", "Deprecate"), ("draft", "Mark as draft"), ("stable", "Mark as stable")] {
            @if summary.is_deprecation_open && status != "stable" {
                button name="status" value=(status) { @if status == "draft" { "Bring it back as a draft" } @else { "Keep it deprecated" } }
            } @else if summary.status != status && (status == "deprecated" || setting == Setting::Page) {
                button name="status" value=(status) { (label) }
            }
        }
    }
}

pub fn edit_link(shown: &StoredNote) -> Markup {
    html! { a.button href={ "edit/" (href(&shown.path)) } data-key="e" { "Edit text" } }
}
