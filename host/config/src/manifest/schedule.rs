//! An entry under `schedules`.

use base::suggest::did_you_mean;
use formats::yaml::Source;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::zone::Zone;
use crate::name::Id;
use crate::{CLI, Days, Manifest, Name, Repeat, Space, Timing, parse_span, parse_time_of_day};

/// The connector name that is used for a turn started by a schedule.
pub const SCHEDULE: &str = "schedule";

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["prompt"])))]
#[serde(default, deny_unknown_fields, expecting = "a schedule's keys, such as `every` and `prompt`")]
pub struct Schedule {
    /// An interval, such as `30m`; the days for `at`, such as `friday`, `[1st, 15th]` or `last day`; or a cron line.
    every: Option<Every>,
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

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(untagged, expecting = "give an interval such as 30m, a day such as friday, or a list of days")]
enum Every {
    One(Id),
    Many(Vec<Id>),
}

/// A key, and what is wrong with it.
type Mistake = (&'static str, String);

impl Schedule {
    /// Uses `zone` for a schedule that follows the calendar and names no time zone of its own.
    pub fn set_default_zone(&mut self, zone: Option<&Zone>) {
        if self.zone.is_none() && !matches!(self.repeat(), Ok(Repeat::Interval(_))) {
            self.zone = zone.cloned();
        }
    }

    pub fn timing(&self) -> Result<Timing, Mistake> {
        match (self.repeat()?, &self.zone) {
            (repeat @ Repeat::Interval(_), None) => Ok(Timing { repeat, zone: TimeZone::UTC }),
            (Repeat::Interval(_), Some(_)) => Err(("zone", "an interval is the same in every zone; remove it".into())),
            (repeat, Some(zone)) => Ok(Timing { repeat, zone: zone.0.clone() }),
            (_, None) => {
                let key = if self.at.is_some() { "`at`" } else { "a cron line" };
                Err(("zone", format!("{key} needs it; write, for example, `zone: Europe/Paris`, or set `timezone`")))
            }
        }
    }

    fn repeat(&self) -> Result<Repeat, Mistake> {
        let every = self.every.as_ref().map(|every| match every {
            Every::One(Id(text)) => text.clone(),
            Every::Many(days) => Vec::from_iter(days.iter().map(|day| &*day.0)).join(", "),
        });
        let either = || {
            let advice = "give either an interval or a cron line alone, or `at` with days such as";
            ("every", format!("{advice} {}", Days::EXAMPLES))
        };
        if let Some(Id(at)) = &self.at {
            let time = parse_time_of_day(at);
            let time = time.ok_or(("at", format!("{at:?} is not a time of day; write it like \"17:00\"")))?;
            return Ok(Days::parse(every.as_deref().unwrap_or("day")).ok_or_else(either)?.at(time));
        }
        let every = every.ok_or_else(either)?;
        if let Some(interval) = parse_span(&every).filter(|span| span.as_secs() > 0) {
            Ok(Repeat::Interval(interval))
        } else if let Some(cron) = Repeat::from_cron_line(&every) {
            cron.map_err(|cause| ("every", cause))
        } else if Days::parse(&every).is_some() {
            Err(("at", format!("`every: {every}` needs a time of day; write, for example, `at: \"09:00\"`")))
        } else {
            let days = Days::EXAMPLES;
            Err((
                "every",
                format!("{every:?} is not an interval; write it like 30m, 6h or 1d, or give `at` and {days}"),
            ))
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
