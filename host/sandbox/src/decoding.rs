//! The `decoding` interface. A picture or a PDF may be built to exploit its decoder, so each is opened in an instance of
//! its own, which holds less than any tool does.

use std::sync::Arc;

use errors::Failure;
use wasmtime::Store;

use crate::bindings::decoder::DecoderPre;
use crate::bindings::decoder::exports::openstation::plugin::decoding as exported;
use crate::bindings::decoding::{self, FittedPicture, PdfPage, PdfPages, Size};
use crate::bindings::types;
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};
use crate::{Call, Plugin, Sandbox};

/// The text of several thousand pages.
const MAX_WHOLE_PDF_BYTES: u32 = 25 << 20;

/// The decoder's instance. It shares the tool's time, and has a memory limit of its own.
struct Decoder {
    store: Store<Guest>,
    exports: exported::Guest,
}

impl Guest {
    fn start_decoder(&self) -> impl Future<Output = Result<Decoder, Failure>> + use<> {
        let (sandbox, call) = (self.sandbox.clone(), self.call.clone());
        let plugin =
            if let Task::Tool(context, _) = &self.task { Some(context.programs.decoder.clone()) } else { None };
        async move {
            let plugin = plugin.ok_or_else(|| Failure::forbidden("only a tool may use `decoding`"))?;
            Decoder::start(&sandbox, &plugin, &call).await
        }
    }
}

impl Decoder {
    async fn start(sandbox: &Arc<Sandbox>, plugin: &Arc<Plugin>, call: &Arc<Call>) -> Result<Self, Failure> {
        let linked = call.clock.paused_during(sandbox.load_as(plugin, call, DecoderPre::new)).await?;
        let mut store = Guest::store(sandbox, plugin, call, Task::Inspect)?;
        let instance = linked.instantiate_async(&mut store).await.map_err(|error| store.data().explain(error))?;
        Ok(Self { exports: instance.openstation_plugin_decoding().clone(), store })
    }
}

impl Sandbox {
    /// Returns each page's text, within a tool's limits. The inner error is a fault of the file.
    pub async fn read_whole_pdf(
        self: &Arc<Self>,
        decoder: &Arc<Plugin>,
        call: &Arc<Call>,
        bytes: &[u8],
    ) -> anyhow::Result<Result<Vec<String>, types::Failure>> {
        let Decoder { mut store, exports } = Decoder::start(self, decoder, call).await?;
        let read = exports.call_read_pdf(&mut store, bytes, 1, u32::MAX, MAX_WHOLE_PDF_BYTES);
        let read = without_trap(call.clock.limit(call.limits.tool_time(), "toolSeconds", read).await);
        Ok(read.map(|read| read.pages.into_iter().map(|page| page.text).collect()))
    }
}

/// A crash of the decoder is a fault in the file, and needn't end the tool's call.
fn without_trap<T>(outcome: wasmtime::Result<Result<T, types::Failure>>) -> Result<T, types::Failure> {
    outcome.unwrap_or_else(|trap| {
        Err(match trap.downcast_ref::<Failure>() {
            Some(limit) => Failure::limit_exceeded(format!("opening it {limit}")).into(),
            None => Failure::invalid("it is damaged, or uses a feature that can't be read here").into(),
        })
    })
}

impl decoding::Host for Guest {
    async fn fit_picture(&mut self, bytes: Vec<u8>) -> HostResult<FittedPicture> {
        let decoder = self.start_decoder();
        let fit = async {
            let Decoder { mut store, exports } = decoder.await?;
            let exported::FittedPicture { media_type, bytes, size, original_size, remark } =
                without_trap(exports.call_fit_picture(&mut store, &bytes).await)?;
            let [size, original_size] = [size, original_size].map(|it| Size { width: it.width, height: it.height });
            Ok(FittedPicture { media_type, bytes, size, original_size, remark })
        };
        Ok(fit.await)
    }

    async fn read_pdf(&mut self, bytes: Vec<u8>, first: u32, max_pages: u32, max_bytes: u32) -> HostResult<PdfPages> {
        let decoder = self.start_decoder();
        let read = async {
            let Decoder { mut store, exports } = decoder.await?;
            let exported::PdfPages { count, pages } =
                without_trap(exports.call_read_pdf(&mut store, &bytes, first, max_pages, max_bytes).await)?;
            let page = |exported::PdfPage { text, has_pictures, problem }| PdfPage { text, has_pictures, problem };
            Ok(PdfPages { count, pages: pages.into_iter().map(page).collect() })
        };
        Ok(read.await)
    }
}
