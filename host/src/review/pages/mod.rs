//! One module for each page.

pub mod activity;
pub mod authority;
pub mod commit;
pub mod editing;
pub mod history;
pub mod inbox;
pub mod note;
pub mod notebooks;
pub mod notes;
