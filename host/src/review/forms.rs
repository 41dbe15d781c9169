//! The parts that the pages' forms share.

use maud::{Markup, html};
use record::state::NO_AGENT;

use super::request::PageRequest;

/// A list offers this many choices. Any other can be typed into the address.
const MAX_CHOICES: usize = 200;

/// Renders a form's hidden fields, and a random one by which a repeat of this form is told from a new action.
pub fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! {
        @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
        input type="hidden" name="once" value=(base::random::hex(8));
    }
}

/// Has the browser keep the form's `text` under `name` until it is sent. On pages without the form, a reminder with
/// `label` links to `page`.
pub fn draft(name: &str, label: &str, page: &str) -> Markup {
    html! { input type="hidden" name="draft" value=(name) data-label=(label) data-page=(page); }
}

/// Renders a list that narrows the page by the field `name`.
pub fn filter(request: &PageRequest<'_>, name: &str, choices: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    let chosen = request.field(name);
    let mut choices = Vec::from_iter(choices.into_iter().take(MAX_CHOICES).map(|it| it.as_ref().to_owned()));
    if !chosen.is_empty() && !choices.iter().any(|choice| choice == chosen) {
        choices.push(chosen.into());
    }
    html! {
        label {
            span.key { (name) }
            select name=(name) {
                option value="" { "Any" }
                @for choice in choices { option value=(choice) selected[choice == chosen] { (if choice == NO_AGENT { "No agent" } else { &choice }) } }
            }
        }
    }
}

/// Renders the end of a form of filters. With scripts, each applies as soon as it is chosen.
pub fn filter_buttons(request: &PageRequest<'_>, is_narrowed: bool) -> Markup {
    html! {
        noscript { button { "Apply" } }
        @if is_narrowed { a.button href=(request.page) { "Clear" } }
    }
}
