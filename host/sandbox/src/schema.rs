//! Compiles a tool's JSON Schema, and checks arguments against it. The schema is untrusted and runs in the host, so its
//! cost is bounded and it can't load other documents.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

/// The most JSON values that a schema may have once each `$ref` is expanded.
const MAX_VALUES: usize = 5000;
/// The most regular expressions in all of one plugin's schemas. Each can take a tenth of a second to compile.
const MAX_PATTERNS: usize = 200;
const MAX_DEPTH: usize = 64;
const MAX_PROBLEMS_SHOWN: usize = 5;
const LOCATION: &str = "urn:schema";

pub struct Schema(Schemas, SchemaIndex);

impl Schema {
    /// Compiles `schema`. `patterns` is the running total of regular expressions in the plugin's schemas, and this adds
    /// to it.
    pub fn compile(schema: &Value, patterns: &mut usize) -> Result<Self, String> {
        if schema["type"] != "object" {
            return Err("it must be JSON with `\"type\": \"object\"`".into());
        }
        check_complexity(schema, schema, 0, &mut 0)?;
        let own = count_patterns(schema);
        *patterns += own;
        if own > 0 && *patterns > MAX_PATTERNS {
            return Err(format!("the plugin's schemas have over {MAX_PATTERNS} regular expressions; use fewer"));
        }
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // The default loader reads files, so it is replaced with one that loads nothing.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let cause = |error| match error {
            boon::CompileError::ValidationError { src, .. } => explain(&src),
            other => format!("{other:#}"),
        };
        compiler.add_resource(LOCATION, schema.clone()).map_err(cause)?;
        let index = compiler.compile(LOCATION, &mut schemas).map_err(cause)?;
        Ok(Self(schemas, index))
    }

    pub fn check(&self, arguments: &Value) -> Result<(), String> {
        self.0.validate(arguments, self.1).map_err(|error| explain(&error))
    }
}

/// Walks the schema with each `$ref` expanded. Fails if it is too large or too deep, or uses a keyword that this walk
/// can't follow.
fn check_complexity(root: &Value, value: &Value, depth: usize, count: &mut usize) -> Result<(), String> {
    *count += 1;
    if *count > MAX_VALUES || depth > MAX_DEPTH {
        return Err(format!("it refers to itself, or has over {MAX_VALUES} values or {MAX_DEPTH} levels; simplify it"));
    }
    let mut children: Vec<&Value> = value.as_array().into_iter().flatten().collect();
    for (key, child) in value.as_object().into_iter().flatten() {
        children.push(match (&**key, child.as_str()) {
            ("$ref", Some(target)) => {
                let pointer = target.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
                pointer
                    .and_then(|pointer| root.pointer(pointer))
                    .ok_or(format!("its `$ref` to {target:?} is not to a part of itself, like \"#/$defs/name\""))?
            }
            ("$dynamicRef" | "$recursiveRef", Some(_)) => return Err(format!("`{key}` isn't supported")),
            // These would change what a `$ref` means.
            ("$id" | "$schema", Some(_)) if depth > 0 => return Err(format!("`{key}` is allowed only at the top")),
            ("$schema", Some(draft)) if draft.contains("draft-04") => return Err("draft 4 isn't supported".into()),
            _ => child,
        });
    }
    children.into_iter().try_for_each(|child| check_complexity(root, child, depth + 1, count))
}

fn count_patterns(value: &Value) -> usize {
    let own =
        usize::from(value["pattern"].is_string()) + value["patternProperties"].as_object().map_or(0, |it| it.len());
    let children =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    own + children.map(count_patterns).sum::<usize>()
}

fn explain(error: &ValidationError<'_, '_>) -> String {
    fn collect_leaves(error: &ValidationError<'_, '_>, found: &mut Vec<String>) {
        if error.causes.is_empty() && found.len() < MAX_PROBLEMS_SHOWN {
            let place = error.instance_location.to_string();
            let problem =
                format!("{}{}{}", place.trim_start_matches('/'), if place.is_empty() { "" } else { ": " }, error.kind);
            found.push(problem.chars().take(300).collect());
        }
        error.causes.iter().for_each(|cause| collect_leaves(cause, found));
    }
    let mut found = Vec::new();
    collect_leaves(error, &mut found);
    found.join("; ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_are_counted_across_a_plugins_schemas() {
        let (schema, mut patterns) =
            (serde_json::json!({"type": "object", "properties": {"a": {"pattern": "a"}}}), 199);
        assert_eq!([(); 2].map(|()| super::Schema::compile(&schema, &mut patterns).is_ok()), [true, false]);
    }
}
