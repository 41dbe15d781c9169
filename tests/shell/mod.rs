//! The shell and Python, through the real binary. `peers/bash.rs` compares them with real bash.

mod escapes;
mod everyday;
mod explaining;
mod limits;
mod python;
mod rules;
mod scratch;

use serde_json::json;

use crate::support::{StdioClient, Workspace};

/// One conversation, which is also much quicker than a process for each line.
struct Shell(StdioClient);

impl Shell {
    fn open(workspace: &Workspace) -> Self {
        Self(StdioClient::connect(workspace))
    }

    /// The result's text, after `error: ` if the line failed.
    fn run(&mut self, line: &str) -> String {
        self.0.call("Bash", json!({"command": line}))
    }

    #[track_caller]
    fn prints(&mut self, line: &str, output: &str) -> &mut Self {
        assert_eq!(self.run(line).trim_end(), output, "{line}");
        self
    }

    #[track_caller]
    fn fails(&mut self, line: &str, message: &str) -> &mut Self {
        let text = self.run(line);
        assert!(text.starts_with("error: ") && text.contains(message), "{line} should fail with {message:?}:\n{text}");
        self
    }
}

const NOTHING: &str = "(no output)";
