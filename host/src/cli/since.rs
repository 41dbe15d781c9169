//! Parses the value of `--since`.

use std::str::FromStr;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

#[derive(Clone)]
pub enum Since {
    Ago(Span),
    /// The start of the day, this many days back.
    DaysBack(i8),
    Local(DateTime),
    Exact(Timestamp),
}

impl FromStr for Since {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().strip_suffix('M').is_some_and(|number| number.parse::<u32>().is_ok()) {
            return Err("M could be months or minutes; write `mo` or `min`");
        }
        let text = text.trim().replace('/', "-").to_lowercase();
        match text.as_str() {
            "today" => return Ok(Self::DaysBack(0)),
            "yesterday" => return Ok(Self::DaysBack(1)),
            _ => {}
        }
        if let Ok(span) = text.trim_end_matches(" ago").parse::<Span>()
            && !span.is_negative()
        {
            Ok(Self::Ago(span))
        } else if let Ok(moment) = text.parse::<Timestamp>() {
            Ok(Self::Exact(moment))
        } else if let Ok(time) = text.parse::<DateTime>() {
            Ok(Self::Local(time))
        } else {
            Err(
                "write a span such as 12h, 7d or 1mo, `today`, a date such as 2027-01-31, or a time such as 2027-01-31T09:00",
            )
        }
    }
}

impl Since {
    /// Returns the moment that this value means. `now` must be in the workspace's time zone.
    pub fn moment(&self, now: &ZonedDateTime) -> Result<Timestamp> {
        Ok(match *self {
            Self::Ago(span) => now.checked_sub(span).map_or(Timestamp::UNIX_EPOCH, |then| then.timestamp()),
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
            ("1mo", "2026-12-09T16:00:00Z"),
            ("Today", "2027-01-09T15:00:00Z"),
            ("yesterday", "2027-01-08T15:00:00Z"),
            ("2027/01/05", "2027-01-04T15:00:00Z"),
            ("2027-01-05 09:00", "2027-01-05T00:00:00Z"),
            ("2027-01-05T09:00:00Z", "2027-01-05T09:00:00Z"),
        ] {
            assert_eq!(typed.parse::<super::Since>().unwrap().moment(&now).unwrap().to_string(), expected, "{typed}");
        }
        assert!(["7", "1M", "05/01/2027", "-1d", ""].iter().all(|typed| typed.parse::<super::Since>().is_err()));
    }
}
