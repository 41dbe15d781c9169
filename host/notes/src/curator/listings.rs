//! Writes `index.md` and `log.md` on request. Anyone may read them, so they name nothing that any gate denies.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use config::MAX_READ_BYTES;
use files::if_present;
use gate::{Kind, WsPath};
use jiff::Timestamp;
use record::{Change, Outcome, outside};

use super::Curator;
use super::requests::settings_file;
use crate::links::{link, plain};
use crate::operations::history::change_of;
use crate::operations::visible_history::revisions_since;

/// A file without this line was written by a person, and is replaced only with `--force`.
const MARK: &str = "<!-- Written by `openstation notebook index`, which will replace it. -->";
const LOG_ENTRIES: usize = 500;

pub struct Listed {
    pub outcome: Outcome,
    /// The files that were left alone because a person wrote them.
    pub kept: Vec<WsPath>,
}

impl Curator<'_> {
    /// Writes one notebook's files or, given an empty name, those of every notebook and of `okf/` itself.
    pub fn write_listings(&self, slug: &str, force: bool) -> Result<Listed> {
        let (call, gates) = (self.call(), self.all_gates()?);
        let is_shared = |path: &WsPath, kind| !gates.iter().any(|gate| gate.restricts_reading(path, kind));
        let top = call.existing_notebook(slug)?;
        ensure!(!call.shown_settings(slug).status.is_private(), "{slug} isn't approved, so it gets no index");
        let folders = if slug.is_empty() { call.visible_notebooks() } else { vec![top.clone()] };

        let (mut pages, mut root, mut root_origins) = (Vec::new(), String::new(), Vec::new());
        for folder in folders {
            let settings = call.shown_settings(folder.name());
            if !settings.status.is_private() && is_shared(&folder, Kind::Folder) {
                let is_shared = |path: &WsPath| path.below(&folder).is_some() && is_shared(path, Kind::File);
                let page = folder.join("index.md")?;
                let name = if settings.name.is_empty() { folder.name() } else { &settings.name };
                root += &entry(&link(&top, &page, name), &settings.description);
                let (text, origins) = self.index_page(&folder, is_shared)?;
                if let (Ok(file), Ok(text)) = (folder.join("log.md"), self.log_page(&folder, is_shared)) {
                    pages.push((file, text, origins.clone()));
                }
                pages.push((page, text, origins));
                let of_settings = outside::origins_of_stored(&self.view.files, &settings_file(folder.name())?);
                root_origins = outside::joined(&root_origins, &of_settings);
            }
        }
        if slug.is_empty() {
            pages.push((
                top.join("index.md")?,
                format!("---\nokf_version: \"0.2\"\n---\n# Notebooks\n\n{root}"),
                root_origins,
            ));
        }

        let (mut changes, mut kept) = (Vec::new(), Vec::new());
        for (file, text, origins) in pages {
            let is_ours = |bytes: &Vec<u8>| force || String::from_utf8_lossy(bytes).contains(MARK);
            match if_present(self.view.files.read(&file, 4 * MAX_READ_BYTES)) {
                Ok(old) if old.as_ref().is_none_or(is_ours) => {
                    let text = format!("{}\n\n{MARK}\n", text.trim_end());
                    let mark = outside::mark_file_for(&self.view.files, &file, text.as_bytes(), &origins);
                    changes.extend(mark.map(|mark| (mark.path, Change::replace(None, mark.after))));
                    changes.push((file, Change::replace(old.as_deref(), Some(text.into()))));
                }
                _ => kept.push(file),
            }
        }
        Ok(Listed { outcome: self.change("Index", &top, |_| Ok(changes.clone()))?, kept })
    }

    /// Returns the page, and the origins of any text from outside in the titles and descriptions that it repeats.
    fn index_page(&self, folder: &WsPath, is_shared: impl Fn(&WsPath) -> bool) -> Result<(String, Vec<String>)> {
        let notes = self.call().with_index(|index| index.list(folder, "", usize::MAX, |hit| is_shared(&hit.path)))?;
        let (mut sections, mut origins) = (BTreeMap::<&str, String>::new(), Vec::new());
        for note in &notes {
            origins = outside::joined(&origins, &note.outside(&self.view.files));
            *sections.entry(&note.summary.kind).or_default() +=
                &entry(&link(folder, &note.path, &note.summary.title), &note.summary.description);
        }
        let page: String =
            sections.into_iter().map(|(kind, entries)| format!("# {}\n\n{entries}\n", plain(kind))).collect();
        Ok((if page.is_empty() { "# Notes".into() } else { page }, origins))
    }

    /// This fails if the workspace isn't a git repository, and there is then no log.
    fn log_page(&self, folder: &WsPath, is_shared: impl Fn(&WsPath) -> bool) -> Result<String> {
        let is_listed = |path: &WsPath| is_shared(path) && self.view.files.metadata(path).is_ok();
        let zone = self.view.zone();
        let (mut page, mut last_day) = (String::from("# Log\n"), String::new());
        for (_, revision) in
            revisions_since(&self.call(), i64::MIN, (i64::MAX, 0), LOG_ENTRIES, |revision| is_listed(&revision.path))?
        {
            let day = zone.to_datetime(Timestamp::from_second(revision.seconds)?).date().to_string();
            if day != last_day {
                page += &format!("\n## {day}\n");
                last_day = day;
            }
            let note = link(folder, &revision.path, revision.path.name());
            page += &format!("* {note} was {} by {}.\n", change_of(&revision), plain(&revision.author));
        }
        Ok(page)
    }
}

fn entry(link: &str, description: &str) -> String {
    if description.is_empty() { format!("* {link}\n") } else { format!("* {link} - {}\n", plain(description)) }
}
