//! bashkit's `tee` corrupts bytes that aren't UTF-8.

use super::{Replacement, Run, reason};

#[derive(clap::Parser)]
pub struct Tee {
    #[arg(short, long)]
    append: bool,
    files: Vec<String>,
}

impl Replacement for Tee {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let (input, files) = (run.read("-").await?, run.context.fs.clone());
        for name in &self.files {
            if name == "/dev/stderr" || name == "/dev/stdout" {
                let stream = if name == "/dev/stderr" { &mut run.stderr } else { &mut run.stdout };
                stream.extend(&input);
                continue;
            }
            let path = run.path(name);
            let written = if self.append { files.append_file(&path, &input) } else { files.write_file(&path, &input) };
            run.check(written.await.map_err(|error| format!("{name}: {}", reason(&error))));
        }
        run.stdout.extend(input);
        Ok(())
    }
}
