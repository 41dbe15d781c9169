use std::io::{self, Write};
use std::ops::ControlFlow;

/// Keeps one result from filling a model's context.
const MAX_BYTES: usize = 100_000;

/// Collects one page of a search's output lines, and tells the search when it can stop.
pub struct Page {
    offset: usize,
    limit: usize,
    seen: usize,
    text: String,
    is_cut: bool,
    /// The bytes written since the last newline.
    unfinished: Vec<u8>,
}

impl Page {
    pub fn new(offset: usize, limit: usize) -> Self {
        Self { offset, limit, seen: 0, text: String::new(), is_cut: false, unfinished: Vec::new() }
    }

    pub fn push(&mut self, line: &str) -> ControlFlow<()> {
        if self.seen >= self.offset {
            if self.seen - self.offset >= self.limit || self.text.len() >= MAX_BYTES {
                self.is_cut = true;
                return ControlFlow::Break(());
            }
            self.text.extend([line, "\n"]);
        }
        self.seen += 1;
        ControlFlow::Continue(())
    }

    pub fn is_full(&self) -> bool {
        self.is_cut
    }

    /// Returns the page's text. If more lines follow, the text ends with `advice(next offset)`.
    pub fn finish(self, advice: impl FnOnce(usize) -> String) -> String {
        match (self.is_cut, self.text.is_empty()) {
            (true, _) => format!("{}(more follows: {})\n", self.text, advice(self.seen)),
            (false, true) => "Nothing matches.".into(),
            (false, false) => self.text,
        }
    }
}

/// Fails once the page is full, which stops a search in the middle of a file.
impl Write for Page {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished);
                if String::from_utf8_lossy(&line).lines().try_for_each(|line| self.push(line)).is_break() {
                    return Err(io::ErrorKind::StorageFull.into());
                }
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
