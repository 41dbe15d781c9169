//! Turns typed functions into the `tools` export.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::bindings::imports::types::{Failure, Hints, ToolInfo, ToolOutput};
use crate::{Error, Result};

/// The result of a tool call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    /// What a model or a person reads.
    pub text: String,
    /// The same result as an object, for programs.
    pub structured: Option<Value>,
}

/// A JSON object as text, which a tool can return as its structured result without parsing it.
pub struct RawJson(pub(crate) String);

impl RawJson {
    /// Deserializes the JSON.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.0)?)
    }
}

impl Output {
    /// A structured result with no declared schema. Its text is the JSON.
    pub fn json(value: Value) -> Self {
        Self { text: value.to_string(), structured: Some(value) }
    }
}

/// A structured result, whose schema is derived from `T` and published with the tool.
pub struct Json<T>(pub T);

/// What a tool function may return.
pub trait IntoOutput {
    fn schema() -> Option<String> {
        None
    }

    fn into_output(self) -> Result<ToolOutput>;
}

impl IntoOutput for Output {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput { text: self.text, structured: self.structured.map(|value| value.to_string()) })
    }
}

impl IntoOutput for Value {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput { text: self.to_string(), structured: self.is_object().then(|| self.to_string()) })
    }
}

impl IntoOutput for RawJson {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput { text: self.0.clone(), structured: Some(self.0) })
    }
}

impl IntoOutput for String {
    fn into_output(self) -> Result<ToolOutput> {
        Ok(ToolOutput { text: self, structured: None })
    }
}

impl<T: Serialize + JsonSchema> IntoOutput for Json<T> {
    fn schema() -> Option<String> {
        Some(schema_of::<T>())
    }

    fn into_output(self) -> Result<ToolOutput> {
        RawJson(serde_json::to_string(&self.0)?).into_output()
    }
}

/// Returns `T`'s schema without `$ref` or `$schema`, since model APIs differ in their support for them.
fn schema_of<T: JsonSchema>() -> String {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value().to_string()
}

#[doc(hidden)]
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoArguments {}

#[doc(hidden)]
pub trait Declared {
    fn entry() -> Entry;
}

type Handler = Box<dyn Fn(&str) -> Result<ToolOutput>>;

/// One tool. Its schemas are built only when listed, to keep calls cheap.
#[doc(hidden)]
pub struct Entry {
    name: &'static str,
    doc_lines: &'static [&'static str],
    hints: Hints,
    schemas: fn() -> (String, Option<String>),
    handler: Handler,
}

impl Entry {
    pub fn new<A: DeserializeOwned + JsonSchema + 'static, R: IntoOutput + 'static>(
        name: &'static str,
        doc_lines: &'static [&'static str],
        hints: Hints,
        function: fn(A) -> Result<R>,
    ) -> Self {
        let handler = Box::new(move |arguments: &str| {
            let arguments = serde_path_to_error::deserialize(serde_json::from_str::<Value>(arguments)?)
                .map_err(|error| Error::invalid(format!("bad arguments for {name}: {error}")))?;
            function(arguments)?.into_output()
        });
        Self { name, doc_lines, hints, schemas: || (schema_of::<A>(), R::schema()), handler }
    }

    pub fn info(&self) -> ToolInfo {
        let (input_schema, output_schema) = (self.schemas)();
        let lines: Vec<_> = self.doc_lines.iter().map(|line| line.trim()).collect();
        ToolInfo {
            name: self.name.into(),
            description: lines.join("\n"),
            input_schema,
            output_schema,
            hints: self.hints,
        }
    }
}

#[doc(hidden)]
pub fn call(entries: &[Entry], name: &str, arguments: &str) -> Result<ToolOutput, Failure> {
    entries
        .iter()
        .find(|entry| entry.name == name)
        .ok_or_else(|| Error::new("not_found", format!("this plugin has no tool `{name}`")))
        .and_then(|entry| (entry.handler)(arguments))
        .map_err(Error::into_failure)
}

/// Exports the given `#[tool]` functions as this plugin's tools.
#[macro_export]
macro_rules! export_tools {
    ($($tool:path),+ $(,)?) => {
        const _: () = {
            use $crate::__private as sdk;

            struct Plugin;

            fn entries() -> ::std::vec::Vec<sdk::Entry> {
                ::std::vec![$(<$tool as sdk::Declared>::entry()),+]
            }

            impl sdk::tool::exports::openstation::plugin::tools::Guest for Plugin {
                fn list_tools() -> ::std::vec::Vec<sdk::ToolInfo> {
                    entries().iter().map(sdk::Entry::info).collect()
                }

                fn call(name: String, arguments: String) -> ::std::result::Result<sdk::ToolOutput, sdk::Failure> {
                    sdk::call(&entries(), &name, &arguments)
                }
            }

            sdk::tool::__export_tool_world!(Plugin with_types_in sdk::tool);
        };
    };
}
