//! A time zone that the configuration names.

use jiff::tz::TimeZone;
use serde::Deserialize;

#[derive(Deserialize, Clone)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "String"))]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown = |_| format!("the system knows no zone {name:?}; name one like Europe/Paris or UTC");
        TimeZone::get(&name.trim().replace(' ', "_")).map(Self).map_err(unknown)
    }
}
