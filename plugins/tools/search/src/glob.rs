use std::ops::ControlFlow;

use globset::GlobBuilder;
use openstation_sdk::{Error, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::page::Page;
use crate::walk::{Walk, composed, start_of};

const MAX_FILES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// Such as `okf/**/*.md`.
    #[schemars(extend("format" = "path"))]
    pattern: String,
    /// Where it starts. Default: the root.
    #[schemars(extend("format" = "path"))]
    path: Option<String>,
}

/// Lists the files whose paths match a pattern, in name order.
#[tool(name = "Glob", read_only)]
pub fn glob(arguments: Arguments) -> Result<String> {
    let pattern = arguments.pattern.trim_start_matches("./");
    let matcher =
        GlobBuilder::new(&composed(pattern)).literal_separator(true).build().map_err(Error::invalid)?.compile_matcher();

    // Only the pattern's fixed leading folders need walking.
    let base = start_of(arguments.path.as_deref());
    let fixed = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    let fixed_folders = fixed.rsplit_once('/').map_or("", |(folders, _)| folders);

    let mut page = Page::new(0, MAX_FILES);
    let walked = Walk::new(false).run(&base.join(fixed_folders), |file| {
        match file.strip_prefix(&base).is_ok_and(|relative| matcher.is_match(composed(relative))) {
            true => page.push(&file.to_string_lossy()),
            false => ControlFlow::Continue(()),
        }
    });
    match walked {
        Err(error) if error.code != "not_found" || fixed_folders.is_empty() => Err(error),
        _ => Ok(page.finish(|_| "narrow the pattern".into())),
    }
}
