//! Reads when a person wants a schedule to run, from the `at` and `every` that a model passes on.

use std::time::Duration;

use config::{Days, Repeat, Timing, parse_time_of_day};
use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use notes::parse_day;

use super::in_words;

/// A routine spends money with nobody watching, and a reminder could flood a channel.
const SHORTEST_GAP: Duration = Duration::from_secs(15 * 60);
/// The time of day for a request that names only the day.
const MORNING: Time = Time::constant(9, 0, 0, 0);
/// A repeat is counted from its start, which may be in the past, as a birthday is.
const FIRST_YEAR: i16 = 1900;
const MAX_BYTES: usize = 200;
const HOURS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];

pub struct When {
    pub first: Timestamp,
    pub repeat: Option<Repeat>,
}

/// What `at` names. If the clocks skip `local`, then `moment` is later than it says.
#[derive(Clone, Copy)]
struct Start {
    local: DateTime,
    moment: Timestamp,
}

impl When {
    /// `now` must be in the schedule's time zone. An error starts with the name of the argument at fault.
    pub fn parse(at: Option<&str>, every: Option<&str>, now: &ZonedDateTime) -> Result<Self, String> {
        for (name, text) in [("at", at), ("every", every)] {
            if text.is_some_and(|text| text.len() > MAX_BYTES) {
                return Err(format!("{name}: it is over {MAX_BYTES} bytes; give only the time"));
            }
        }
        let unreadable = |text: &str| {
            format!(
                "at: {text:?} is no date or time that exists; write it like `friday 9:00`, `tomorrow 5pm`, `in 20m` or \
                 `2027-01-31 17:00`, and give any time zone as `zone`"
            )
        };
        let start = at
            .map(|text| {
                parse_start(text, now).filter(|it| it.local.year() >= FIRST_YEAR).ok_or_else(|| unreadable(text))
            })
            .transpose()?;
        match (start, every) {
            (start, Some(every)) => Self::repeating(at.unwrap_or_default(), start, every, now),
            (Some(Start { moment, .. }), None) if moment > now.timestamp() => Ok(Self { first: moment, repeat: None }),
            (Some(Start { moment, .. }), None) => {
                let [then, now] = [moment, now.timestamp()].map(|moment| in_words(moment, now.time_zone()));
                Err(format!("at: {then} has passed, as it is now {now}; give a later time"))
            }
            (None, None) => Err("at: give a time, as in `friday 9:00` or `in 20m`, or give `every`".into()),
        }
    }

    fn repeating(at: &str, start: Option<Start>, every: &str, now: &ZonedDateTime) -> Result<Self, String> {
        let repeat = if let Some(cron) = Repeat::from_cron_line(every) {
            cron.map_err(|cause| format!("every: {cause}"))?
        } else if let Some(days) = Days::parse(every).or_else(|| days_of_each_month(at, every)) {
            days.at(start.map_or(MORNING, |start| start.local.time()))
        } else if let Some(step) = parse_span(every) {
            // With no start, the run that is due now is left out, like any that has passed.
            let from = start.map_or(now.datetime(), |start| start.local);
            match step.to_duration(SpanRelativeTo::days_are_24_hours()) {
                Ok(length) if !has_days(step) => Repeat::Interval(length.unsigned_abs()),
                _ => Repeat::Steps { from, step },
            }
        } else {
            return Err(format!(
                "every: {every:?} can't be read; give days, such as {}; or a span, such as `2h` or `2w`; or a cron line. \
                 The time of day, and the first day of a span, go in `at`",
                Days::EXAMPLES
            ));
        };
        if repeat.shortest_gap(now.datetime()) < SHORTEST_GAP {
            let minutes = SHORTEST_GAP.as_secs() / 60;
            return Err(format!("every: runs must be at least {minutes} minutes apart; give a longer time"));
        }

        let timing = Timing { repeat, zone: now.time_zone().clone() };
        let first = match (start.map(|start| start.moment).filter(|moment| *moment > now.timestamp()), &timing.repeat) {
            (Some(start), Repeat::Interval(_)) => start,
            (Some(start), _) => timing.next_after(start - SignedDuration::from_secs(1)),
            (None, _) => timing.next_after(now.timestamp()),
        };
        match first < Timestamp::MAX {
            true => Ok(Self { first, repeat: Some(timing.repeat) }),
            false => Err("every: it would never run; give a shorter time".into()),
        }
    }
}

