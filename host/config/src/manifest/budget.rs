//! An entry under `budgets`, and the period that it counts over.

use std::fmt;
use std::num::NonZeroU64;

use base::suggest::did_you_mean;
use formats::yaml::Source;
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};
use serde::Deserialize;

use super::price::Dollars;
use super::{in_any_case, never_blank};
use crate::{Manifest, Name};

#[derive(Deserialize, Default, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(extend("required" = ["per"])))]
#[serde(default, deny_unknown_fields, expecting = "a budget, such as {per: day, tokens: 2000000}")]
pub struct Budget {
    #[serde(deserialize_with = "in_any_case")]
    per: Option<Period>,
    /// Input and output together, cached or not.
    #[serde(deserialize_with = "never_blank")]
    pub tokens: Option<NonZeroU64>,
    /// Each model that it covers needs an entry under `prices`.
    #[serde(deserialize_with = "never_blank")]
    pub usd: Option<Dollars>,
    /// The agent that the budget applies to. By default, all agents share it.
    #[serde(deserialize_with = "never_blank")]
    pub agent: Option<Name>,
    /// With `person`, each person has this much of their own.
    #[serde(deserialize_with = "in_any_case")]
    each: Option<Each>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

#[derive(Deserialize, Clone, Copy)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum Each {
    Person,
}

impl Budget {
    pub fn period(&self) -> Period {
        self.per.unwrap_or_default()
    }

    pub fn is_for_each_person(&self) -> bool {
        self.each.is_some()
    }

    pub fn covers(&self, agent: &str) -> bool {
        self.agent.as_deref().is_none_or(|own| own == agent)
    }

    pub fn limits_money_of(&self, agent: &str) -> bool {
        self.usd.is_some() && self.covers(agent)
    }

    pub fn check(&self, index: usize, manifest: &Manifest, source: &mut Source) {
        let has_faulty_amount = source.is_reported(format!("budgets.{index}.usd"));
        let mut report = |key: &str, problem: &str| source.report(format!("budgets.{index}.{key}"), problem);
        if self.per.is_none() {
            report("per", "say how often it resets: hour, day, week or month");
        }
        if self.tokens.is_none() && self.usd.is_none() && !has_faulty_amount {
            report("tokens", "give `tokens` or `usd`, or it limits nothing");
        }
        if self.usd.is_some_and(|usd| usd.0 == 0.0) {
            report("usd", "it must be more than 0");
        }
        if let Some(agent) = self.agent.as_ref().filter(|agent| !manifest.agents.contains_key(*agent)) {
            let advice = did_you_mean(agent, manifest.agents.keys().map(|name| &**name));
            report("agent", &format!("there is no agent `{agent}`{advice}"));
        }
    }
}

impl Period {
    /// Returns the start of the period that contains `now`, and the start of the next. A week starts on Monday.
    pub fn bounds(self, now: &ZonedDateTime) -> Result<(Timestamp, ZonedDateTime), jiff::Error> {
        let today = now.date();
        let start_of = |day: jiff::civil::Date| day.to_zoned_datetime(now.time_zone().clone());
        let (first_day, length): (_, Span) = match self {
            Self::Hour => {
                let start = now.with().minute(0).second(0).subsec_nanosecond(0).build()?;
                return Ok((start.timestamp(), start.checked_add(1.hour())?));
            }
            Self::Day => (today, 1.day()),
            Self::Week => (today.checked_sub(today.weekday().to_monday_zero_offset().days())?, 1.week()),
            Self::Month => (today.first_of_month(), 1.month()),
        };
        Ok((start_of(first_day)?.timestamp(), start_of(first_day.checked_add(length)?)?))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Hour => "hourly",
            Self::Day => "daily",
            Self::Week => "weekly",
            Self::Month => "monthly",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_zones_calendar_when_the_clocks_change() {
        for (period, now, start, end) in [
            (Period::Day, "2026-03-29T12:00[Europe/Paris]", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
            (Period::Week, "2027-01-03T23:59[Europe/Paris]", "2026-12-27T23:00:00Z", "2027-01-03T23:00:00Z"),
            (Period::Month, "2026-12-31T00:00[Asia/Kolkata]", "2026-11-30T18:30:00Z", "2026-12-31T18:30:00Z"),
            (Period::Hour, "2026-10-25T02:30+01:00[Europe/Paris]", "2026-10-25T01:00:00Z", "2026-10-25T02:00:00Z"),
            // This day has no midnight.
            (Period::Day, "2026-09-06T12:00[America/Santiago]", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"),
        ] {
            let (first, next) = period.bounds(&now.parse().unwrap()).unwrap();
            assert_eq!([first, next.timestamp()].map(|it| it.to_string()), [start, end], "{period} at {now}");
        }
    }
}
