//! bashkit's `rm` takes an empty path for the current folder, and disregards `-i`.

use super::{Replacement, Run, file_name, reason};

#[derive(clap::Parser)]
pub struct Rm {
    #[arg(short, long, short_alias = 'R')]
    recursive: bool,
    /// Pass over what doesn't exist
    #[arg(short, long)]
    force: bool,
    /// Remove an empty folder too
    #[arg(short, long)]
    dir: bool,
    #[arg(short, long)]
    verbose: bool,
    #[arg(required_unless_present = "force")]
    paths: Vec<String>,
}

impl Replacement for Rm {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        for name in &self.paths {
            let removed = self.remove(run, name).await;
            run.check(removed.map_err(|cause| format!("cannot remove '{name}': {cause}")));
        }
        Ok(())
    }
}

impl Rm {
    async fn remove(&self, run: &mut Run<'_>, name: &str) -> Result<(), String> {
        if !name.is_empty() && matches!(file_name(name), "" | "." | "..") {
            return Err("refusing to remove '/', '.' or '..'".into());
        }
        let is_folder = run.is_folder(name).await;
        if is_folder && !self.recursive && !self.dir {
            return Err("Is a directory".into());
        }
        match run.context.fs.remove(&run.path(name), self.recursive).await {
            Err(bashkit::Error::Io(cause)) if self.force && cause.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => return Err(reason(&error)),
            Ok(()) if self.verbose => {
                run.print_line(format!("removed {}'{name}'", if is_folder { "directory " } else { "" }))
            }
            Ok(()) => {}
        }
        Ok(())
    }
}
