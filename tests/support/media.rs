//! Small pictures and PDFs, made on the spot.

use std::io::Write;

use flate2::write::{DeflateEncoder, ZlibEncoder};
use flate2::{Compression, Crc};

/// A PDF with this ASCII text on each page. The pages are large enough for any text.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    let draw = |text: &&str| {
        let escaped = text.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
        let lines: String = escaped.lines().map(|line| format!("({line}) Tj T*\n")).collect();
        format!("BT /F1 10 Tf 14 TL 36 750 Td\n{lines}ET")
    };
    pdf_file(&pages.iter().map(draw).collect::<Vec<_>>(), "")
}

/// One page that has a picture and no text.
pub fn scanned_pdf() -> Vec<u8> {
    pdf_file(&["612 0 0 792 0 0 cm BI /W 2 /H 2 /CS /G /BPC 8 /F /AHx ID 00ffff00> EI".into()], "")
}

/// A PDF that asks for a password. No known password opens it.
pub fn locked_pdf() -> Vec<u8> {
    let (hash, id) = ("5a".repeat(32), "1d".repeat(16));
    let lock = format!("/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{hash}> /U <{hash}> >> /ID [<{id}> <{id}>]");
    pdf_file(&[String::new()], &lock)
}

/// A grey PNG that gets lighter from left to right.
pub fn png(width: u32, height: u32) -> Vec<u8> {
    // Each row starts with its filter, which is none.
    let row: Vec<u8> = [0].into_iter().chain((0..width).map(|x| (x * 255 / width) as u8)).collect();
    let mut pixels = ZlibEncoder::new(Vec::new(), Compression::fast());
    pixels.write_all(&row.repeat(height as usize)).unwrap();
    png_file(width, height, [8, 0], &[(b"IDAT", &pixels.finish().unwrap())])
}

/// A square PNG that hardly compresses.
pub fn speckled_png(edge: u32) -> Vec<u8> {
    let speck = |at: u32| {
        if at.is_multiple_of(edge + 1) { 0 } else { (at.wrapping_mul(at).wrapping_mul(2_654_435_761) >> 24) as u8 }
    };
    let mut pixels = ZlibEncoder::new(Vec::new(), Compression::fast());
    pixels.write_all(&Vec::from_iter((0..edge * (edge + 1)).map(speck))).unwrap();
    png_file(edge, edge, [8, 0], &[(b"IDAT", &pixels.finish().unwrap())])
}

/// A valid PNG of 40000x40000 pixels and under 300 KB, which unpacks to 4.8 GB.
pub fn png_bomb() -> Vec<u8> {
    const EDGE: u32 = 40_000;
    const BANDS: u32 = 400;
    let length = EDGE * (1 + EDGE / 8);
    // Flushing ends the band on a whole byte, so that it can be repeated rather than compressed again.
    let mut band = DeflateEncoder::new(Vec::new(), Compression::default());
    band.write_all(&vec![0; (length / BANDS) as usize]).unwrap();
    band.flush().unwrap();
    let (zlib_header, last_block, checksum_of_zeros) = ([0x78, 0x9c], [3, 0], (length % 65521) << 16 | 1);
    let bands = band.get_ref().repeat(BANDS as usize);
    let pixels = [&zlib_header[..], &bands, &last_block, &checksum_of_zeros.to_be_bytes()].concat();
    png_file(EDGE, EDGE, [1, 3], &[(b"PLTE", &[200, 30, 30]), (b"IDAT", &pixels)])
}

/// A grey JPEG that is stored as 40x20, with an EXIF orientation that makes it 20x40.
pub fn sideways_jpeg() -> Vec<u8> {
    let segment =
        |marker: u8, body: &[u8]| [&[0xff, marker][..], &(body.len() as u16 + 2).to_be_bytes(), body].concat();
    // Each Huffman table has one code, of one bit, so each of the 15 blocks is two zero bits.
    let huffman = |class: u8| segment(0xc4, &[&[class, 1][..], &[0; 16]].concat());
    [
        vec![0xff, 0xd8],
        segment(0xe1, b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"),
        segment(0xdb, &[&[0][..], &[1; 64]].concat()),
        segment(0xc0, &[8, 0, 20, 0, 40, 1, 1, 0x11, 0]),
        huffman(0x00),
        huffman(0x10),
        segment(0xda, &[1, 1, 0, 0, 63, 0]),
        vec![0, 0, 0, 0b11, 0xff, 0xd9],
    ]
    .concat()
}

/// `pages` holds each page's drawing instructions.
fn pdf_file(pages: &[String], more_trailer: &str) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 4 + 2 * index)).collect();
    // Text that runs off a page isn't read. No character takes more than 14 points in either direction.
    let reach = 612 + 14 * pages.iter().map(String::len).max().unwrap_or(0);
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 -{reach} {reach} 792] >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>".to_owned(),
    ];
    for page in pages {
        let (contents, resources) = (objects.len() + 2, "<< /Font << /F1 3 0 R >> >>");
        objects.push(format!("<< /Type /Page /Parent 2 0 R /Resources {resources} /Contents {contents} 0 R >>"));
        objects.push(format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut xref) = (String::from("%PDF-1.4\n"), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        xref += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let trailer = format!("trailer\n<< /Size {size} /Root 1 0 R {more_trailer} >>\nstartxref\n{}\n%%EOF\n", file.len());
    (file + &xref + &trailer).into_bytes()
}

fn png_file(width: u32, height: u32, depth_and_colour: [u8; 2], chunks: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &depth_and_colour, &[0; 3]].concat();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, body) in [&[(b"IHDR", &header[..])], chunks, &[(b"IEND", &[])]].concat() {
        let mut crc = Crc::new();
        crc.update(kind);
        crc.update(body);
        file.extend([&(body.len() as u32).to_be_bytes(), kind, body, &crc.sum().to_be_bytes()].concat());
    }
    file
}
