//! What a stored note says about itself, read as leniently as real bundles need.

use config::parse_span;
use formats::okf::is_note;
use formats::{Document, Fields};
use gate::{WsPath, fold};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use record::rules::Violation;
use record::stamp::{Verification, is_host_key, verification};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub title: String,
    pub kind: String,
    pub description: String,
    pub tags: Vec<String>,
    pub status: String,
    pub verification: Verification,
    pub frontmatter: serde_json::Value,
    stale_after: Option<Timestamp>,
}

impl Summary {
    pub fn is_stale(&self) -> bool {
        self.stale_after.is_some_and(|moment| Timestamp::now() >= moment)
    }

    /// From when it needs a person's look.
    pub fn due(&self) -> Option<Timestamp> {
        let due =
            if self.verification == Verification::Verified { self.stale_after } else { Some(Timestamp::UNIX_EPOCH) };
        due.filter(|_| self.status != "deprecated")
    }

    /// What a list can be narrowed by, each as `facet` spells it.
    pub fn facets(&self) -> Vec<String> {
        let verified = if self.verification == Verification::Verified { "yes" } else { "no" };
        let own = [("type", &*self.kind), ("status", &self.status), ("verified", verified)];
        own.into_iter()
            .chain(self.tags.iter().map(|tag| ("tag", &**tag)))
            .map(|(key, value)| facet(key, value))
            .collect()
    }
}

pub fn facet(key: &str, value: &str) -> String {
    format!("{key}:{}", fold(value.trim()))
}

pub struct Note {
    pub summary: Summary,
    pub fields: Fields,
    /// With `\n` line ends.
    pub body: String,
    /// Why it isn't a valid OKF note, if it isn't.
    pub problem: Option<Violation>,
}

impl Note {
    pub fn parse(path: &WsPath, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let document = Document::split(&text);
        let (mut fields, invalid) = match document.fields() {
            Ok(fields) => (fields, None),
            Err(cause) => (document.loose_fields(), Some(cause)),
        };
        // An index or a log is never stamped, so these keys say nothing there.
        if !is_note(path) {
            fields.0.retain(|key, _| !key.as_str().is_some_and(is_host_key));
        }
        // Some tools store a span, which runs from when the note was written.
        let written = || moment(fields.get("generated")?["at"].as_str()?);
        let expiry = |text: &str| moment(text).or_else(|| written()?.checked_add(parse_span(text)?).ok());
        let stale_after = fields.text("stale_after").map(|text| expiry(&text).ok_or(text));
        let problem = match &stale_after {
            _ if str::from_utf8(bytes).is_err() => Some(("utf8", "it is not UTF-8; save it as UTF-8".into())),
            _ if invalid.is_some() => invalid.map(|cause| ("yaml", cause)),
            _ if fields.text("type").is_none() => {
                Some(("type", "its frontmatter has no `type`; add one, such as `type: Note`".into()))
            }
            Some(Err(text)) => {
                Some(("stale-after", format!("`stale_after: {text}` is not a date; write it as 2027-01-31")))
            }
            _ => None,
        };

        let heading = || document.body.lines().find_map(|line| line.strip_prefix("# ")).map(str::to_owned);
        let file_stem = || path.name().rsplit_once('.').unwrap_or_default().0.to_owned();
        let summary = Summary {
            title: fields.text("title").or_else(heading).unwrap_or_else(file_stem),
            kind: fields.text("type").unwrap_or_default(),
            description: fields.text("description").unwrap_or_default(),
            tags: fields.list("tags"),
            status: fields.text("status").map_or("stable".into(), |status| status.to_lowercase()),
            verification: verification(&text, &fields),
            frontmatter: serde_json::to_value(&fields.0).unwrap_or_default(),
            stale_after: stale_after.and_then(Result::ok),
        };
        Self {
            summary,
            body: document.body.into(),
            fields,
            problem: problem.map(|(rule, message)| Violation::error(rule, message)),
        }
    }
}

/// A date in a note. With no offset it is in UTC, so that it means the same in every clone.
pub fn moment(text: &str) -> Option<Timestamp> {
    moment_in(&TimeZone::UTC, text)
}

/// A date, year first, with or without a time. With no offset it is in `zone`.
pub fn moment_in(zone: &TimeZone, text: &str) -> Option<Timestamp> {
    let text = text.replace('/', "-");
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}
