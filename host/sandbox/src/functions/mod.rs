//! Makes a tool of each function that a component exports, for a component that knows nothing of OpenStation.
//!
//! - `shape` is a WIT type that has a JSON form, and gives its schema. `values` converts in both directions.
//! - `comments` finds the descriptions, in the WIT comments that a component may carry.

mod comments;
mod shape;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use errors::Failure;
use mcp::{Annotations, ToolInfo};
use serde_json::{Value, json};
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, InstancePre, Type, Val};

use self::comments::{Comments, Scope};
use self::shape::{Field, Shape};
use crate::bindings::types::ToolOutput;
use crate::bundle::is_own_export;
use crate::guest::Guest;
use crate::{ListedTool, MAX_OUTPUT_BYTES, MAX_TOOLS};

/// The key of a structured result that isn't a record.
const RESULT: &str = "result";

struct Function {
    tool_name: String,
    /// The exported interface that it is in, if any.
    interface: Option<String>,
    name: String,
    function_type: ComponentFunc,
}

/// A function's types, as a tool has them.
struct Signature {
    parameters: Vec<Field<Shape>>,
    /// What it gives when it succeeds.
    output: Option<Shape>,
}

/// Lists the tools of a component, whose file is `wasm`. No code runs for this.
pub fn list(component: &Component, wasm: &[u8]) -> Result<Vec<ListedTool>> {
    let (functions, comments) = (exported_functions(component), Comments::read(wasm, component));
    let (mut tools, mut bytes, mut patterns) = (Vec::new(), 0, 0);
    for function in functions {
        let scope = comments.scope(function.interface.as_deref());
        let description = scope.of_function(&function.name);
        let mut info = ToolInfo {
            name: function.tool_name.clone(),
            description: description.unwrap_or_else(|| format!("Calls the plugin's function `{}`.", function.name)),
            input_schema: Value::Null,
            output_schema: None,
            annotations: Annotations::default(),
        };
        let signature = function.signature(&scope);
        if let Ok(Signature { parameters, output }) = &signature {
            (info.input_schema, info.output_schema) =
                (Shape::Record(parameters.clone()).schema(), output.clone().and_then(output_schema));
        }
        bytes += json!(info).to_string().len();
        ensure!(
            tools.len() < MAX_TOOLS && bytes <= MAX_OUTPUT_BYTES,
            "it exports over {MAX_TOOLS} functions, or their descriptions take over {MAX_OUTPUT_BYTES} bytes"
        );
        tools.push(match signature {
            Ok(_) => ListedTool::checked(info, &mut patterns),
            Err(reason) => ListedTool { info, bad_schema: None, unusable: Some(reason) },
        });
    }
    Ok(tools)
}

/// Calls the function behind a tool, in a new instance.
pub async fn call(
    linked: &InstancePre<Guest>,
    store: &mut Store<Guest>,
    tool: &str,
    arguments: &Value,
) -> wasmtime::Result<Result<ToolOutput, Failure>> {
    let component = linked.component();
    let found = exported_functions(component).into_iter().find_map(|function| {
        let signature = (function.tool_name == tool).then(|| function.signature(&Scope::default()))?.ok()?;
        let interface = function.interface.and_then(|name| component.get_export_index(None, &name));
        Some((component.get_export_index(interface.as_ref(), &function.name)?, signature, function.function_type))
    });
    let Some((index, signature, function_type)) = found else {
        return Ok(Err(Failure::not_found(format!("this plugin has no tool `{tool}`"))));
    };
    let read = |field: &Field<Shape>| field.read_from(arguments);
    let parameters = match signature.parameters.iter().map(read).collect::<Result<Vec<_>, _>>() {
        Ok(parameters) => parameters,
        Err(problem) => return Ok(Err(Failure::invalid(format!("bad arguments for {tool}: {problem}")))),
    };

    let instance = linked.instantiate_async(&mut *store).await?;
    let function = instance.get_func(&mut *store, index).ok_or(wasmtime::Error::msg("the function is missing"))?;
    let mut results = vec![Val::Bool(false); function_type.results().len()];
    function.call_async(&mut *store, &parameters, &mut results).await?;
    Ok(match results.pop() {
        // A call that fails keeps none of its writes.
        Some(Val::Result(Err(error))) => Err(failure(tool, error.as_deref())),
        Some(Val::Result(Ok(value))) => Ok(output(value.as_deref())),
        value => Ok(output(value.as_ref())),
    })
}

