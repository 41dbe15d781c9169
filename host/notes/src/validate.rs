//! Checks stored files. What OKF or a notebook forbids is an error; what is only unwise is a warning.

use anyhow::{Result, ensure};
use config::MAX_READ_BYTES;
use config::notebook::NotebookSettings;
use errors::Failure;
use formats::Document;
use formats::okf::{is_note, notebook_of};
use gate::{Kind, WsPath};
use record::rules;
use record::rules::Violation;
use serde_json::{Value, json};

use crate::arguments::Validate;
use crate::cuts::Cuts;
use crate::index::Index;
use crate::links::Target;
use crate::note::Note;
use crate::read::changed_since;
use crate::{NotebookCall, Operation, id, links};

/// For an agent. Errors come first, and the counts are of them all.
const MAX_LISTED: usize = 200;

impl Operation for Validate {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.validate(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn validate(&self, Validate { notebook, id }: Validate) -> Result<Value> {
        ensure!(id.is_none() || notebook.is_some(), Failure::invalid("id needs notebook too"));
        let notebook = notebook.unwrap_or_default();
        let folder = self.existing_notebook(&notebook)?;
        let slugs = if notebook.is_empty() { self.visible_notebooks() } else { vec![folder.clone()] };
        let slugs: Vec<_> = slugs.iter().map(WsPath::name).collect();
        let paths = match id {
            Some(id) => vec![self.fetch(&notebook, &id)?.0],
            None => self.markdown_in(folder),
        };

        let (mut found, mut settings) = (Vec::new(), std::collections::HashMap::new());
        for slug in &slugs {
            let file = NotebookSettings::path(slug).map_err(Failure::invalid)?;
            let problem =
                NotebookSettings::load(&self.view.files, slug).err().filter(|_| self.view.can_read(&file, Kind::File));
            found.extend(problem.map(|problem| (file, Violation::error("yaml", problem))));
            settings.insert(*slug, self.shown_settings(slug));
        }
        let none = NotebookSettings::default();
        let (mut linked, time) = (Vec::new(), self.time_limit());
        for path in &paths {
            time.check()?;
            let settings = notebook_of(path).and_then(|slug| settings.get(slug)).unwrap_or(&none);
            let violations = match self.view.files.read(path, MAX_READ_BYTES) {
                Ok(bytes) if is_note(path) => {
                    let note = Note::parse(path, &bytes);
                    linked.extend(links::targets(path, &note.body).into_iter().map(|target| (path, target)));
                    self.check_note(path, &bytes, &note, settings)
                }
                Ok(bytes) => Vec::from_iter(check_listing(path, &bytes)),
                Err(cause) => vec![Violation::warning("size", format!("it wasn't checked: {cause}"))],
            };
            found.extend(violations.into_iter().map(|violation| (path.clone(), violation)));
        }
        found.extend(self.with_index(|index| {
            linked
                .iter()
                .filter_map(|(path, target)| self.dead_link(index, path, target).transpose())
                .collect::<Result<Vec<_>>>()
        })?);

        found.sort_by_key(|(_, violation)| violation.level);
        let errors = found.iter().filter(|(_, violation)| violation.level == "error").count();
        let (warnings, mut cuts) = (found.len() - errors, Cuts::default());
        cuts.list("violations", &mut found, if self.view.user.is_person() { usize::MAX } else { MAX_LISTED });
        let violations = found.iter().map(|(path, Violation { rule, level, message })| {
            let (notebook, id) = id::address_of(path);
            let message = message.strip_prefix(&format!("{path}: ")).unwrap_or(message);
            json!({"notebook": notebook, "id": id, "path": path.as_str(), "rule": rule, "level": level, "message": message})
        });
        Ok(cuts.add_to(json!({
            "ok": errors == 0, "notebooks": slugs, "files": paths.len(), "error_count": errors,
            "warning_count": warnings, "violations": Value::from_iter(violations),
        })))
    }

    fn markdown_in(&self, top: WsPath) -> Vec<WsPath> {
        let (mut folders, mut paths) = (vec![top], Vec::new());
        while let Some(folder) = folders.pop() {
            for (path, metadata) in self.view.files.list(&folder).unwrap_or_default() {
                if metadata.is_dir() && !path.name().starts_with('.') {
                    folders.push(path);
                } else if (is_note(&path) || path.name() == "index.md")
                    && !path.name().starts_with('.')
                    && self.view.can_read(&path, Kind::File)
                {
                    paths.push(path);
                }
            }
        }
        paths.sort();
        paths
    }

    fn check_note(&self, path: &WsPath, bytes: &[u8], note: &Note, settings: &NotebookSettings) -> Vec<Violation> {
        let misfit = || rules::check_type(settings, path, &note.fields, None).err();
        let mut violations = Vec::from_iter(note.problem.clone().or_else(misfit));
        violations.extend(
            rules::check_secrets(path, None, bytes).and(rules::check_field_secrets(path, None, &note.fields)).err(),
        );
        if rules::check_size(path, bytes, &self.view.user).is_err() {
            violations.push(Violation::warning(
                "size",
                "it is over limits.max_concept_bytes, so agents can't edit it".into(),
            ));
        }
        if rules::instructs_coding_agents(path.name()) {
            let message =
                "coding agents obey a file with this name, so agents can't edit it; rename it if it is a note";
            violations.push(Violation::warning("name", message.into()));
        }
        let lacking = ["title", "description"]
            .into_iter()
            .filter(|key| note.problem.is_none() && note.fields.text(key).is_none());
        violations.extend(lacking.map(|key| Violation::warning(key, format!("it has no `{key}`"))));
        violations.extend(changed_since(note.summary.verification));
        violations
    }

    /// A link to a denied note is reported as dead, whether or not the note is there.
    fn dead_link(&self, index: &Index, path: &WsPath, target: &Target) -> Result<Option<(WsPath, Violation)>> {
        let is_live = index.resolve(target)?.iter().any(|found| self.view.can_read(found, Kind::File));
        let message = || format!("it links to {}, which isn't there", target.keys().last().unwrap_or(&""));
        Ok((!is_live).then(|| (path.clone(), Violation::warning("link", message()))))
    }
}

/// Only a bundle's root index may have frontmatter. An adopted bundle's is a notebook's.
fn check_listing(path: &WsPath, bytes: &[u8]) -> Option<Violation> {
    let text = String::from_utf8_lossy(bytes);
    let document = Document::split(&text);
    let is_a_root = path.parts().count() == 3 && document.loose_fields().get("okf_version").is_some();
    let report = if is_a_root { Violation::warning } else { Violation::error };
    let message = "it has frontmatter, which only okf/index.md may; remove that, or rename the file if it is a note";
    (document.frontmatter.is_some() && notebook_of(path).is_some()).then(|| report("index", message.into()))
}
