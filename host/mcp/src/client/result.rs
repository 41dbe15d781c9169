//! Converts an outside server's result to a tool's output.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use errors::Failure;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::{Content, ToolOutput};

pub fn convert(result: CallToolResult) -> Result<ToolOutput, Failure> {
    let mut content = Vec::from_iter(result.content.into_iter().map(convert_block));
    if content.is_empty() {
        let text = result.structured_content.as_ref().map_or("(The result is empty.)".into(), Value::to_string);
        content.push(Content::Text(text));
    }
    let output = ToolOutput { content, structured: result.structured_content.filter(Value::is_object) };
    if result.is_error == Some(true) { Err(Failure::failed(output.text())) } else { Ok(output) }
}

fn convert_block(block: ContentBlock) -> Content {
    Content::Text(match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => match BASE64_STANDARD.decode(&image.data) {
            Ok(bytes) if is_picture(&image.mime_type, &bytes) => {
                return Content::Image { media_type: image.mime_type, bytes };
            }
            _ => "[a picture that is damaged or of an unusual kind, left out]".into(),
        },
        ContentBlock::ResourceLink(link) => format!("[a link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("{uri}:\n{text}"),
            _ => "[a file that isn't text, left out]".into(),
        },
        _ => "[sound or other media, left out]".into(),
    })
}

/// A model's API refuses the whole request over one picture that isn't of these kinds.
fn is_picture(media_type: &str, bytes: &[u8]) -> bool {
    let kinds: [(_, &[u8]); 4] =
        [("image/png", b"\x89PNG"), ("image/jpeg", b"\xff\xd8"), ("image/gif", b"GIF8"), ("image/webp", b"RIFF")];
    kinds.iter().any(|(kind, start)| *kind == media_type && bytes.starts_with(start))
}
