//! A time zone that the configuration names.

use jiff::tz::TimeZone;
use serde::Deserialize;

#[derive(Deserialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "String"))]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl Zone {
    /// Returns the named zone, or else the system's. Finding the system's zone lists the whole time zone database, so
    /// call this only when a date is needed.
    pub fn or_system(named: Option<&Self>) -> TimeZone {
        named.map_or_else(TimeZone::system, |zone| zone.0.clone())
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown = |_| format!("the system knows no zone {name:?}; name one like Europe/Paris or UTC");
        TimeZone::get(&name.trim().replace(' ', "_")).map(Self).map_err(unknown)
    }
}
