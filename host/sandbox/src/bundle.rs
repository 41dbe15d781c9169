//! Reads a component's imports, exports and manifest without compiling it. A component may carry its `plugin.yaml` in a
//! custom section.

use config::{MAX_CONFIG_BYTES, PLUGIN_YAML, PluginKind, PluginManifest};
use record::version_of;
use serde::{Deserialize, Serialize};
use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Parser, Payload};

const SECTION: &str = "openstation:plugin.yaml";
const EXPORTS: [(&str, PluginKind); 4] = [
    ("openstation:plugin/tools@", PluginKind::Tool),
    ("openstation:plugin/runner@", PluginKind::Executor),
    ("openstation:plugin/service@", PluginKind::Connector),
    ("wasi:cli/run@", PluginKind::Command),
];

#[derive(Default)]
pub struct Outline<'a> {
    pub imports: Vec<&'a str>,
    pub exports: Vec<&'a str>,
    manifest: Option<&'a [u8]>,
}

/// Everything that the host needs to know about a component at start-up.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub digest: String,
    /// The kind of plugin, as determined by the component's exports.
    pub kind: PluginKind,
    pub manifest: Option<PluginManifest>,
}

impl<'a> Outline<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Self, String> {
        if Parser::is_core_wasm(wasm) {
            return Err("it is a core module, not a component; build it for wasm32-wasip2".into());
        } else if !Parser::is_component(wasm) {
            return Err("it is not WebAssembly; give the .wasm file that `plugin build` makes".into());
        }
        let (mut outline, mut depth) = (Self::default(), 0);
        let read = Parser::new(0).parse_all(wasm).try_for_each(|payload| {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::CustomSection(section) if section.name() == SECTION => outline.manifest = Some(section.data()),
                Payload::ComponentImportSection(section) => {
                    section.into_iter().try_for_each(|import| import.map(|it| outline.imports.push(it.name.name)))?;
                }
                Payload::ComponentExportSection(section) => {
                    section.into_iter().try_for_each(|export| export.map(|it| outline.exports.push(it.name.name)))?;
                }
                _ => {}
            }
            Ok(())
        });
        read.map(|()| outline).map_err(|cause: wasmparser::BinaryReaderError| damaged_message(cause.message()))
    }
}

pub fn damaged_message(cause: impl std::fmt::Display) -> String {
    format!("it is cut short or damaged ({cause}); build or download it again")
}

impl Summary {
    pub fn of(wasm: &[u8]) -> Result<Self, String> {
        let outline = Outline::read(wasm)?;
        let exported = EXPORTS.into_iter().find(|(prefix, _)| outline.exports.iter().any(|it| it.starts_with(prefix)));
        let (_, kind) = exported
            .ok_or("it exports neither a world of openstation:plugin nor wasi:cli/run; start from `plugin new`")?;
        let manifest = match outline.manifest {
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
        Ok(Self { manifest, kind, digest: version_of(wasm) })
    }
}

/// Embeds `manifest` in the component, so that one file holds the whole plugin and one digest pins it. An earlier
/// manifest stays in the file, but only the last one is read.
pub fn attach_manifest(mut wasm: Vec<u8>, manifest: &str) -> Result<Vec<u8>, String> {
    if Outline::read(&wasm)?.manifest != Some(manifest.as_bytes()) {
        CustomSection { name: SECTION.into(), data: manifest.as_bytes().into() }.append_to_component(&mut wasm);
    }
    Ok(wasm)
}
