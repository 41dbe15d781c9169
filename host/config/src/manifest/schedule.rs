//! An entry under `schedules`, and when it is next due.

use std::fmt;
use std::time::Duration;

use base::suggest::did_you_mean;
use formats::yaml::Source;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::zone::Zone;
use crate::name::Id;
use crate::{CLI, Manifest, Name, Space, parse_span};

/// The connector name that is used for a turn started by a schedule.
pub const SCHEDULE: &str = "schedule";

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["prompt"])))]
#[serde(default, deny_unknown_fields, expecting = "a schedule's keys, such as `every` and `prompt`")]
pub struct Schedule {
    /// An interval, such as `30m` or `1d`.
    every: Option<Id>,
    /// A time of day, such as `17:00`. It needs `zone`, or the workspace's `timezone`.
    at: Option<Id>,
    /// An IANA time zone, such as `America/Los_Angeles`.
    zone: Option<Zone>,
    /// The default is the agent that `space` routes to.
    pub agent: Option<Name>,
    pub prompt: String,
    /// Where the reply is posted, as `CONNECTOR:ID`. Without it, the reply is only logged.
    space: Option<Id>,
}

pub enum Timing {
    Every(Duration),
    Daily(Time, TimeZone),
}

/// A key, and what is wrong with it.
type Mistake = (&'static str, String);

impl Schedule {
    /// Uses `zone` for a daily schedule that names no time zone of its own.
    pub fn set_default_zone(&mut self, zone: Option<&Zone>) {
        if self.at.is_some() && self.zone.is_none() {
            self.zone = zone.cloned();
        }
    }

    pub fn timing(&self) -> Result<Timing, Mistake> {
        match (&self.every, &self.at, &self.zone) {
            (Some(Id(every)), None, None) => parse_span(every)
                .filter(|span| span.as_secs() > 0)
                .map(Timing::Every)
                .ok_or(("every", format!("{every:?} is not an interval; write it like 30m, 6h or 1d"))),
            (None, Some(Id(at)), Some(zone)) => {
                let read = |format| Time::strptime(format, at.replace(' ', "")).ok();
                let time = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"].into_iter().find_map(read);
                let time = time.ok_or(("at", format!("{at:?} is not a time of day; write it like \"17:00\"")))?;
                Ok(Timing::Daily(time, zone.0.clone()))
            }
            (None, Some(_), None) => {
                Err(("zone", "`at` needs it; write, for example, `zone: Europe/Paris`, or set `timezone`".into()))
            }
            _ => Err(("every", "give either `every`, or `at` with `zone`".into())),
        }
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
        for (key, problem) in [self.timing().err(), connector.err(), unknown_agent, empty_prompt].into_iter().flatten()
        {
            source.report(format!("schedules.{name}.{key}"), problem);
        }
    }
}

impl Timing {
    /// The first time after `last` that the schedule is due. When the clocks change, a time that is skipped is delayed
    /// by the length of the gap, and a time that is repeated is due only once.
    pub fn next_after(&self, last: Timestamp) -> Timestamp {
        let next = match self {
            Self::Every(interval) => last.checked_add(*interval).ok(),
            Self::Daily(time, zone) => {
                let days = std::iter::successors(Some(zone.to_datetime(last).date()), |day| day.tomorrow().ok());
                days.filter_map(|day| zone.to_timestamp(day.to_datetime(*time)).ok()).find(|due| *due > last)
            }
        };
        next.unwrap_or(Timestamp::MAX)
    }

    /// Formats `moment` in the schedule's time zone, or in UTC for an interval.
    pub fn show(&self, moment: Timestamp) -> String {
        let zone = if let Self::Daily(_, zone) = self { zone.clone() } else { TimeZone::UTC };
        moment.to_zoned_datetime(zone).strftime("%a %Y-%m-%d %H:%M:%S %Q").to_string()
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(interval) => {
                write!(formatter, "every {:#}", SignedDuration::try_from(*interval).unwrap_or_default())
            }
            Self::Daily(time, zone) => write!(formatter, "at {time} {}", zone.iana_name().unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_comes_once_a_day_when_the_clocks_change() {
        let runs = |at: &str, from: &str| {
            let timing = Timing::Daily(at.parse().unwrap(), TimeZone::get("America/Los_Angeles").unwrap());
            let first = timing.next_after(from.parse().unwrap());
            [first, timing.next_after(first)].map(|run| run.to_string())
        };
        assert_eq!(runs("02:30", "2026-03-08T00:00Z"), ["2026-03-08T10:30:00Z", "2026-03-09T09:30:00Z"]);
        assert_eq!(runs("01:30", "2026-11-01T00:00Z"), ["2026-11-01T08:30:00Z", "2026-11-02T09:30:00Z"]);
    }
}
