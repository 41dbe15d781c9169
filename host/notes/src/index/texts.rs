//! Stores the texts of notes and attachments, with their words.

use std::collections::HashMap;

use anyhow::Result;
use gate::WsPath;
use record::stamp::is_host_key;
use rusqlite::{Connection, Row, ToSql, params, params_from_iter};
use serde_json::Value;

use super::{Index, spelling};
use crate::text::Text;
use crate::text::words::{self, span_of};
use crate::{Note, STATUSES, tags};

/// `words` and `titles` hold stems, and have a text's id as their row. That id is never used twice.
/// `titles` is a table of its own so that a word's rarity among titles counts, whatever the bodies say.
pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS texts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
        is_for_model INTEGER NOT NULL, place TEXT NOT NULL, columns TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS texts_by_file ON texts (file);
    CREATE INDEX IF NOT EXISTS files_of_texts ON texts (id, file);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        title, tags, description, body, place, fields, title_compounds, compounds, tokenize = 'ascii');
    CREATE VIRTUAL TABLE IF NOT EXISTS titles USING fts5(title, title_compounds, tokenize = 'ascii');
    CREATE TRIGGER IF NOT EXISTS on_removing_a_text AFTER DELETE ON texts BEGIN
        DELETE FROM words WHERE rowid = old.id; DELETE FROM titles WHERE rowid = old.id; END;";

const INSERT_WORDS: &str = "
    INSERT INTO words (rowid, title, tags, description, body, place, fields, title_compounds, compounds)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
const INSERT_TITLE: &str = "INSERT INTO titles (rowid, title, title_compounds) VALUES (?, ?, ?)";

const MAX_UNWRITTEN_BYTES: usize = 2 << 20;
const MAX_CACHED_STEMS: usize = 200_000;
/// These keys have columns of their own.
const RANKED_KEYS: [&str; 7] = ["title", "aliases", "alias", "tags", "tag", "description", "type"];

/// What a text is found by, besides its body.
#[derive(Default)]
struct Labels {
    title: String,
    tags: String,
    description: String,
    place: String,
    fields: String,
}

/// A text with its stems, ready to be stored. Making it takes longer than storing it, and needs no lock.
pub struct StemmedText<'a> {
    text: &'a Text,
    is_for_model: bool,
    /// One for each column of `words`.
    stems: [String; 8],
    /// The folded words that the stemmer met first in this text.
    new_words: Vec<String>,
}

/// Remembers the stems that it has made.
#[derive(Default)]
pub struct Stemmer {
    known: HashMap<String, String>,
    new_words: Vec<String>,
}

impl Stemmer {
    pub fn note<'a>(&mut self, path: &WsPath, Note { summary, fields, .. }: &Note, body: &'a Text) -> StemmedText<'a> {
        let labels = Labels {
            title: format!("{}\n{}", summary.title, tags::aliases(fields).join("\n")),
            tags: summary.tags.join(" "),
            description: summary.description.clone(),
            place: format!("{} {}", path.in_okf().unwrap_or_default().trim_end_matches(".md"), summary.kind),
            fields: other_values(&summary.frontmatter),
        };
        self.text(&labels, body, true)
    }

    /// Only the first part has the file's name as its title, or a long file would make that name seem common.
    pub fn attachment<'a>(
        &mut self,
        path: &WsPath,
        is_first: bool,
        part: &'a Text,
        is_for_model: bool,
    ) -> StemmedText<'a> {
        let title = if is_first { path.name().into() } else { String::new() };
        let labels = Labels { title, place: path.in_okf().unwrap_or_default().into(), ..Labels::default() };
        self.text(&labels, part, is_for_model)
    }

    fn text<'a>(&mut self, labels: &Labels, text: &'a Text, is_for_model: bool) -> StemmedText<'a> {
        let Labels { title, tags, description, place, fields } = labels;
        let (mut title_compounds, mut compounds) = (String::new(), String::new());
        let title = self.stems_in(title, &mut title_compounds);
        let [tags, description, body, place, fields] =
            [tags, description, &text.body, place, fields].map(|text| self.stems_in(text, &mut compounds));
        let stems = [title, tags, description, body, place, fields, title_compounds, compounds];
        StemmedText { text, is_for_model, stems, new_words: std::mem::take(&mut self.new_words) }
    }

    /// Returns the stems of the text's words, and adds those of its compounds to `compounds`.
    fn stems_in(&mut self, text: &str, compounds: &mut String) -> String {
        let (words, mut stems) = (words::split(text), String::with_capacity(text.len()));
        words.iter().for_each(|word| self.push_stem(&mut stems, &text[word.span.clone()]));
        words::compounds(&words).into_iter().for_each(|group| self.push_stem(compounds, &text[span_of(&words[group])]));
        stems
    }

    fn push_stem(&mut self, stems: &mut String, word: &str) {
        if let Some(stem) = self.known.get(word) {
            *stems += stem;
        } else {
            let stem = words::stem(word);
            *stems += &stem;
            if self.known.len() == MAX_CACHED_STEMS {
                self.known.clear();
            }
            self.known.insert(word.into(), stem);
            self.new_words.push(words::fold(word));
        }
        stems.push(' ');
    }
}

