//! Checks that the JSON Schemas in `schemas/` match the types that read the files.

use std::path::Path;

use schemars::generate::SchemaSettings;

use crate::notebook::NotebookSettings;
use crate::{Manifest, People, PluginManifest, Roles, Sharing};

#[test]
fn the_committed_schemas_are_current() {
    let generator = || SchemaSettings::draft07().into_generator();
    for (name, schema) in [
        ("openstation", generator().into_root_schema_for::<Manifest>()),
        ("plugin", generator().into_root_schema_for::<PluginManifest>()),
        ("roles", generator().into_root_schema_for::<Roles>()),
        ("people", generator().into_root_schema_for::<People>()),
        ("notebooks", generator().into_root_schema_for::<Sharing>()),
        ("notebook", generator().into_root_schema_for::<NotebookSettings>()),
    ] {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../schemas/{name}.schema.json"));
        let text = format!("{:#}\n", schema.as_value());
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            std::fs::write(&file, &text).unwrap();
        }
        assert!(std::fs::read_to_string(&file).is_ok_and(|old| old == text), "run the tests with UPDATE_GENERATED=1");
    }
}
