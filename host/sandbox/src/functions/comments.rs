//! Finds the WIT comments of a component's functions, and of the fields and cases in their types.

use serde_json::Value;
use wasmtime::component::types::{ComponentExtern, ComponentItem};
use wasmtime::component::{Component, Type};

use super::short_name;
use crate::bundle::sections::{Sections, WIT_COMMENTS};

/// Wasmtime's types have no names, so each is looked up by comparing it with these. That is slow for very many.
const MAX_NAMED_TYPES: usize = 200;
/// A component doesn't say which of its package's worlds it implements, so each lookup tries this many.
const MAX_WORLDS: usize = 32;
const MAX_SECTION_BYTES: usize = 4 << 20;

pub struct Comments {
    /// Null if the component carries none.
    package: Value,
    types: Vec<NamedType>,
}

struct NamedType {
    interface: Option<String>,
    name: String,
    value_type: Type,
}

/// The comments as seen from one interface, or from the world. The default has none.
#[derive(Default)]
pub struct Scope<'a> {
    comments: Option<&'a Comments>,
    interface: Option<&'a str>,
}

impl Comments {
    pub fn read(wasm: &[u8], component: &Component) -> Self {
        // The section is a byte for its version, and then JSON.
        let json = Sections::read(wasm).ok().and_then(|sections| sections.last(WIT_COMMENTS)?.get(1..));
        let json = json.filter(|json| json.len() <= MAX_SECTION_BYTES);
        let package: Value = json.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();

        let (engine, component_type, mut types) = (component.engine(), component.component_type(), Vec::new());
        let mut add = |interface: Option<&str>, (name, item): (&str, ComponentExtern<'_>)| {
            if let ComponentItem::Type(value_type) = item.ty {
                types.push(NamedType { interface: interface.map(String::from), name: name.into(), value_type });
            }
        };
        // A world's own types are imported.
        for (name, item) in component_type.exports(engine).chain(component_type.imports(engine)) {
            match &item.ty {
                ComponentItem::ComponentInstance(it) => it.exports(engine).for_each(|inner| add(Some(name), inner)),
                _ => add(None, (name, item)),
            }
        }
        let mut comments = Self { package, types: Vec::new() };
        types.retain(|named| comments.of_items(named).is_some());
        types.truncate(MAX_NAMED_TYPES);
        comments.types = types;
        comments
    }

    pub fn scope<'a>(&'a self, interface: Option<&'a str>) -> Scope<'a> {
        Scope { comments: Some(self), interface }
    }

    /// The entries that may describe an interface, or with none the world.
    fn entries(&self, interface: Option<&str>) -> Vec<&Value> {
        let worlds = self.package["worlds"].as_object().into_iter().flat_map(|worlds| worlds.values().take(MAX_WORLDS));
        let Some(name) = interface.map(short_name) else { return worlds.collect() };
        let in_worlds = worlds.flat_map(|world| [&world["interface_exports"][name], &world["interfaces"][name]]);
        in_worlds.chain([&self.package["interfaces"][name]]).collect()
    }

    fn of_items(&self, named: &NamedType) -> Option<&Value> {
        self.entries(named.interface.as_deref()).into_iter().find_map(|entry| entry["types"][&named.name].get("items"))
    }
}

impl Scope<'_> {
    pub fn of_function(&self, name: &str) -> Option<String> {
        let entries = self.comments?.entries(self.interface).into_iter();
        let mut found = entries.flat_map(|entry| [&entry["func_exports"][name], &entry["funcs"][name]]);
        found.find_map(|comment| comment.as_str().or(comment["docs"].as_str())).map(String::from)
    }

    /// The comment of each of a type's fields or cases, by name.
    pub fn of_items(&self, value_type: &Type) -> &Value {
        let found = self.comments.and_then(|comments| {
            let alike = comments.types.iter().filter(|named| named.value_type == *value_type);
            comments.of_items(alike.min_by_key(|named| named.interface.as_deref() != self.interface)?)
        });
        found.unwrap_or(&Value::Null)
    }
}
