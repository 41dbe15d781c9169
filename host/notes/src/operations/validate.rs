//! Checks stored files. Breaking a rule of OKF or of the notebook is an error, and anything else is a warning.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use config::MAX_READ_BYTES;
use config::notebook::NotebookSettings;
use errors::Failure;
use formats::Document;
use formats::okf::{is_note, notebook_of};
use gate::WsPath;
use record::rules;
use record::rules::Violation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::broken_links::quote;
use crate::id::Address;
use crate::links::Reference;
use crate::mending::with_values_quoted;
use crate::note::Note;
use crate::truncation::Truncations;
use crate::{NotebookCall, Operation, links};

/// An agent is shown this many problems, errors first. The counts still cover them all.
const MAX_LISTED: usize = 200;

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Validate {
    pub notebook: Option<String>,
    pub id: Option<String>,
}

#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    pub notebooks: Vec<String>,
    pub files: usize,
    pub error_count: usize,
    pub warning_count: usize,
    pub violations: Vec<Problem>,
    #[serde(flatten)]
    pub truncations: Truncations,
}

#[derive(Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub address: Address,
    pub path: String,
    #[serde(flatten)]
    pub violation: Violation,
}

impl Problem {
    fn new(path: &WsPath, mut violation: Violation) -> Self {
        if let Some(rest) = violation.message.strip_prefix(&format!("{path}: ")) {
            violation.message = rest.into();
        }
        Self { address: Address::of(path), path: path.to_string(), violation }
    }

    pub fn is_error(&self) -> bool {
        self.violation.level == "error"
    }
}

impl Operation for Validate {
    type Output = Report;

    fn run(self, call: &NotebookCall<'_>) -> Result<Report> {
        ensure!(self.id.is_none() || self.notebook.is_some(), Failure::invalid("id needs notebook too"));
        let notebook = self.notebook.unwrap_or_default();
        let folder = call.existing_notebook(&notebook)?;
        let folders = if notebook.is_empty() { call.visible_notebooks() } else { vec![folder.clone()] };
        let notebooks: Vec<String> = folders.iter().map(|folder| folder.name().into()).collect();
        let paths = match self.id {
            Some(id) => vec![call.fetch(&notebook, &id)?.0],
            None => markdown_in(call, folder),
        };

        let mut problems = Vec::new();
        let mut settings = HashMap::new();
        for slug in &notebooks {
            let file = NotebookSettings::path(slug).map_err(Failure::invalid)?;
            if let Err(cause) = NotebookSettings::load(&call.view.files, slug)
                && call.can_read(&file)
            {
                problems.push(Problem::new(&file, Violation::error("yaml", cause)));
            }
            call.observe_settings(slug);
            settings.insert(slug.as_str(), call.shown_settings(slug));
        }
        let no_settings = NotebookSettings::default();
        let time = call.time_limit();
        let mut links = Vec::new();
        for path in &paths {
            time.check()?;
            let settings = notebook_of(path).and_then(|slug| settings.get(slug)).unwrap_or(&no_settings);
            let violations = match call.view.files.read(path, MAX_READ_BYTES) {
                Ok(bytes) => {
                    let text = links::as_text(&bytes);
                    let found = links::find(path, &text).into_iter();
                    let checked = found.filter(|link| link.must_resolve && !link.reference.leaves_the_notes(path));
                    links.extend(checked.map(|link| (path, link.reference, quote(&text[link.whole]))));
                    match path.name() {
                        _ if is_note(path) => check_note(call, path, &bytes, settings),
                        "index.md" => Vec::from_iter(check_index_page(path, &text, settings)),
                        _ => Vec::new(),
                    }
                }
                Err(cause) => vec![Violation::warning("size", format!("it wasn't checked: {cause}"))],
            };
            problems.extend(violations.into_iter().map(|violation| Problem::new(path, violation)));
        }
        problems.extend(dead_links(call, &links)?);

        problems.sort_by_key(|problem| !problem.is_error());
        let error_count = problems.iter().filter(|problem| problem.is_error()).count();
        let warning_count = problems.len() - error_count;
        let mut truncations = Truncations::default();
        if !call.view.user.is_person() {
            truncations.list("violations", &mut problems, MAX_LISTED);
        }
        let (ok, files) = (error_count == 0, paths.len());
        Ok(Report { ok, notebooks, files, error_count, warning_count, violations: problems, truncations })
    }
}

