//! Adjusts a tool's input schema before it is shown to a model or a client.

use std::collections::HashSet;

use serde_json::{Value, json};

/// This `format` says that an argument's description tells a model which keys it takes.
const AS_DESCRIBED: &str = "as-described";
/// This `format` says that a model needs only the text form of a value that has others too.
const USUALLY_TEXT: &str = "usually-text";

/// Adds an empty `properties` to each object schema that lacks it, because some APIs require the key. An argument that
/// then lists none says that it takes any, or a server that holds a model to the schema would allow only `{}`.
pub fn add_properties(schema: &mut Value) {
    let mut is_root = true;
    for_each_schema(schema, &mut |schema| {
        let is_argument = !std::mem::take(&mut is_root);
        let is_object = |kind: &Value| kind == "object";
        let describes_object =
            is_object(&schema["type"]) || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(is_object));
        if describes_object
            && let Some(keys) = schema.as_object_mut()
            && *keys.entry("properties").or_insert(json!({})) == json!({})
            && is_argument
        {
            keys.entry("additionalProperties").or_insert(true.into());
        }
    });
}

/// Removes the keywords that tell a model nothing. Use this only for a tool that checks its own arguments, and treats a
/// null as "not given".
pub fn shorten(schema: &mut Value) {
    drop_aliases(schema);
    for_each_schema(schema, &mut |schema| {
        if schema.get("format").is_some_and(|format| format == USUALLY_TEXT) {
            *schema = json!({"type": "string"});
        }
        if schema["format"] == AS_DESCRIBED {
            let object = if schema.get("items").is_some() { &mut schema["items"] } else { &mut *schema };
            object["properties"] = json!({});
            object["additionalProperties"] = true.into();
            object.as_object_mut().map(|keys| keys.shift_remove("required"));
        }
        let Some(keys) = schema.as_object_mut() else { return };
        let is_free_form = keys.get("properties") == Some(&json!({}));
        keys.retain(|key, value| match &**key {
            "format" => false,
            "additionalProperties" => !value.is_boolean() || (is_free_form && *value == true),
            "minimum" | "default" => ![json!(0), json!(false), json!(""), Value::Null].contains(value),
            _ => true,
        });
        if let Some([kind, null]) = keys.get("type").and_then(Value::as_array).map(Vec::as_slice)
            && null == "null"
        {
            keys["type"] = kind.clone();
        }
    });
}

/// Removes each optional argument whose description says only that it is the same as another.
fn drop_aliases(schema: &mut Value) {
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(arguments) = schema.get_mut("properties").and_then(Value::as_object_mut) else { return };
    let descriptions = Vec::from_iter(arguments.keys().map(|name| json!(format!("The same as {name}."))));
    arguments.retain(|name, argument| {
        required.contains(&json!(name)) || argument.get("description").is_none_or(|it| !descriptions.contains(it))
    });
}

/// Removes each argument's description if an earlier tool has given the same one for an argument of the same name.
pub fn drop_repeated_descriptions(schema: &mut Value, seen: &mut HashSet<(String, Value)>) {
    for (name, argument) in schema["properties"].as_object_mut().into_iter().flatten() {
        if let Some(keys) = argument.as_object_mut()
            && keys.get("description").is_some_and(|description| !seen.insert((name.clone(), description.clone())))
        {
            keys.shift_remove("description");
        }
    }
}

fn for_each_schema(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    visit(schema);
    for (key, value) in schema.as_object_mut().into_iter().flatten() {
        let children: Vec<_> = match (&**key, value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().collect(),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().collect(),
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        };
        children.into_iter().for_each(|schema| for_each_schema(schema, visit));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_argument_is_never_taken_for_a_keyword() {
        let mut schema = json!({"type": "object", "additionalProperties": false, "properties": {
            "format": {"type": ["integer", "null"], "format": "uint", "minimum": 0, "default": 3},
            "list": {"items": {"anyOf": [{"type": ["object", "null"], "default": {"type": "object"}}]}},
        }});
        super::add_properties(&mut schema);
        super::shorten(&mut schema);
        let expected = json!({"type": "object", "properties": {
            "format": {"type": "integer", "default": 3},
            "list": {"items": {"anyOf": [{"type": "object", "default": {"type": "object"}, "properties": {},
                "additionalProperties": true}]}},
        }});
        assert_eq!(schema, expected);
    }

    #[test]
    fn a_description_is_given_once_for_each_name() {
        let schema = |name: &str| json!({"properties": {name: {"description": "A day."}}});
        let (mut schemas, mut seen) = (["since", "until", "since"].map(schema), Default::default());
        schemas.iter_mut().for_each(|schema| super::drop_repeated_descriptions(schema, &mut seen));
        assert_eq!(schemas, [schema("since"), schema("until"), json!({"properties": {"since": {}}})]);
    }
}
