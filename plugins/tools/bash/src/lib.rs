//! The `Bash` tool: bashkit's shell, on the files and programs that the host hands it. It has the same name as Claude
//! Code's tool, so that the same permission rules work for both.
//!
//! - `shell` sets bashkit up, and has the host judge each command as it starts.
//! - `filesystem` is what the shell sees on disk, `prefilter` speeds up `grep -r`, and `programs` starts whatever isn't
//!   built in.
//! - `attributed` runs a command so that the host knows which writes are that command's.
//! - `arguments` adjusts, and `replacements` replaces, the commands that would otherwise differ from a terminal's.
//! - `substitutions` passes `<(…)` to a program, or to a command in a shell of its own.
//! - `transcript` collects the output, and `outline` parses a line without running it.

mod arguments;
mod attributed;
mod filesystem;
mod outline;
mod prefilter;
mod programs;
mod replacements;
mod shell;
mod substitutions;
mod transcript;

use openstation_sdk::{Error, Result, export_outline, export_tools, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shell::Shell;

const MAX_LINE_BYTES: usize = 1 << 20;

// Claude Code's other arguments (timeout, description) are accepted and unused.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
}

/// Runs bash in a sandbox, starting at the workspace root each time. It has the usual file and text tools, rg, jq, and
/// python3 with the standard library and yaml. There is no git, network or package manager. Only okf/ and /tmp are
/// writable. Changes to okf/ are kept only if the line ends with status 0. /tmp is this conversation's scratch space.
#[tool(name = "Bash", destructive)]
fn bash(arguments: Arguments) -> Result<String> {
    if arguments.command.trim().is_empty() {
        return Err(Error::invalid("the command is empty"));
    }
    if arguments.command.len() > MAX_LINE_BYTES {
        return Err(Error::invalid(format!(
            "the command is longer than {MAX_LINE_BYTES} bytes; write the text in parts"
        )));
    }
    // Only a heredoc can mean a carriage return, so one that ends the first line shows how all of them were typed.
    let line = arguments.command.trim_start_matches('\u{feff}');
    let has_crlf = line.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let (ended, output) = Shell::new()?.run(&if has_crlf { line.replace("\r\n", "\n") } else { line.into() })?;
    let mut error = match ended {
        Ok(0) if output.is_empty() => return Ok("(no output)".into()),
        Ok(0) => return Ok(output),
        Ok(status) => Error::failed(format!("the command exited with status {status}")),
        Err(error) => error,
    };
    if !output.is_empty() {
        error.message = format!("{}\n{}", error.message, output.strip_suffix('\n').unwrap_or(&output));
    }
    Err(error)
}

export_tools!(bash);
export_outline!(outline::describe);
