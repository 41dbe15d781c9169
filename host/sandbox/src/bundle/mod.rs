//! A plugin's file, read without compiling it. Besides code, it may carry the custom sections that `sections` names.
//!
//! The file is a component, a WASI preview 1 module that `adapter` makes one of, or an empty component whose sections
//! are the files of a plugin in Python.

mod adapter;
pub mod sections;

use std::borrow::Cow;

pub(crate) use adapter::as_component;
use config::{MAX_CONFIG_BYTES, PLUGIN_PY, PLUGIN_YAML, PluginKind, PluginManifest};
use record::version_of;
use serde::{Deserialize, Serialize};
use wasmparser::{Parser, Payload};

use self::sections::Sections;

const EXPORTS: [(&str, PluginKind); 4] = [
    ("openstation:plugin/tools@", PluginKind::Tool),
    ("openstation:plugin/runner@", PluginKind::Executor),
    ("openstation:plugin/service@", PluginKind::Connector),
    ("wasi:cli/run@", PluginKind::Command),
];

/// The names that a plugin's code imports and exports, as a component.
#[derive(Default)]
pub struct Outline {
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// Everything that the host needs to know about a plugin's file at start-up.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub digest: String,
    /// The kind of plugin, as determined by the component's exports.
    pub kind: PluginKind,
    pub tools: ToolSource,
    pub manifest: Option<PluginManifest>,
}

/// Where a plugin's tools are, if it has any.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
pub enum ToolSource {
    /// Behind its `tools` export.
    Interface,
    /// Each function that it exports is one.
    Functions,
    /// In Python modules, which the interpreter runs.
    Python,
}

impl Outline {
    pub fn read(wasm: &[u8]) -> Result<Self, String> {
        let (component, mut outline) = (as_component(Cow::Borrowed(wasm))?, Self::default());
        visit_top_level(&component, |payload| match payload {
            Payload::ComponentImportSection(section) => {
                section.into_iter().try_for_each(|import| import.map(|it| outline.imports.push(it.name.name.into())))
            }
            Payload::ComponentExportSection(section) => {
                section.into_iter().try_for_each(|export| export.map(|it| outline.exports.push(it.name.name.into())))
            }
            _ => Ok(()),
        })?;
        Ok(outline)
    }
}

/// Visits the sections of a module or a component, but not those of any inside it.
fn visit_top_level<'a>(
    wasm: &'a [u8],
    mut visit: impl FnMut(Payload<'a>) -> wasmparser::Result<()>,
) -> Result<(), String> {
    if !Parser::is_component(wasm) && !Parser::is_core_wasm(wasm) {
        return Err("it is not WebAssembly; give the .wasm file that `plugin build` makes".into());
    }
    let mut depth = 0;
    let visited = Parser::new(0).parse_all(wasm).try_for_each(|payload| {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            payload if depth == 1 => visit(payload)?,
            _ => {}
        }
        Ok(())
    });
    visited.map_err(|cause: wasmparser::BinaryReaderError| damaged_message(cause.message()))
}

pub fn damaged_message(cause: impl std::fmt::Display) -> String {
    format!("it is cut short or damaged ({cause}); build or download it again")
}

/// Whether an export is the component's own idea, rather than something that a host asks of it.
pub(crate) fn is_own_export(name: &str) -> bool {
    // These two set up a component as componentize-py and Wizer build it.
    !name.starts_with("wasi:") && !name.starts_with("openstation:") && !["exports", "wizer-initialize"].contains(&name)
}

impl Summary {
    pub fn of(wasm: &[u8]) -> Result<Self, String> {
        let (sections, Outline { exports, .. }) = (Sections::read(wasm)?, Outline::read(wasm)?);
        let exported = EXPORTS.into_iter().find(|(prefix, _)| exports.iter().any(|it| it.starts_with(prefix)));
        let has_functions = exports.iter().any(|name| is_own_export(name));
        let (kind, tools) = match exported {
            Some((_, PluginKind::Command)) if has_functions => (PluginKind::Command, ToolSource::Functions),
            Some((_, kind)) => (kind, ToolSource::Interface),
            None if has_functions => (PluginKind::Tool, ToolSource::Functions),
            None if sections.python_files()?.contains_key(PLUGIN_PY) => (PluginKind::Tool, ToolSource::Python),
            None => return Err("it exports no function that could be a tool; start from `plugin new`".into()),
        };
        let manifest = match sections.last(sections::MANIFEST) {
            Some(bytes) if bytes.len() as u64 > MAX_CONFIG_BYTES => {
                return Err(format!("its {PLUGIN_YAML} is over {MAX_CONFIG_BYTES} bytes"));
            }
            Some(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                let parsed = PluginManifest::parse(format!("its {PLUGIN_YAML}"), &text);
                Some(parsed.map_err(|error| error.to_string())?)
            }
            None => None,
        };
        Ok(Self { manifest: None, kind, tools, digest: version_of(wasm) }.with_manifest(manifest))
    }

    /// A program that also exports functions is a command, unless its manifest asks for the functions.
    pub fn with_manifest(mut self, manifest: Option<PluginManifest>) -> Self {
        if self.tools == ToolSource::Functions && manifest.as_ref().is_some_and(|it| it.kind == PluginKind::Tool) {
            self.kind = PluginKind::Tool;
        }
        Self { manifest: manifest.or(self.manifest), ..self }
    }
}
