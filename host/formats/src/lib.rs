//! The text formats that notes and configuration are written in. Nothing here does I/O.
//!
//! - [`Document`] splits Markdown into its frontmatter and its body.
//! - [`frontmatter`] changes some of a note's fields, and leaves every other byte alone.
//! - [`okf`] says which paths are notes, and which notebook a path is in.
//! - [`template`] tells an editor's template from a note.
//! - [`yaml`] reads YAML at a bounded cost, and edits it without losing comments.

mod document;
pub mod frontmatter;
pub mod okf;
pub mod template;
pub mod yaml;

pub use document::{Document, Fields, Frontmatter};
