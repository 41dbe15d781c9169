//! bashkit's `cp` and `mv` accept options such as `mv -n` and `-t`, but disregard them, and so replace the wrong files.

use super::{Replacement, Run, file_name, join, reason};

#[derive(clap::Args)]
struct Common {
    #[arg(short, long)]
    target_directory: Option<String>,
    #[arg(short = 'T', long)]
    no_target_directory: bool,
    /// Replace nothing. `-i` does the same, since nobody can be asked
    #[arg(short, long, short_alias = 'i', alias = "interactive")]
    no_clobber: bool,
    /// Replace only what is older
    #[arg(short, long)]
    update: bool,
    #[arg(short, long)]
    verbose: bool,
    #[arg(short, long = "force")]
    _force: bool,
    #[arg(required = true)]
    paths: Vec<String>,
}

#[derive(clap::Parser)]
pub struct Cp {
    #[arg(short, long, short_aliases = ['R', 'a'], alias = "archive")]
    recursive: bool,
    /// Keep each source's whole path under the target
    #[arg(long)]
    parents: bool,
    /// The record keeps neither modes, times nor links, so this changes nothing
    #[arg(short, long = "preserve", short_aliases = ['L', 'P', 'd'])]
    _preserve: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Parser)]
pub struct Mv {
    #[command(flatten)]
    common: Common,
}

impl Common {
    /// Pairs each source with where it goes. `name_in_folder` gives a source's name under a target folder.
    async fn pairs(&self, run: &Run<'_>, name_in_folder: fn(&str) -> &str) -> Result<Vec<(String, String)>, String> {
        let (target, sources) = match (&self.target_directory, self.paths.split_last()) {
            (Some(folder), _) => (folder, &self.paths[..]),
            (None, Some((last, others))) if !others.is_empty() => (last, others),
            _ => return Err("missing destination file operand".into()),
        };
        if !self.no_target_directory && run.is_folder(target).await {
            return Ok(sources.iter().map(|source| (source.clone(), join(target, name_in_folder(source)))).collect());
        }
        match sources {
            [source] if self.target_directory.is_none() && (!target.ends_with('/') || run.is_folder(source).await) => {
                Ok(vec![(source.clone(), target.clone())])
            }
            _ => Err(format!("target '{target}' is not a directory")),
        }
    }

    async fn must_keep(&self, run: &Run<'_>, from: &str, to: &str) -> Result<bool, String> {
        let source = run.stat(from).await?;
        if run.path(to).starts_with(run.path(from)) {
            return Err(format!("'{to}' is the same as '{from}', or inside it"));
        }
        if !self.no_clobber && !self.update {
            return Ok(false);
        }
        Ok(run.stat(to).await.is_ok_and(|target| self.no_clobber || target.modified >= source.modified))
    }
}

impl Replacement for Mv {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        for (from, to) in self.common.pairs(run, file_name).await? {
            let moved = self.move_one(run, &from, &to).await;
            run.check(moved);
        }
        Ok(())
    }
}

impl Mv {
    async fn move_one(&self, run: &mut Run<'_>, from: &str, to: &str) -> Result<(), String> {
        if !self.common.must_keep(run, from, to).await? {
            let moved = run.context.fs.rename(&run.path(from), &run.path(to)).await;
            moved.map_err(|error| format!("cannot move '{from}' to '{to}': {}", reason(&error)))?;
            if self.common.verbose {
                run.print_line(format!("renamed '{from}' -> '{to}'"));
            }
        }
        Ok(())
    }
}

impl Replacement for Cp {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        for (from, to) in self.common.pairs(run, if self.parents { |path| path } else { file_name }).await? {
            let copied = self.copy_one(run, &from, &to).await;
            run.check(copied);
        }
        Ok(())
    }
}

impl Cp {
    async fn copy_one(&self, run: &mut Run<'_>, from: &str, to: &str) -> Result<(), String> {
        let (files, target) = (run.context.fs.clone(), run.path(to));
        let failed = |error| format!("cannot copy '{from}' to '{to}': {}", reason(&error));
        let (must_keep, is_folder) = (self.common.must_keep(run, from, to).await?, run.is_folder(from).await);
        if is_folder && !self.recursive {
            return Err(format!("-r not specified; omitting directory '{from}'"));
        }
        if let Some(folder) = target.parent().filter(|_| self.parents) {
            files.mkdir(folder, true).await.map_err(failed)?;
        }
        let is_there = if is_folder { run.is_folder(to).await } else { must_keep };
        if !is_there {
            let source = run.path(from);
            if is_folder { files.mkdir(&target, false) } else { files.copy(&source, &target) }.await.map_err(failed)?;
            if self.common.verbose {
                run.print_line(format!("'{from}' -> '{to}'"));
            }
        }
        for entry in if is_folder { run.list(from).await? } else { Vec::new() } {
            let copied = Box::pin(self.copy_one(run, &join(from, &entry.name), &join(to, &entry.name))).await;
            run.check(copied);
        }
        Ok(())
    }
}
