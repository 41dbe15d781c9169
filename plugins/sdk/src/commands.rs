//! Sandboxed programs and the caller's `Bash` rules, for tools. `wit/tool.wit` has each function's full contract.

use crate::bindings::imports::commands as host;
pub use crate::bindings::imports::commands::Command;
pub use crate::bindings::shell::exports::openstation::plugin::command_lines::Step;
use crate::{Error, Result};

/// How a program ended.
#[non_exhaustive]
pub struct Finished {
    /// Its exit status.
    pub status: i32,
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
}

impl Finished {
    fn from_host(host::Finished { status, stdout, stderr }: host::Finished) -> Self {
        Self { status, stdout, stderr }
    }
}

/// Runs one command line that the caller's `Bash` rules allow. If the program fails, none of the call's writes are kept.
pub fn run(line: &str) -> Result<Finished> {
    host::run(line).map(Finished::from_host).map_err(Error::from_failure)
}

/// The names of the programs that can be started.
pub fn programs() -> Vec<String> {
    host::programs()
}

/// Runs a program with these environment variables and this standard input, and waits for it.
pub fn start(command: &Command, variables: &[(String, String)], input: &[u8]) -> Result<Finished> {
    host::start(command, variables, input).map(Finished::from_host).map_err(Error::from_failure)
}

/// Fails if the caller's rules forbid a command that this tool would carry out itself.
pub fn check(command: &Command) -> Result<()> {
    host::check(command).map_err(Error::from_failure)
}

/// Has the file operations that follow judged as `command`'s, or as nobody's.
pub fn attribute_files_to(command: Option<&Command>) -> Result<()> {
    host::attribute_files_to(command).map_err(Error::from_failure)
}

/// Whether one rule allows every command and none restricts any.
pub fn allows_all() -> bool {
    host::allows_all()
}

/// Exports a `fn(&str) -> Result<Vec<Step>, String>`, which tells `gates explain` what a command line holds.
#[macro_export]
macro_rules! export_outline {
    ($describe:path) => {
        const _: () = {
            use $crate::__private::shell;

            struct Plugin;

            impl shell::exports::openstation::plugin::command_lines::Guest for Plugin {
                fn describe(line: String) -> ::std::result::Result<Vec<$crate::commands::Step>, String> {
                    $describe(&line)
                }
            }

    shell::__export_shell_world!(Plugin with_types_in shell);
        };
    };
}
