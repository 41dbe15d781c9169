//! The WIT types that have a JSON form, and their schemas.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use super::comments::Scope;

/// The most types in one function's signature, counting each use, and ten names as one. A few lines of WIT can describe millions.
const MAX_PARTS: usize = 1000;
/// A comment is repeated for each use of its type.
const MAX_COMMENT_CHARS: usize = 2000;
/// JSON has no number for these.
pub const NOT_FINITE: [&str; 3] = ["NaN", "inf", "-inf"];

#[derive(Clone, Debug)]
pub enum Shape {
    Bool,
    Integer { is_signed: bool, bits: u32 },
    Float { is_double: bool },
    Char,
    String,
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Record(Vec<Field<Shape>>),
    Variant(Vec<Field<Option<Shape>>>),
    Enum(Vec<Field<()>>),
    Flags(Vec<Field<()>>),
    Option(Box<Shape>),
    Result(Option<Box<Shape>>, Option<Box<Shape>>),
}

/// A field, a case or a flag.
#[derive(Clone, Debug)]
pub struct Field<S> {
    pub name: String,
    pub description: Option<String>,
    pub shape: S,
}

impl Shape {
    /// `parts` is the running count of the signature's types. The error completes a sentence about the value.
    pub fn of(value_type: &Type, comments: &Scope<'_>, parts: &mut usize) -> Result<Self, String> {
        *parts += match value_type {
            Type::Enum(cases) => 1 + cases.names().len() / 10,
            Type::Flags(flags) => 1 + flags.names().len() / 10,
            Type::Variant(variant) => variant.cases().len(),
            _ => 1,
        };
        if *parts > MAX_PARTS {
            return Err(format!("takes its signature past {MAX_PARTS} types"));
        }
        let mut inner = |value_type: Type| Self::of(&value_type, comments, parts);
        let integer = |is_signed, bits| Self::Integer { is_signed, bits };
        let items = comments.of_items(value_type);
        fn field<S>(items: &Value, name: &str, shape: S) -> Field<S> {
            Field {
                name: name.into(),
                description: items[name].as_str().map(|text| format!("{text:.MAX_COMMENT_CHARS$}")),
                shape,
            }
        }
        Ok(match value_type {
            Type::Bool => Self::Bool,
            Type::U8 => integer(false, 8),
            Type::U16 => integer(false, 16),
            Type::U32 => integer(false, 32),
            Type::U64 => integer(false, 64),
            Type::S8 => integer(true, 8),
            Type::S16 => integer(true, 16),
            Type::S32 => integer(true, 32),
            Type::S64 => integer(true, 64),
            Type::Float32 => Self::Float { is_double: false },
            Type::Float64 => Self::Float { is_double: true },
            Type::Char => Self::Char,
            Type::String => Self::String,
            Type::List(list) => Self::List(inner(list.ty())?.into()),
            Type::Tuple(tuple) => Self::Tuple(tuple.types().map(inner).collect::<Result<_, _>>()?),
            Type::Record(record) => {
                let fields = record.fields().map(|it| inner(it.ty).map(|shape| field(items, it.name, shape)));
                Self::Record(fields.collect::<Result<_, _>>()?)
            }
            Type::Variant(variant) => {
                let cases = variant.cases().map(|it| Ok(field(items, it.name, it.ty.map(&mut inner).transpose()?)));
                Self::Variant(cases.collect::<Result<_, String>>()?)
            }
            Type::Enum(cases) => Self::Enum(cases.names().map(|name| field(items, name, ())).collect()),
            Type::Flags(flags) => Self::Flags(flags.names().map(|name| field(items, name, ())).collect()),
            Type::Option(option) => Self::Option(inner(option.ty())?.into()),
            Type::Result(result) => {
                let [ok, err] = [result.ok(), result.err()].map(|side| side.map(&mut inner).transpose());
                Self::Result(ok?.map(Box::new), err?.map(Box::new))
            }
            Type::Own(_) | Type::Borrow(_) => return Err("holds a resource, which can't outlive a call".into()),
            _ => return Err("holds a type that has no JSON form, such as a stream or a future".into()),
        })
    }

