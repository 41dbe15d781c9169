use std::fs;

use openstation_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// From the workspace root.
    #[schemars(extend("format" = "path"))]
    file_path: String,
    /// Without Read's line numbers.
    old_string: String,
    new_string: String,
    /// Without it, old_string must occur just once.
    #[serde(default)]
    replace_all: bool,
}

/// Replaces exact text in a file under okf/ that you have read.
#[tool(name = "Edit", destructive)]
pub fn edit(arguments: Arguments) -> Result<String> {
    let path = &arguments.file_path;
    if arguments.old_string.is_empty() {
        return Err(Error::invalid("old_string is empty; to create a file, use Write"));
    }
    if arguments.old_string == arguments.new_string {
        return Err(Error::invalid("old_string and new_string are the same"));
    }
    let text = fs::read_to_string(path).map_err(|error| Error::at_path(path, error))?;

    // `Read` hides carriage returns, so convert the caller's strings to the file's line endings.
    let uses_crlf = text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
    let adapt = |given: &str| if uses_crlf { given.replace("\r\n", "\n").replace('\n', "\r\n") } else { given.into() };
    let (old, new) = (adapt(&arguments.old_string), adapt(&arguments.new_string));

    match text.matches(&old).count() {
        0 => Err(Error::invalid(format!("{path} doesn't contain old_string; read it again and copy the text exactly"))),
        count if count > 1 && !arguments.replace_all => Err(Error::invalid(format!(
            "old_string occurs {count} times in {path}; include more of the text around it, or set replace_all"
        ))),
        count => {
            fs::write(path, text.replace(&old, &new)).map_err(|error| Error::at_path(path, error))?;
            Ok(format!("Edited {path}: {count} replaced."))
        }
    }
}
