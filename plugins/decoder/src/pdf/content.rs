//! Unpacks a page's drawing instructions. The parser would unpack any amount, and say nothing of damage.

use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;
use hayro_interpret::hayro_syntax::Filter;
use hayro_interpret::hayro_syntax::object::{Object, Stream};
use hayro_interpret::hayro_syntax::page::Page;

const MAX_BYTES: usize = 32 << 20;

const DAMAGED: &str = "it is damaged, so text may be missing";
const TOO_LARGE: &str = "its drawing instructions take more than 32 MiB, so text may be missing";

/// Returns what could be unpacked, and why that isn't everything.
pub fn unpack(page: &Page) -> (Vec<u8>, Option<&'static str>) {
    let (streams, expected): (Vec<Stream>, _) = match page.raw().get::<Object>("Contents") {
        Some(Object::Stream(stream)) => (vec![stream], 1),
        Some(Object::Array(parts)) => (parts.filter_iter().collect(), parts.raw_iter().count()),
        _ => (Vec::new(), usize::from(page.raw().get_ref("Contents").is_some())),
    };
    let missing = (streams.len() < expected).then_some(DAMAGED);
    let (instructions, problem) = join(streams);
    (instructions, problem.or(missing))
}

pub fn join<'a>(streams: impl IntoIterator<Item = Stream<'a>>) -> (Vec<u8>, Option<&'static str>) {
    let (mut instructions, mut problem) = (Vec::new(), None);
    for stream in streams {
        let room = MAX_BYTES.saturating_sub(instructions.len());
        match inflated_length(&stream, room) {
            Ok(length) if length > room => return (instructions, Some(TOO_LARGE)),
            Ok(_) => {}
            Err(_) => problem = Some(DAMAGED),
        }
        match stream.decoded_data() {
            Ok(part) if part.len() > room => return (instructions, Some(TOO_LARGE)),
            Ok(part) => {
                instructions.reserve(part.len() + 1);
                instructions.extend_from_slice(&part);
                instructions.push(b'\n');
            }
            Err(_) => problem = Some(DAMAGED),
        }
    }
    (instructions, problem)
}

/// Counts no further than one byte past `limit`, and keeps nothing. A stream with no such compression counts as 0.
fn inflated_length(stream: &Stream, limit: usize) -> io::Result<usize> {
    if stream.filters().first() != Some(&Filter::FlateDecode) {
        return Ok(0);
    }
    // Readers ignore zlib's header and checksum, since many writers get them wrong.
    match stream.raw_data().get(2..) {
        None | Some([]) => Ok(0),
        Some(body) => Ok(io::copy(&mut DeflateDecoder::new(body).take(limit as u64 + 1), &mut io::sink())? as usize),
    }
}
