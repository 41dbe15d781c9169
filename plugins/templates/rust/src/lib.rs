use openstation_sdk::{Error, Result, export_tools, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Arguments {
    /// The note to count, such as okf/index.md.
    path: String,
}

/// Counts the words in a note.
#[tool(read_only)]
fn count(Arguments { path }: Arguments) -> Result<String> {
    let text = std::fs::read_to_string(&path).map_err(|cause| Error::at_path(&path, cause))?;
    Ok(format!("{} words", text.split_whitespace().count()))
}

export_tools!(count);
