//! Decodes the strings that a PDF holds outside its pages' drawing instructions.

use hayro_interpret::hayro_syntax::object::{Dict, Object};

/// What bytes 0x80 to 0xA0 mean in PDFDocEncoding, which is otherwise close to Latin-1.
const HIGH_BYTES: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub fn get(dict: &Dict, key: &str) -> Option<String> {
    text(&dict.get(key)?)
}

pub fn text(object: &Object) -> Option<String> {
    match object {
        Object::String(string) => Some(decode(string.as_bytes())),
        Object::Name(name) => Some(String::from_utf8(name.to_vec()).unwrap_or_else(|_| decode(name))),
        Object::Stream(stream) => Some(decode(&stream.decoded_data().ok()?)),
        _ => None,
    }
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let high = |byte: u8| HIGH_BYTES.chars().nth(byte.checked_sub(0x80)?.into());
    let text = match bytes {
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8_lossy(rest).into_owned(),
        _ => bytes.iter().map(|&byte| high(byte).unwrap_or(byte.into())).collect(),
    };
    text.replace('\0', "")
}
