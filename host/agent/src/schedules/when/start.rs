//! Reads `at`, which is when a schedule first runs. Words with two likely meanings are refused.

use config::{Days, parse_time_of_day};
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use notes::parse_day;

use super::part_of_day::PartOfDay;
use super::span::{has_days, parse_span};

/// A repeat is counted from its start, which may be in the past, as a birthday is.
const FIRST_YEAR: i16 = 1900;
const HOURS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const REPEATING_WORDS: [&str; 11] = [
    "every",
    "each",
    "other",
    "hourly",
    "daily",
    "weekly",
    "fortnightly",
    "monthly",
    "quarterly",
    "yearly",
    "annually",
];

/// What `at` names. If the clocks skip `local`, then `moment` is later than it says.
pub struct Start {
    pub local: DateTime,
    pub moment: Timestamp,
    /// Whether the time of day was given.
    pub has_time: bool,
    /// Whether it was given with an offset that the schedule's zone doesn't have then.
    pub is_in_other_zone: bool,
    /// The days that `local` is the first of, if it was given as `friday` or `last day` is.
    pub days: Option<Days>,
}

impl Start {
    /// `repeats` says whether `every` was given too.
    pub fn parse(text: &str, repeats: bool, now: &ZonedDateTime) -> Result<Self, String> {
        let lowered = text.to_lowercase().replace(',', " ");
        let words = Vec::from_iter(lowered.split_whitespace());
        let start = match Self::from_iso(text.trim(), now).or_else(|| Self::after_span(text, now)) {
            Some(start) => Some(start),
            None => Self::from_words(&words, repeats, now).map_err(|cause| format!("{text:?} {cause}"))?,
        };
        let start = start.filter(|start| start.local.year() >= FIRST_YEAR).ok_or_else(|| {
            format!(
                "{text:?} is no date or time that exists; write it like `friday 9:00`, `tomorrow 5pm`, `in 20m` or \
                 `2027-01-31 17:00`, and give any time zone as `zone`"
            )
        })?;
        let is_repeating =
            |word: &&str| REPEATING_WORDS.contains(word) || (word.ends_with("days") && Days::parse(word).is_some());
        if !repeats && (words.iter().any(is_repeating) || start.days.as_ref().is_some_and(Days::is_several)) {
            return Err(format!("{text:?} is more than one time; name one day, or put how it repeats in `every`"));
        }
        Ok(start)
    }

    fn at(moment: Timestamp, now: &ZonedDateTime) -> Self {
        let local = now.time_zone().to_datetime(moment);
        Self { local, moment, has_time: true, is_in_other_zone: false, days: None }
    }

    fn after_span(text: &str, now: &ZonedDateTime) -> Option<Self> {
        let span = parse_span(text)?;
        Some(Self { has_time: !has_days(span), ..Self::at(now.checked_add(span).ok()?.timestamp(), now) })
    }

    fn from_iso(text: &str, now: &ZonedDateTime) -> Option<Self> {
        let (pieces, zone) = (Pieces::parse(text).ok()?, now.time_zone());
        let local = pieces.date().to_datetime(pieces.time()?);
        let moment = match (pieces.time_zone_annotation(), pieces.to_numeric_offset()) {
            (Some(_), _) => text.parse::<ZonedDateTime>().ok()?.timestamp(),
            // `2027-03-05 09:00-10:00` is more likely to be an hour's meeting than a time in Hawaii.
            (_, Some(offset)) if offset.is_negative() && text.contains(' ') && text.matches(':').count() < 3 => {
                return None;
            }
            (_, Some(offset)) => offset.to_timestamp(local).ok()?,
            (None, None) => return Some(Self { local, ..Self::at(zone.to_timestamp(local).ok()?, now) }),
        };
        Some(Self { is_in_other_zone: zone.to_datetime(moment) != local, ..Self::at(moment, now) })
    }

    /// Fails if the words have two likely meanings, and returns `None` if they have none.
    fn from_words(words: &[&str], repeats: bool, now: &ZonedDateTime) -> Result<Option<Self>, String> {
        let (words, part) = PartOfDay::take_from(words);
        let after_at = words.windows(2).find(|pair| pair[0] == "at").map(|pair| pair[1]);
        let words = Vec::from_iter(words.iter().copied().filter(|word| !["at", "on", "this"].contains(word)));
        // The time of day may come after the day or before it, and either may be left out.
        let splits = (0..=words.len()).rev().map(|count| words.split_at(count));
        for (day, time) in splits.flat_map(|(head, tail)| [(head, tail), (tail, head)]) {
            // Unless it follows `at`, a plain number may be part of a date, as in `5 march 27` or `15.03`.
            if let [number] = time
                && number.chars().all(|c| c.is_ascii_digit() || c == '.')
                && after_at != Some(number)
                && (!day.is_empty() || number.contains('.'))
            {
                continue;
            }
            let time = time.join(" ");
            let Some(time) = part.map_or(Some(time.clone()), |part| part.place(&time)) else { continue };
            let Some(start) = Self::next_such(day, &time, now) else { continue };
            return start.check_has_one_meaning(day, &time, repeats, now).map(|()| Some(start));
        }
        match part {
            Some(_) => {
                Err("doesn't give one exact time; write the day and the hour, as in `today 20:00` or `friday 3pm`"
                    .into())
            }
            None => Ok(None),
        }
    }

