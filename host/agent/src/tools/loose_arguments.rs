//! Respells a tool's arguments as its schema wants them, where their meaning is plain. Models often send `"5"` for `5`,
//! or a list as a string. Whatever is ambiguous stays as it is, for the tool's own check to refuse.

use serde_json::{Value, json};

/// A schema may refer to itself, and a plugin writes it.
const MAX_DEPTH: usize = 16;
const MAX_CHOICES: usize = 64;
/// In an array's schema, this `format` says that no item holds a comma.
const COMMA_SEPARATED: &str = "comma-separated";

pub fn conform(arguments: &mut Value, schema: &Value) {
    conform_within(arguments, schema, schema, 0);
}

fn conform_within(value: &mut Value, schema: &Value, root: &Value, depth: usize) {
    let choices = choices_of(schema, root);
    if depth > MAX_DEPTH || choices.iter().any(|choice| choice.get("type").is_none()) {
        return;
    }
    if !choices.iter().any(|choice| fits(value, choice)) {
        let mut readings = choices.iter().flat_map(|it| types_of(it).filter_map(|kind| read_as(value, kind, it)));
        let Some(reading) = readings.next() else { return };
        // `"1"` could be a number or a list of one, and then the nearer reading is the plain one.
        *value = if reading.is_array() { readings.find(|other| !other.is_array()).unwrap_or(reading) } else { reading };
    }
    let fitting = Vec::from_iter(choices.into_iter().filter(|choice| fits(value, choice)));
    let [schema] = fitting[..] else { return };
    match value {
        Value::Object(fields) => fields.retain(|key, field| {
            let Some(inner) = schema["properties"].get(key).or(schema.get("additionalProperties")) else { return true };
            let is_required = schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)));
            // Deeper down, dropping a key can widen a filter, so only a true null is dropped there.
            if !is_required && (depth == 0 || field.is_null()) && is_left_out(field, &choices_of(inner, root)) {
                return false;
            }
            conform_within(field, inner, root, depth + 1);
            true
        }),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| conform_within(item, &schema["items"], root, depth + 1))
        }
        Value::String(text) => {
            let named = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            if let [name] = Vec::from_iter(named.filter(|name| name.eq_ignore_ascii_case(text.trim())))[..] {
                *text = name.into();
            }
        }
        _ => {}
    }
}

/// The alternatives that a schema allows, with its references followed.
fn choices_of<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let (mut pending, mut choices) = (vec![schema], Vec::new());
    for _ in 0..MAX_CHOICES {
        let Some(schema) = pending.pop() else { return choices };
        let referred = schema["$ref"].as_str().and_then(|name| root.pointer(name.strip_prefix('#')?));
        let alternatives = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        match (referred, alternatives.filter(|_| schema.get("type").is_none())) {
            (Some(referred), _) => pending.push(referred),
            (None, Some(alternatives)) => pending.extend(alternatives.iter().rev()),
            (None, None) => choices.push(schema),
        }
    }
    vec![&Value::Null]
}

fn types_of(schema: &Value) -> impl Iterator<Item = &str> {
    let types = &schema["type"];
    types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice).iter().filter_map(Value::as_str)
}

fn fits(value: &Value, schema: &Value) -> bool {
    types_of(schema).any(|kind| match kind {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        _ => value.is_object(),
    })
}

/// Whether an optional argument says "nothing" in a way that its type doesn't allow.
fn is_left_out(value: &Value, choices: &[&Value]) -> bool {
    let is_nothing = value.is_null() || value.as_str().is_some_and(|text| ["", "null", "None"].contains(&text.trim()));
    is_nothing && choices.iter().all(|choice| choice.get("type").is_some() && !fits(value, choice))
}

