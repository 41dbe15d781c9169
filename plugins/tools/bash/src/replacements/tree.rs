//! bashkit's `tree` disregards the usual `-I 'a|b'`, and has no `-P` or `--dirsfirst`.

use globset::{Glob, GlobSet};

use super::{Replacement, Run, join};

#[derive(clap::Parser)]
pub struct Tree {
    #[arg(short)]
    all: bool,
    /// Show only folders
    #[arg(short)]
    directories: bool,
    #[arg(short)]
    full_paths: bool,
    /// Put `/` after a folder's name
    #[arg(short = 'F')]
    classify: bool,
    /// Don't indent
    #[arg(short = 'i')]
    is_flat: bool,
    #[arg(short = 'L', default_value_t = usize::MAX, hide_default_value = true)]
    levels: usize,
    /// Leave out the names that match
    #[arg(short = 'I', value_delimiter = '|')]
    ignored: Vec<String>,
    /// Show only the files that match
    #[arg(short = 'P', value_delimiter = '|')]
    patterns: Vec<String>,
    #[arg(long)]
    dirsfirst: bool,
    /// Leave out empty folders
    #[arg(long)]
    prune: bool,
    #[arg(long)]
    noreport: bool,
    #[arg(default_value = ".")]
    paths: Vec<String>,
}

struct Filter {
    ignored: GlobSet,
    patterns: GlobSet,
}

/// The lines below one folder, each with whether it shows a folder.
type Lines = Vec<(String, bool)>;

impl Replacement for Tree {
    const FAILURE: i32 = 2;

    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let compile = |patterns: &[String]| {
            let globs = patterns.iter().map(|pattern| Glob::new(pattern.trim_end_matches('/')));
            globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).map_err(|error| error.to_string())
        };
        let filter = Filter { ignored: compile(&self.ignored)?, patterns: compile(&self.patterns)? };
        let mut lines = Lines::new();
        for path in &self.paths {
            lines.push((path.clone(), true));
            lines.extend(self.lines_below(run, &filter, path, 1).await?);
        }
        lines.iter().for_each(|(line, _)| run.print_line(line));
        if !self.noreport {
            let counted = |count, one, many| format!("{count} {}", if count == 1 { one } else { many });
            let folders = lines.iter().filter(|(_, is_folder)| *is_folder).count();
            let files = if self.directories {
                String::new()
            } else {
                format!(", {}", counted(lines.len() - folders, "file", "files"))
            };
            run.print_line(format!("\n{}{files}", counted(folders, "directory", "directories")));
        }
        Ok(())
    }
}

impl Tree {
    async fn lines_below(&self, run: &Run<'_>, filter: &Filter, folder: &str, level: usize) -> Result<Lines, String> {
        let mut shown = Vec::new();
        for entry in run.list(folder).await? {
            let (path, is_folder) = (join(folder, &entry.name), entry.metadata.file_type.is_dir());
            let is_wanted =
                is_folder || (!self.directories && (self.patterns.is_empty() || filter.patterns.is_match(&entry.name)));
            if !is_wanted || filter.ignored.is_match(&entry.name) || (entry.name.starts_with('.') && !self.all) {
                continue;
            }
            let mut below = Lines::new();
            if is_folder && level < self.levels {
                below = Box::pin(self.lines_below(run, filter, &path, level + 1)).await?;
            }
            if !(self.prune && is_folder && below.is_empty()) {
                let mark = if self.classify && is_folder { "/" } else { "" };
                shown.push((if self.full_paths { path } else { entry.name } + mark, is_folder, below));
            }
        }
        if self.dirsfirst {
            shown.sort_by_key(|(_, is_folder, _)| !is_folder);
        }
        let (mut lines, count) = (Lines::new(), shown.len());
        for (index, (name, is_folder, below)) in shown.into_iter().enumerate() {
            let (branch, indent) = match (self.is_flat, index + 1 == count) {
                (true, _) => ("", ""),
                (false, true) => ("└── ", "    "),
                (false, false) => ("├── ", "│\u{a0}\u{a0} "),
            };
            lines.push((format!("{branch}{name}"), is_folder));
            lines.extend(below.into_iter().map(|(line, is_folder)| (format!("{indent}{line}"), is_folder)));
        }
        Ok(lines)
    }
}
