//! Shapes text for a message.

/// The words of `text` on one line, with one space between each.
pub fn single_spaced(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// A number with its noun, as in "1 link" or "2 links".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