    /// Returns the time that these words name. If they fit many, as a weekday does, it is the first after `now`.
    fn next_such(day: &[&str], time: &str, now: &ZonedDateTime) -> Option<Self> {
        let has_time = !time.is_empty() || day.is_empty();
        let time = if has_time { parse_time(time)? } else { Days::DEFAULT_TIME };
        let (today, zone, parse_days) = (now.date(), now.time_zone(), |words: &[&str]| Days::parse(&words.join(" ")));
        let is_to_come = |day: &Date| zone.to_timestamp(day.to_datetime(time)).is_ok_and(|it| it > now.timestamp());
        let first_of = |days: &Days, from: Date| days.dates_from(from).take(2).find(is_to_come);
        let days = parse_days(day);
        let date = match day {
            [] => [today, today.tomorrow().ok()?].into_iter().find(is_to_come)?,
            ["today"] => today,
            ["tomorrow"] => today.tomorrow().ok()?,
            ["next", rest @ ..] if let Some(days) = parse_days(rest) => first_of(&days, today.tomorrow().ok()?)?,
            _ if let Some(days) = &days => first_of(days, today)?,
            _ if let Some(span) = parse_span(&day.join(" ")).filter(|span| has_days(*span)) => {
                today.checked_add(span).ok()?
            }
            [weekday, rest @ ..] => {
                let date_in = |words: &[&str]| {
                    let text = without_ordinal_endings(words);
                    // The 29th of February can be eight years away.
                    let mut in_years =
                        (0..=8).filter_map(|ahead| parse_day(&format!("{text} {}", today.year() + ahead)));
                    parse_day(&text).or_else(|| in_years.find(is_to_come))
                };
                let of_month = || first_of(&parse_days(rest).filter(Days::is_monthly)?, today);
                let is_that_day = |date: &Date| date.strftime("%A").to_string().to_lowercase().starts_with(weekday);
                date_in(day).or_else(|| date_in(rest).or_else(of_month).filter(is_that_day))?
            }
        };
        let local = date.to_datetime(time);
        Some(Self { local, has_time, days, ..Self::at(zone.to_timestamp(local).ok()?, now) })
    }

    fn check_has_one_meaning(
        &self,
        day: &[&str],
        time: &str,
        repeats: bool,
        now: &ZonedDateTime,
    ) -> Result<(), String> {
        let (date, clock) = (self.local.date(), self.local.time());
        let either = |one: String, other: String| Err(format!("can mean `{one}` or `{other}`; give one of those"));
        let show = |local: DateTime| local.strftime("%F %R").to_string();
        if time == "midnight" && !day.is_empty() && !repeats {
            return either(show(self.local), show(self.local.saturating_add(1.day())));
        }
        // Nobody is likely to mean the small hours, or tomorrow morning while that hour is still to come this evening.
        let evening = clock.wrapping_add(12.hours());
        let is_still_to_come_today = day.is_empty() && !repeats && clock <= now.time() && now.time() < evening;
        let says_which_half = time.is_empty() || time.starts_with('0') || time.contains('m');
        if !says_which_half && (clock.hour() < 7 || (clock.hour() < 12 && is_still_to_come_today)) {
            return either(clock.strftime("%R").to_string(), evening.strftime("%R").to_string());
        }
        // People disagree on whether `next friday` is this week's.
        let week = |date: Date| (date.iso_week_date().year(), date.iso_week_date().week());
        if let ["next", name] = day
            && date.strftime("%A").to_string().to_lowercase().starts_with(name)
            && week(date) == week(now.date())
        {
            return either(show(self.local), show(self.local.saturating_add(1.week())));
        }
        Ok(())
    }
}

/// Also takes an hour alone, in digits or as a word.
pub fn parse_time(text: &str) -> Option<Time> {
    let hour = text.trim_end_matches("o'clock").trim();
    match HOURS.iter().position(|name| *name == hour).map(|index| index as i8 + 1).or(hour.parse().ok()) {
        Some(hour) => Time::new(hour, 0, 0, 0).ok(),
        None => parse_time_of_day(text),
    }
}

/// Turns `5th of march` into `5 march`.
fn without_ordinal_endings(words: &[&str]) -> String {
    let words = words.iter().filter(|word| !["the", "of"].contains(word)).map(|word| {
        let number = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending));
        number.filter(|number| number.parse::<u8>().is_ok()).unwrap_or(word)
    });
    Vec::from_iter(words).join(" ")
}
