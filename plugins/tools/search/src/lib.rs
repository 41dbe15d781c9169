//! `Glob` and `Grep`. They need no access checks of their own, because the host leaves denied names out of folder
//! listings.

mod glob;
mod grep;
mod long_lines;
mod page;
mod walk;

openstation_sdk::export_tools!(glob::glob, grep::grep);