impl StemmedText<'_> {
    pub fn store(self, database: &Connection, file: i64, unwritten: &mut UnwrittenWords) -> Result<()> {
        let Text { place, columns, body } = self.text;
        let values = params![file, self.is_for_model, serde_json::to_string(place)?, columns, body];
        let id = database.prepare_cached("INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?)")?.insert(values)?;
        self.new_words.iter().try_for_each(|word| spelling::add_word(database, word))?;
        unwritten.bytes += self.stems.iter().map(String::len).sum::<usize>();
        unwritten.rows.push((id, self.stems));
        if unwritten.bytes > MAX_UNWRITTEN_BYTES { unwritten.write(database) } else { Ok(()) }
    }
}

/// Rows of `words` that are written together. FTS5 starts a new segment whenever certain other statements come between
/// two rows, and merging those segments would take most of the time.
#[derive(Default)]
pub struct UnwrittenWords {
    rows: Vec<(i64, [String; 8])>,
    bytes: usize,
}

impl UnwrittenWords {
    /// Call this before the transaction commits.
    pub fn write(&mut self, database: &Connection) -> Result<()> {
        for (id, stems) in std::mem::take(self).rows {
            let values = [&id as &dyn ToSql].into_iter().chain(stems.iter().map(|stems| stems as _));
            database.prepare_cached(INSERT_WORDS)?.execute(params_from_iter(values))?;
            let [title, .., title_compounds, _] = &stems;
            if !title.is_empty() {
                database.prepare_cached(INSERT_TITLE)?.execute(params![id, title, title_compounds])?;
            }
        }
        Ok(())
    }
}

/// The values that a note's author wrote. What the host stamps on every note would match them all.
fn other_values(frontmatter: &Value) -> String {
    let is_own = |(key, value): &(&String, &Value)| match key.to_lowercase().as_str() {
        "status" => !STATUSES.iter().any(|status| value.as_str().is_some_and(|it| it.eq_ignore_ascii_case(status))),
        key => !is_host_key(key) && !RANKED_KEYS.contains(&key),
    };
    let entries = frontmatter.as_object().into_iter().flatten().filter(is_own);
    let (mut pending, mut values) = (Vec::from_iter(entries.map(|(_, value)| value)), Vec::new());
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => values.push(text.clone()),
            Value::Number(number) => values.push(number.to_string()),
            Value::Array(items) => pending.extend(items),
            Value::Object(entries) => pending.extend(entries.values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    values.join("\n")
}

impl Index {
    pub(super) fn text(&self, id: i64) -> Result<Text> {
        let mut query = self.database.prepare_cached("SELECT place, columns, body FROM texts WHERE id = ?")?;
        query.query_and_then([id], text_from)?.next().unwrap_or(Err(rusqlite::Error::QueryReturnedNoRows.into()))
    }

    /// The texts of a file, in order.
    pub fn texts_of(&self, path: &WsPath) -> Result<Vec<Text>> {
        let mut query = self.database.prepare_cached(
            "SELECT place, columns, body FROM texts WHERE file = (SELECT id FROM files WHERE path = ?) ORDER BY id",
        )?;
        query.query_and_then([path.as_str()], text_from)?.collect()
    }
}

/// Reads the columns `place`, `columns` and `body`, which must come first.
pub(super) fn text_from(row: &Row<'_>) -> Result<Text> {
    Ok(Text { place: serde_json::from_str(row.get_ref(0)?.as_str()?)?, columns: row.get(1)?, body: row.get(2)? })
}
