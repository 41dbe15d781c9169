//! Reads when a person wants a schedule to run, from the `at` and `every` that a model passes on.

mod part_of_day;
mod span;
mod start;
#[cfg(test)]
mod tests;

use std::time::Duration;

use config::{Days, Repeat, Timing};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use span::{has_days, parse_span};
use start::Start;

use super::in_words;

/// A routine spends money with nobody watching, and a reminder could flood a channel.
const SHORTEST_GAP: Duration = Duration::from_secs(15 * 60);
const MAX_BYTES: usize = 200;
/// This many monthly runs reach a leap year.
const RUNS_COMPARED: usize = 48;

pub struct When {
    pub first: Timestamp,
    pub repeat: Option<Repeat>,
}

impl When {
    /// `now` must be in the schedule's time zone. An error starts with the name of the argument at fault.
    pub fn parse(at: Option<&str>, every: Option<&str>, now: &ZonedDateTime) -> Result<Self, String> {
        for (name, text) in [("at", at), ("every", every)] {
            if text.is_some_and(|text| text.len() > MAX_BYTES) {
                return Err(format!("{name}: it is over {MAX_BYTES} bytes; give only the time"));
            }
        }
        if let (None, Some((days, time))) = (at, every.and_then(Days::split_time)) {
            let start = Start::parse(&time, true, now).map_err(|cause| format!("every: {cause}"))?;
            return Self::repeating(Some(&start), &days, now);
        }
        let start = at.map(|text| Start::parse(text, every.is_some(), now).map_err(|cause| format!("at: {cause}")));
        match (start.transpose()?, every) {
            (start, Some(every)) => Self::repeating(start.as_ref(), every, now),
            (Some(Start { moment, .. }), None) if moment > now.timestamp() => Ok(Self { first: moment, repeat: None }),
            (Some(Start { moment, .. }), None) => {
                let [then, now] = [moment, now.timestamp()].map(|moment| in_words(moment, now.time_zone()));
                Err(format!("at: {then} has passed, as it is now {now}; give a later time"))
            }
            (None, None) => Err("at: give a time, as in `friday 9:00` or `in 20m`, or give `every`".into()),
        }
    }

    fn repeating(start: Option<&Start>, every: &str, now: &ZonedDateTime) -> Result<Self, String> {
        let repeat = parse_repeat(start, every, now).map_err(|cause| format!("every: {cause}"))?;
        if repeat.shortest_gap(now.datetime()) < SHORTEST_GAP {
            let minutes = SHORTEST_GAP.as_secs() / 60;
            return Err(format!("every: runs must be at least {minutes} minutes apart; give a longer time"));
        }
        let timing = Timing { repeat, zone: now.time_zone().clone() };
        let first = match (start, &timing.repeat) {
            (None, _) => timing.next_after(now.timestamp()),
            (Some(start), Repeat::Interval(_)) if start.moment > now.timestamp() => start.moment,
            (Some(start), Repeat::Interval(_)) => timing.next_in_step(start.moment, now.timestamp()),
            (Some(start), _) => {
                let day_begins = timing.zone.to_timestamp(start.local.date().into()).ok().filter(|_| !start.has_time);
                timing
                    .next_after(now.timestamp().max(day_begins.unwrap_or(start.moment) - SignedDuration::from_secs(1)))
            }
        };
        if first == Timestamp::MAX {
            return Err("every: it would never run; give a shorter time".into());
        }
        start.map_or(Ok(()), |start| check_agreement(start, &timing, first))?;
        Ok(Self { first, repeat: Some(timing.repeat) })
    }
}

fn parse_repeat(start: Option<&Start>, every: &str, now: &ZonedDateTime) -> Result<Repeat, String> {
    let time = start.filter(|start| start.has_time).map_or(Days::DEFAULT_TIME, |start| start.local.time());
    if let Some(cron) = Repeat::from_cron_line(every) {
        return cron;
    }
    if let Some(days) = Days::parse(every) {
        return match Vec::from_iter(every.to_lowercase().split_whitespace())[..] {
            [.., "second" | "2nd", day] if days.is_weekday_of_month() => Err(format!(
                "{every:?} can mean two things; give `2w` and put the first day in `at`, or give `second {day} of the month`"
            )),
            _ => Ok(days.at(time)),
        };
    }
    let step = parse_span(every).ok_or_else(|| {
        format!(
            "{every:?} can't be read; give days, such as {}; or a span, such as `2h` or `2w`; or a cron line. \
             The time of day, and the first day of a span, go in `at`",
            Days::EXAMPLES
        )
    })?;
    // A step from the first of the days in `at` wouldn't keep to the others, to the last day, or to the first Monday.
    if let Some(days) = start.and_then(|start| start.days.as_ref())
        && ((days.is_monthly() && step.fieldwise() == Span::new().months(1))
            || (days.is_several() && !days.is_monthly() && step.fieldwise() == Span::new().weeks(1)))
    {
        return Ok(days.at(time));
    }
    match step.to_duration(SpanRelativeTo::days_are_24_hours()) {
        Ok(length) if !has_days(step) => Ok(Repeat::Interval(length.unsigned_abs())),
        _ if has_days(step) && has_time(step) => {
            Err(format!("{every:?} mixes days with hours; give one or the other, and put the time of day in `at`"))
        }
        // With no start, the run that is due now is left out, like any that has passed.
        _ => Ok(Repeat::Steps { from: start.map_or(now.datetime(), |start| start.local), step }),
    }
}

fn has_time(span: Span) -> bool {
    !span.years(0).months(0).weeks(0).days(0).is_zero()
}

/// Fails if the runs would leave out something that `at` says.
fn check_agreement(start: &Start, timing: &Timing, first: Timestamp) -> Result<(), String> {
    let runs = |timing: &Timing, first| {
        let runs = std::iter::successors(Some(first), |last| Some(timing.next_after(*last)));
        Vec::from_iter(runs.take(RUNS_COMPARED).map(|run| timing.zone.to_datetime(run).date()))
    };
    let (is_interval, repeats) = (matches!(timing.repeat, Repeat::Interval(_)), timing.repeat.describe());
    if start.is_in_other_zone && !is_interval {
        return Err(
            "at: its offset doesn't say when the clocks change; give the local time, and the zone as `zone`".into()
        );
    }
    if start.has_time && matches!(timing.repeat, Repeat::Cron(_)) && !timing.repeat.runs_at(start.local.time()) {
        return Err(format!(
            "at: its time of day isn't in `every` ({repeats}); give only the first day, or leave it out"
        ));
    }
    let Some(days) = &start.days else { return Ok(()) };
    let named = Timing { repeat: days.at(start.local.time()), zone: timing.zone.clone() };
    let agrees = match &timing.repeat {
        _ if days.is_every_day() => true,
        _ if days.is_several() => {
            runs(timing, first) == runs(&named, named.next_after(first - SignedDuration::from_secs(1)))
        }
        Repeat::Steps { step, .. } if step.get_months() != 0 || step.get_years() != 0 => {
            !days.is_monthly() || runs(timing, first).into_iter().all(|day| days.includes(day))
        }
        _ => true,
    };
    agrees.then_some(()).ok_or(format!(
        "at: `every` ({repeats}) wouldn't keep to its days; give the days in `every` and the time in `at`, or give a \
         cron line such as `0 9 L 3,6,9,12 *`"
    ))
}
