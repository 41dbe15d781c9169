//! Renders a note for a person to verify, and the forms that act on it. Agents read the note's source, so if rendering
//! leaves any words out, the source is shown too.

use std::collections::HashMap;

use maud::{Markup, html};
use notes::Summary;
use notes::curator::StoredNote;
use notes::markdown::{is_line_break, parse};
use pulldown_cmark::{CodeBlockKind, Event, Tag};
use record::stamp::{Verification, without_host_keys};

use super::actions::RENEWAL_DAYS;
use super::forms::{draft, hidden};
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

/// Returns whether the source has words that the HTML doesn't show. Counting words catches every way to hide text: link
/// titles, unused definitions, extra table cells and YAML comments.
fn leaves_words_out(shown: &StoredNote, html: &str) -> bool {
    let summary = &shown.note.summary;
    let mut balance = HashMap::<String, isize>::new();
    let mut count = |text: &str, step| {
        for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
            *balance.entry(word.into()).or_default() += step;
        }
    };
    count(&without_host_keys(&shown.text), 1);
    let between_tags = html.split('<').filter_map(|rest| Some(rest.split_once('>')?.1));
    // The title counts twice, because the page's heading stands for both `title` and the note's first heading.
    let above = ["type title description tags", &summary.title, &summary.title, &summary.kind, &summary.description];
    between_tags.chain(above).for_each(|text| count(text, -1));

    for event in parse(&shown.note.body) {
        let syntax = match event {
            Event::Start(Tag::Link { dest_url, id, .. }) => vec![dest_url, id.clone(), id],
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) | Event::FootnoteReference(name) => vec![name],
            // A picture stands for its file's path, but not for any further words in its address.
            Event::Start(Tag::Image { dest_url, id, .. }) if is_plain_path(&dest_url) => {
                vec![dest_url.replace(' ', "_").into(), id.clone(), id]
            }
            Event::InlineHtml(tag) if is_line_break(&tag) => vec![tag.replace(' ', "").into()],
            Event::TaskListMarker(_) => vec!["x".into()],
            _ => continue,
        };
        syntax.iter().filter(|name| !name.contains(' ')).for_each(|name| count(name, -1));
    }
    balance.values().any(|unseen| *unseen > 0)
}

fn is_plain_path(address: &str) -> bool {
    !address.contains(['#', '?']) && !address.trim_start_matches("../").contains("..")
}
