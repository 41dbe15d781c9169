//! Requests an address and each that it redirects to. The host judges every request.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use openstation_sdk::http::{Request, Response};
use openstation_sdk::media::Kind;
use openstation_sdk::{Error, Result};
use url::Url;

const MAX_REDIRECTS: usize = 10;
const MAX_QUOTED_ADDRESS_CHARS: usize = 300;

pub struct Download {
    /// The address that the page was found at in the end.
    pub url: Url,
    /// This is set for a picture or a PDF.
    pub media: Option<Kind>,
    media_type: Mime,
    pub bytes: Vec<u8>,
}

impl Download {
    /// To read on in a page, the copy that the host has kept is best: its offsets match, and it needs no request.
    pub fn follow_redirects(mut url: Url, is_reading_on: bool) -> Result<Self> {
        for _ in 0..=MAX_REDIRECTS {
            url.set_fragment(None);
            if !["http", "https"].contains(&url.scheme()) {
                return Err(Error::invalid(format!("{} is not an http or https address", short(&url))));
            }
            let request = Request::new("GET", url.as_str());
            let response = if is_reading_on { request.header("cache-control", "max-stale") } else { request }.send()?;
            match (response.status(), response.header("location")) {
                (200..300, _) => return Self::read(url, response),
                (300..400, Some(location)) => {
                    let broken = |cause| Error::failed(format!("{} has a broken redirect: {cause}", short(&url)));
                    url = url.join(&location).map_err(broken)?;
                }
                (status, _) => return Err(status_error(&url, status)),
            }
        }
        Err(Error::failed(format!("gave up at {}, after {MAX_REDIRECTS} redirects", short(&url))))
    }

    fn read(url: Url, mut response: Response) -> Result<Self> {
        let media_type: Mime =
            response.header("content-type").and_then(|it| it.parse().ok()).unwrap_or(mime::TEXT_HTML);
        let mut bytes = Vec::new();
        response.read_to_end(&mut bytes).map_err(|cause| Error::new("network", format!("{}: {cause}", short(&url))))?;
        let format = media_type.suffix().unwrap_or(media_type.subtype());
        let is_text = media_type.type_() == mime::TEXT
            || ["json", "xml", "javascript", "yaml", "x-yaml"].contains(&format.as_str());
        let is_pdf = media_type.subtype() == mime::PDF;
        let media = Kind::of(&bytes).or(is_pdf.then_some(Kind::Pdf));
        if !is_text && media.is_none() {
            let kind = media_type.essence_str();
            let cause = "and only text, pictures and PDFs can be shown";
            return Err(Error::invalid(format!("{} is {kind:.100}, {cause}", short(&url))));
        }
        Ok(Self { url, media, media_type, bytes })
    }

    pub fn is_html(&self) -> bool {
        self.media_type.subtype() == mime::HTML || self.media_type.subtype() == "xhtml"
    }

    /// Decodes the page by the character set that its server declares, or else the one that it declares itself.
    pub fn text(&self, own_charset: Option<&str>) -> String {
        let label = self.media_type.get_param(mime::CHARSET).map(|it| it.as_str()).or(own_charset);
        let encoding = label.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8);
        encoding.decode(&self.bytes).0.into()
    }
}

fn status_error(url: &Url, status: u16) -> Error {
    let (code, meaning) = match status {
        401 | 403 => ("failed", "; it may need a sign-in, and no credentials are sent"),
        404 | 410 => ("not_found", "; there is no such page"),
        429 | 500.. => ("failed", "; try again later"),
        _ => ("failed", ""),
    };
    Error::new(code, format!("{} answered with status {status}{meaning}", short(url)))
}

fn short(url: &Url) -> String {
    format!("{:.MAX_QUOTED_ADDRESS_CHARS$}", url.as_str())
}
