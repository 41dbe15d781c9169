//! Parses a stored note. People and other tools write notes too, so a broken one still gives what can be read.

use config::parse_span;
use formats::okf::{DEFAULT_TYPE, is_note};
use formats::template::is_template;
use formats::{Document, Fields};
use gate::{WsPath, fold};
use jiff::Timestamp;
use record::outside;
use record::rules::Violation;
use record::stamp::{Verification, is_deprecated_by_agent, is_host_key, verification};
use serde::{Deserialize, Serialize};

use crate::dates::parse_date;
use crate::tags;

/// The facet of a note that has text from outside.
pub(crate) const MARKED: (&str, &str) = (outside::KEY, "yes");
pub(crate) const TEMPLATE_STATUS: &str = "template";
const ATTACHMENT_TYPE: &str = "Attachment";
pub const STATUSES: [&str; 3] = ["draft", "stable", "deprecated"];

/// What the index keeps of a note's frontmatter.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub title: String,
    pub kind: String,
    pub description: String,
    pub tags: Vec<String>,
    pub status: String,
    pub verification: Verification,
    pub frontmatter: serde_json::Value,
    /// Whether an agent deprecated the note, and no person has answered that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deprecation_open: bool,
    /// Where its text from outside came from, until a person verifies it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
    stale_after: Option<Timestamp>,
}

impl Summary {
    /// What a search says of a file that isn't a note. Nobody can verify one.
    pub(crate) fn of_attachment(path: &WsPath) -> Self {
        Self {
            title: path.name().into(),
            kind: ATTACHMENT_TYPE.into(),
            description: String::new(),
            tags: Vec::new(),
            status: "stable".into(),
            verification: Verification::Unverified,
            frontmatter: serde_json::json!({}),
            is_deprecation_open: false,
            outside: Vec::new(),
            stale_after: None,
        }
    }

    pub fn is_stale(&self) -> bool {
        self.stale_after.is_some_and(|expiry| Timestamp::now() >= expiry)
    }

    /// The time from which a person should review the note. An unverified note has always been due.
    pub fn due(&self) -> Option<Timestamp> {
        match self.verification {
            _ if self.status == "deprecated" && !self.is_deprecation_open => None,
            Verification::Verified => self.stale_after,
            _ => Some(Timestamp::UNIX_EPOCH),
        }
    }

    pub(crate) fn verification_warning(&self) -> Option<Violation> {
        let message = "it has changed since it was verified, so its `verified` mark is for other text";
        let has_changed = self.verification == Verification::ChangedSince;
        has_changed.then(|| Violation::warning("changed-since-verified", message.into()))
    }

    /// The values that a list can be narrowed by, each as [`facet`] spells it.
    pub fn facets(&self) -> Vec<String> {
        let verified = if self.verification == Verification::Verified { "yes" } else { "no" };
        let own = [("type", &*self.kind), ("status", &self.status), ("verified", verified)];
        own.into_iter()
            .chain((!self.outside.is_empty()).then_some(MARKED))
            .chain(self.tags.iter().flat_map(|tag| tags::with_parents(tag)).map(|tag| ("tag", tag)))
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
    /// Its line ends are `\n`, whatever the file's are.
    pub body: String,
    /// Whether it is an editor's template, whose frontmatter needn't be valid until it is filled in.
    pub is_template: bool,
    /// Why it can't be read as a note, if it can't.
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
        // The host never writes its keys in an index or a log, so there they can't be trusted.
        if !is_note(path) {
            fields.0.retain(|key, _| !key.as_str().is_some_and(is_host_key));
        }
        // Some tools store a span, which runs from when the note was written.
        let written = || parse_date(fields.get("generated")?["at"].as_str()?);
        let expiry = |text: &str| parse_date(text).or_else(|| written()?.checked_add(parse_span(text)?).ok());
        let stale_after = fields.text("stale_after").map(|text| expiry(&text).ok_or(text));
        let is_template = is_template(path, &text);
        let problem = match &stale_after {
            _ if str::from_utf8(bytes).is_err() => Some(("utf8", "it is not UTF-8; save it as UTF-8".into())),
            _ if is_template => None,
            _ if invalid.is_some() => invalid.map(|cause| ("yaml", cause)),
            Some(Err(text)) => {
                Some(("stale-after", format!("`stale_after: {text}` is not a date; write it as 2027-01-31")))
            }
            _ => None,
        };

        let heading = || document.body.lines().find_map(|line| line.strip_prefix("# ")).map(str::to_owned);
        let file_stem = || path.name().rsplit_once('.').unwrap_or_default().0.to_owned();
        let verification = verification(&text, &fields);
        let summary = Summary {
            title: fields.text("title").or_else(heading).filter(|_| !is_template).unwrap_or_else(file_stem),
            kind: fields.text("type").or_else(|| fields.list("type").into_iter().next()).unwrap_or(DEFAULT_TYPE.into()),
            description: fields.text("description").unwrap_or_default(),
            tags: tags::all(&fields, document.body),
            // A template's own `status` is meant for its copies, and the host doesn't check it.
            status: if is_template {
                TEMPLATE_STATUS.into()
            } else {
                fields.text("status").map_or("stable".into(), |it| it.to_lowercase())
            },
            verification,
            is_deprecation_open: verification != Verification::Verified && is_deprecated_by_agent(&fields),
            outside: outside::in_fields(&fields),
            frontmatter: serde_json::to_value(&fields.0).unwrap_or_default(),
            stale_after: stale_after.and_then(Result::ok),
        };
        Self {
            summary,
            body: document.body.into(),
            fields,
            is_template,
            problem: problem.map(|(rule, message)| Violation::error(rule, message)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: impl AsRef<[u8]>) -> Note {
        Note::parse(&WsPath::parse("okf/team/plan.md").unwrap(), text.as_ref())
    }

    #[test]
    fn a_note_reads_the_same_with_a_bom_and_crlf() {
        let clean = "---\ntype: Note\ntitle: Retries\nstatus: Draft\ntags: [a, b]\n---\nOne.\nTwo.\n";
        for note in [parse(clean), parse(format!("\u{feff}{}", clean.replace('\n', "\r\n")))] {
            assert_eq!((&*note.summary.title, &*note.body), ("Retries", "One.\nTwo.\n"));
            assert_eq!(note.summary.facets(), ["type:note", "status:draft", "verified:no", "tag:a", "tag:b"]);
            assert!(note.problem.is_none());
        }
    }

    #[test]
    fn a_broken_note_has_a_title_and_names_its_problem() {
        for (text, title, rule) in [
            (&b"# Heading\ncaf\xe9"[..], "Heading", "utf8"),
            (b"---\ntype: Note\ntitle: Kept\ntags: [a\n---\n", "Kept", "yaml"),
            (b"---\ntype: Note\nstale_after: soon\n---\n", "plan", "stale-after"),
        ] {
            let note = parse(text);
            assert_eq!((&*note.summary.title, note.problem.unwrap().rule), (title, rule));
        }
    }

    #[test]
    fn an_expiry_is_a_date_or_a_span_from_when_the_note_was_written() {
        for (expiry, is_stale) in [("2020-01-31", true), ("2020/01/31", true), ("2999-01-31", false), ("30d", true)] {
            let generated = "{by: a, at: 2020-01-01T00:00:00Z}";
            let note = parse(format!("---\ntype: Note\ngenerated: {generated}\nstale_after: {expiry}\n---\n"));
            assert_eq!((note.summary.is_stale(), note.problem.is_none()), (is_stale, true), "{expiry}");
        }
    }
}
