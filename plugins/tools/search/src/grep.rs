use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind};
use std::ops::ControlFlow;
use std::path::Path;

use grep_printer::{StandardBuilder, SummaryBuilder, SummaryKind};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use openstation_sdk::{Error, Result, files, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::long_lines::{MAX_LINE_BYTES, ShortLines};
use crate::page::Page;
use crate::walk::{Walk, composed, start_of};

const DEFAULT_LINES: usize = 250;
const MAX_COLUMNS: u64 = 500;
/// The most of one file that a search may hold in memory. It holds a few lines, or the whole file if it is multiline.
const MAX_HELD_BYTES: usize = 64 << 20;
/// A file up to this size is read in one call to the host. A larger one is read in pieces of this size; with smaller
/// pieces, the searcher would check less of it for binary content.
const BUFFER_BYTES: usize = 64 << 10;

enum Searched {
    Whole,
    WithLinesCut,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// In ripgrep's syntax.
    pattern: String,
    /// A file or folder. Default: the root.
    #[schemars(extend("format" = "path"))]
    path: Option<String>,
    /// Such as `*.md`.
    glob: Option<String>,
    /// A file type, such as `md`.
    r#type: Option<String>,
    /// Default files_with_matches.
    #[serde(default)]
    output_mode: Mode,
    /// Lines after.
    #[serde(rename = "-A")]
    after: Option<usize>,
    /// Lines before.
    #[serde(rename = "-B")]
    before: Option<usize>,
    /// Lines before and after.
    #[serde(rename = "-C")]
    around: Option<usize>,
    /// The same as -C.
    context: Option<usize>,
    /// Line numbers. Default true.
    #[serde(rename = "-n")]
    line_numbers: Option<bool>,
    /// Ignore letter case.
    #[serde(rename = "-i", default)]
    ignore_case: bool,
    /// Only the matching part.
    #[serde(rename = "-o", default)]
    only_matching: bool,
    /// Most lines. Default 250; 0 is all.
    head_limit: Option<usize>,
    /// Lines to skip.
    #[serde(default)]
    offset: usize,
    /// Let a match span lines.
    #[serde(default)]
    multiline: bool,
}

#[derive(Deserialize, JsonSchema, Default, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Content,
    #[default]
    FilesWithMatches,
    Count,
}

/// Searches inside files with a regular expression, skipping binary and git-ignored ones.
/// To find notes on a subject, prefer notebook_search.
#[tool(name = "Grep", read_only)]
pub fn grep(arguments: Arguments) -> Result<String> {
    let start = start_of(arguments.path.as_deref());
    let matcher = arguments.matcher()?;
    let (globs, types) = (arguments.globs(&start)?, arguments.types()?);
    let mut searcher = arguments.searcher();
    let limit = match arguments.head_limit.unwrap_or(DEFAULT_LINES) {
        0 => usize::MAX,
        limit => limit,
    };

    let mut page = Page::new(arguments.offset, limit);
    Walk::new(true).run(&start, |file| {
        if globs.matched(composed(file), false).is_ignore() || types.matched(file, false).is_ignore() {
            return ControlFlow::Continue(());
        }
        let remark = match arguments.report(&mut searcher, &matcher, file, &mut page) {
            _ if page.is_full() => return ControlFlow::Break(()),
            Ok(Searched::Whole) => return ControlFlow::Continue(()),
            Ok(Searched::WithLinesCut) => {
                format!(
                    "({}: a line over {} MiB was cut there, and its end not searched)",
                    file.display(),
                    MAX_LINE_BYTES >> 20
                )
            }
            Err(error) if error.to_string().contains("allocation limit") => {
                format!("({}: too large to search with multiline or this much context)", file.display())
            }
            Err(error) => Error::at_path(file.display(), error).message,
        };
        page.push(&remark)
    })?;
    Ok(page.finish(|next| format!("continue with offset {next}")))
}

fn open(file: &Path) -> io::Result<Box<dyn BufRead>> {
    match files::read(file, BUFFER_BYTES as u64) {
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, File::open(file)?)))
        }
        content => Ok(Box::new(Cursor::new(content?))),
    }
}

impl Arguments {
    fn matcher(&self) -> Result<RegexMatcher> {
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(self.ignore_case).multi_line(true).crlf(true);
        builder.dot_matches_new_line(self.multiline).line_terminator((!self.multiline).then_some(b'\n'));
        builder.build(&self.pattern).map_err(|error| Error::invalid(format!("pattern: {error}")))
    }

    fn searcher(&self) -> Searcher {
        let around = self.around.or(self.context);
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .line_number(self.line_numbers.unwrap_or(true))
            .multi_line(self.multiline)
            .heap_limit(Some(MAX_HELD_BYTES))
            .after_context(self.after.or(around).unwrap_or(0))
            .before_context(self.before.or(around).unwrap_or(0))
            .build()
    }

    fn globs(&self, start: &Path) -> Result<Override> {
        let mut builder = OverrideBuilder::new(composed(start));
        if let Some(glob) = &self.glob {
            builder.add(&composed(glob)).map_err(Error::invalid)?;
        }
        builder.build().map_err(Error::invalid)
    }

    fn types(&self) -> Result<Types> {
        match &self.r#type {
            Some(name) => TypesBuilder::new().add_defaults().select(name).build().map_err(Error::invalid),
            None => Ok(Types::empty()),
        }
    }

    /// Writes what ripgrep would print for one file, until the page is full.
    fn report(
        &self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        file: &Path,
        page: &mut Page,
    ) -> io::Result<Searched> {
        let mut content = ShortLines::new(open(file)?, !self.multiline);
        let summary = match self.output_mode {
            Mode::Content => None,
            Mode::FilesWithMatches => Some(SummaryKind::PathWithMatch),
            Mode::Count => Some(SummaryKind::Count),
        };
        if let Some(kind) = summary {
            let mut printer = SummaryBuilder::new().kind(kind).build_no_color(page);
            searcher.search_reader(matcher, &mut content, printer.sink_with_path(matcher, file))?;
        } else {
            let mut printer = StandardBuilder::new()
                .only_matching(self.only_matching)
                .max_columns(Some(MAX_COLUMNS))
                .max_columns_preview(true)
                .build_no_color(page);
            searcher.search_reader(matcher, &mut content, printer.sink_with_path(matcher, file))?;
        }
        Ok(if content.has_cut { Searched::WithLinesCut } else { Searched::Whole })
    }
}
