//! The custom sections of a plugin's file. They let one file hold the whole plugin, and one digest pin it.

use std::collections::BTreeMap;

use config::{MAX_PYTHON_BYTES, MAX_PYTHON_FILES, too_much_python};
use gate::WsPath;
use wasm_encoder::{Component, ComponentSection, CustomSection};
use wasmparser::Payload;

use super::visit_top_level;

/// The text of `plugin.yaml`.
pub const MANIFEST: &str = "openstation:plugin.yaml";
/// A digest of the source files that it was built from.
pub const SOURCES: &str = "openstation:sources";
/// An SSH signature of all the bytes before this section, which is the last.
pub const SIGNATURE: &str = "openstation:signature";
/// The comments of a WIT package, in the format of `wit-parser`.
pub const WIT_COMMENTS: &str = "package-docs";
/// With a path after it, this is one file of a plugin in Python.
const PYTHON_FILE: &str = "openstation:python/";

pub struct Sections<'a> {
    wasm: &'a [u8],
    all: Vec<(&'a str, &'a [u8])>,
}

impl<'a> Sections<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Self, String> {
        let mut all = Vec::new();
        visit_top_level(wasm, |payload| {
            if let Payload::CustomSection(section) = payload {
                all.push((section.name(), section.data()));
            }
            Ok(())
        })?;
        Ok(Self { wasm, all })
    }

    /// A file may have several sections of one name, and the last replaces the others.
    pub fn last(&self, name: &str) -> Option<&'a [u8]> {
        self.all.iter().rfind(|(own, _)| *own == name).map(|(_, data)| *data)
    }

    /// Returns the bytes that a signature would cover, and the signature if there is one.
    pub fn split_signature(&self) -> Result<(&'a [u8], Option<&'a [u8]>), String> {
        let Some(signature) = self.last(SIGNATURE) else { return Ok((self.wasm, None)) };
        let signed = self.wasm.strip_suffix(&*appended(Vec::new(), SIGNATURE, signature));
        Ok((
            signed.ok_or("something was added to it after it was signed; get it from its author again")?,
            Some(signature),
        ))
    }

    pub fn python_files(&self) -> Result<BTreeMap<&'a str, &'a [u8]>, String> {
        let files = self.all.iter().filter_map(|(name, data)| Some((name.strip_prefix(PYTHON_FILE)?, *data)));
        let files = BTreeMap::from_iter(files);
        let is_plain = |path: &str| WsPath::parse(path).is_ok_and(|it| !it.is_root() && it.as_str() == path);
        if files.len() > MAX_PYTHON_FILES || files.values().map(|data| data.len()).sum::<usize>() > MAX_PYTHON_BYTES {
            Err(too_much_python())
        } else if let Some(path) = files.keys().find(|path| !is_plain(path)) {
            Err(format!("it has a file at {path:.200?}, which is not a path inside a plugin; build it again"))
        } else {
            Ok(files)
        }
    }
}

pub fn appended(mut wasm: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut wasm);
    wasm
}

/// Makes `data` the file's section of this name. If that changes the file, it is no longer signed.
pub fn attach(wasm: Vec<u8>, name: &str, data: &[u8]) -> Result<Vec<u8>, String> {
    let sections = Sections::read(&wasm)?;
    if sections.last(name) == Some(data) {
        return Ok(wasm);
    }
    Ok(appended(sections.split_signature()?.0.into(), name, data))
}

/// Nothing is compressed, so that the same files give the same digest in every version of OpenStation.
pub fn pack_python(files: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    let add = |wasm, (path, data): (&String, &Vec<u8>)| appended(wasm, &format!("{PYTHON_FILE}{path}"), data);
    files.iter().fold(Component::new().finish(), add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_file_must_be_inside_the_plugin() {
        for path in ["../a.py", "/a.py", "a/../b.py", "a//b.py", ""] {
            let packed = pack_python(&BTreeMap::from([(path.into(), Vec::new())]));
            assert!(Sections::read(&packed).unwrap().python_files().is_err(), "{path}");
        }
        let many = pack_python(&(0..=MAX_PYTHON_FILES).map(|number| (number.to_string(), Vec::new())).collect());
        assert_eq!(Sections::read(&many).unwrap().python_files(), Err(too_much_python()));
    }
}
