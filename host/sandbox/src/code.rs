//! A plugin's code, before it is compiled.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use config::read_component;
use mcp::ToolInfo;
use record::version_of;
use tokio::sync::OnceCell;

use crate::filesystem::PackedFiles;
use crate::{ListedTool, Summary, ToolSource};

pub struct Code {
    name: String,
    stored: Stored,
    digest: String,
    pub(crate) runner: Runner,
    /// The JSON list of its tools, if that came with it.
    tools: Option<&'static str>,
}

/// Where a plugin's file is.
pub enum Stored {
    /// In the binary, compressed with zstd.
    Embedded(&'static [u8]),
    /// The file is read only if it has to be compiled.
    File(PathBuf),
    Memory(Vec<u8>),
}

/// How its tools are listed and called.
pub(crate) enum Runner {
    Interface,
    Functions,
    /// The files, with their bytecode, are loaded on first use.
    Python {
        interpreter: Arc<Code>,
        files: OnceCell<Arc<PackedFiles>>,
    },
}

impl Code {
    pub fn embedded(name: &str, compressed: &'static [u8], digest: &str, tools: Option<&'static str>) -> Self {
        let (stored, runner) = (Stored::Embedded(compressed), Runner::Interface);
        Self { name: name.into(), stored, digest: digest.into(), runner, tools }
    }

    /// Wraps a third party's file. `interpreter` runs it if it is in Python.
    pub fn new(name: &str, stored: Stored, summary: &Summary, interpreter: Arc<Self>) -> Self {
        let runner = match summary.tools {
            ToolSource::Interface => Runner::Interface,
            ToolSource::Functions => Runner::Functions,
            ToolSource::Python => Runner::Python { interpreter, files: OnceCell::new() },
        };
        Self { name: name.into(), stored, digest: summary.digest.clone(), runner, tools: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn known_tools(&self) -> Option<Vec<ListedTool>> {
        let tools: Vec<ToolInfo> = serde_json::from_str(self.tools?).ok()?;
        Some(tools.into_iter().map(|info| ListedTool { info, bad_schema: None, unusable: None }).collect())
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Names everything that its list of tools depends on.
    pub(crate) fn listing_key(&self) -> String {
        match &self.runner {
            Runner::Interface => self.digest.clone(),
            Runner::Functions => format!("{}-{}", self.digest, env!("CARGO_PKG_VERSION")),
            Runner::Python { interpreter, .. } => format!("{}-{:.16}", self.digest, interpreter.digest),
        }
    }

    /// Returns the file's bytes. Fails if a file no longer matches the digest, because the compiled code is cached under
    /// that digest.
    pub fn wasm(&self) -> Result<Vec<u8>> {
        match &self.stored {
            Stored::Embedded(bytes) => Ok(zstd::decode_all(*bytes)?),
            Stored::Memory(bytes) => Ok(bytes.clone()),
            Stored::File(file) => {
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
