//! A component's bytes, before they are compiled.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::record::version_of;

pub struct Code {
    name: String,
    /// Embedded ones are compressed.
    bytes: Cow<'static, [u8]>,
    digest: OnceLock<String>,
}

impl Code {
    pub fn embedded(name: &str, compressed: &'static [u8]) -> Self {
        Self { name: name.into(), bytes: Cow::Borrowed(compressed), digest: OnceLock::new() }
    }

    pub fn loaded(name: &str, wasm: Vec<u8>) -> Self {
        Self { name: name.into(), bytes: wasm.into(), digest: OnceLock::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| version_of(&self.bytes))
    }

    pub fn wasm(&self) -> std::io::Result<Cow<'_, [u8]>> {
        match &self.bytes {
            Cow::Borrowed(compressed) => zstd::decode_all(*compressed).map(Cow::Owned),
            Cow::Owned(wasm) => Ok(wasm.into()),
        }
    }
}
