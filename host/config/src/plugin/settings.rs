//! The settings that a plugin declares, and checking the values that it is given.

use base::suggest::{did_you_mean, nearest};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::manifest::Settings;

const DECLARATION_KEYS: [&str; 4] = ["type", "description", "required", "default"];

/// Every setting that a plugin takes. Each is written as a declaration, or just as its default.
#[derive(Deserialize, Serialize, Default, Clone)]
#[serde(try_from = "Settings", into = "Settings")]
pub struct DeclaredSettings(IndexMap<String, Setting>);

#[derive(Deserialize, Serialize, Default, Clone)]
#[serde(default, deny_unknown_fields)]
pub struct Setting {
    /// A setting that is written as its default has none.
    #[serde(rename = "type")]
    pub value_type: Option<SettingType>,
    pub description: String,
    pub required: bool,
    pub default: Value,
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum SettingType {
    #[serde(alias = "str")]
    String,
    #[serde(alias = "int")]
    Integer,
    #[serde(alias = "float")]
    Number,
    #[serde(alias = "bool")]
    Boolean,
    #[serde(alias = "array")]
    List,
    #[serde(alias = "object", alias = "dict")]
    Map,
}

impl SettingType {
    fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::String(_) => Self::String,
            Value::Number(number) if number.is_f64() => Self::Number,
            Value::Number(_) => Self::Integer,
            Value::Bool(_) => Self::Boolean,
            Value::Array(_) => Self::List,
            Value::Object(_) => Self::Map,
        })
    }

    fn admits(self, value: &Value) -> bool {
        Self::of(value).is_none_or(|own| own == self || (own, self) == (Self::Integer, Self::Number))
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::String => "text",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }
}

impl Setting {
    fn read(written: Value) -> Result<Self, String> {
        let Some(fields) = written.as_object().filter(|fields| is_declaration(fields)) else {
            return Ok(Self { default: written, ..Self::default() });
        };
        if let Some(unknown) = fields.keys().find(|key| !DECLARATION_KEYS.contains(&key.as_str())) {
            return Err(format!("it has no key `{unknown}`{}", did_you_mean(unknown, DECLARATION_KEYS)));
        }
        let mut setting: Self = serde_json::from_value(written).map_err(|cause| cause.to_string())?;
        let value_type = setting.value_type.or(SettingType::of(&setting.default)).unwrap_or(SettingType::String);
        setting.value_type = Some(value_type);
        if !value_type.admits(&setting.default) {
            return Err(format!("its default isn't {}; change one of the two", value_type.in_words()));
        } else if setting.required && !is_blank(&setting.default) {
            return Err("it is required, so its default would never be used; leave one of the two out".into());
        }
        Ok(setting)
    }

    fn check(&self, key: &str, value: &Value) -> Result<(), String> {
        match (self.value_type, &self.default) {
            (Some(SettingType::String), _) if value.is_number() || value.is_boolean() => {
                Err(format!("the setting `{key}` is text; put quotes around {value}"))
            }
            // The value isn't quoted, since it may be private.
            (Some(wanted), _) if !wanted.admits(value) => {
                let given = SettingType::of(value).unwrap_or(wanted).in_words();
                Err(format!("the setting `{key}` must be {}, and what it has is {given}", wanted.in_words()))
            }
            (None, Value::Number(_)) if !value.is_number() => {
                Err(format!("the setting `{key}` is {value}; write a plain number, with no unit"))
            }
            (None, Value::Object(_)) if !value.is_object() => {
                Err(format!("under the setting `{key}`, write `name: value` lines"))
            }
            _ => Ok(()),
        }
    }

