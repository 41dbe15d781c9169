//! Runs a command that writes files so that the host can tell its writes from the rest of the line's.
//!
//! A narrow rule such as `Bash(mv *)` covers what that command writes, but not a redirect or the command beside it.
//! bashkit doesn't say which of them a write comes from, so the command runs in a shell of its own, with no redirects.

use std::sync::Arc;

use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait};
use openstation_sdk::commands;

use crate::shell::{Shell, command};

/// Under narrow rules, a command that isn't listed here can't change `okf/`.
pub const WRITING_COMMANDS: [&str; 25] = [
    "awk", "bunzip2", "bzip2", "chmod", "cp", "dd", "find", "gawk", "gunzip", "gzip", "iconv", "mkdir", "mktemp", "mv",
    "rm", "rmdir", "sed", "shuf", "sort", "tar", "tee", "touch", "truncate", "uniq", "unlink",
];

pub struct Attributed {
    pub shell: Arc<Shell>,
    pub name: &'static str,
}

#[async_trait]
impl Builtin for Attributed {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let command = command(self.name, context.args, context.cwd);
        if let Err(error) = commands::attribute_files_to(Some(&command)) {
            self.shell.stop(error);
            return Err(bashkit::Error::Cancelled);
        }
        let result = self.shell.run_alone(self.name, context.args, &context).await;
        let _ = commands::attribute_files_to(None);
        result
    }
}
