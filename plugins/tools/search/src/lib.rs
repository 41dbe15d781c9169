//! `Glob` and `Grep`. They filter nothing for safety: the host leaves denied names out of listings.

mod glob;
mod grep;
mod long_lines;
mod page;
mod walk;

openstation_sdk::export_tools!(glob::glob, grep::grep);
