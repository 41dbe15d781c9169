use std::fmt;

/// The name of an agent, role, gate or plugin. It becomes part of file and tool names.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Name(String);

impl std::str::FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        match is_plain && text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.len() <= 64 {
            true => Ok(Self(text.into())),
            false => Err(format!("{text:?} is not a name; use up to 64 letters, digits, `-` and `_`")),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Name {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
