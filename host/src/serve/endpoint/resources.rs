//! The `okf://` MCP resources. Reading one calls a notebook tool, so it passes the same checks as that call.

use errors::Failure;
use mcp::ToolOutput;
use notes::tools;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};

const JSON: &str = "application/json";

/// Lists the resources, given the result of `notebooks_list`.
pub fn list(listed: &Value) -> Vec<Resource> {
    let slugs = listed["notebooks"].as_array().into_iter().flatten().filter_map(|notebook| notebook["slug"].as_str());
    let indexes = slugs.map(|slug| {
        const UNSAFE: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
        Resource::new(format!("okf://{}/index", utf8_percent_encode(slug, UNSAFE)), format!("{slug} index"))
    });
    [Resource::new("okf://notebooks", "notebooks")]
        .into_iter()
        .chain(indexes)
        .map(|it| it.with_mime_type(JSON))
        .collect()
}

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new("okf://{notebook}/index", "index").with_description("A notebook's first 200 notes"),
        ResourceTemplate::new("okf://{notebook}/{id}", "note").with_description("One note"),
    ]
}

pub fn call_for(uri: &str) -> Result<(&'static str, Value), Failure> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    match uri.strip_prefix("okf://").map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
        Some(("notebooks", "")) => Ok((tools::LIST_NOTEBOOKS.name, json!({}))),
        Some((notebook, "index" | "")) => Ok((tools::LIST.name, json!({"notebook": decode(notebook), "limit": 200}))),
        Some((notebook, id)) => Ok((tools::READ.name, json!({"notebook": decode(notebook), "id": decode(id)}))),
        None => Err(Failure::not_found("a resource is okf://notebooks, okf://NOTEBOOK/index or okf://NOTEBOOK/ID")),
    }
}

pub fn contents(uri: &str, output: ToolOutput) -> ResourceContents {
    ResourceContents::text(output.text(), uri).with_mime_type(JSON)
}
