use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use openstation_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// From the workspace root.
    #[schemars(extend("format" = "path"))]
    file_path: String,
    content: String,
}

/// Creates a file under okf/ or /tmp, or replaces one that you have read. Missing folders are made.
#[tool(name = "Write", destructive, idempotent)]
pub fn write(Arguments { file_path, content }: Arguments) -> Result<String> {
    // Try the write before creating folders, so that a refusal is about the file rather than a parent folder.
    let written = match (fs::write(&file_path, &content), Path::new(&file_path).parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| fs::write(&file_path, &content))
        }
        (written, _) => written,
    };
    written.map_err(|error| Error::at_path(&file_path, error))?;
    Ok(format!("Wrote {file_path}."))
}
