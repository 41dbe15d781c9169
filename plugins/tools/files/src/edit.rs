use std::fs;
use std::ops::Range;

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

    let places = places_of(&arguments.old_string, &text);
    match places.len() {
        0 => Err(Error::invalid(format!("{path} doesn't contain old_string; read it again and copy the text exactly"))),
        count if count > 1 && !arguments.replace_all => Err(Error::invalid(format!(
            "old_string occurs {count} times in {path}; include more of the text around it, or set replace_all"
        ))),
        count => {
            let uses_crlf = text.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
            let new = &arguments.new_string;
            let new = if uses_crlf { &new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
            let (mut edited, mut copied) = (String::new(), 0);
            for place in places {
                edited.extend([&text[copied..place.start], new]);
                copied = place.end;
            }
            fs::write(path, edited + &text[copied..]).map_err(|error| Error::at_path(path, error))?;
            Ok(format!("Edited {path}: {count} replaced."))
        }
    }
}

/// Finds `wanted` in `text`, whichever way each line ends, since `Read` hides carriage returns.
fn places_of(wanted: &str, text: &str) -> Vec<Range<usize>> {
    let (wanted, shown) = (wanted.replace("\r\n", "\n"), text.replace("\r\n", "\n"));
    let hidden = Vec::from_iter(text.match_indices("\r\n").enumerate().map(|(count, (at, _))| at - count));
    let in_text = |offset| offset + hidden.partition_point(|at| *at < offset);
    shown.match_indices(&wanted).map(|(at, _)| in_text(at)..in_text(at + wanted.len())).collect()
}
