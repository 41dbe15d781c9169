//! bashkit's `wc` prints no counts at all if one operand is a folder, as in `wc -l *`.

use super::{Replacement, Run};

#[derive(clap::Parser)]
pub struct Wc {
    #[arg(short, long)]
    lines: bool,
    #[arg(short, long)]
    words: bool,
    #[arg(short = 'm', long)]
    chars: bool,
    #[arg(short = 'c', long)]
    bytes: bool,
    #[arg(short = 'L', long)]
    max_line_length: bool,
    files: Vec<String>,
}

type Counter = fn(&[u8]) -> usize;

impl Replacement for Wc {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let is_default = !(self.lines || self.words || self.chars || self.bytes || self.max_line_length);
        let counters: [(bool, Counter); 5] = [
            (self.lines || is_default, |text| text.iter().filter(|byte| **byte == b'\n').count()),
            (self.words || is_default, |text| String::from_utf8_lossy(text).split_whitespace().count()),
            (self.chars, |text| String::from_utf8_lossy(text).chars().count()),
            (self.bytes || is_default, <[u8]>::len),
            (self.max_line_length, |text| {
                String::from_utf8_lossy(text).lines().map(|it| it.chars().count()).max().unwrap_or(0)
            }),
        ];
        let counters = Vec::from_iter(counters.into_iter().filter_map(|(is_wanted, count)| is_wanted.then_some(count)));
        let names = if self.files.is_empty() { vec!["-".into()] } else { self.files.clone() };

        let (mut rows, mut total_bytes) = (Vec::new(), 0);
        for name in &names {
            let read = run.read(name).await;
            let Some(text) = run.check(read) else { continue };
            total_bytes += text.len();
            rows.push((Vec::from_iter(counters.iter().map(|count| count(&text))), name.as_str()));
        }
        if names.len() > 1 {
            let total = |column: usize| {
                let counts = rows.iter().map(|(counts, _)| counts[column]);
                if self.max_line_length && column + 1 == counters.len() {
                    counts.max().unwrap_or(0)
                } else {
                    counts.sum()
                }
            };
            rows.push(((0..counters.len()).map(total).collect(), "total"));
        }
        // These are the widths that GNU's `wc` chooses.
        let width = match (counters.len(), names.len()) {
            (1, 1) => 1,
            _ if names.iter().any(|name| name == "-") => 7,
            _ => total_bytes.to_string().len(),
        };
        for (counts, name) in rows {
            let mut columns = Vec::from_iter(counts.iter().map(|count| format!("{count:width$}")));
            columns.extend((!self.files.is_empty()).then(|| name.into()));
            run.print_line(columns.join(" "));
        }
        Ok(())
    }
}
