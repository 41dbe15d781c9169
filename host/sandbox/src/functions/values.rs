//! Converts between JSON and a component's values.

use serde_json::{Number, Value, json};
use wasmtime::component::Val;

use super::shape::{Field, NOT_FINITE, Shape};

/// Past this, a number that was written with a point or an exponent may have been rounded.
const MAX_EXACT_FLOAT: f64 = (1_u64 << 53) as f64;

impl Shape {
    /// The error says where in `json` the problem is. Most problems are found earlier, by the schema.
    pub fn read(&self, json: &Value) -> Result<Val, String> {
        let wrong = |wanted: &str| format!("it must be {wanted}");
        let array = || json.as_array().ok_or_else(|| wrong("an array"));
        let at = |place: &dyn std::fmt::Display, shape: &Self, json: &Value| {
            shape.read(json).map_err(|problem| format!("{place}: {problem}"))
        };
        let payload =
            |key: &str, shape: Option<&Self>| shape.map(|it| at(&key, it, &json[key]).map(Box::new)).transpose();
        Ok(match self {
            Self::Bool => Val::Bool(json.as_bool().ok_or_else(|| wrong("true or false"))?),
            Self::Integer { is_signed, bits } => read_integer(json, *is_signed, *bits)?,
            Self::Float { is_double } => {
                let named = json.as_str().filter(|text| NOT_FINITE.contains(text)).and_then(|text| text.parse().ok());
                match json.as_f64().or(named).ok_or_else(|| wrong("a number"))? {
                    number if *is_double => Val::Float64(number),
                    number if number.is_finite() && (number as f32).is_infinite() => {
                        return Err(wrong("small enough for 32 bits"));
                    }
                    number => Val::Float32(number as f32),
                }
            }
            Self::Char => {
                Val::Char(json.as_str().and_then(|it| it.parse().ok()).ok_or_else(|| wrong("one character"))?)
            }
            Self::String => Val::String(json.as_str().ok_or_else(|| wrong("a string"))?.into()),
            Self::List(item) => {
                let items = array()?.iter().enumerate().map(|(index, json)| at(&index, item, json));
                Val::List(items.collect::<Result<_, _>>()?)
            }
            Self::Tuple(items) if array()?.len() == items.len() => {
                let items = items.iter().enumerate().map(|(index, item)| at(&index, item, &json[index]));
                Val::Tuple(items.collect::<Result<_, _>>()?)
            }
            Self::Tuple(items) => return Err(wrong(&format!("an array of {}", items.len()))),
            Self::Record(fields) if json.is_object() => {
                let read = |field: &Field<Self>| field.read_from(json).map(|value| (field.name.clone(), value));
                Val::Record(fields.iter().map(read).collect::<Result<_, _>>()?)
            }
            Self::Record(_) => return Err(wrong("an object")),
            Self::Variant(cases) => {
                let case = named(cases, &json["tag"])?;
                Val::Variant(case.name.clone(), payload("val", case.shape.as_ref())?)
            }
            Self::Enum(cases) => Val::Enum(named(cases, json)?.name.clone()),
            Self::Flags(flags) => {
                let names = array()?.iter().map(|name| named(flags, name).map(|flag| flag.name.clone()));
                Val::Flags(names.collect::<Result<_, _>>()?)
            }
            Self::Option(_) if json.is_null() => Val::Option(None),
            Self::Option(inner) if !matches!(**inner, Self::Option(_)) => Val::Option(Some(inner.read(json)?.into())),
            Self::Option(inner) if json.get("some").is_some() => Val::Option(payload("some", Some(inner))?),
            Self::Option(_) => return Err(wrong("null, or an object with `some`")),
            Self::Result(ok, _) if json.get("ok").is_some() => Val::Result(Ok(payload("ok", ok.as_deref())?)),
            Self::Result(_, err) if json.get("err").is_some() => Val::Result(Err(payload("err", err.as_deref())?)),
            Self::Result(..) => return Err(wrong("an object with `ok` or `err`")),
        })
    }
}

impl Field<Shape> {
    pub fn read_from(&self, object: &Value) -> Result<Val, String> {
        self.shape.read(&object[&self.name]).map_err(|problem| format!("{}: {problem}", self.name))
    }
}

fn named<'a, S>(cases: &'a [Field<S>], name: &Value) -> Result<&'a Field<S>, String> {
    let choices = || Vec::from_iter(cases.iter().map(|case| &*case.name)).join(", ");
    cases.iter().find(|case| *name == *case.name).ok_or_else(|| format!("it must be one of {}", choices()))
}

fn read_integer(json: &Value, is_signed: bool, bits: u32) -> Result<Val, String> {
    let (minimum, maximum) = Shape::range(is_signed, bits);
    let is_exact = |number: &f64| number.fract() == 0.0 && number.abs() < MAX_EXACT_FLOAT;
    let whole = json.as_number().and_then(Number::as_i128).or(json.as_f64().filter(is_exact).map(|it| it as i128));
    let number = whole.filter(|number| (minimum..=maximum).contains(number));
    let number = number.ok_or_else(|| format!("it must be a whole number from {minimum} to {maximum}"))?;
    Ok(match (is_signed, bits) {
        (false, 8) => Val::U8(number as u8),
        (false, 16) => Val::U16(number as u16),
        (false, 32) => Val::U32(number as u32),
        (false, _) => Val::U64(number as u64),
        (true, 8) => Val::S8(number as i8),
        (true, 16) => Val::S16(number as i16),
        (true, 32) => Val::S32(number as i32),
        (true, _) => Val::S64(number as i64),
    })
}

/// Takes a value whose type has a [`Shape`].
pub fn write(value: &Val) -> Value {
    let or_null = |value: &Option<Box<Val>>| value.as_deref().map_or(Value::Null, write);
    // Going through the text keeps the 32-bit 0.1 from becoming 0.10000000149.
    let float = |text: String| text.parse().ok().and_then(Number::from_f64).map_or(text.into(), Value::Number);
    match value {
        Val::Bool(value) => json!(value),
        Val::U8(number) => json!(number),
        Val::U16(number) => json!(number),
        Val::U32(number) => json!(number),
        Val::U64(number) => json!(number),
        Val::S8(number) => json!(number),
        Val::S16(number) => json!(number),
        Val::S32(number) => json!(number),
        Val::S64(number) => json!(number),
        Val::Float32(number) => float(number.to_string()),
        Val::Float64(number) => float(number.to_string()),
        Val::Char(letter) => json!(letter),
        Val::String(text) | Val::Enum(text) => json!(text),
        Val::List(items) | Val::Tuple(items) => items.iter().map(write).collect(),
        Val::Record(fields) => fields.iter().map(|(name, value)| (name, write(value))).collect(),
        Val::Variant(tag, None) => json!({"tag": tag}),
        Val::Variant(tag, Some(value)) => json!({"tag": tag, "val": write(value)}),
        Val::Flags(names) => json!(names),
        Val::Option(Some(inner)) if matches!(**inner, Val::Option(_)) => json!({"some": write(inner)}),
        Val::Option(value) => or_null(value),
        Val::Result(Ok(value)) => json!({"ok": or_null(value)}),
        Val::Result(Err(value)) => json!({"err": or_null(value)}),
        _ => Value::Null,
    }
}
