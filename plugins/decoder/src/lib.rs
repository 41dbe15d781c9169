//! Opens pictures and PDFs, so that the host never parses either.

mod pdf;
mod picture;

mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "decoder" });
}

use bindings::exports::openstation::plugin::decoding::{Failure, FittedPicture, Guest, PdfPage, PdfPages, Size};

struct Decoder;

impl Guest for Decoder {
    fn fit_picture(bytes: Vec<u8>) -> Result<FittedPicture, Failure> {
        picture::fit(bytes)
    }

    fn read_pdf(bytes: Vec<u8>, first: u32, max_pages: u32, max_bytes: u32) -> Result<PdfPages, Failure> {
        pdf::read(bytes, first, max_pages, max_bytes)
    }
}

bindings::export!(Decoder with_types_in bindings);

fn failure(code: &str, message: impl Into<String>) -> Failure {
    Failure { code: code.into(), message: message.into(), details: None }
}
