use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use wasmtime::component::Val;

use super::shape::{Field, Shape};
use super::values::write;
use crate::Schema;

/// They include the keys that the mapping itself uses.
const NAMES: [&str; 5] = ["some", "ok", "err", "tag", "two-words"];

fn fields<S>(shapes: Vec<S>) -> Vec<Field<S>> {
    NAMES.iter().zip(shapes).map(|(name, shape)| Field { name: (*name).into(), description: None, shape }).collect()
}

fn shapes() -> impl Strategy<Value = Shape> {
    let leaves = prop_oneof![
        select(vec![Shape::Bool, Shape::Char, Shape::String]),
        (any::<bool>(), select(vec![8, 16, 32, 64])).prop_map(|(is_signed, bits)| Shape::Integer { is_signed, bits }),
        any::<bool>().prop_map(|is_double| Shape::Float { is_double }),
        vec(Just(()), 1..5).prop_map(|cases| Shape::Enum(fields(cases))),
        vec(Just(()), 1..5).prop_map(|flags| Shape::Flags(fields(flags))),
    ];
    leaves.prop_recursive(4, 24, 4, |inner| {
        let side = proptest::option::of(inner.clone().prop_map(Box::new));
        prop_oneof![
            1 => inner.clone().prop_map(|item| Shape::List(item.into())),
            3 => inner.clone().prop_map(|item| Shape::Option(item.into())),
            1 => vec(inner.clone(), 1..4).prop_map(Shape::Tuple),
            1 => vec(inner.clone(), 1..5).prop_map(|shapes| Shape::Record(fields(shapes))),
            1 => vec(proptest::option::of(inner), 1..5).prop_map(|cases| Shape::Variant(fields(cases))),
            1 => (side.clone(), side).prop_map(|(ok, err)| Shape::Result(ok, err)),
        ]
    })
}

fn values(shape: &Shape) -> BoxedStrategy<Val> {
    let payload = |shape: Option<&Shape>| match shape {
        Some(shape) => values(shape).prop_map(|value| Some(Box::new(value))).boxed(),
        None => Just(None).boxed(),
    };
    let names = |cases: &[Field<()>]| Vec::from_iter(cases.iter().map(|case| case.name.clone()));
    match shape {
        Shape::Bool => any::<bool>().prop_map(Val::Bool).boxed(),
        Shape::Integer { is_signed: false, bits: 8 } => any::<u8>().prop_map(Val::U8).boxed(),
        Shape::Integer { is_signed: false, bits: 16 } => any::<u16>().prop_map(Val::U16).boxed(),
        Shape::Integer { is_signed: false, bits: 32 } => any::<u32>().prop_map(Val::U32).boxed(),
        Shape::Integer { is_signed: false, .. } => any::<u64>().prop_map(Val::U64).boxed(),
        Shape::Integer { bits: 8, .. } => any::<i8>().prop_map(Val::S8).boxed(),
        Shape::Integer { bits: 16, .. } => any::<i16>().prop_map(Val::S16).boxed(),
        Shape::Integer { bits: 32, .. } => any::<i32>().prop_map(Val::S32).boxed(),
        Shape::Integer { .. } => any::<i64>().prop_map(Val::S64).boxed(),
        Shape::Float { is_double: false } => proptest::num::f32::ANY.prop_map(Val::Float32).boxed(),
        Shape::Float { .. } => proptest::num::f64::ANY.prop_map(Val::Float64).boxed(),
        Shape::Char => any::<char>().prop_map(Val::Char).boxed(),
        Shape::String => ".{0,5}".prop_map(Val::String).boxed(),
        Shape::List(item) => vec(values(item), 0..3).prop_map(Val::List).boxed(),
        Shape::Tuple(items) => Vec::from_iter(items.iter().map(values)).prop_map(Val::Tuple).boxed(),
        Shape::Record(fields) => {
            let fields = fields.iter().map(|field| (Just(field.name.clone()), values(&field.shape)));
            Vec::from_iter(fields).prop_map(Val::Record).boxed()
        }
        Shape::Variant(cases) => {
            let cases = cases.iter().map(|case| (Just(case.name.clone()), payload(case.shape.as_ref())));
            proptest::strategy::Union::new(cases).prop_map(|(tag, value)| Val::Variant(tag, value)).boxed()
        }
        Shape::Enum(cases) => select(names(cases)).prop_map(Val::Enum).boxed(),
        Shape::Flags(flags) => subsequence(names(flags), 0..=flags.len()).prop_map(Val::Flags).boxed(),
        Shape::Option(inner) => prop_oneof![Just(None), payload(Some(inner))].prop_map(Val::Option).boxed(),
        Shape::Result(ok, err) => {
            prop_oneof![payload(ok.as_deref()).prop_map(Ok), payload(err.as_deref()).prop_map(Err)]
                .prop_map(Val::Result)
                .boxed()
        }
    }
}

fn typed_values() -> impl Strategy<Value = (Shape, Val)> {
    shapes().prop_flat_map(|shape| (Just(shape.clone()), values(&shape)))
}

fn fits_schema(shape: &Shape, json: &Value) -> bool {
    let schema = Shape::Record(fields(vec![shape.clone()])).schema();
    Schema::compile(&schema, &mut 0).unwrap().check(&json!({NAMES[0]: json})).is_ok()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_value_fits_its_schema_and_survives_json_in_both_directions((shape, value) in typed_values()) {
        let json: Value = serde_json::from_str(&write(&value).to_string()).unwrap();
        prop_assert!(fits_schema(&shape, &json));
        let read = shape.read(&json).unwrap();
        prop_assert_eq!(&read, &value);
        prop_assert_eq!(write(&read), json);
    }

    #[test]
    fn json_of_another_type_is_refused_or_read_as_something_that_fits(shape in shapes(), (_, other) in typed_values()) {
        if let Ok(value) = shape.read(&write(&other)) {
            prop_assert!(fits_schema(&shape, &write(&value)));
        }
    }
}

#[test]
fn a_number_is_never_rounded_or_wrapped_to_fit() {
    let [byte, long] = [8, 64].map(|bits| Shape::Integer { is_signed: false, bits });
    assert_eq!(byte.read(&json!(255.0)), Ok(Val::U8(255)));
    assert_eq!(long.read(&json!(u64::MAX)), Ok(Val::U64(u64::MAX)));
    for (shape, number) in
        [(&byte, "256"), (&byte, "-1"), (&byte, "1.5"), (&long, "1e19"), (&long, "18446744073709551616")]
    {
        assert!(shape.read(&serde_json::from_str(number).unwrap()).is_err(), "{number}");
    }
    assert!(Shape::Float { is_double: false }.read(&json!(1e39)).is_err());
    assert_eq!(write(&Val::Float32(0.1)).to_string(), "0.1");
}
