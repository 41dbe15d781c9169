//! When a schedule runs, whether it is in the manifest or a person asked for it.

mod days;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
pub use days::Days;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};
use serde::{Deserialize, Serialize};

/// A time that the clocks skip comes late, so the search for the next run starts this far back.
const LONGEST_CLOCK_CHANGE: SignedDuration = SignedDuration::from_hours(3);

/// A person's runs are at least a quarter of an hour apart.
const MOST_RUNS_A_DAY: usize = 96;

const DAY_SECONDS: u64 = 24 * 3600;

/// How a schedule repeats. It is stored as JSON, so its names can't change.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    /// Elapsed time, which no change of the clocks affects.
    Interval(Duration),
    Daily(Time),
    /// At each local time that matches any of these cron lines.
    Cron(Vec<String>),
    /// At `from`, and then at the same local time after each `step` of days, weeks, months or years.
    Steps {
        from: DateTime,
        step: Span,
    },
}

pub struct Timing {
    pub repeat: Repeat,
    pub zone: TimeZone,
}

impl Repeat {
    /// Parses a cron line of five fields. Returns `None` if `text` doesn't look like one.
    pub fn from_cron_line(text: &str) -> Option<Result<Self, String>> {
        let fields = Vec::from_iter(text.split_whitespace());
        let is_numeric = |field: &&str| field.chars().all(|c| c.is_ascii_digit() || "*,-/".contains(c));
        if fields.len() < 5 || !fields[..2].iter().all(is_numeric) || !text.contains(['*', '?']) {
            return None;
        }
        let line = fields.join(" ");
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        Some(match parser.parse(&line).map(|cron| cron.find_next_occurrence(&DateTime::default(), true)) {
            Ok(Ok(_)) => Ok(Self::Cron(vec![line])),
            Ok(Err(_)) => Err(format!("no date ever matches {line:?}; check its day and its month")),
            Err(cause) => Err(format!(
                "{line:?} is not a cron line ({cause}); write minute, hour, day, month and weekday, as in \"0 9 * * 1-5\""
            )),
        })
    }

    /// The local times of the runs, from about `start` on, in order. An interval has none.
    fn local_times(&self, start: DateTime) -> Box<dyn Iterator<Item = DateTime> + '_> {
        match self {
            Self::Interval(_) => Box::new(std::iter::empty()),
            Self::Daily(time) => {
                let days = std::iter::successors(Some(start.date()), |day| day.tomorrow().ok());
                Box::new(days.map(|day| day.to_datetime(*time)))
            }
            Self::Cron(lines) => {
                let crons = Vec::from_iter(parse_each(lines));
                let next = move |after: &DateTime| {
                    crons.iter().filter_map(|cron| cron.find_next_occurrence(after, false).ok()).min()
                };
                Box::new(std::iter::successors(next(&start), next))
            }
            // Each run is counted from the first, so that a short month doesn't move the later ones.
            Self::Steps { from, step } => {
                Box::new((0..).map_while(|count| from.checked_add(step.checked_mul(count).ok()?).ok()))
            }
        }
    }

    /// The shortest time between two of the next hundred runs, going by the local clock.
    pub fn shortest_gap(&self, start: DateTime) -> Duration {
        if let Self::Interval(interval) = self {
            return *interval;
        }
        let times = Vec::from_iter(self.local_times(start).take(100));
        times.windows(2).map(|pair| pair[0].duration_until(pair[1]).unsigned_abs()).min().unwrap_or(Duration::MAX)
    }

    /// Whether any run is at this time of day.
    pub fn runs_at(&self, time: Time) -> bool {
        let start = DateTime::default().saturating_sub(SignedDuration::from_secs(1));
        self.local_times(start).take(MOST_RUNS_A_DAY).any(|run| run.time() == time)
    }

    /// Says in words how it repeats.
    pub fn describe(&self) -> String {
        match self {
            Self::Interval(interval) => match interval.as_secs() {
                seconds if seconds.is_multiple_of(7 * DAY_SECONDS) => format!("every {}w", seconds / (7 * DAY_SECONDS)),
                seconds if seconds.is_multiple_of(DAY_SECONDS) => format!("every {}d", seconds / DAY_SECONDS),
                _ => in_hours(*interval),
            },
            Self::Daily(time) => format!("every day at {}", time.strftime("%H:%M")),
            Self::Cron(lines) => {
                let describe = |cron: Cron| {
                    let sentence = cron.describe();
                    sentence.trim_end_matches('.').replacen("At ", "at ", 1).replacen("Every ", "every ", 1)
                };
                Vec::from_iter(parse_each(lines).map(describe)).join("; and ")
            }
            Self::Steps { from, step } => {
                let months = i32::from(step.get_years()) * 12 + step.get_months();
                let day = match (months, step.get_weeks() * 7 + step.get_days()) {
                    (0, days) if days % 7 == 0 => " on %A",
                    (months, 0) if months % 12 == 0 => " on %-d %B",
                    (_, 0) => " on day %-d",
                    _ => "",
                };
                format!("every {step:#}{} at {}", from.strftime(day), from.strftime("%H:%M"))
            }
        }
    }
}

