//! The notebook tools. This plugin describes them; the host applies every rule.

use openstation_sdk::{Output, Result, export_tools, notebooks, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A question or keywords.
    query: String,
    /// Search only this notebook.
    notebook: Option<String>,
    /// Only notes of one of these types.
    #[serde(default)]
    types: Vec<String>,
    /// Only notes that have all of these tags.
    #[serde(default)]
    tags: Vec<String>,
    /// Only notes in one of these states: draft, stable, deprecated. The default hides deprecated ones.
    #[serde(default)]
    status: Vec<String>,
    /// The most notes to return. The default is 10.
    #[schemars(range(min = 1, max = 200))]
    limit: Option<u32>,
}

/// Finds the notes that best match a question or keywords.
/// Hits are grouped by notebook, and `rank` orders them across groups.
#[tool(read_only)]
fn notebook_search(arguments: Search) -> Result<Output> {
    notebooks::search(&arguments).map(Output::json)
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// The notebook: a folder directly under okf/.
    notebook: String,
    /// The note's path in the notebook, such as `/retry-policy`.
    id: String,
}

/// Reads one note: its frontmatter, body, and links in both directions.
#[tool(read_only)]
fn notebook_read(arguments: Read) -> Result<Output> {
    notebooks::read(&arguments).map(Output::json)
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Write {
    /// The notebook: a folder directly under okf/.
    notebook: String,
    /// The kind of note, from the notebook's types if it has any.
    r#type: String,
    /// A short title. The file is named after it.
    title: String,
    /// One sentence that says what the note holds.
    description: String,
    /// The note, in Markdown, without frontmatter.
    body: String,
    /// Words to find it by.
    #[serde(default)]
    tags: Vec<String>,
    /// Ids of related notes in the same notebook.
    #[serde(default)]
    links: Vec<String>,
    /// Where this comes from. Each is a URL, a path or a few words, or an object with `resource`.
    #[serde(default)]
    sources: Vec<Source>,
    /// More frontmatter, such as the fields that the type requires.
    #[serde(default)]
    fields: Map<String, Value>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
enum Source {
    Resource(String),
    Described(Map<String, Value>),
}

/// Files a new note. It gets a name of its own, so it never replaces another.
#[tool]
fn notebook_write(arguments: Write) -> Result<Output> {
    notebooks::write(&arguments).map(Output::json)
}

export_tools!(notebook_search, notebook_read, notebook_write);
