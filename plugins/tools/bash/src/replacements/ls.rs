//! bashkit's `ls` has no `-r` or `-S`, has other columns under `-l`, and lists nothing if one operand is missing.

use std::cmp::Reverse;
use std::time::Duration;

use bashkit::{DirEntry, Metadata};

use super::{Replacement, Run, join};

/// Older files are shown with their year instead of their time.
const RECENT: Duration = Duration::from_secs(183 * 24 * 3600);
pub const OWNER: &str = "sandbox";

#[derive(clap::Parser)]
pub struct Ls {
    #[arg(short)]
    long: bool,
    #[arg(short, long)]
    all: bool,
    #[arg(short = 'A', long)]
    almost_all: bool,
    #[arg(short, long)]
    directory: bool,
    #[arg(short = 'R', long)]
    recursive: bool,
    #[arg(short, long)]
    human_readable: bool,
    /// Put `/` after a folder's name
    #[arg(short = 'F', long, short_alias = 'p')]
    classify: bool,
    /// Sort the newest first
    #[arg(short)]
    time: bool,
    /// Sort the largest first
    #[arg(short = 'S')]
    size: bool,
    #[arg(short, long)]
    reverse: bool,
    #[arg(long)]
    group_directories_first: bool,
    /// long-iso, full-iso or +FORMAT
    #[arg(long, allow_hyphen_values = true)]
    time_style: Option<String>,
    #[arg(long)]
    full_time: bool,
    /// There is always one name on each line
    #[arg(short = '1', short_aliases = ['C', 'G', 'L', 'U'])]
    _one_per_line: bool,
    #[arg(long = "color", num_args = 0..=1, require_equals = true)]
    _color: Option<Option<String>>,
    #[arg(default_value = ".")]
    paths: Vec<String>,
}

impl Replacement for Ls {
    const FAILURE: i32 = 2;

    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let mut named = Vec::new();
        for name in &self.paths {
            let found = run.stat(name).await;
            named.extend(run.check(found).map(|metadata| DirEntry { name: name.clone(), metadata }));
        }
        self.sort(&mut named);
        let (folders, files): (Vec<_>, _) = named.into_iter().partition(|it| is_folder(it) && !self.directory);
        self.print(run, &files);

        let mut waiting = Vec::from_iter(folders.into_iter().rev());
        while let Some(DirEntry { name: folder, metadata }) = waiting.pop() {
            let listed = run.list(&folder).await;
            let Some(mut entries) = run.check(listed) else { continue };
            entries.retain(|entry| self.all || self.almost_all || !entry.name.starts_with('.'));
            if self.all {
                entries.extend([".", ".."].map(|name| DirEntry { name: name.into(), metadata: metadata.clone() }));
            }
            self.sort(&mut entries);
            if self.paths.len() > 1 || self.recursive {
                run.print_line(format!("{}{folder}:", if run.stdout.is_empty() { "" } else { "\n" }));
            }
            if self.long || self.full_time {
                let kilobytes: u64 = entries.iter().map(|entry| entry.metadata.size.div_ceil(4096) * 4).sum();
                run.print_line(format!(
                    "total {}",
                    if self.human_readable { human_size(kilobytes << 10) } else { kilobytes.to_string() }
                ));
            }
            self.print(run, &entries);
            entries.retain(|entry| self.recursive && is_folder(entry) && entry.name != "." && entry.name != "..");
            waiting
                .extend(entries.into_iter().rev().map(|entry| DirEntry { name: join(&folder, &entry.name), ..entry }));
        }
        Ok(())
    }
}

impl Ls {
    fn sort(&self, entries: &mut [DirEntry]) {
        entries.sort_by_cached_key(|DirEntry { name, metadata }| {
            (Reverse((self.size.then_some(metadata.size), self.time.then_some(metadata.modified))), name.clone())
        });
        if self.reverse {
            entries.reverse();
        }
        if self.group_directories_first {
            entries.sort_by_key(|entry| !is_folder(entry));
        }
    }

    fn print(&self, run: &mut Run<'_>, entries: &[DirEntry]) {
        let size = |bytes: u64| if self.human_readable { human_size(bytes) } else { bytes.to_string() };
        let width = entries.iter().map(|entry| size(entry.metadata.size).len()).max().unwrap_or(0);
        for entry @ DirEntry { name, metadata } in entries {
            let mark = if self.classify && is_folder(entry) { "/" } else { "" };
            if !self.long && !self.full_time {
                run.print_line(format!("{name}{mark}"));
                continue;
            }
            let format = match self.time_style.as_deref().or(self.full_time.then_some("full-iso")) {
                Some("full-iso") => "%F %T.%N %z",
                Some(style) => style.strip_prefix('+').unwrap_or("%F %R"),
                None if metadata.modified.elapsed().is_ok_and(|age| age > RECENT) => "%b %e  %Y",
                None => "%b %e %R",
            };
            let time = jiff::fmt::strtime::format(format, &run.local_time(metadata.modified)).unwrap_or_default();
            run.print_line(format!(
                "{} 1 {OWNER} {OWNER} {:>width$} {time} {name}{mark}",
                mode_text(metadata),
                size(metadata.size)
            ));
        }
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.metadata.file_type.is_dir()
}

pub fn mode_text(metadata: &Metadata) -> &'static str {
    match (metadata.file_type.is_dir(), metadata.mode & 0o100 != 0) {
        (true, _) => "drwxr-xr-x",
        (false, true) => "-rwxr-xr-x",
        (false, false) => "-rw-r--r--",
    }
}

/// Rounds up, as GNU's tools do.
fn human_size(bytes: u64) -> String {
    let Some((unit, letter)) =
        [(1 << 30, 'G'), (1 << 20, 'M'), (1 << 10, 'K')].into_iter().find(|(unit, _)| bytes >= *unit)
    else {
        return bytes.to_string();
    };
    match (bytes * 10).div_ceil(unit) {
        tenths @ ..100 => format!("{}.{}{letter}", tenths / 10, tenths % 10),
        _ => format!("{}{letter}", bytes.div_ceil(unit)),
    }
}
