//! Reads dates in the spellings that people use. One such as 01/02/2027, which has two meanings, is refused.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

const SPELLINGS: [&str; 6] = ["%Y-%m-%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"];

/// Parses a date in a note. With no offset it is in UTC, so that it means the same in every clone.
pub fn parse_date(text: &str) -> Option<Timestamp> {
    parse_date_in(&TimeZone::UTC, text)
}

/// Parses a date, with or without a time. With no offset it is in `zone`.
pub fn parse_date_in(zone: &TimeZone, text: &str) -> Option<Timestamp> {
    let iso = text.replace('/', "-");
    let local = || parse_day(text).map(DateTime::from).or_else(|| iso.parse().ok());
    iso.parse().ok().or_else(|| zone.to_timestamp(local()?).ok())
}

/// Parses a date that has no time. It may be a link to a daily note, as in `[[2027-01-15]]`.
pub fn parse_day(text: &str) -> Option<Date> {
    let text = text.trim().trim_matches(['[', ']']).replace('/', "-").replace(',', "");
    SPELLINGS.iter().find_map(|spelling| Date::strptime(spelling, &text).ok()).filter(|date| date.year() >= 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_the_same_in_each_plain_spelling_and_refused_in_an_ambiguous_one() {
        let expected = "2027-01-05T00:00:00Z".parse().ok();
        for text in ["2027-01-05", "2027/1/5", "5 January 2027", "Jan 5, 2027", "[[2027-01-05]]", "2027-01-05 00:00"] {
            assert_eq!(parse_date(text), expected, "{text}");
        }
        for text in ["01/05/2027", "05-01-27", "soon"] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }
}
