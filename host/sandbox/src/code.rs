//! A component, before it is compiled.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use config::read_component;
use mcp::ToolInfo;
use record::version_of;

use crate::ListedTool;

pub struct Code {
    name: String,
    bytes: Bytes,
    digest: String,
    /// The JSON list of its tools, if that came with it.
    tools: Option<&'static str>,
}

enum Bytes {
    Compressed(&'static [u8]),
    /// The file is read only if the component has to be compiled.
    File(PathBuf),
}

impl Code {
    /// Wraps a built-in component, whose bytes are compressed with zstd.
    pub fn embedded(name: &str, compressed: &'static [u8], digest: &str, tools: Option<&'static str>) -> Self {
        Self { name: name.into(), bytes: Bytes::Compressed(compressed), digest: digest.into(), tools }
    }

    pub fn in_file(name: &str, file: PathBuf, digest: String) -> Self {
        Self { name: name.into(), bytes: Bytes::File(file), digest, tools: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn known_tools(&self) -> Option<Vec<ListedTool>> {
        let tools: Vec<ToolInfo> = serde_json::from_str(self.tools?).ok()?;
        Some(tools.into_iter().map(|info| ListedTool { info, bad_schema: None }).collect())
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Returns the component's bytes. Fails if a file no longer matches the digest, because the compiled code is cached
    /// under that digest.
    pub fn wasm(&self) -> Result<Vec<u8>> {
        match &self.bytes {
            Bytes::Compressed(bytes) => Ok(zstd::decode_all(*bytes)?),
            Bytes::File(file) => {
                let wasm = read_component(file).with_context(|| file.display().to_string())?;
                ensure!(
                    version_of(&wasm) == self.digest(),
                    "{} has changed since it was checked; start or reload again",
                    file.display()
                );
                Ok(wasm)
            }
        }
    }
}
