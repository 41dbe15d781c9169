//! bashkit's `realpath --relative-to` gives an absolute path wherever the answer starts with `..`.

use std::path::PathBuf;

use super::{Replacement, Run};

#[derive(clap::Parser)]
pub struct Realpath {
    #[arg(long)]
    relative_to: Option<String>,
    /// Fail unless the path exists
    #[arg(short = 'e', long)]
    canonicalize_existing: bool,
    /// There are no links, and a path needn't exist, so this changes nothing
    #[arg(short = 'm', long = "canonicalize-missing", short_aliases = ['s', 'q', 'L', 'P'], alias = "no-symlinks")]
    _missing: bool,
    #[arg(required = true)]
    paths: Vec<String>,
}

impl Replacement for Realpath {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        for name in &self.paths {
            if self.canonicalize_existing || name.is_empty() {
                let found = run.stat(name).await;
                let Some(_) = run.check(found) else { continue };
            }
            let mut path = run.path(name);
            if let Some(base) = self.relative_to.as_ref().map(|base| run.path(base)) {
                let shared = path.iter().zip(&base).take_while(|(one, other)| one == other).count();
                let ups = base.iter().skip(shared).map(|_| "..".as_ref());
                path = PathBuf::from_iter(ups.chain(path.iter().skip(shared)));
            }
            run.print_line(if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy() });
        }
        Ok(())
    }
}
