//! An entry under `schedules`.

use std::time::Duration;

use base::suggest::did_you_mean;
use formats::yaml::Source;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::zone::Zone;
use crate::name::Id;
use crate::{CLI, Days, Manifest, Name, Repeat, Space, Timing, parse_span, parse_time_of_day};

/// The connector name that is used for a turn started by a schedule.
pub const SCHEDULE: &str = "schedule";

const OTHER_WEEKS: &str = "For every other Friday, ask the agent in a chat to set a task; for twice a month, write \
 `first and third friday`";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["prompt"])))]
#[serde(default, deny_unknown_fields, expecting = "a schedule's keys, such as `every` and `prompt`")]
pub struct Schedule {
    /// An interval, such as `30m`; the days for `at`, such as `friday`, `[1st, 15th]` or `last day`; or a cron line.
    every: Option<Every>,
    /// A time of day, such as `17:00`, or a list of them. It needs `zone`, or the workspace's `timezone`.
    at: Option<At>,
    /// An IANA time zone, such as `America/Los_Angeles`.
    zone: Option<Zone>,
    /// The default is the agent that `space` routes to.
    pub agent: Option<Name>,
    pub prompt: String,
    /// Where the reply is posted, as `CONNECTOR:ID`. Without it, the reply is only logged.
    space: Option<Id>,
    /// The workspace's `timezone`.
    #[serde(skip)]
    default_zone: Option<Zone>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged, expecting = "give an interval such as 30m, a day such as friday, or a list of days")]
enum Every {
    One(Id),
    Many(Vec<Id>),
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged, expecting = "give a time of day such as \"17:00\", or a list of them")]
enum At {
    One(Id),
    Many(Vec<Id>),
}

