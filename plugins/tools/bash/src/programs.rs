//! The commands that aren't built into the shell: programs that the host runs, and those that are missing.

use std::sync::Arc;

use bashkit::{Builtin, BuiltinContext, CommandResolver, ExecResult, async_trait};
use openstation_sdk::commands;

use crate::shell::{Shell, command};
use crate::substitutions::Substitutions;

pub const PYTHON: &str = "python3";
/// Another name for `PYTHON`. Rules see the real one.
pub const PYTHON_ALIAS: &str = "python";

pub fn real_name(name: &str) -> &str {
    if name == PYTHON_ALIAS { PYTHON } else { name }
}

pub struct Program {
    pub shell: Arc<Shell>,
    pub name: String,
}

#[async_trait]
impl Builtin for Program {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let substitutions = Substitutions::copy(context.args, &context).await?;
        let command = command(real_name(&self.name), &substitutions.arguments, context.cwd);
        let mut variables = Vec::from_iter(context.env.clone());
        variables.sort();
        let finished = commands::start(&command, &variables, context.stdin_bytes().unwrap_or_default());
        self.shell.files.forget_listings();
        substitutions.finish(&context).await?;
        match finished {
            Ok(finished) => Ok(ExecResult {
                stdout: finished.stdout.into(),
                stderr: finished.stderr.into(),
                exit_code: finished.status,
                ..ExecResult::default()
            }),
            // A script that isn't there is an ordinary failure, which the line may be ready for.
            Err(error) if error.code == "not_found" => Ok(ExecResult::err(format!("{}: {error}\n", self.name), 2)),
            Err(error) => {
                self.shell.stop(error);
                Err(bashkit::Error::Cancelled)
            }
        }
    }
}

pub struct MissingCommands;

impl CommandResolver for MissingCommands {
    fn resolve(&self, name: &str) -> Option<Arc<dyn Builtin>> {
        Some(Arc::new(Missing(name.into())))
    }
}

struct Missing(String);

#[async_trait]
impl Builtin for Missing {
    async fn execute(&self, _: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let name = &self.0;
        Ok(ExecResult::err(
            format!("bash: {name}: command not found. It isn't in the sandbox; {}.\n", instead_of(name)),
            127,
        ))
    }
}

fn instead_of(name: &str) -> &'static str {
    match name {
        "git" | "gh" => "changes to okf/ are committed for you, and notebook_history shows a note's past",
        "curl" | "wget" | "ssh" | "scp" | "rsync" | "nc" | "ping" | "dig" => {
            "there is no network here, so use a tool that fetches, if you have one, or ask for the content"
        }
        "pip" | "pip3" | "uv" | "pipx" | "conda" => {
            "the operator adds Python packages with `openstation notes python add NAME`"
        }
        "pytest" => "use `python3 -m unittest`, or `python3 -m pytest` if that package has been added",
        "zip" | "unzip" => "use `python3 -m zipfile`",
        "zcat" => "use `gunzip -c`",
        "yq" => "use python3, which has yaml",
        "sqlite3" => "use `python3 -m sqlite3`",
        "vi" | "vim" | "nano" | "emacs" | "ed" | "patch" => "use `sed -i`, a heredoc or the Edit tool",
        "ln" => "links can't be made, so use cp",
        "sudo" | "su" => "run the command by itself",
        "make" | "cmake" | "cargo" | "go" | "gcc" | "cc" | "npm" | "npx" | "docker" | "apt" | "apt-get" | "brew" => {
            "nothing can be built or installed here, so read the files, or do the steps with the shell's tools or python3"
        }
        _ => "use the shell's tools or python3, and `compgen -c` to list every command",
    }
}
