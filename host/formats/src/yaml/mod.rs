//! Reads YAML that anyone may have written, at a bounded cost.

mod brackets;
mod edit;
mod source;
mod tree;

use std::cell::Cell;
use std::fmt;

use base::suggest::nearest;
use brackets::check_brackets;
pub use edit::{Step, insert, nest, remove, remove_item};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde_yaml::Value;
pub use source::Source;

const MAX_NESTING: usize = 64;
/// How many times larger than its text a document may become through aliases.
const MAX_EXPANSION: usize = 8;

/// Parses YAML. The error gives the key and line if the parser reports them, and suggests a fix for a misspelt name.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let text = text.trim_start_matches('\u{feff}');
    check_cost(text)?;
    // Only `Value` notices a repeated key in a map.
    serde_yaml::from_str::<Value>(text).map_err(|error| explain(text, &error))?;
    serde_yaml::from_str(text).map_err(|error| explain(text, &error))
}

fn check_cost(text: &str) -> Result<(), String> {
    check_brackets(text)?;
    let budget = Cell::new(MAX_EXPANSION * text.len() + 1024);
    CostCounter { budget: &budget, depth: 0 }
        .deserialize(serde_yaml::Deserializer::from_str(text))
        .map_err(|error| explain(text, &error))
}

/// Adds the most likely fix to a parser error.
fn explain(text: &str, error: &serde_yaml::Error) -> String {
    let message = error.to_string();
    let line = error.location().and_then(|at| text.lines().nth(at.line().saturating_sub(1))).unwrap_or_default();
    let fix = match intended_name(&message) {
        _ if let Some(index) = text
            .lines()
            .position(|line| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}')) =>
        {
            format!("line {} has a no-break space; type a plain one", index + 1)
        }
        _ if line.starts_with("```") => "remove the ``` lines".into(),
        _ if line.trim_start_matches(' ').starts_with('\t') => "indent with spaces, not tabs".into(),
        Some(name) => format!("did you mean `{name}`?"),
        _ if message.starts_with("unknown field `0") => "write a number without commas".into(),
        _ if message.contains("`apiKeyEnv`") => "an executor's own setting goes under `settings`".into(),
        _ if message.contains("`0`, expected a nonzero") => "write a number above 0".into(),
        _ if message.contains("mapping values are not allowed") => {
            "check the indentation, and put quotes around a value that holds `: `".into()
        }
        _ if message.contains("duplicate entry") => "keep one of the two".into(),
        _ if ["u16", "u32", "u64", "usize", "f64"].iter().any(|kind| message.contains(kind)) => {
            "write a plain number, with no unit".into()
        }
        _ if message.contains("expected a boolean") => "write true or false".into(),
        _ if message.contains("expected a sequence") => "write a list, with `- ` before each item".into(),
        _ if message.contains("expected a map") => "write `key: value` lines".into(),
        _ if message.contains("unit value") => "give it a value, in quotes if it starts with `#`".into(),
        _ if message.contains("map, expected a string") => "put quotes around a value that holds `: `".into(),
        _ if message.contains("expected a string") && !message.contains("sequence") => "put it in quotes".into(),
        _ if message.contains("cannot start any token") => "put quotes around a value that starts with a symbol".into(),
        _ if message.contains("did not find expected") => "check the indentation, brackets and quotes".into(),
        _ if message.contains("more than one document") => "remove the `---` line in the middle".into(),
        _ => return message,
    };
    format!("{message}; {fix}")
}

/// Guesses the intended name from serde's message "unknown field `x`, expected one of `a`, `b`".
fn intended_name(message: &str) -> Option<&str> {
    let mut names = message.split('`').skip(1).step_by(2);
    let typed = names.next()?;
    if message.contains("unknown ") { nearest(typed, names) } else { None }
}

/// Walks a document without building it, spending a budget on each node and string.
#[derive(Clone, Copy)]
struct CostCounter<'a> {
    budget: &'a Cell<usize>,
    depth: usize,
}

impl CostCounter<'_> {
    fn spend<E: de::Error>(self, cost: usize) -> Result<(), E> {
        let left = self
            .budget
            .get()
            .checked_sub(cost)
            .ok_or_else(|| E::custom("its aliases expand too far; write the values out"))?;
        self.budget.set(left);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for CostCounter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.spend(1)?;
        if self.depth > MAX_NESTING {
            return Err(de::Error::custom(format!("it is nested over {MAX_NESTING} deep; flatten it")));
        }
        deserializer.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

macro_rules! free_scalars {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for CostCounter<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("plain YAML, without `!tags`")
    }

    free_scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    free_scalars!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }
}
