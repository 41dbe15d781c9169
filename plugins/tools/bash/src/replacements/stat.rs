//! bashkit's `stat` prints `%y` as it is, instead of when a file changed.

use super::ls::{OWNER, mode_text};
use super::{Replacement, Run};

#[derive(clap::Parser)]
pub struct Stat {
    /// Text with %n (name), %s (size), %F (type), %a or %A (mode), %U (owner), and %y or %Y (time of change)
    #[arg(short = 'c', long, default_value = "  File: %n\n  Size: %s\t%F\nAccess: (0%a/%A)\nModify: %y")]
    format: String,
    /// Like --format, with \n and \t, and no newline at the end
    #[arg(long)]
    printf: Option<String>,
    #[arg(short = 'L')]
    _dereference: bool,
    #[arg(required = true)]
    files: Vec<String>,
}

impl Replacement for Stat {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let format = self.printf.map_or(self.format + "\n", |format| format.replace(r"\n", "\n").replace(r"\t", "\t"));
        for name in &self.files {
            let found = run.stat(name).await;
            let Some(metadata) = run.check(found) else { continue };
            let (time, mut characters) = (run.local_time(metadata.modified), format.chars());
            while let Some(character) = characters.next() {
                let text = match (character == '%').then(|| characters.next().unwrap_or('%')) {
                    None | Some('%') => character.to_string(),
                    Some('n') => name.clone(),
                    Some('s') => metadata.size.to_string(),
                    Some('F') => if metadata.file_type.is_dir() { "directory" } else { "regular file" }.into(),
                    Some('a') => format!("{:o}", metadata.mode),
                    Some('A') => mode_text(&metadata).into(),
                    Some('U' | 'G') => OWNER.into(),
                    Some('y' | 'z') => time.strftime("%F %T.%N %z").to_string(),
                    Some('Y' | 'Z') => time.timestamp().as_second().to_string(),
                    Some(other) => return Err(format!("%{other} isn't known here; see stat --help")),
                };
                run.stdout.extend(text.bytes());
            }
        }
        Ok(())
    }
}