impl Timing {
    /// The first time after `last` that the schedule is due. When the clocks change, a time that is skipped is delayed
    /// by the length of the gap, and a time that is repeated is due only once.
    pub fn next_after(&self, last: Timestamp) -> Timestamp {
        let next = match &self.repeat {
            Repeat::Interval(interval) => last.checked_add(*interval).ok(),
            repeat => {
                let start = self.zone.to_datetime(last).saturating_sub(LONGEST_CLOCK_CHANGE);
                repeat.local_times(start).map_while(|time| self.zone.to_timestamp(time).ok()).find(|due| *due > last)
            }
        };
        next.unwrap_or(Timestamp::MAX)
    }

    /// The first time after `now` that the schedule is due. An interval keeps in step with `run`, which may be on either
    /// side of `now`.
    pub fn next_in_step(&self, run: Timestamp, now: Timestamp) -> Timestamp {
        let Repeat::Interval(interval) = self.repeat else { return self.next_after(now) };
        let seconds = i64::try_from(interval.as_secs()).unwrap_or(i64::MAX).max(1);
        let latest = now.as_second() - (now.as_second() - run.as_second()).rem_euclid(seconds);
        Timestamp::from_second(latest.saturating_add(seconds)).unwrap_or(Timestamp::MAX)
    }

    /// Formats `moment` in the schedule's time zone.
    pub fn show(&self, moment: Timestamp) -> String {
        moment.to_zoned_datetime(self.zone.clone()).strftime("%a %Y-%m-%d %H:%M:%S %Q").to_string()
    }
}

/// This text is stored with a schedule's last run, and a schedule whose text differs starts afresh.
impl fmt::Display for Timing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = self.zone.iana_name().unwrap_or_default();
        match &self.repeat {
            Repeat::Daily(time) => write!(formatter, "at {time} {zone}"),
            Repeat::Cron(lines) => write!(formatter, "cron {} {zone}", lines.join("; ")),
            Repeat::Interval(interval) => formatter.write_str(&in_hours(*interval)),
            repeat => formatter.write_str(&repeat.describe()),
        }
    }
}

fn in_hours(interval: Duration) -> String {
    format!("every {:#}", SignedDuration::try_from(interval).unwrap_or_default())
}

fn parse_each(lines: &[String]) -> impl Iterator<Item = Cron> {
    lines.iter().filter_map(|line| line.parse().ok())
}

/// Parses a time of day, such as `17:00`, `5pm` or `noon`.
pub fn parse_time_of_day(text: &str) -> Option<Time> {
    let text = text.to_lowercase().replace(' ', "").replace("a.m.", "am").replace("p.m.", "pm").replace('.', ":");
    match &*text {
        "noon" | "midday" => Some(Time::constant(12, 0, 0, 0)),
        "midnight" => Some(Time::midnight()),
        _ => ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"].into_iter().find_map(|format| Time::strptime(format, &text).ok()),
    }
}