fn exported_functions(component: &Component) -> Vec<Function> {
    let (engine, component_type, mut functions) = (component.engine(), component.component_type(), Vec::new());
    let exports = Vec::from_iter(component_type.exports(engine).filter(|(name, _)| is_own_export(name)));
    let mut uses = HashMap::<_, usize>::new();
    exports.iter().for_each(|(name, _)| *uses.entry(short_name(name)).or_default() += 1);
    let mut add = |interface: Option<&str>, name: &str, item| {
        let ComponentItem::ComponentFunc(function_type) = item else { return };
        // The plugin's own name comes first, and a tool's name must be short, so the package is named only if need be.
        let tool_name = match interface {
            None => name.into(),
            Some(interface) if uses[short_name(interface)] == 1 => format!("{}_{name}", short_name(interface)),
            Some(interface) => format!("{}_{name}", interface.replace([':', '/', '@', '.'], "_")),
        };
        functions.push(Function {
            tool_name,
            interface: interface.map(String::from),
            name: name.into(),
            function_type,
        });
    };
    for (name, export) in exports {
        match export.ty {
            ComponentItem::ComponentInstance(instance) => {
                instance.exports(engine).for_each(|(inner, export)| add(Some(name), inner, export.ty));
            }
            item => add(None, name, item),
        }
    }
    functions
}

/// `values`, of `example:typed/values@1.0.0`.
fn short_name(interface: &str) -> &str {
    interface.split('@').next().and_then(|name| name.rsplit('/').next()).unwrap_or(interface)
}

impl Function {
    /// The error is the reason that the function can't be a tool.
    fn signature(&self, comments: &Scope<'_>) -> Result<Signature, String> {
        let mut parts = 0;
        let mut shape_of = |value_type: &Type| Shape::of(value_type, comments, &mut parts);
        let mut fields = Vec::new();
        for (name, value_type) in self.function_type.params() {
            let shape = shape_of(&value_type).map_err(|problem| format!("its parameter `{name}` {problem}"))?;
            fields.push(Field { name: name.into(), description: None, shape });
        }
        let result = self.function_type.results().next().map(|value_type| shape_of(&value_type)).transpose();
        let output = match result.map_err(|problem| format!("its result {problem}"))? {
            Some(Shape::Result(ok, _)) => ok.map(|ok| *ok),
            other => other,
        };
        Ok(Signature { parameters: fields, output })
    }
}

fn output_schema(output: Shape) -> Option<Value> {
    match output {
        Shape::String => None,
        Shape::Record(_) => Some(output.schema()),
        shape => Some(Shape::Record(vec![Field { name: RESULT.into(), description: None, shape }]).schema()),
    }
}

fn output(value: Option<&Val>) -> ToolOutput {
    match value {
        None => ToolOutput { text: "Done.".into(), structured: None },
        Some(Val::String(text)) => ToolOutput { text: text.clone(), structured: None },
        Some(value) => {
            let json = values::write(value);
            let text = json.to_string();
            let structured = if let Val::Record(_) = value { text.clone() } else { json!({RESULT: json}).to_string() };
            ToolOutput { text, structured: Some(structured) }
        }
    }
}

fn failure(tool: &str, error: Option<&Val>) -> Failure {
    let failure = match error {
        None => Failure::failed(format!("{tool} failed, and gives no reason")),
        Some(Val::String(message)) => Failure::failed(message),
        Some(error) => Failure::failed(format!("{tool} failed with {}", values::write(error))),
    };
    failure.truncated()
}
