use anyhow::{Result, ensure};
use errors::Failure;
use formats::Document;
use formats::frontmatter::spell;
use gate::{Access, Kind, WsPath};
use record::rules::{Accepted, Violation};
use record::{rules, version_of};
use serde_json::{Value, json};

use crate::arguments::{FieldChanges, Write};
use crate::{NotebookCall, Operation, SideEffect, compose, id};

/// Each commit rewrites its folder's listing, so a folder this full gets no more.
const MAX_FOLDER_ENTRIES: usize = 1000;
const SHORT_BODY_CHARS: usize = 20;

impl Operation for Write {
    type Output = Value;

    fn run(self, call: &NotebookCall<'_>) -> Result<Value> {
        call.write(self)
    }
}

impl NotebookCall<'_> {
    pub(super) fn write(&self, mut write: Write) -> Result<Value> {
        // `notebook_update` takes them there, so models put them there.
        if let Some(fields) = write.fields.as_mut().filter(|fields| fields.get("custom").is_some_and(Value::is_object))
            && let Some(Value::Object(custom)) = fields.remove("custom")
        {
            fields.extend(custom);
        }
        let view = self.view;
        ensure!(!write.notebook.is_empty(), Failure::invalid("notebook is empty; name a folder under okf/"));
        let notebook = self.existing_notebook(&write.notebook)?;
        let settings = rules::check_place(&view.files, &notebook, Kind::Folder, &view.user)?;
        let kind = settings.find_type(&write.r#type);
        let folder = notebook.join(kind.and_then(|kind| kind.dir.as_deref()).unwrap_or_default()).ok();
        let folder = folder.filter(|folder| *folder == notebook || folder.below(&notebook).is_some());
        let folder =
            folder.ok_or_else(|| Failure::invalid(format!("{notebook}/.notebook.yaml: `dir` leaves the notebook")))?;

        let mut warnings = Vec::new();
        let path = self.free_path(&folder, &id::slug(super::marker::unmarked(&write.title)), &mut warnings)?;
        if write.body.trim().chars().count() < SHORT_BODY_CHARS {
            warnings.push(Violation::warning("short-body", "the body is very short; say enough for a newcomer".into()));
        }
        let has_expiry = write.fields.as_ref().is_some_and(|fields| fields.contains_key("stale_after"));
        let fields = FieldChanges {
            title: Some(write.title),
            description: Some(write.description),
            tags: write.tags,
            links: None,
            sources: write.sources,
            stale_after: kind.and_then(|kind| kind.stale_after.clone()).filter(|_| !has_expiry),
            custom: write.fields,
            unknown: Default::default(),
        };
        let kind = spell(&json!(kind.map_or(write.r#type.trim(), |kind| &kind.name)));
        let mut text =
            compose::with_fields(&format!("---\ntype: {kind}\n---\n\n{}", compose::body(&write.body, "\n")), &fields)?;
        if let Some(links) = write.links.filter(|links| !links.is_empty()) {
            text = text.trim_end().to_owned() + &self.with_links("", &write.notebook, &path.parent(), &links)?;
        }

        let mut accepted = rules::accept(&settings, &path, None, text.into_bytes(), self.generated, &view.user)?;
        accepted.warnings.append(&mut warnings);
        let result = self.receipt(&path, &accepted);
        self.staging.stage(SideEffect::Put { path, base: None, content: accepted.content })?;
        Ok(result)
    }

    pub(super) fn receipt(&self, path: &WsPath, Accepted { content, warnings }: &Accepted) -> Value {
        let (notebook, id) = id::address_of(path);
        json!({
            "notebook": notebook,
            "id": id,
            "path": path.as_str(),
            "etag": version_of(content),
            "status": Document::split(&String::from_utf8_lossy(content)).loose_fields().text("status"),
            "generated": self.generated,
            "warnings": warnings,
        })
    }

    fn free_path(&self, folder: &WsPath, slug: &str, warnings: &mut Vec<Violation>) -> Result<WsPath> {
        let suffix = if rules::instructs_coding_agents(&format!("{slug}.md")) { "-note" } else { "" };
        let (roomy, slug) = (self.with_room(folder)?, format!("{slug}{suffix}"));
        let mut path = roomy.join(&format!("{slug}.md"))?;
        self.view.check(Access::Write, &path, Kind::File)?;
        let is_taken = |path: &WsPath| {
            self.staging.is_staged(path) || !self.view.files.metadata(path).is_err_and(|error| error.is_absent())
        };
        if is_taken(&path) {
            warnings.push(Violation::warning("duplicate-title", format!("{path} has much the same title")));
            // Random, so that writers racing for one title don't collide a second time.
            path = roomy.join(&format!("{slug}-{}.md", base::random::hex(3)))?;
            self.view.check(Access::Write, &path, Kind::File)?;
        }
        Ok(path)
    }

    /// The folder or, once it is full, a subfolder for this month.
    fn with_room(&self, folder: &WsPath) -> Result<WsPath> {
        let entries = |folder: &WsPath| self.view.files.folder(folder).ok()?.entries().ok();
        let month = &self.generated.at[.."2027-01".len()];
        let subfolders =
            (1..).map(|number| folder.join(&if number == 1 { month.into() } else { format!("{month}-part{number}") }));
        let mut choices = [Ok(folder.clone())].into_iter().chain(subfolders);
        let is_full =
            |folder: &WsPath| entries(folder).is_some_and(|mut entries| entries.nth(MAX_FOLDER_ENTRIES - 1).is_some());
        Ok(choices.find(|choice| !choice.as_ref().is_ok_and(is_full)).unwrap_or(Ok(folder.clone()))?)
    }
}
