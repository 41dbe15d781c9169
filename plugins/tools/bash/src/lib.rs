//! The `Bash` tool, which runs one sandboxed command. It has the same name as Claude Code's tool, so that the same
//! permission rules work for both.

use openstation_sdk::{Error, Result, commands, export_tools, tool};
use schemars::JsonSchema;
use serde::Deserialize;

/// Keeps one result from filling a model's context.
const MAX_SHOWN_BYTES: usize = 30_000;

// Claude Code's other arguments (timeout, description) are accepted and unused.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// For example `python3 tools/stats.py`.
    command: String,
}

/// Runs one command, `python3 SCRIPT [ARGUMENTS]` or an installed program, in a sandbox at the workspace root.
/// There is no shell: no system programs, pipes, redirects, variables or wildcards.
/// Its writes are kept only if it exits with status 0.
#[tool(name = "Bash", destructive)]
fn bash(arguments: Arguments) -> Result<String> {
    let finished = commands::run(&arguments.command)?;
    let output = shorten(&finished.stdout) + &shorten(&finished.stderr);
    match finished.status {
        0 if output.is_empty() => Ok("(no output)".into()),
        0 => Ok(output),
        status => Err(Error::failed(
            format!("the command exited with status {status}, so it changed no file\n{output}").trim_end(),
        )),
    }
}

/// Cuts the middle out of long output. The end is kept because errors and totals come last.
fn shorten(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.len() <= MAX_SHOWN_BYTES {
        return text.into_owned();
    }
    let head = text.floor_char_boundary(MAX_SHOWN_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - MAX_SHOWN_BYTES / 2);
    format!("{}\n({} bytes left out)\n{}", &text[..head], tail - head, &text[tail..])
}

export_tools!(bash);
