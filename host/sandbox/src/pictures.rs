//! The `pictures` interface, which adds pictures to a tool's result. The host passes their bytes on, and never decodes
//! them.

use anyhow::{Result, ensure};
use errors::Failure;
use mcp::{Content, ToolOutput};

use crate::bindings::pictures::{self, Picture};
use crate::bindings::types;
use crate::common_imports::HostResult;
use crate::guest::{Guest, Task};

const MAX_PICTURES: usize = 4;
/// In base64, this is just under the 5 MB that the strictest model API takes.
const MAX_PICTURE_BYTES: usize = 3_700_000;
const MEDIA_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

impl pictures::Host for Guest {
    async fn show(&mut self, picture: Picture) -> HostResult<()> {
        let added = self.add_picture(picture);
        self.to_host_result(added)
    }
}

impl Guest {
    fn add_picture(&mut self, Picture { media_type, bytes }: Picture) -> Result<()> {
        ensure!(matches!(self.task, Task::Tool(..)), Failure::forbidden("only a tool's result can have a picture"));
        ensure!(
            MEDIA_TYPES.contains(&&*media_type),
            Failure::invalid(format!("a picture's type must be one of {}", MEDIA_TYPES.join(", ")))
        );
        ensure!(
            self.pictures.len() < MAX_PICTURES && bytes.len() <= MAX_PICTURE_BYTES,
            Failure::limit_exceeded(format!(
                "a result can have {MAX_PICTURES} pictures of {MAX_PICTURE_BYTES} bytes each; `fit-picture` scales one"
            ))
        );
        self.pictures.push(Content::Image { media_type, bytes });
        Ok(())
    }
}

/// Separates a result's pictures from the rest. An outside server's picture that no model would take stays in the
/// result, whose text then says that it can't be shown.
pub fn take_from(mut output: ToolOutput) -> (types::ToolOutput, Vec<Picture>) {
    let mut pictures = Vec::new();
    for block in std::mem::take(&mut output.content) {
        match block {
            Content::Image { media_type, bytes }
                if MEDIA_TYPES.contains(&&*media_type)
                    && bytes.len() <= MAX_PICTURE_BYTES
                    && pictures.len() < MAX_PICTURES =>
            {
                pictures.push(Picture { media_type, bytes });
            }
            other => output.content.push(other),
        }
    }
    (output.into(), pictures)
}
