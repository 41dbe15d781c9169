//! Shapes text for a message.

/// The words of `text` on one line, with one space between each.
pub fn single_spaced(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// A number with its noun, as in "1 link" or "2 links".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A size as people say it, such as "340 KB" or "1.2 MB". A megabyte is 1,024 KB, as in every limit.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => count(bytes as usize, "byte"),
        1024..1_048_576 => format!("{} KB", bytes >> 10),
        _ => format!("{:.1} MB", (bytes as f64 / 104_857.6).ceil() / 10.0),
    }
}
