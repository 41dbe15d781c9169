//! Reads PDFs for the search index, with the decoder that tools use.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use config::{Config, Workspace};
use gate::Refusal;
use notes::PdfReader;
use sandbox::{Call, Listener, Sandbox};

use crate::plugins::Package;

pub struct SandboxedPdfReader {
    pub workspace: Arc<Workspace>,
    pub sandbox: Arc<Sandbox>,
}

impl PdfReader for SandboxedPdfReader {
    fn pages(&self, bytes: &[u8]) -> Result<Result<Vec<String>, String>> {
        let limits = Config::load(&self.workspace).map(|config| config.manifest.limits).unwrap_or_default();
        let decoder = Arc::new(Package::decoder()?);
        let call = Call::new(decoder.name(), "", limits, Arc::new(Silent));
        // The index is used from plain threads and from within the runtime, and a thread of its own serves both.
        let read = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            runtime.block_on(self.sandbox.read_whole_pdf(&decoder, &call, bytes))
        };
        let pages = std::thread::scope(|scope| scope.spawn(read).join());
        Ok(pages.map_err(|_| anyhow!("reading a PDF failed"))??.map_err(|failure| failure.message))
    }
}

/// Nobody is watching, and the decoder holds nothing that could be refused.
struct Silent;

impl Listener for Silent {
    fn progress(&self, _: &str) {}

    fn refused(&self, _: &str, _: &Refusal) {}
}
