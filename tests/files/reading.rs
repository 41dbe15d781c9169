//! `Read` and `WebFetch`, on PDFs and pictures.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{call, noise};
use crate::support::media::{locked_pdf, pdf, png, png_bomb, scanned_pdf, sideways_jpeg};
use crate::support::server::{Response, Server};
use crate::support::{StdioClient, Workspace};

#[test]
fn a_pdf_is_read_by_page() {
    let workspace = Workspace::new();
    workspace.write("okf/a.pdf", pdf(&["First page.", "", "Third page."])).write("okf/unnamed", pdf(&["Found."]));
    let read = |more: serde_json::Value| {
        let mut arguments = more;
        arguments["file_path"] = json!("okf/a.pdf");
        workspace.call("Read", arguments)
    };
    let whole =
        "--- Page 1 of 3 ---\nFirst page.\n--- Page 2 of 3 ---\n(This page has no text.)\n--- Page 3 of 3 ---\nThird";
    read(json!({})).succeeds().prints(whole).lacks("more follows").lacks("scan");
    read(json!({"limit": 1})).prints("First page.\n(more follows: continue with offset 2)").lacks("Third");
    read(json!({"offset": 3})).prints("Third page.").lacks("First");
    read(json!({"pages": "2 - 3"})).prints("Page 2 of 3").prints("Third page.").lacks("First");
    read(json!({"offset": u32::MAX})).succeeds().prints("The PDF ends at page 3.");
    read(json!({"pages": "3-1"})).fails("pages takes one page or one range");
    workspace.get("okf/unnamed").prints("Found.");
}

#[test]
fn a_file_that_cannot_be_shown_says_why() {
    let workspace = Workspace::new();
    workspace.write("okf/scan.pdf", scanned_pdf()).get("okf/scan.pdf").succeeds().prints("This is a scan");
    for (name, bytes, message) in [
        ("locked.pdf", locked_pdf(), "password"),
        ("damaged.pdf", b"<html>Sign in</html>".into(), "okf/damaged.pdf: it "),
        ("cut.png", png(300, 300)[..60].into(), "okf/cut.png: it "),
        ("phone.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic".into(), "HEIC"),
        ("large.pdf", [b"%PDF-1.4\n".as_slice(), &noise(25 << 20)].concat(), "is over the limit of 25 MB"),
        ("other.bin", noise(100), "is not UTF-8 text, a picture or a PDF"),
    ] {
        let path = format!("okf/{name}");
        workspace.write(&path, bytes).get(&path).fails(message).lacks("crashed");
    }
    for text in ["BMW sales", "GIF89a is a format", "A PDF starts with %PDF-1.7"] {
        workspace.write("okf/a.txt", text).get("okf/a.txt").succeeds().prints(text);
    }
}

#[test]
fn a_picture_that_unpacks_to_gigabytes_is_refused_within_the_memory_limit() {
    let workspace = Workspace::new();
    workspace.write("okf/bomb.png", png_bomb()).configure("limits.memoryMb", "32");
    workspace.get("okf/bomb.png").fails("pixels").lacks("limits.memoryMb");
    // One that its header doesn't rule out is stopped by the limit, and the tool lives to say so.
    workspace.write("okf/large.png", png(3000, 3000)).configure("limits.memoryMb", "8");
    workspace.get("okf/large.png").fails("okf/large.png: opening it needed more than 8 MB of memory");
}

#[test]
fn an_mcp_client_gets_a_picture_upright_and_scaled_to_fit() {
    let workspace = Workspace::new();
    workspace.write("okf/wide.png", png(3136, 400)).write("okf/sideways.jpg", sideways_jpeg());
    workspace.write("okf/tall.png", png(400, 6000));
    let mut client = StdioClient::connect(&workspace);
    let mut read = |path: &str| {
        client.request("tools/call", json!({"name": "Read", "arguments": {"file_path": path}}))["result"]["content"]
            .take()
    };
    let wide = read("okf/wide.png");
    assert_eq!(wide[0]["text"], "A picture of 3136 × 400 pixels, scaled to 1568 × 200.");
    assert_eq!([&wide[1]["type"], &wide[1]["mimeType"]], ["image", "image/png"]);
    let bytes = BASE64_STANDARD.decode(wide[1]["data"].as_str().unwrap()).unwrap();
    assert_eq!(bytes[16..24], [1568_u32.to_be_bytes(), 200_u32.to_be_bytes()].concat());
    super::assert_has(read("okf/tall.png")[0]["text"].as_str().unwrap(), "It is cut into strips");
    assert_eq!(read("okf/sideways.jpg")[0]["text"], "A picture of 20 × 40 pixels.");
    assert!(!client.request("tools/list", json!({})).to_string().contains("SendFile"));
}

#[test]
fn web_fetch_reads_a_pdf_or_a_picture_whatever_its_server_calls_it() {
    let workspace = Workspace::wide_open();
    workspace.gate(&["WebFetch(domain:127.0.0.1)"], &[]);
    let large = [pdf(&["First.", "Second."]), vec![b'\n'; 6 << 20]].concat();
    let site = Server::start(move |request| {
        let (kind, bytes) = match &*request.url {
            "/large" => ("application/octet-stream", large.clone()),
            "/locked" => ("application/pdf", locked_pdf()),
            "/picture" => ("text/plain", png(30, 20)),
            _ => ("application/zip", noise(100)),
        };
        Response { bytes, ..Response::new(200, "").with("content-type", kind) }
    });
    let at = |path: &str, offset: u32| json!({"url": format!("{}{path}", site.url), "offset": offset});
    workspace.call("WebFetch", at("/large", 2)).succeeds().prints("--- Page 2 of 2 ---\nSecond.").lacks("First.");
    workspace.call("WebFetch", at("/locked", 0)).fails("password");
    workspace.call("WebFetch", at("/other", 0)).fails("only text, pictures and PDFs can be shown");
    workspace.puppet(&[json!([["see", "WebFetch", at("/picture", 0)]])]).prints(r#"30 × 20 pixels. ["image/png"]"#);
}

#[test]
fn a_third_partys_tool_decodes_and_shows_within_limits_and_any_executor_hears_of_it() {
    let workspace = Workspace::wide_open();
    workspace.write("okf/a.pdf", pdf(&["Words."])).write("okf/a.png", png(30, 20));
    let show = |kind: &str, size: usize| json!(["show", kind, size.to_string()]);
    let mut steps = vec![json!(["pdf", "okf/a.pdf"]), show("image/svg+xml", 1), show("image/png", 3_700_001)];
    steps.extend(vec![show("image/gif", 1); 5]);
    let outcomes = workspace.call("mcp__probe__run", json!({"steps": steps})).succeeds().stdout;
    let wanted = r#"Words.\n","err:invalid","err:limit_exceeded","ok:","ok:","ok:","ok:","err:limit_exceeded"]"#;
    super::assert_has(&outcomes, wanted);

    let read = call("Read", json!({"file_path": "okf/a.png"}));
    workspace.puppet(&[json!([read])]).prints("30 × 20 pixels.\n[a picture (image/png) that can't be shown here]");
}

#[test]
fn a_spreadsheets_text_is_read_as_it_was_saved_or_the_model_is_warned() {
    let workspace = Workspace::new();
    let utf16 = Vec::from_iter("\u{feff}Müller\t12 €\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    workspace.write("okf/a.txt", utf16).get("okf/a.txt").succeeds().prints("1\tMüller\t12 €\n").lacks("UTF-8");
    workspace.write("okf/a.csv", b"M\xfcller;12 \x80").get("okf/a.csv").succeeds().prints("often cp1252");
}
