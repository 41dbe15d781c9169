use openstation_sdk::{Result, reply, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    #[schemars(extend("format" = "path"))]
    file_path: String,
}

/// Attaches a file to your reply.
#[tool(name = "SendFile", read_only)]
pub fn send(Arguments { file_path }: Arguments) -> Result<String> {
    reply::attach(&file_path)?;
    Ok(format!("{file_path} will go with your reply, as it is now."))
}
