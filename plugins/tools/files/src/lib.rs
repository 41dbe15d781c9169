//! `Read`, `Write` and `Edit`, with Claude Code's argument names, and `SendFile`.

mod edit;
mod media;
mod read;
mod send;
mod write;

openstation_sdk::export_tools!(read::read, write::write, edit::edit, send::send);
