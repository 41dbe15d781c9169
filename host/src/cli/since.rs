//! The value of `--since`.

use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use crate::workspace::parse_span;

#[derive(Clone)]
pub enum Since {
    Ago(Duration),
    /// The start of the day, this many days back.
    DaysBack(i8),
    Local(DateTime),
    Exact(Timestamp),
}

impl FromStr for Since {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().replace('/', "-").to_lowercase();
        let days_back = (0..).zip(["today", "yesterday"]).find(|(_, word)| *word == text);
        (days_back.map(|(days, _)| Self::DaysBack(days)))
            .or_else(|| parse_span(text.trim_end_matches(" ago")).map(Self::Ago))
            .or_else(|| text.parse().ok().map(Self::Exact))
            .or_else(|| text.parse().ok().map(Self::Local))
            .ok_or("write a span such as 12h or 7d, `today`, a date such as 2027-01-31, or a time such as 2027-01-31T09:00")
    }
}

impl Since {
    /// `now` is in the workspace's zone.
    pub fn moment(&self, now: &ZonedDateTime) -> Result<Timestamp> {
        Ok(match *self {
            Self::Ago(span) => now.timestamp().checked_sub(span).unwrap_or(Timestamp::UNIX_EPOCH),
            Self::DaysBack(days) => now.checked_sub(days.days())?.start_of_day()?.timestamp(),
            Self::Local(time) => now.time_zone().to_timestamp(time)?,
            Self::Exact(moment) => moment,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_are_in_the_workspaces_zone() {
        let now = "2027-01-10T01:00[Asia/Tokyo]".parse().unwrap();
        for (typed, expected) in [
            ("7D", "2027-01-02T16:00:00Z"),
            ("2 weeks ago", "2026-12-26T16:00:00Z"),
            ("Today", "2027-01-09T15:00:00Z"),
            ("yesterday", "2027-01-08T15:00:00Z"),
            ("2027/01/05", "2027-01-04T15:00:00Z"),
            ("2027-01-05 09:00", "2027-01-05T00:00:00Z"),
            ("2027-01-05T09:00:00Z", "2027-01-05T09:00:00Z"),
        ] {
            assert_eq!(typed.parse::<super::Since>().unwrap().moment(&now).unwrap().to_string(), expected, "{typed}");
        }
        assert!(["7", "05/01/2027", "-1d", ""].iter().all(|typed| typed.parse::<super::Since>().is_err()));
    }
}
