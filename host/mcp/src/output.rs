//! The result of a tool call.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::ContentBlock;
use serde_json::{Value, json};

pub struct ToolOutput {
    /// What a model or a person is shown, in order.
    pub content: Vec<Content>,
    /// The same result as an object, for programs.
    pub structured: Option<Value>,
}

#[derive(PartialEq, Debug)]
pub enum Content {
    Text(String),
    Image { media_type: String, bytes: Vec<u8> },
}

impl ToolOutput {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { content: vec![Content::Text(text.into())], structured: None }
    }

    /// A structured result, whose text is its JSON.
    pub fn from_json(value: Value) -> Self {
        Self { content: vec![Content::Text(value.to_string())], structured: Some(value) }
    }

    /// The result as plain text. Each block that isn't text is replaced by a short notice.
    pub fn text(&self) -> String {
        let texts = self.content.iter().map(|block| match block {
            Content::Text(text) => text.clone(),
            Content::Image { media_type, .. } => format!("[a picture ({media_type}) that can't be shown here]"),
        });
        Vec::from_iter(texts).join("\n")
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.content.iter_mut().filter_map(|block| match block {
            Content::Text(text) => Some(text),
            Content::Image { .. } => None,
        })
    }

    /// Adds a line from the host. If the last block is text, the line is appended to it, because some clients show only
    /// the first block.
    pub fn add_line(&mut self, line: &str) {
        match self.content.last_mut() {
            Some(Content::Text(text)) => text.extend(["\n", line]),
            _ => self.content.push(Content::Text(line.into())),
        }
    }

    /// The result as the command line prints it in JSON.
    pub fn to_json(&self) -> Value {
        let mut result = json!({"text": self.text()});
        if let Some(structured) = &self.structured {
            result["structured"] = structured.clone();
        }
        result
    }
}

impl From<Content> for ContentBlock {
    fn from(content: Content) -> Self {
        match content {
            Content::Text(text) => Self::text(text),
            Content::Image { media_type, bytes } => Self::image(BASE64_STANDARD.encode(bytes), media_type),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture() -> Content {
        Content::Image { media_type: "image/png".into(), bytes: b"png".into() }
    }

    #[test]
    fn a_picture_reaches_an_mcp_client_whole() {
        let block = json!(ContentBlock::from(picture()));
        assert_eq!(block, json!({"type": "image", "data": "cG5n", "mimeType": "image/png"}));
    }

    #[test]
    fn a_reader_of_text_is_told_about_a_picture() {
        let mut output = ToolOutput { content: vec![picture()], structured: None };
        output.add_line("First.");
        output.add_line("Second.");
        assert_eq!(output.content[1..], [Content::Text("First.\nSecond.".into())]);
        assert_eq!(output.text(), "[a picture (image/png) that can't be shown here]\nFirst.\nSecond.");
    }
}