/// Returns the days in `at` if `every` is a month. A step of a month from the first of them wouldn't keep to the last
/// day, or to the first Monday.
fn days_of_each_month(at: &str, every: &str) -> Option<Days> {
    parse_span(every).filter(|span| span.fieldwise() == Span::new().months(1))?;
    let words = Vec::from_iter(at.split_whitespace());
    let mut parts = (1..=words.len()).rev().flat_map(|length| words.windows(length));
    parts.find_map(|part| Days::parse(&part.join(" "))).filter(Days::is_monthly)
}

fn parse_start(text: &str, now: &ZonedDateTime) -> Option<Start> {
    let (text, zone) = (text.trim(), now.time_zone());
    let after_span = || Some(now.checked_add(parse_span(text)?).ok()?.timestamp());
    if let Some(moment) = text.parse().ok().or_else(after_span) {
        return Some(Start { local: zone.to_datetime(moment), moment });
    }
    let local = match (parse_day(text), text.parse::<DateTime>()) {
        (None, Ok(local)) => local,
        _ => {
            let text = text.to_lowercase().replace(',', " ");
            let words = Vec::from_iter(text.split_whitespace().filter(|word| !["at", "on", "this"].contains(word)));
            // The time of day may come after the day or before it, and either may be left out.
            let mut splits = (0..=words.len()).rev().map(|count| words.split_at(count));
            splits.find_map(|(head, tail)| next_such(head, tail, now).or_else(|| next_such(tail, head, now)))?
        }
    };
    Some(Start { local, moment: zone.to_timestamp(local).ok()? })
}

/// Returns the local time that these words name. If they fit many, as a weekday does, it is the first after `now`.
fn next_such(day: &[&str], time: &[&str], now: &ZonedDateTime) -> Option<DateTime> {
    let time = if time.is_empty() && !day.is_empty() { MORNING } else { parse_time(&time.join(" "))? };
    let (today, zone) = (now.date(), now.time_zone());
    let first_to_come = |mut days: Box<dyn Iterator<Item = Date> + '_>| {
        days.find(|day| zone.to_timestamp(day.to_datetime(time)).is_ok_and(|moment| moment > now.timestamp()))
    };
    let first_after = |days: &[&str], after: Timestamp| {
        let timing = Timing { repeat: Days::parse(&days.join(" "))?.at(MORNING), zone: zone.clone() };
        let runs = std::iter::successors(Some(after), move |last| Some(timing.next_after(*last)));
        first_to_come(Box::new(runs.skip(1).take(2).map(|run| zone.to_datetime(run).date())))
    };
    let start_of = |day: Date| zone.to_timestamp(day.into()).ok();
    let date = match day {
        [] => first_to_come(Box::new([today, today.tomorrow().ok()?].into_iter()))?,
        ["today"] => today,
        ["tomorrow"] => today.tomorrow().ok()?,
        ["next", days @ ..] if let Some(date) = first_after(days, start_of(today.tomorrow().ok()?)?) => date,
        _ if let Some(date) = first_after(day, start_of(today)?) => date,
        _ if let Some(span) = parse_span(&day.join(" ")).filter(|span| has_days(*span)) => {
            today.checked_add(span).ok()?
        }
        [weekday, rest @ ..] => {
            let date_in = |words: &[&str]| {
                let text = without_ordinal_endings(words);
                // The 29th of February can be eight years away.
                let in_years = (0..=8).filter_map(|ahead| parse_day(&format!("{text} {}", today.year() + ahead)));
                parse_day(&text).or_else(|| first_to_come(Box::new(in_years)))
            };
            let is_that_day = |date: &Date| date.strftime("%A").to_string().to_lowercase().starts_with(weekday);
            date_in(day).or_else(|| date_in(rest).filter(is_that_day))?
        }
    };
    Some(date.to_datetime(time))
}