/// The notes and index pages at any depth that the caller may read, in order of path.
pub fn markdown_in(call: &NotebookCall<'_>, top: WsPath) -> Vec<WsPath> {
    let (mut folders, mut paths) = (vec![top], Vec::new());
    while let Some(folder) = folders.pop() {
        for (path, metadata) in call.view.files.list(&folder).unwrap_or_default() {
            if path.name().starts_with('.') {
                continue;
            }
            if metadata.is_dir() {
                folders.push(path);
            } else if (is_note(&path) || path.name() == "index.md") && call.can_read(&path) {
                paths.push(path);
            }
        }
    }
    paths.sort();
    paths
}

fn check_note(call: &NotebookCall<'_>, path: &WsPath, bytes: &[u8], settings: &NotebookSettings) -> Vec<Violation> {
    let (note, mut violations) = (Note::parse(path, bytes), Vec::new());
    match &note.problem {
        Some(problem) if str::from_utf8(bytes).is_ok_and(|text| with_values_quoted(text).is_some()) => {
            let message = format!("{}; `validate --fix` mends this", problem.message);
            violations.push(Violation { message, ..problem.clone() });
        }
        Some(problem) => violations.push(problem.clone()),
        None if note.is_template => {}
        None => violations.extend(rules::check_stored_type(settings, path, &note.fields).err()),
    }
    let is_readable_note = violations.is_empty() && !note.is_template;
    let secrets = rules::check_secrets(path, None, bytes).and(rules::check_field_secrets(path, None, &note.fields));
    violations.extend(secrets.err());
    if rules::check_size(path, bytes, &call.view.user).is_err() {
        let message = "it is over limits.max_concept_bytes, so agents can't edit it";
        violations.push(Violation::warning("size", message.into()));
    }
    if rules::instructs_coding_agents(path.name()) {
        let message = "coding agents obey a file with this name, so agents can't edit it; rename it if it is a note";
        violations.push(Violation::warning("name", message.into()));
    }
    // In a vault, a note's name is its title, and few have a description.
    for key in ["title", "description"] {
        if !settings.takes_any_type() && is_readable_note && note.fields.text(key).is_none() {
            violations.push(Violation::warning(key, format!("it has no `{key}`")));
        }
    }
    violations.extend(note.summary.verification_warning());
    violations
}

/// A link to a denied note is reported as dead, so that the report doesn't reveal whether the note exists.
fn dead_links(call: &NotebookCall<'_>, links: &[(&WsPath, Reference, String)]) -> Result<Vec<Problem>> {
    call.with_links(|resolver| {
        let (mut problems, mut seen) = (Vec::new(), HashSet::new());
        for (path, reference, written) in links {
            if seen.insert((path, reference)) && resolver.resolve(path, reference)?.is_none() {
                problems
                    .push(Problem::new(path, Violation::warning("link", format!("the link {written} leads nowhere"))));
            }
        }
        Ok(problems)
    })
}

/// OKF allows frontmatter only in a bundle's top index. An adopted bundle brings its own, so that is only a warning.
/// In a vault, `index.md` is a page like any other.
fn check_index_page(path: &WsPath, text: &str, settings: &NotebookSettings) -> Option<Violation> {
    let document = Document::split(text);
    if document.frontmatter.is_none() || notebook_of(path).is_none() {
        return None;
    }
    let is_top_of_bundle = path.parts().count() == 3 && document.loose_fields().get("okf_version").is_some();
    let report = if is_top_of_bundle { Violation::warning } else { Violation::error };
    let message = "it has frontmatter, which only okf/index.md may; remove that, or rename the file if it is a note";
    (is_top_of_bundle || !settings.takes_any_type()).then(|| report("index", message.into()))
}
