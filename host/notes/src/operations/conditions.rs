//! The `fields` filter, which matches and compares frontmatter values as a person would.

use std::cmp::Ordering;

use errors::Failure;
use gate::{WsPath, fold};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use record::rules::Violation;
use record::stamp::is_host_key;
use serde_json::{Map, Value};

use crate::dates::{parse_date_in, parse_day};

const OPERATORS: &str = "$lt, $lte, $gt, $gte, $eq, $ne, $in, $nin and $exists";

pub struct Conditions {
    tests: Vec<(String, Test)>,
    zone: TimeZone,
    /// The notes that had a value that can't be compared, with that value. A note may be asked about several times.
    incomparable: IndexMap<WsPath, String>,
}

enum Test {
    Equals(Value),
    Differs(Value),
    Exists(bool),
    Compares(fn(Ordering) -> bool, Bound),
}

enum Bound {
    Number(f64),
    /// This stands for the whole day, so a time on that day is neither before it nor after it.
    Day(Date),
    Time(Timestamp),
}

impl Conditions {
    pub fn parse(fields: Option<&Map<String, Value>>, zone: TimeZone) -> Result<Self, Failure> {
        let mut tests = Vec::new();
        for (key, wanted) in fields.into_iter().flatten() {
            let parsed =
                parse_tests(wanted, &zone).map_err(|cause| Failure::invalid(format!("fields.{key}: {cause}")))?;
            tests.extend(parsed.into_iter().map(|test| (key.clone(), test)));
        }
        Ok(Self { tests, zone, incomparable: IndexMap::new() })
    }

    pub fn admit(&mut self, path: &WsPath, frontmatter: &Value) -> bool {
        self.tests.iter().all(|(key, test)| match (test, field(frontmatter, key)) {
            (Test::Equals(wanted), found) => is_match(found, wanted),
            (Test::Differs(unwanted), found) => !is_match(found, unwanted),
            (Test::Exists(wanted), found) => is_blank(found) != *wanted,
            (Test::Compares(accepts, bound), found) => {
                let items = found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
                let orders = Vec::from_iter(items.iter().filter_map(|item| bound.order_of(item, &self.zone)));
                if orders.is_empty() && !is_blank(found) {
                    self.incomparable
                        .entry(path.clone())
                        .or_insert_with(|| format!("{key}: {:.40}", found.to_string()));
                }
                orders.into_iter().any(accepts)
            }
        })
    }

    /// Returns the note that the warning quotes, too.
    pub fn warning(&self) -> Option<(&WsPath, Violation)> {
        let (count, (path, example)) = (self.incomparable.len(), self.incomparable.first()?);
        let message = format!(
            "{count} left out for a value that can't be compared, such as `{example}` in {path}; write dates as 2027-01-31"
        );
        Some((path, Violation::warning("incomparable", message)))
    }
}

fn parse_tests(wanted: &Value, zone: &TimeZone) -> Result<Vec<Test>, String> {
    match wanted {
        Value::Object(operators) if operators.is_empty() => Err(format!("give a value, or one of {OPERATORS}")),
        Value::Object(operators) => operators.iter().map(|(name, value)| parse_test(name, value, zone)).collect(),
        Value::Array(choices) if choices.iter().any(Value::is_object) => {
            Err("a list can hold only plain values".into())
        }
        _ => {
            // Text such as "< 2027-01-15" can only be meant as a comparison.
            let signs = [("<=", "lte"), (">=", "gte"), ("<", "lt"), (">", "gt")];
            let comparison = signs.into_iter().find_map(|(sign, name)| {
                parse_test(name, &wanted.as_str()?.strip_prefix(sign)?.trim().into(), zone).ok()
            });
            Ok(vec![comparison.unwrap_or_else(|| Test::Equals(wanted.clone()))])
        }
    }
}

fn parse_test(operator: &str, value: &Value, zone: &TimeZone) -> Result<Test, String> {
    if value.is_object() || value.as_array().is_some_and(|items| items.iter().any(Value::is_object)) {
        return Err(format!("{operator} takes plain values; for a nested key, use a dotted name such as generated.by"));
    }
    let accepts = match operator.trim_start_matches('$').to_lowercase().as_str() {
        "eq" | "in" => return Ok(Test::Equals(value.clone())),
        "ne" | "nin" => return Ok(Test::Differs(value.clone())),
        "exists" => return text_of(value).parse().map(Test::Exists).map_err(|_| "$exists takes true or false".into()),
        "lt" => Ordering::is_lt,
        "lte" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "gte" => Ordering::is_ge,
        _ => return Err(format!("`{operator}` isn't supported; use {OPERATORS}, or a dotted name for a nested key")),
    };
    let text = value.as_str().unwrap_or_default();
    let bound = (number_in(value).map(Bound::Number))
        .or_else(|| parse_day(text).map(Bound::Day))
        .or_else(|| parse_date_in(zone, text).map(Bound::Time));
    let advice = || format!("{operator} takes a number, or a date such as 2027-01-31, and {value} is neither");
    Ok(Test::Compares(accepts, bound.ok_or_else(advice)?))
}

impl Bound {
    /// Whether `value` is below, at or above this, if it is the same kind of thing.
    fn order_of(&self, value: &Value, zone: &TimeZone) -> Option<Ordering> {
        let time = || parse_date_in(zone, value.as_str()?);
        match self {
            Self::Number(bound) => number_in(value)?.partial_cmp(bound),
            Self::Day(bound) => Some(zone.to_datetime(time()?).date().cmp(bound)),
            Self::Time(bound) => Some(time()?.cmp(bound)),
        }
    }
}

pub fn number_in(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

/// Obsidian writes a property that has no value as null or as empty text.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// Looks up a key in any letter case, or else as a dotted path. A path into one of the host's keys is never taken as
/// spelt, since an agent could write a key named `generated.by` and so pass for another author.
pub fn field<'a>(frontmatter: &'a Value, key: &str) -> &'a Value {
    let get = |value: &'a Value, key: &str| {
        let in_other_case = || value.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
        value.get(key).or_else(|| Some(in_other_case()?.1))
    };
    let is_in_host_key = key.split_once('.').is_some_and(|(top, _)| is_host_key(top));
    let as_spelt = get(frontmatter, key).filter(|_| !is_in_host_key);
    as_spelt.or_else(|| key.split('.').try_fold(frontmatter, get)).unwrap_or(&Value::Null)
}

/// `2` equals `"2"`, case and a date's spelling are ignored, and a list on either side means any of its items.
fn is_match(found: &Value, wanted: &Value) -> bool {
    let day = |value: &Value| parse_day(value.as_str()?);
    match (found, wanted) {
        (_, Value::Array(choices)) => choices.iter().any(|choice| is_match(found, choice)),
        (Value::Array(items), _) => items.iter().any(|item| is_match(item, wanted)),
        _ => text_of(found) == text_of(wanted) || day(wanted).is_some_and(|wanted| day(found) == Some(wanted)),
    }
}

pub fn text_of(value: &Value) -> String {
    fold(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}
