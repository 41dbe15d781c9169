//! Passes `<(…)` and `>(…)` to a command that runs outside the shell that knows them, as files in scratch space.

use std::path::Path;

use bashkit::{BuiltinContext, Result};

const OPEN_FILES: &str = "/dev/fd/";
const COPIES: &str = "/tmp/.fd";

pub struct Substitutions {
    /// The command's arguments, with a copy's path in place of each substitution's.
    pub arguments: Vec<String>,
    /// Each substitution's path, its copy's path, and whether it was empty.
    copies: Vec<(String, String, bool)>,
}

impl Substitutions {
    pub async fn copy(arguments: &[String], context: &BuiltinContext<'_>) -> Result<Self> {
        let (mut arguments, mut copies) = (arguments.to_vec(), Vec::new());
        for argument in arguments.iter_mut().filter(|word| word.starts_with(OPEN_FILES)) {
            if let Ok(content) = context.fs.read_file(Path::new(argument)).await {
                let copy = argument.replace(OPEN_FILES, COPIES);
                context.fs.write_file(Path::new(&copy), &content).await?;
                copies.push((std::mem::replace(argument, copy.clone()), copy, content.is_empty()));
            }
        }
        Ok(Self { arguments, copies })
    }

    /// Passes on what the command wrote, and removes the copies.
    pub async fn finish(self, context: &BuiltinContext<'_>) -> Result<()> {
        for (original, copy, was_empty) in self.copies {
            let Ok(content) = context.fs.read_file(Path::new(&copy)).await else { continue };
            if was_empty && !content.is_empty() {
                context.fs.write_file(Path::new(&original), &content).await?;
            }
            context.fs.remove(Path::new(&copy), false).await?;
        }
        Ok(())
    }
}