/// A key, and what is wrong with it.
type Mistake = (&'static str, String);

impl Schedule {
    /// Uses `zone` if the schedule names no time zone of its own.
    pub fn set_default_zone(&mut self, zone: Option<&Zone>) {
        self.default_zone = zone.cloned();
    }

    pub fn timing(&self) -> Result<Timing, Mistake> {
        match (self.repeat()?, self.zone.as_ref().or(self.default_zone.as_ref())) {
            (Repeat::Interval(_), _) if self.zone.is_some() => {
                Err(("zone", "an interval is the same in every zone; remove it".into()))
            }
            (repeat, Some(zone)) => Ok(Timing { repeat, zone: zone.0.clone() }),
            (repeat @ Repeat::Interval(_), None) => Ok(Timing { repeat, zone: TimeZone::UTC }),
            (_, None) => {
                let is_cron = self.every()?.is_some_and(|every| Repeat::from_cron_line(&every).is_some());
                let key = match self.at {
                    Some(_) => "`at`",
                    None if is_cron => "a cron line",
                    None => "a schedule on set days",
                };
                Err(("zone", format!("{key} needs it; write, for example, `zone: Europe/Paris`, or set `timezone`")))
            }
        }
    }

    /// Returns `every` as text. A list of plain numbers is days of the month, unless they could all be weekdays.
    fn every(&self) -> Result<Option<String>, Mistake> {
        let items = match &self.every {
            None => return Ok(None),
            Some(Every::One(Id(text))) => return Ok(Some(text.clone())),
            Some(Every::Many(items)) => Vec::from_iter(items.iter().map(|item| &*item.0)),
        };
        match items.iter().map(|item| item.parse().ok()).collect::<Option<Vec<u8>>>() {
            Some(days) if days.iter().all(|day| (1..=31).contains(day)) && days.iter().any(|day| *day > 7) => {
                Ok(Some(Vec::from_iter(days.iter().map(|day| format!("day {day}"))).join(", ")))
            }
            Some(_) => Err(("every", "write days of the month like [1st, 5th], or weekdays like [mon, fri]".into())),
            None => Ok(Some(items.join(", "))),
        }
    }

    fn repeat(&self) -> Result<Repeat, Mistake> {
        let every = self.every()?;
        let times = match &self.at {
            None => return repeat_without_at(&every.ok_or(("every", either_advice()))?),
            Some(At::One(Id(at))) if let Some((days, time)) = Days::split_time(at) => {
                let is_weekly = Days::parse(&days).is_some_and(|days| !days.is_monthly());
                return match every.as_deref() {
                    None => on_days(&days, &[&time]),
                    Some("week" | "weekly" | "1w") if is_weekly => on_days(&days, &[&time]),
                    Some(every) if skips_weeks(every) => Err(unreadable_days(every)),
                    Some(_) => Err(("at", format!("with `every`, give only the time of day, as in `at: \"{time}\"`"))),
                };
            }
            Some(At::One(Id(at))) => vec![&**at],
            Some(At::Many(times)) => Vec::from_iter(times.iter().map(|time| &*time.0)),
        };
        on_days(every.as_deref().filter(|every| parse_span(every) != Some(DAY)).unwrap_or("day"), &times)
    }

    pub fn space(&self) -> Result<Space, Mistake> {
        let Some(Id(text)) = &self.space else { return Ok(Space::default()) };
        let is_one_place =
            |space: &Space| space.id.is_some() && space.connector.as_ref().is_some_and(|name| name != CLI);
        let advice = "write CONNECTOR:ID, as in slack:review, telegram:-100123 or email:team@example.com";
        text.parse().ok().filter(is_one_place).ok_or(("space", advice.into()))
    }

    pub fn check(&self, name: &Name, manifest: &Manifest, source: &mut Source) {
        let connector = self.space().and_then(|space| {
            space.connector.iter().try_for_each(|name| manifest.check_connector(name)).map_err(|cause| ("space", cause))
        });
        let unknown_agent = self.agent.as_ref().filter(|agent| !manifest.agents.contains_key(*agent)).map(|agent| {
            let advice = did_you_mean(agent, manifest.agents.keys().map(|name| &**name));
            ("agent", format!("there is no agent `{agent}`{advice}"))
        });
        let empty_prompt = self.prompt.trim().is_empty().then(|| ("prompt", "write what the agent is to do".into()));
        // A key that couldn't be read has been removed, so what is left may not be what the person meant.
        let is_whole = !["at", "every"].iter().any(|key| source.is_reported(format!("schedules.{name}.{key}")));
        let timing = self.timing().err().filter(|_| is_whole);
        for (key, problem) in [timing, connector.err(), unknown_agent, empty_prompt].into_iter().flatten() {
            source.report(format!("schedules.{name}.{key}"), problem);
        }
    }
}

fn repeat_without_at(every: &str) -> Result<Repeat, Mistake> {
    if let Some(interval) = parse_span(every).filter(|span| span.as_secs() > 0) {
        Ok(Repeat::Interval(interval))
    } else if let Some(cron) = Repeat::from_cron_line(every) {
        cron.map_err(|cause| ("every", cause))
    } else if let Some(days) = Days::parse(every) {
        // With `at`, this is a day of the month, but people also write it for every other week.
        match Vec::from_iter(every.to_lowercase().split_whitespace())[..] {
            [.., "second" | "2nd", day] if days.is_weekday_of_month() => Err((
                "every",
                format!("{every:?} can mean two things; write `second {day} of the month`. {OTHER_WEEKS}"),
            )),
            _ => Ok(days.at(Days::DEFAULT_TIME)),
        }
    } else if let Some((days, time)) = Days::split_time(every) {
        on_days(&days, &[&time])
    } else if skips_weeks(every) {
        Err(unreadable_days(every))
    } else {
        let days = Days::EXAMPLES;
        Err(("every", format!("{every:?} can't be read; write it like 30m, 6h or 1d, or give days such as {days}")))
    }
}

fn on_days(days: &str, times: &[&str]) -> Result<Repeat, Mistake> {
    let parse = |at: &&str| {
        let advice = "write it like \"17:00\", and put any days in `every`";
        parse_time_of_day(at).ok_or(("at", format!("{at:?} is not a time of day; {advice}")))
    };
    let times: Vec<Time> = times.iter().map(parse).collect::<Result<_, _>>()?;
    if times.is_empty() {
        return Err(("at", "the list is empty; write it like [\"09:00\", \"17:00\"]".into()));
    }
    Ok(Days::parse(days).ok_or_else(|| unreadable_days(days))?.at_each(&times))
}

/// Whether `every` is like `2w` or `other friday`, which can't keep to a day without a first date to count from.
fn skips_weeks(every: &str) -> bool {
    ["other", "fortnight", "biweekly"].iter().any(|word| every.to_lowercase().contains(word))
        || parse_span(every).is_some_and(|span| span > 7 * DAY && span.as_secs().is_multiple_of(7 * DAY.as_secs()))
}

fn unreadable_days(every: &str) -> Mistake {
    match skips_weeks(every) {
        true => ("every", format!("{every:?} has no first date to count from here. {OTHER_WEEKS}")),
        false => ("every", either_advice()),
    }
}

fn either_advice() -> String {
    format!("give either an interval or a cron line alone, or `at` with days such as {}", Days::EXAMPLES)
}
