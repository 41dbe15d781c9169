//! A plugin's version, or a registry's tag for one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A semantic version as people write it, which may be `v1.2`.
#[derive(Deserialize, Serialize, Clone)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    written: String,
    pub parsed: semver::Version,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bare = text.strip_prefix(['v', 'V']).unwrap_or(text);
        let (numbers, suffix) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
        // Leading zeros are dropped for versions that are dates, such as 2027.01.
        let numbers: Result<Vec<u64>, _> = numbers.split('.').map(str::parse).collect();
        let parsed = numbers.ok().filter(|numbers| numbers.len() <= 3).and_then(|numbers| {
            let [major, minor, patch] = [0, 1, 2].map(|place| numbers.get(place).unwrap_or(&0));
            format!("{major}.{minor}.{patch}{suffix}").parse().ok()
        });
        let parsed = parsed.ok_or_else(|| format!("{text:?} is not a version like 1.2.0"))?;
        Ok(Self { written: text.into(), parsed })
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.written
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_are_ordered_by_number_however_they_are_written() {
        let versions = ["0.9", "1.0.0-rc.1", "1", "v1.2", "1.10", "2027.01.02"];
        let parsed = versions.map(|text| formats::yaml::parse::<Version>(text).unwrap().parsed);
        assert!(parsed.is_sorted_by(|a, b| a < b));
        assert!(["", "latest", "1.2.3.4", "1..2", "1.0 "].iter().all(|text| text.parse::<Version>().is_err()));
    }
}
