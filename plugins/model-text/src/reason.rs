//! Finds the reason in the body of an error response. Every server uses a different shape.

use serde_json::Value;

const MAX_CHARS: usize = 600;

/// Returns the reason as a single line. Pass a body that isn't JSON as a `Value::String`.
pub fn reason(body: &Value) -> String {
    let line = sentences(body).join(": ").split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MAX_CHARS) {
        _ if line.is_empty() => "it gave no reason".into(),
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

fn sentences(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        // A gateway passes on its provider's whole body as a string.
        Value::String(text) => match serde_json::from_str::<Value>(text) {
            Ok(inner) if inner.is_object() || inner.is_array() => sentences(&inner),
            _ => vec![text.clone()],
        },
        Value::Array(errors) => errors.iter().flat_map(sentences).collect(),
        Value::Object(fields) if !fields.is_empty() => {
            let steps = value["loc"].as_array().into_iter().flatten();
            let place: Vec<_> = steps.map(|step| step.as_str().map_or(step.to_string(), Into::into)).collect();
            let parts =
                [&value["error"], &value["message"], &value["msg"], &value["detail"], &value["metadata"]["raw"]];
            let mut found: Vec<_> =
                [place.join(".")].into_iter().chain(parts.into_iter().flat_map(sentences)).collect();
            found.retain(|sentence| !sentence.trim().is_empty());
            found.dedup();
            if found.is_empty() { vec![value.to_string()] } else { found }
        }
        Value::Object(_) => Vec::new(),
        other => vec![other.to_string()],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_shape_gives_its_reason() {
        let raw = json!({"error": {"message": "bad signature"}}).to_string();
        for (body, expected) in [
            (json!({"error": {"message": "no", "code": 1}}), "no"),
            (json!({"error": "model not found"}), "model not found"),
            (json!([{"error": {"message": "missing signature"}}]), "missing signature"),
            (
                json!({"error": {"message": "Provider error", "metadata": {"raw": raw}}}),
                "Provider error: bad signature",
            ),
            (json!({"message": {"detail": [{"loc": ["body", 2, "x"], "msg": "forbidden"}]}}), "body.2.x: forbidden"),
            (json!("upstream\r\n  is down"), "upstream is down"),
            (json!({"code": "Busy"}), r#"{"code":"Busy"}"#),
            (json!(""), "it gave no reason"),
            (json!({}), "it gave no reason"),
        ] {
            assert_eq!(super::reason(&body), expected);
        }
        assert_eq!(super::reason(&json!("é".repeat(5000))).chars().count(), 601);
    }
}