/// Also takes an hour alone. One from 1 to 6 is in the afternoon, as it is when someone says "at five".
fn parse_time(text: &str) -> Option<Time> {
    let hour = text.trim_end_matches("o'clock").trim();
    match HOURS.iter().position(|name| *name == hour).map(|index| index as i8 + 1).or(hour.parse().ok()) {
        Some(hour @ 1..=6) => Time::new(hour + 12, 0, 0, 0).ok(),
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

/// Parses a length of time above zero, such as `in 20 minutes`, `2w`, `an hour` or `weekly`.
fn parse_span(text: &str) -> Option<Span> {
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

fn has_days(span: Span) -> bool {
    span.get_years() != 0 || span.get_months() != 0 || span.get_weeks() != 0 || span.get_days() != 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    /// A Saturday.
    const NOW: &str = "2027-01-02T10:15[Europe/Paris]";

    /// Gives the first two runs in local time, or the error.
    fn runs_from(now: &str, at: &str, every: &str) -> String {
        let now: ZonedDateTime = now.parse().unwrap();
        let [at, every] = [at, every].map(|text| Some(text).filter(|text| !text.is_empty()));
        let When { first, repeat } = match When::parse(at, every, &now) {
            Ok(when) => when,
            Err(problem) => return problem,
        };
        let second = repeat.map(|repeat| Timing { repeat, zone: now.time_zone().clone() }.next_after(first));
        let show = |run: Timestamp| run.to_zoned_datetime(now.time_zone().clone()).strftime("%F %R%:z").to_string();
        Vec::from_iter([first].into_iter().chain(second).map(show)).join(", ").replace("+01:00", "")
    }

    #[test]
    fn a_time_is_read_as_people_write_it() {
        for (at, expected) in [
            ("Friday at nine", "2027-01-08 09:00"),
            ("friday", "2027-01-08 09:00"),
            ("5:30 PM on Fri", "2027-01-08 17:30"),
            ("friday at five", "2027-01-08 17:00"),
            ("saturday 11:00", "2027-01-02 11:00"),
            ("saturday 9:00", "2027-01-09 09:00"),
            ("next saturday 11:00", "2027-01-09 11:00"),
            ("in 20 minutes", "2027-01-02 10:35"),
            ("1h30m", "2027-01-02 11:45"),
            ("In an hour", "2027-01-02 11:15"),
            ("in 3 days at noon", "2027-01-05 12:00"),
            ("next week", "2027-01-09 10:15"),
            ("17:00", "2027-01-02 17:00"),
            ("09:00:00", "2027-01-03 09:00"),
            ("Tomorrow, 8 a.m.", "2027-01-03 08:00"),
            ("the last day of the month", "2027-01-31 09:00"),
            ("2027-03-05", "2027-03-05 09:00"),
            ("2027/3/5 14:00", "2027-03-05 14:00"),
            ("2027-03-05T14:00", "2027-03-05 14:00"),
            ("2027-03-05T14:00:00Z", "2027-03-05 15:00"),
            ("March 5th at 2pm", "2027-03-05 14:00"),
            ("Friday 8 January 2027 at 10:00", "2027-01-08 10:00"),
            ("1 January", "2028-01-01 09:00"),
            ("29 feb", "2028-02-29 09:00"),
        ] {
            assert_eq!(runs_from(NOW, at, ""), expected, "{at}");
        }
    }

    #[test]
    fn a_repeat_starts_no_sooner_than_its_first_time() {
        for (at, every, expected) in [
            ("", "Monday", "2027-01-04 09:00, 2027-01-11 09:00"),
            ("17:00", "every day", "2027-01-02 17:00, 2027-01-03 17:00"),
            ("4pm", "the last day of the month", "2027-01-31 16:00, 2027-02-28 16:00"),
            ("2027-02-01 8:00", "monday", "2027-02-01 08:00, 2027-02-08 08:00"),
            ("today 8:00", "weekend", "2027-01-03 08:00, 2027-01-09 08:00"),
            ("friday 9:00", "other week", "2027-01-08 09:00, 2027-01-22 09:00"),
            ("first monday at 8am", "month", "2027-01-04 08:00, 2027-02-01 08:00"),
            ("2027-01-30", "monthly", "2027-01-30 09:00, 2027-02-28 09:00"),
            ("1990-03-05", "1y", "2027-03-05 09:00, 2028-03-05 09:00"),
            ("5 march", "year", "2027-03-05 09:00, 2028-03-05 09:00"),
            ("", "weekly", "2027-01-09 10:15, 2027-01-16 10:15"),
            ("", "hour", "2027-01-02 11:15, 2027-01-02 12:15"),
            ("11:00", "15m", "2027-01-02 11:00, 2027-01-02 11:15"),
            ("", "0 9-17 * * MON-FRI", "2027-01-04 09:00, 2027-01-04 10:00"),
        ] {
            assert_eq!(runs_from(NOW, at, every), expected, "{at} {every}");
        }
    }

    #[test]
    fn a_skipped_time_comes_late_and_a_repeated_one_comes_once() {
        for (now, at, every, expected) in [
            (NOW, "2027-03-28 02:30", "", "2027-03-28 03:30+02:00"),
            (NOW, "2027-10-31 02:30", "", "2027-10-31 02:30+02:00"),
            (NOW, "2027-07-01 09:00", "", "2027-07-01 09:00+02:00"),
            (NOW, "2027-03-28 02:30", "1w", "2027-03-28 03:30+02:00, 2027-04-04 02:30+02:00"),
            (NOW, "2027-03-28 02:30", "sunday", "2027-03-28 03:30+02:00, 2027-04-04 02:30+02:00"),
            (NOW, "2027-10-31 02:30", "day", "2027-10-31 02:30+02:00, 2027-11-01 02:30"),
            ("2027-03-27T12:00[Europe/Paris]", "sunday 2:30", "", "2027-03-28 03:30+02:00"),
            ("2027-03-28T01:50[Europe/Paris]", "in 20m", "", "2027-03-28 03:10+02:00"),
            ("2027-10-31T02:50+02:00[Europe/Paris]", "in 20m", "", "2027-10-31 02:10"),
        ] {
            assert_eq!(runs_from(now, at, every), expected, "{at} {every}");
        }
    }

    #[test]
    fn whatever_is_accepted_runs_in_the_future() {
        let words =
            "* */0 0 9 31 99999999999 L 5#9 1W - , last first friday to in next 1d -1w 9999-12-31 23:59 29 feb é 0th";
        let (words, now) = (Vec::from_iter(words.split(' ')), NOW.parse().unwrap());
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut accepted = 0;
        for _ in 0..2000 {
            let mut pick =
                |count| Vec::from_iter((0..count).map(|_| words[random.random_range(0..words.len())])).join(" ");
            let (short, long, cron) = (pick(1), pick(2), format!("0 9 {} *", pick(2)));
            for (at, every) in
                [(Some(&long), None), (Some(&short), Some(&long)), (Some(&long), Some(&short)), (None, Some(&cron))]
            {
                let Ok(when) = When::parse(at.map(|it| &**it), every.map(|it| &**it), &now) else { continue };
                assert!(when.first > now.timestamp(), "{at:?} {every:?}");
                accepted += 1;
            }
        }
        assert!(accepted > 100, "{accepted}");
    }

    #[test]
    fn a_mistake_names_its_argument_and_the_fix() {
        for (at, every, expected) in [
            ("", "", "at: give a time"),
            ("today 9:00", "", "at: Saturday 2 January 2027 at 09:00 (Europe/Paris) has passed, as it is now"),
            ("2026-12-31", "", "has passed"),
            ("2027-02-30", "", "is no date or time that exists; write it like"),
            ("2027-02-29T09:00", "", "is no date"),
            ("30 february", "", "is no date"),
            ("friday 25:00", "", "is no date"),
            ("monday 8 January 2027", "", "is no date"),
            ("01/02/2027", "", "is no date"),
            ("-5m", "", "is no date"),
            ("in 19998 years", "", "is no date"),
            ("at", "", "is no date"),
            ("🕘", "", "is no date"),
            ("", "blue moon", "every: \"blue moon\" can't be read; give days"),
            ("", "0d", "can't be read"),
            ("", "14m", "every: runs must be at least 15 minutes apart"),
            ("", "0,5 9 * * 1", "15 minutes apart"),
            ("", "0 9 30 2 *", "no date ever matches"),
            ("", "* * * * * *", "is not a cron line"),
            ("", "19998 years", "would never run"),
        ] {
            let problem = runs_from(NOW, at, every);
            assert!(problem.contains(expected), "{at} {every}: {problem}");
        }
    }
}
