//! Orders a list of notes by a frontmatter value.

use std::cmp::Ordering;

use errors::Failure;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conditions::{field, is_blank, number_in, text_of};
use crate::Hit;
use crate::dates::parse_date_in;

/// Longer texts are ordered by their start, so that a cursor stays short.
const MAX_KEY_CHARS: usize = 100;

pub struct Sort {
    pub key: String,
    is_descending: bool,
    zone: TimeZone,
}

#[derive(Serialize, Deserialize, PartialEq, PartialOrd)]
enum SortValue {
    Number(f64),
    Time(Timestamp),
    Text(String),
}

/// A note's place in the order: its value, if it has one, and then its path. A cursor holds one, so it stays right
/// while the caller edits the notes that it has listed.
#[derive(Serialize, Deserialize)]
struct Place(Option<SortValue>, String);

impl Sort {
    /// Takes `due`, `-due` or `due desc`.
    pub fn parse(text: &str, zone: TimeZone) -> Self {
        let text = text.trim();
        let (key, is_descending) = match text.rsplit_once([' ', ':']) {
            Some((key, order)) if ["asc", "desc"].contains(&&*order.to_lowercase()) => (key, order.len() == 4),
            _ => text.strip_prefix('-').map_or((text, false), |key| (key, true)),
        };
        Self { key: key.trim().into(), is_descending, zone }
    }

    /// Sorts the notes, and drops those up to `cursor`. Notes without the key come last.
    pub fn apply(&self, hits: Vec<Hit>, cursor: &str) -> Result<Vec<Hit>, Failure> {
        let mut placed = Vec::from_iter(hits.into_iter().map(|hit| (self.place_of(&hit), hit)));
        if cursor.is_empty() && !placed.is_empty() && placed.iter().all(|(Place(value, _), _)| value.is_none()) {
            let key = &self.key;
            return Err(Failure::invalid(format!(
                "sort: none of these notes has `{key}`; give one frontmatter key, such as title or -generated.at"
            )));
        }
        if !cursor.is_empty() {
            let last = serde_json::from_str(cursor)
                .map_err(|_| Failure::invalid("cursor must be the `next_cursor` of a page with the same `sort`"))?;
            placed.retain(|(place, _)| self.compare(place, &last).is_gt());
        }
        placed.sort_by(|(a, _), (b, _)| self.compare(a, b));
        Ok(placed.into_iter().map(|(_, hit)| hit).collect())
    }

    pub fn cursor_after(&self, hit: &Hit) -> String {
        serde_json::to_string(&self.place_of(hit)).unwrap_or_default()
    }

    fn place_of(&self, Hit { path, summary, .. }: &Hit) -> Place {
        // Every note has these, even if its frontmatter doesn't.
        let value = match &*self.key {
            "id" | "path" => &Value::from(path.as_str()),
            "title" => &Value::from(&*summary.title),
            "type" => &Value::from(&*summary.kind),
            "status" => &Value::from(&*summary.status),
            key => field(&summary.frontmatter, key),
        };
        let value = value.get(0).unwrap_or(value);
        let time = || parse_date_in(&self.zone, value.as_str()?).map(SortValue::Time);
        let text = || SortValue::Text(format!("{:.MAX_KEY_CHARS$}", text_of(value)));
        let value =
            (!is_blank(value)).then(|| number_in(value).map(SortValue::Number).or_else(time).unwrap_or_else(text));
        Place(value, path.to_string())
    }

    fn compare(&self, Place(a, a_path): &Place, Place(b, b_path): &Place) -> Ordering {
        let by_value = a.partial_cmp(b).unwrap_or(Ordering::Equal);
        let by_value = if self.is_descending { by_value.reverse() } else { by_value };
        a.is_none().cmp(&b.is_none()).then(by_value).then_with(|| a_path.cmp(b_path))
    }
}