    pub fn range(is_signed: bool, bits: u32) -> (i128, i128) {
        if is_signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }

    pub fn schema(&self) -> Value {
        let or_null = |shape: Option<&Self>| shape.map_or(json!({"type": "null"}), Self::schema);
        match self {
            Self::Bool => json!({"type": "boolean"}),
            // Some model APIs can't hold the bounds of 64 bits. They are still checked when the value is read.
            Self::Integer { is_signed: true, bits: 64 } => json!({"type": "integer"}),
            Self::Integer { is_signed: false, bits: 64 } => json!({"type": "integer", "minimum": 0}),
            Self::Integer { is_signed, bits } => {
                let (minimum, maximum) = Self::range(*is_signed, *bits);
                json!({"type": "integer", "minimum": minimum as i64, "maximum": maximum as i64})
            }
            Self::Float { .. } => json!({"anyOf": [{"type": "number"}, {"type": "string", "enum": NOT_FINITE}]}),
            Self::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Self::String => json!({"type": "string"}),
            Self::List(item) => json!({"type": "array", "items": item.schema()}),
            // Some model APIs refuse an array that has no `items`.
            Self::Tuple(items) => json!({
                "type": "array", "prefixItems": Vec::from_iter(items.iter().map(Self::schema)), "items": {},
                "minItems": items.len(), "maxItems": items.len(),
            }),
            Self::Record(fields) => {
                let required = fields.iter().filter(|field| !matches!(field.shape, Self::Option(_)));
                let properties = fields.iter().map(|it| (&*it.name, described(it.shape.schema(), &it.description)));
                object(properties, required.map(|field| &*field.name))
            }
            Self::Variant(cases) => {
                let case = |Field { name, description, shape }: &Field<Option<Self>>| {
                    let properties =
                        [("tag", json!({"type": "string", "enum": [name]})), ("val", or_null(shape.as_ref()))];
                    described(object(properties, ["tag"].into_iter().chain(shape.as_ref().map(|_| "val"))), description)
                };
                json!({"anyOf": Vec::from_iter(cases.iter().map(case))})
            }
            Self::Enum(cases) => one_of_names(cases),
            Self::Flags(flags) => json!({"type": "array", "items": one_of_names(flags)}),
            // Otherwise null would stand for both `none` and `some(none)`.
            Self::Option(inner) if matches!(**inner, Self::Option(_)) => {
                json!({"anyOf": [object([("some", inner.schema())], ["some"]), {"type": "null"}]})
            }
            Self::Option(inner) => json!({"anyOf": [inner.schema(), {"type": "null"}]}),
            Self::Result(ok, err) => {
                let side = |key, shape: &Option<Box<Self>>| object([(key, or_null(shape.as_deref()))], [key]);
                json!({"anyOf": [side("ok", ok), side("err", err)]})
            }
        }
    }
}

fn object<'a>(
    properties: impl IntoIterator<Item = (&'a str, Value)>,
    required: impl IntoIterator<Item = &'a str>,
) -> Value {
    let properties = Map::from_iter(properties.into_iter().map(|(name, schema)| (name.into(), schema)));
    json!({"type": "object", "properties": properties, "required": Vec::from_iter(required), "additionalProperties": false})
}

fn one_of_names(cases: &[Field<()>]) -> Value {
    let meanings = cases.iter().filter_map(|case| Some(format!("{}: {}", case.name, case.description.as_ref()?)));
    let description = Some(Vec::from_iter(meanings).join("\n")).filter(|text| !text.is_empty());
    described(json!({"type": "string", "enum": Vec::from_iter(cases.iter().map(|case| &case.name))}), &description)
}

fn described(mut schema: Value, description: &Option<String>) -> Value {
    if let Some(description) = description {
        let own = schema["description"].as_str().map(|text| format!("\n{text}")).unwrap_or_default();
        schema["description"] = format!("{description}{own}").into();
    }
    schema
}
