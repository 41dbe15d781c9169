//! Text as a search sees it. Nothing here reads a file or the index.
//!
//! - `words` splits text into words, and gives each the one form in which it is stored.
//! - `query` turns a question into the terms to look for.
//! - `passages` cuts a text into pieces of a few sentences, and `snippet` shows the one that answers.
//! - `attachments` turns a file that isn't a note into texts.

pub mod attachments;
pub mod passages;
pub mod query;
pub mod snippet;
pub mod words;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::markdown::plain_text_with_items_apart;

/// What is ranked as one: a note's body, or a part of an attachment.
pub struct Text {
    /// Where it starts, if it is part of an attachment.
    pub place: Option<Place>,
    /// The names of its columns, if it is part of a table.
    pub columns: String,
    pub body: String,
}

/// A place in an attachment, counted from 1. A table's first row is the one with the columns' names.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Page(usize),
    Row(usize),
    Line(usize),
}

impl Text {
    pub fn of_note(body: &str) -> Self {
        Self { place: None, columns: String::new(), body: body.into() }
    }

    /// The place of the byte at `offset` in the body.
    pub fn place_of(&self, offset: usize) -> Option<Place> {
        let lines_before = || self.body[..offset].matches('\n').count();
        Some(match self.place? {
            Place::Page(page) => Place::Page(page),
            Place::Row(first) => Place::Row(first + lines_before()),
            Place::Line(first) => Place::Line(first + lines_before()),
        })
    }

    /// A piece of the body as a person reads it, on one line and without control characters.
    pub fn readable(&self, piece: &str) -> String {
        let plain = match self.place {
            None if !piece.is_empty() => &plain_text_with_items_apart(piece),
            Some(Place::Row(_)) => &piece.trim().replace('\n', "; "),
            _ => piece,
        };
        let words = plain.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = String::with_capacity(plain.len());
        words.for_each(|word| line.extend([word, " "]));
        line.pop();
        line
    }
}

impl Place {
    pub fn number(self) -> usize {
        let (Self::Page(number) | Self::Row(number) | Self::Line(number)) = self;
        number
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Page(number) => write!(formatter, "page {number}"),
            Self::Row(number) => write!(formatter, "row {number}"),
            Self::Line(number) => write!(formatter, "line {number}"),
        }
    }
}