    /// Reads a value from a command line. What isn't of the right type is left as text, for `check` to refuse.
    pub fn parse(&self, text: &str) -> Value {
        let parsed = serde_json::from_str::<Value>(text).ok();
        match (self.value_type.or(SettingType::of(&self.default)), parsed) {
            (Some(SettingType::String), _) => text.into(),
            (Some(SettingType::Boolean), None) => match &*text.trim().to_lowercase() {
                "true" | "yes" | "on" => true.into(),
                "false" | "no" | "off" => false.into(),
                _ => text.into(),
            },
            (Some(SettingType::List), _) if !text.trim_start().starts_with('[') => {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
            }
            (_, parsed) => parsed.unwrap_or(text.into()),
        }
    }
}

/// Tells a declaration from a default that happens to be a map, such as `{type: json_object}`. A misspelt key still
/// counts, so that it is reported.
fn is_declaration(fields: &Map<String, Value>) -> bool {
    let named_type = fields.get("type").and_then(|name| SettingType::deserialize(name).ok());
    let is_marked = named_type.is_some()
        || fields.get("required").is_some_and(Value::is_boolean)
        || (fields.len() > 1 && DECLARATION_KEYS.iter().any(|key| fields.contains_key(*key)));
    // A default may be a JSON Schema, which has other keys beside a type of `object` or `array`.
    let may_be_schema = fields.get("type").is_some_and(|name| name == "object" || name == "array");
    (named_type.is_some() && !may_be_schema)
        || (is_marked && fields.keys().all(|key| nearest(key, DECLARATION_KEYS).is_some()))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

impl DeclaredSettings {
    /// Declares exactly these settings, for a component that has no `plugin.yaml`.
    pub fn with_defaults(defaults: Settings) -> Self {
        Self(defaults.into_iter().map(|(key, default)| (key, Setting { default, ..Setting::default() })).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Setting)> {
        self.0.iter()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn get(&self, key: &str) -> Result<&Setting, String> {
        self.0.get(key).ok_or_else(|| {
            let elsewhere =
                if self.contains("extraBody") { " (a field of the API's goes under `extraBody`)" } else { "" };
            format!("it has no setting `{key}`{}{elsewhere}", did_you_mean(key, self.0.keys().map(String::as_str)))
        })
    }

    /// Returns `given`, with the default of every other setting. That is null if it has none.
    pub fn filled_in(&self, given: &Settings) -> Settings {
        let defaults = self.iter().map(|(key, setting)| (key.clone(), setting.default.clone()));
        let is_left_empty = |key: &str, value: &Value| {
            value.is_null() && self.0.get(key).is_some_and(|setting| setting.value_type.is_some())
        };
        defaults.chain(given.clone().into_iter().filter(|(key, value)| !is_left_empty(key, value))).collect()
    }

    /// Checks the names and types of the `given` settings.
    pub fn check(&self, given: &Settings) -> Result<(), String> {
        given.iter().try_for_each(|(key, value)| self.get(key)?.check(key, value))
    }

    /// Fails if a required setting has no value. `advice` says how to give one, from the setting's name.
    pub fn check_required(&self, given: &Settings, advice: impl Fn(&str) -> String) -> Result<(), String> {
        let missing = self.iter().filter(|(key, it)| it.required && given.get(*key).is_none_or(is_blank));
        let describe = |(key, setting): (&String, &Setting)| {
            let meaning = base::text::single_spaced(&setting.description);
            let meaning = if meaning.is_empty() { meaning } else { format!(" ({})", meaning.trim_end_matches('.')) };
            format!("it needs the setting `{key}`{meaning}; {}", advice(key))
        };
        let problems = Vec::from_iter(missing.map(describe));
        if problems.is_empty() { Ok(()) } else { Err(problems.join("\n")) }
    }

    /// Returns a value for each required setting, for loading a plugin that won't be called.
    pub fn placeholders(&self) -> Settings {
        let placeholder = |setting: &Setting| match setting.value_type {
            Some(SettingType::Integer | SettingType::Number) => json!(0),
            Some(SettingType::Boolean) => json!(false),
            Some(SettingType::List) => json!([]),
            Some(SettingType::Map) => json!({}),
            // It may be used as an address.
            _ => json!("https://example.invalid"),
        };
        self.iter().filter(|(_, it)| it.required).map(|(key, it)| (key.clone(), placeholder(it))).collect()
    }
}

impl TryFrom<Settings> for DeclaredSettings {
    type Error = String;

    fn try_from(written: Settings) -> Result<Self, String> {
        let read = |(key, value): (String, Value)| {
            if key.contains(char::is_control) {
                return Err(format!("settings: {key:?} isn't a name; keep it on one line"));
            }
            Setting::read(value).map_err(|cause| format!("settings.{key}: {cause}")).map(|setting| (key, setting))
        };
        written.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl From<DeclaredSettings> for Settings {
    fn from(declared: DeclaredSettings) -> Self {
        let write = |setting: Setting| if setting.value_type.is_some() { json!(setting) } else { setting.default };
        declared.0.into_iter().map(|(key, setting)| (key, write(setting))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(yaml: &str) -> Result<DeclaredSettings, String> {
        formats::yaml::parse(yaml)
    }

    #[test]
    fn a_default_that_is_a_map_stays_one() {
        for map in [
            "{}",
            "{type: json_object}",
            "{default: general}",
            "{type: object, properties: {}}",
            "{types: [a], defaults: [b]}",
        ] {
            let filled = declared(&format!("it: {map}")).unwrap().filled_in(&Settings::new());
            assert_eq!(filled["it"], formats::yaml::parse::<Value>(map).unwrap());
        }
    }

    #[test]
    fn a_faulty_declaration_is_named() {
        for (yaml, problem) in [
            ("{type: string, requried: true}", "did you mean `required`"),
            ("{type: strnig, description: A name.}", "unknown variant `strnig`"),
            ("{type: string, required: true, enum: [a]}", "it has no key `enum`"),
            ("{type: integer, default: 1.5}", "its default isn't a whole number"),
            ("{required: true, default: a}", "its default would never be used"),
        ] {
            let error = declared(&format!("it: {yaml}")).err().unwrap();
            assert!(error.contains("settings.it: ") && error.contains(problem), "{error}");
        }
    }

    #[test]
    fn text_from_a_command_line_is_read_as_the_declared_type_or_refused() {
        for (value_type, text, wanted) in [
            ("string", "007", Some(json!("007"))),
            ("string", "true", Some(json!("true"))),
            ("integer", "7", Some(json!(7))),
            ("integer", "7.5", None),
            ("integer", "7 days", None),
            ("number", "7", Some(json!(7))),
            ("boolean", "Yes", Some(json!(true))),
            ("boolean", "1", None),
            ("list", "a, b", Some(json!(["a", "b"]))),
            ("list", "7", Some(json!(["7"]))),
            ("list", "[1]", Some(json!([1]))),
            ("list", "[a", None),
            ("map", r#"{"a": 1}"#, Some(json!({"a": 1}))),
            ("map", "a", None),
        ] {
            // The round trip is the one that the cache makes.
            let written = json!(declared(&format!("it: {{type: {value_type}}}")).unwrap());
            let settings = DeclaredSettings::deserialize(written).unwrap();
            let value = settings.get("it").unwrap().parse(text);
            let is_taken = settings.check(&Settings::from_iter([("it".into(), value.clone())])).is_ok();
            assert_eq!(is_taken.then_some(value), wanted, "{value_type} {text}");
        }
    }

    #[test]
    fn a_required_setting_cant_be_blank() {
        let settings = declared("it: {required: true, description: A name.}").unwrap();
        let check = |value| settings.check_required(&Settings::from_iter([("it".into(), value)]), |_| "set it".into());
        for blank in [json!(null), json!(" ")] {
            assert_eq!(check(blank), Err("it needs the setting `it` (A name); set it".into()));
        }
        assert_eq!(check(json!("a")), Ok(()));
    }
}
