//! `Read`, `Write` and `Edit`, with Claude Code's argument names.

mod edit;
mod read;
mod write;

openstation_sdk::export_tools!(read::read, write::write, edit::edit);
