//! Small helpers that know nothing about workspaces.
//!
//! - [`addresses`] tells public network addresses from private ones.
//! - [`atomic`] replaces a file in one step.
//! - [`file_stamp`] tells whether a file has changed, without reading it.
//! - [`invisible`] spells out the characters that a person can't see.
//! - [`own_folder`] makes a folder that no other user can write to.
//! - [`random`] makes ids that can't be guessed.
//! - [`secrets`] finds credentials in text, and redacts them.
//! - [`suggest`] guesses what a mistyped name meant.
//! - [`text`] puts text on one line, and counts things in words.

pub mod addresses;
pub mod atomic;
pub mod file_names;
pub mod file_stamp;
pub mod invisible;
pub mod own_folder;
pub mod random;
pub mod secrets;
pub mod suggest;
pub mod text;