fn read_as(value: &Value, kind: &str, schema: &Value) -> Option<Value> {
    let text = value.as_str().map(str::trim);
    // Text that isn't JSON may have Python's single quotes, which YAML takes.
    let parsed = |opening| {
        let text = text.filter(|text| text.starts_with(opening))?;
        serde_json::from_str::<Value>(text).ok().or_else(|| formats::yaml::parse(text).ok())
    };
    let number = || value.as_number().cloned().or_else(|| text?.parse().ok());
    match (kind, value) {
        ("null", _) | (_, Value::Null) => None,
        ("array", Value::String(_)) if text?.starts_with('[') => parsed('['),
        ("array", Value::String(_)) if schema["format"] == COMMA_SEPARATED => {
            Some(text?.split(',').map(str::trim).filter(|item| !item.is_empty()).collect())
        }
        // This may be one item or several.
        ("array", Value::String(_)) if text?.contains([',', '\n']) && !text?.starts_with('{') => None,
        ("array", _) => Some(json!([value])),
        (_, Value::Array(items)) => match &items[..] {
            [item] if fits(item, schema) => Some(item.clone()),
            [item] if !item.is_array() => read_as(item, kind, schema),
            _ => None,
        },
        ("object", _) => parsed('{'),
        ("number", _) => number().map(Value::Number),
        ("integer", _) => {
            let number = number()?;
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15);
            if number.is_f64() { whole.map(|whole| json!(whole as i64)) } else { Some(number.into()) }
        }
        ("boolean", _) => match text.map_or(value.to_string(), str::to_lowercase).as_str() {
            "true" | "yes" | "1" => Some(true.into()),
            "false" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        // A fraction has lost its spelling: `1.10` arrives as `1.1`.
        ("string", _) => (value.is_boolean() || value.is_i64() || value.is_u64()).then(|| value.to_string().into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conformed(schema: Value, value: Value) -> Value {
        let mut arguments = json!({"it": value});
        let defined = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        conform(&mut arguments, &json!({"type": "object", "properties": {"it": schema}, "$defs": {"N": defined}}));
        arguments.get("it").cloned().unwrap_or(json!("left out"))
    }

    #[test]
    fn a_plain_meaning_is_taken() {
        let list = json!({"type": ["array", "null"], "items": {"type": "string"}});
        for (schema, given, expected) in [
            (json!({"type": "integer"}), json!(" 5 "), json!(5)),
            (json!({"type": "integer"}), json!(5.0), json!(5)),
            (json!({"type": "number"}), json!("0.5"), json!(0.5)),
            (json!({"type": "boolean"}), json!("True"), json!(true)),
            (json!({"type": "boolean"}), json!(null), json!("left out")),
            (json!({"type": ["integer", "null"]}), json!("null"), json!("left out")),
            (json!({"type": "string"}), json!(2027), json!("2027")),
            (json!({"type": "string"}), json!(["a"]), json!("a")),
            (json!({"type": "string", "enum": ["content"]}), json!("Content"), json!("content")),
            (list.clone(), json!(r#"["a", 1]"#), json!(["a", "1"])),
            (list.clone(), json!("['a', 'b']"), json!(["a", "b"])),
            (list, json!("a b"), json!(["a b"])),
            (json!({"type": "array", "format": "comma-separated"}), json!("a, b"), json!(["a", "b"])),
            (json!({"anyOf": [{"$ref": "#/$defs/N"}, {"type": "null"}]}), json!(r#"{"n": "1"}"#), json!({"n": 1})),
        ] {
            assert_eq!(conformed(schema, given.clone()), expected, "{given}");
        }
    }

    #[test]
    fn what_fits_or_is_ambiguous_stays() {
        for (schema, given) in [
            (json!({"type": "string"}), json!("[1]")),
            (json!({"type": "string"}), json!("null")),
            (json!({"type": "string"}), json!(1.1)),
            (json!({"type": "string"}), json!(["a", "b"])),
            (json!({"type": ["string", "integer"]}), json!("5")),
            (json!({"type": "integer"}), json!("5.5")),
            (json!({"type": "boolean"}), json!("maybe")),
            (json!({"type": "array"}), json!("Smith, 2020")),
            (json!({}), json!("5")),
            (json!({"$ref": "#/properties/it"}), json!("5")),
        ] {
            assert_eq!(conformed(schema, given.clone()), given);
        }
    }
}
