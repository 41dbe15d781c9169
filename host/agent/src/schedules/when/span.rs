//! Reads a length of time.

use jiff::Span;

/// Parses a length of time above zero, such as `in 20 minutes`, `2w`, `an hour` or `weekly`.
pub fn parse_span(text: &str) -> Option<Span> {
    let text = text.to_lowercase().replace("half an hour", "30m");
    let words = text.split_whitespace().filter(|word| !["in", "every", "each", "from", "now"].contains(word));
    let words = words.map(|word| match word {
        "a" | "an" | "next" => "1",
        "other" => "2",
        "hourly" => "1h",
        "weekly" => "1w",
        "fortnight" | "fortnightly" => "2w",
        "monthly" => "1mo",
        "quarter" | "quarterly" => "3mo",
        "yearly" | "annually" => "1y",
        word => word,
    });
    let text = Vec::from_iter(words).join(" ");
    let is_unit = text.len() > 2 && text.chars().all(char::is_alphabetic);
    let span: Span = if is_unit { format!("1 {text}") } else { text.clone() }.parse().ok()?;
    // `jiff` also reads `09:00:00` as a length, but here that is a time of day.
    (span.is_positive() && !text.contains(':')).then_some(span)
}

pub fn has_days(span: Span) -> bool {
    span.get_years() != 0 || span.get_months() != 0 || span.get_weeks() != 0 || span.get_days() != 0
}
