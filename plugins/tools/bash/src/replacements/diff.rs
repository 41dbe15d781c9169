//! bashkit's `diff` reports every line of a long file as changed, and has no `-r`, `-U` or `-w`.

use std::collections::BTreeSet;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use super::{Replacement, Run, file_name, join};

#[derive(clap::Parser)]
pub struct Diff {
    #[arg(short)]
    unified: bool,
    /// Like -u, with this many lines of context
    #[arg(short = 'U', long = "unified")]
    context: Option<u16>,
    #[arg(short = 'q', long)]
    brief: bool,
    #[arg(short = 's', long)]
    report_identical_files: bool,
    #[arg(short, long)]
    recursive: bool,
    /// Take a missing file as empty
    #[arg(short = 'N', long)]
    new_file: bool,
    #[arg(short, long)]
    ignore_case: bool,
    #[arg(short = 'w', long)]
    ignore_all_space: bool,
    #[arg(short = 'b', long)]
    ignore_space_change: bool,
    #[arg(short = 'Z', long, alias = "strip-trailing-cr")]
    ignore_trailing_space: bool,
    #[arg(long)]
    label: Vec<String>,
    #[arg(long = "color", num_args = 0..=1, require_equals = true)]
    _color: Option<Option<String>>,
    old: String,
    new: String,
}

impl Replacement for Diff {
    const FAILURE: i32 = 2;

    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let (old, new) = (&self.old, &self.new);
        match (run.is_folder(old).await, run.is_folder(new).await) {
            (true, true) => self.compare_folders(run, old, new).await,
            (true, false) => self.compare_files(run, &join(old, file_name(new)), new, false).await,
            (false, true) => self.compare_files(run, old, &join(new, file_name(old)), false).await,
            (false, false) => self.compare_files(run, old, new, false).await,
        }
    }
}

impl Diff {
    async fn compare_folders(&self, run: &mut Run<'_>, old: &str, new: &str) -> Result<(), String> {
        let mut names = [BTreeSet::new(), BTreeSet::new()];
        for (names, folder) in names.iter_mut().zip([old, new]) {
            if run.is_folder(folder).await {
                names.extend(run.list(folder).await?.into_iter().map(|entry| entry.name));
            }
        }
        for name in names[0].union(&names[1]) {
            let (old_path, new_path) = (join(old, name), join(new, name));
            let is_in = [names[0].contains(name), names[1].contains(name)];
            let compared = if is_in != [true, true] && !self.new_file {
                run.print_line(format!("Only in {}: {name}", if is_in[0] { old } else { new }));
                run.status = 1;
                Ok(())
            } else if !run.is_folder(&old_path).await && !run.is_folder(&new_path).await {
                self.compare_files(run, &old_path, &new_path, true).await
            } else if self.recursive {
                Box::pin(self.compare_folders(run, &old_path, &new_path)).await
            } else {
                run.print_line(format!("Common subdirectories: {old_path} and {new_path}"));
                Ok(())
            };
            run.check(compared);
        }
        Ok(())
    }

    async fn compare_files(&self, run: &mut Run<'_>, old: &str, new: &str, is_in_folder: bool) -> Result<(), String> {
        let mut contents = [Vec::new(), Vec::new()];
        for (content, name) in contents.iter_mut().zip([old, new]) {
            if !self.new_file || name == "-" || run.stat(name).await.is_ok() {
                *content = run.read(name).await?;
            }
        }
        let lines = contents.each_ref().map(|content| Vec::from_iter(content.split_inclusive(|byte| *byte == b'\n')));
        let keys = lines.each_ref().map(|lines| Vec::from_iter(lines.iter().map(|line| self.key(line))));
        let changes = capture_diff_slices(Algorithm::Myers, &keys[0], &keys[1]);
        if changes.iter().all(|change| change.tag() == DiffTag::Equal) {
            if self.report_identical_files {
                run.print_line(format!("Files {old} and {new} are identical"));
            }
            return Ok(());
        }
        run.status = 1;
        if self.brief || contents.iter().any(|content| content.contains(&0)) {
            run.print_line(format!("{} {old} and {new} differ", if self.brief { "Files" } else { "Binary files" }));
            return Ok(());
        }
        if is_in_folder {
            let options = run.context.args.iter().filter(|word| word.starts_with('-'));
            run.print_line(format!(
                "diff{} {old} {new}",
                String::from_iter(options.map(|option| format!(" {option}")))
            ));
        }
        match self.context.or(self.unified.then_some(3)) {
            Some(context) => {
                let label = |index: usize, name| self.label.get(index).map_or(name, String::as_str);
                run.print_line(format!("--- {}\n+++ {}", label(0, old), label(1, new)));
                group_diff_ops(changes, context.into()).iter().for_each(|hunk| print_unified(run, hunk, &lines));
            }
            None => changes.iter().for_each(|change| print_plain(run, change, &lines)),
        }
        Ok(())
    }

    /// What is compared of a line.
    fn key(&self, line: &[u8]) -> Vec<u8> {
        let words = || Vec::from_iter(line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()));
        let mut key = if self.ignore_all_space {
            words().concat()
        } else if self.ignore_space_change {
            let indent =
                if line.trim_ascii_end().first().is_some_and(u8::is_ascii_whitespace) { &b" "[..] } else { b"" };
            [indent, &words().join(&b' ')].concat()
        } else {
            if self.ignore_trailing_space { line.trim_ascii_end() } else { line }.to_vec()
        };
        if self.ignore_case {
            key.make_ascii_lowercase();
        }
        key
    }
}

fn print_plain(run: &mut Run<'_>, change: &DiffOp, [old, new]: &[Vec<&[u8]>; 2]) {
    let (tag, removed, added) = change.as_tag_tuple();
    let letter = match tag {
        DiffTag::Equal => return,
        DiffTag::Delete => 'd',
        DiffTag::Insert => 'a',
        DiffTag::Replace => 'c',
    };
    let span = |lines: &Range<usize>| {
        if lines.len() > 1 { format!("{},{}", lines.start + 1, lines.end) } else { lines.end.to_string() }
    };
    run.print_line(format!("{}{letter}{}", span(&removed), span(&added)));
    print_lines(run, "< ", &old[removed]);
    if tag == DiffTag::Replace {
        run.print_line("---");
    }
    print_lines(run, "> ", &new[added]);
}

fn print_unified(run: &mut Run<'_>, hunk: &[DiffOp], [old, new]: &[Vec<&[u8]>; 2]) {
    run.print_line(similar::udiff::UnifiedHunkHeader::new(hunk));
    for (tag, removed, added) in hunk.iter().map(DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            print_lines(run, " ", &old[removed]);
        } else {
            print_lines(run, "-", &old[removed]);
            print_lines(run, "+", &new[added]);
        }
    }
}

fn print_lines(run: &mut Run<'_>, mark: &str, lines: &[&[u8]]) {
    for line in lines {
        run.stdout.extend(mark.bytes().chain(line.iter().copied()));
        if !line.ends_with(b"\n") {
            run.print_line("\n\\ No newline at end of file");
        }
    }
}
