//! A component, before it is compiled.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use config::read_component;
use record::version_of;

pub struct Code {
    name: String,
    bytes: Bytes,
    digest: String,
}

enum Bytes {
    Compressed(&'static [u8]),
    /// The file is read only if the component has to be compiled.
    File(PathBuf),
}

impl Code {
    /// Wraps a built-in component, whose bytes are compressed with zstd.
    pub fn embedded(name: &str, compressed: &'static [u8], digest: &str) -> Self {
        Self { name: name.into(), bytes: Bytes::Compressed(compressed), digest: digest.into() }
    }

    pub fn in_file(name: &str, file: PathBuf, digest: String) -> Self {
        Self { name: name.into(), bytes: Bytes::File(file), digest }
    }

    pub fn name(&self) -> &str {
        &self.name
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
